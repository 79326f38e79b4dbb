"""GitHub Copilot, whose Business and Enterprise plans are served from hosts of their own."""

import asyncio
import re
from contextlib import suppress

from gearshift.errors import ProviderError
from gearshift.providers import credentials
from gearshift.providers.auth.account import Account, key_header
from gearshift.providers.auth.oauth import get_json
from gearshift.providers.table import BUILT_IN

GITHUB_API = "https://api.github.com"
LOOK_UP_SECONDS = 3
_PLAN_HOST = r"https://api(\.[a-z-]+)?\.githubcopilot\.com"


class CopilotAccount(Account):
    """Finds the host of the token's plan, unless the user has named one."""

    _host: str | None = None

    async def url(self, path: str) -> str:
        """The address of a path on the plan's host."""
        if self.provider.base_url != BUILT_IN["COPILOT"].base_url:
            return self.provider.url(path)
        self._host = self._host or await self._plan_host()
        return (self._host or self.provider.base_url) + path

    async def _plan_host(self) -> str | None:
        """The host that the token or GitHub names, or None when GitHub should be asked again next time."""
        token = credentials.api_key(self.provider, self.settings.env) or ""
        named = None
        if inside := re.search(r"proxy-ep=proxy\.([^;]+)", token):
            named = f"https://api.{inside[1]}"
        elif token:
            try:
                async with asyncio.timeout(LOOK_UP_SECONDS):
                    url = f"{GITHUB_API}/copilot_internal/user"
                    user = await get_json(self.transport, url, key_header("authorization", token))
            except TimeoutError:
                return None
            except ProviderError as error:
                return None if error.fault == "transient" else self.provider.base_url
            with suppress(LookupError, TypeError):
                named = str(user["endpoints"]["api"]).rstrip("/")
        return named if named and re.fullmatch(_PLAN_HOST, named) else self.provider.base_url
