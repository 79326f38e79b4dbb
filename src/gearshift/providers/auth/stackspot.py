"""StackSpot's OAuth client credentials."""

from collections.abc import Mapping
from urllib.parse import quote

from gearshift.providers import credentials
from gearshift.providers.auth.account import TokenAccount
from gearshift.providers.auth.oauth import request_grant, server_address

AUTH_URL = "https://idm.stackspot.com"


class StackspotAccount(TokenAccount):
    """Trades the client's id and key for an access token."""

    rejections = (401, 403)

    async def headers(self, usual_header: str) -> dict[str, str]:
        """The token. The client's key goes only to the token server."""
        return await self.bearer()

    async def obtain(self) -> tuple[str, float]:
        """A new token from the realm's server."""
        env = self.settings.env
        server = server_address(env, "STACKSPOT_AUTH_URL", AUTH_URL)
        form = {
            "grant_type": "client_credentials",
            "client_id": env.get("STACKSPOT_CLIENT_ID", "").strip(),
            "client_secret": credentials.api_key(self.provider, env) or "",
        }
        url = f"{server}/{path_segment(env, 'STACKSPOT_REALM')}/oidc/oauth/token"
        grant = await request_grant(self.transport, url, form)
        return grant.access_token, grant.expires_at


def path_segment(env: Mapping[str, str], variable: str) -> str:
    """A variable's value, made safe as one part of a URL's path."""
    return quote(env.get(variable, "").strip(), safe="", errors="replace")
