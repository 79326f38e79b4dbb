"""Calls that a ChatGPT plan pays for. See developers.openai.com/siwc/token-sharing-open-source"""

import asyncio

from msgspec.structs import replace

from gearshift.errors import ProviderError, StoreError
from gearshift.i18n import _
from gearshift.messages import Json
from gearshift.providers.auth.account import TokenAccount, is_fresh
from gearshift.providers.auth.oauth import request_grant
from gearshift.providers.configured import with_login
from gearshift.store import logins

RESOURCE = "https://api.openai.com/v1"
TOKEN_PATH = "/api/accounts/oauth/token"
RENEWAL_SECONDS = 30
# After one of these, the refresh token will never work again.
_ENDED = (
    "invalid_grant",
    "invalid_refresh_token",
    "token_expired",
    "refresh_token_expired",
    "refresh_token_invalidated",
    "refresh_token_reused",
)


class ChatgptAccount(TokenAccount):
    """The stored sign-in. A refresh token works once, so all processes renew it under one lock."""

    def shape(self, path: str, body: Json) -> tuple[str, Json]:
        """A plan takes function tools as an input item, and not in `tools`."""
        path, body = super().shape(path, body)
        if "input" in body and (tools := body.pop("tools", None)):
            body["input"] = [
                {"type": "additional_tools", "role": "developer", "tools": tools},
                *body["input"],
            ]
        return path, body

    async def headers(self, usual_header: str) -> dict[str, str]:
        """The access token."""
        return await self.bearer()

    async def obtain(self) -> tuple[str, float]:
        """The stored access token, which is renewed first if it is old or was turned down."""
        login = self._stored()
        if not self._is_usable(login):
            # A renewal that stopped halfway would lose the only refresh token that still works.
            renewal = asyncio.create_task(self._renew())
            renewal.add_done_callback(lambda task: task.cancelled() or task.exception())
            login = await asyncio.shield(renewal)
        return login.key, login.expires_at

    def _stored(self) -> logins.Login:
        login = logins.read(self.settings.paths, self.provider.name)
        if not login or not login.refresh_token or with_login(self.provider, login).login is not login:
            raise _signed_out()
        return login

    def _is_usable(self, login: logins.Login) -> bool:
        return login.key != self.token and is_fresh(login.expires_at)

    async def _renew(self) -> logins.Login:
        try:
            async with (
                asyncio.timeout(RENEWAL_SECONDS),
                logins.locked(self.settings.paths, self.provider.name),
            ):
                login = self._stored()  # another process may have renewed it while this one waited
                return login if self._is_usable(login) else await self._refresh(login)
        except TimeoutError:
            raise ProviderError(_("The sign-in could not be renewed in time."), "transient") from None
        except StoreError as error:
            raise ProviderError(str(error), "invalid") from None

    async def _refresh(self, login: logins.Login) -> logins.Login:
        paths, name = self.settings.paths, self.provider.name
        form = {
            "grant_type": "refresh_token",
            "client_id": login.client_id,
            "refresh_token": login.refresh_token,
            "resource": RESOURCE,
        }
        try:
            grant = await request_grant(self.transport, login.issuer + TOKEN_PATH, form)
        except ProviderError as error:
            if error.code not in _ENDED:
                raise
            # The file stays, so that tasks stop here and do not move to a provider that charges by the token.
            logins.save(paths, name, replace(login, key="", refresh_token=""))
            raise _signed_out() from None
        refresh_token = grant.refresh_token or login.refresh_token
        login = replace(
            login, key=grant.access_token, refresh_token=refresh_token, expires_at=grant.expires_at
        )
        logins.save(paths, name, login)
        return login


def _signed_out() -> ProviderError:
    return ProviderError(_("The sign-in has expired or was revoked."), "auth")
