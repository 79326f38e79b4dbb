"""Sign in with ChatGPT, by the flow that OpenAI publishes for open-source apps.

The first sign-in registers Gearshift under its own name, and OpenAI issues a client id for that user alone.
See developers.openai.com/siwc/token-sharing-open-source/sign-in
"""

from base64 import urlsafe_b64encode
from hashlib import sha256
from secrets import token_urlsafe
from urllib.parse import urlencode

import jwt

from gearshift.errors import ProviderError
from gearshift.i18n import _
from gearshift.messages import Json
from gearshift.providers.auth.chatgpt import RESOURCE, TOKEN_PATH
from gearshift.providers.auth.oauth import get_json, post_form, request_grant, server_address
from gearshift.providers.table import Provider
from gearshift.providers.transport import Transport
from gearshift.settings.schema import Settings
from gearshift.store import logins

ISSUER = "https://auth.openai.com"
CALLBACK_PORT = 1455
NEW_CLIENT = "dynamic_agent_client"
PLAN_SCOPE = "chatgpt.tokens.use.direct"
SCOPE = f"openid profile email offline_access resource.invoke {PLAN_SCOPE}"
_CLOCK_SKEW_SECONDS = 300


class SignIn:
    """One attempt: `address` is opened in a browser, and `finish` takes what the browser brings back."""

    def __init__(self, provider: Provider, settings: Settings, transport: Transport) -> None:
        self._provider, self._paths, self._transport = provider, settings.paths, transport
        self._issuer = server_address(settings.env, "CHATGPT_AUTH_URL", ISSUER)
        earlier = provider.login
        self._earlier = earlier if earlier and earlier.client_id and earlier.issuer == self._issuer else None
        self.state, self._nonce, self._verifier = token_urlsafe(32), token_urlsafe(32), token_urlsafe(64)

    def address(self, redirect: str) -> str:
        """The page on which the user agrees."""
        challenge = urlsafe_b64encode(sha256(self._verifier.encode()).digest()).rstrip(b"=")
        query = {
            "client_id": self._earlier.client_id if self._earlier else NEW_CLIENT,
            "ext_agent_host_id": logins.host_id(self._paths),
            "response_type": "code",
            "redirect_uri": redirect,
            "resource": RESOURCE,
            "scope": SCOPE,
            "state": self.state,
            "nonce": self._nonce,
            "code_challenge": challenge.decode(),
            "code_challenge_method": "S256",
        }
        if not self._earlier:
            query["agent_name_hint"] = "Gearshift"
        return f"{self._issuer}/api/accounts/authorize?{urlencode(query)}"

    async def finish(self, redirect: str, answer: dict[str, str]) -> tuple[logins.Login, str]:
        """Trade the answer's code for tokens. Returns them, not yet stored, with the account's address."""
        if answer.get("error") == "access_denied":
            raise _failure(_("The sign-in was declined."))
        if "code" not in answer:
            cause = answer.get("error_description") or answer.get("error") or _("no code came back")
            raise _failure(_("The sign-in failed: {cause}.").format(cause=cause))
        client_id = self._earlier.client_id if self._earlier else answer.get("client_id", NEW_CLIENT)
        if client_id == NEW_CLIENT:
            raise _failure(_("OpenAI did not register Gearshift for this account."))
        form = {
            "grant_type": "authorization_code",
            "client_id": client_id,
            "code": answer["code"],
            "code_verifier": self._verifier,
            "redirect_uri": redirect,
            "resource": RESOURCE,
        }
        try:
            grant = await request_grant(self._transport, self._issuer + TOKEN_PATH, form)
        except ProviderError as error:
            if error.code != "invalid_grant":  # this is all that an account on the free plan is told
                raise
            message = _("OpenAI turned the sign-in down ({cause}). The account's plan must be Plus or Pro.")
            raise _failure(message.format(cause=error)) from None
        claims = await self._verified(grant.id_token or "", client_id)
        if self._earlier and claims["sub"] != self._earlier.subject:
            raise _failure(
                _("That is another account. To change accounts, run `gearshift logout chatgpt` first.")
            )
        if PLAN_SCOPE not in (grant.scope or "").split() or not grant.refresh_token:
            raise _failure(_("The account did not let Gearshift use its plan, which must be Plus or Pro."))
        login = logins.Login(
            self._provider.base_url,
            key=grant.access_token,
            refresh_token=grant.refresh_token,
            expires_at=grant.expires_at,
            issuer=self._issuer,
            client_id=client_id,
            subject=claims["sub"],
        )
        return login, str(claims.get("email") or claims["sub"])

    async def _verified(self, id_token: str, client_id: str) -> Json:
        """The claims of an ID token that the issuer signed for this very attempt."""
        published = await get_json(
            self._transport, await _endpoint(self._transport, self._issuer, "jwks_uri")
        )
        try:
            key = jwt.PyJWKSet.from_dict(published)[jwt.get_unverified_header(id_token)["kid"]]
            claims = jwt.decode(
                id_token,
                key,
                algorithms=["RS256"],
                audience=client_id,
                issuer=self._issuer,
                leeway=_CLOCK_SKEW_SECONDS,
                options={"require": ["exp", "sub", "nonce"]},
            )
            if claims["nonce"] != self._nonce:
                raise jwt.InvalidTokenError("nonce")
        except (jwt.PyJWTError, KeyError) as error:
            message = _("The sign-in could not be verified ({cause}). Check this machine's clock.")
            raise _failure(message.format(cause=error)) from None
        return claims


async def revoke(transport: Transport, login: logins.Login) -> None:
    """Tell OpenAI that a sign-in is over, so that no copy of its tokens works."""
    form = {"token": login.refresh_token, "token_type_hint": "refresh_token", "client_id": login.client_id}
    await post_form(transport, await _endpoint(transport, login.issuer, "revocation_endpoint"), form)


async def _endpoint(transport: Transport, issuer: str, name: str) -> str:
    """One of the issuer's own addresses, from its OpenID configuration."""
    address = (await get_json(transport, f"{issuer}/.well-known/openid-configuration")).get(name)
    if not isinstance(address, str) or not address.startswith(f"{issuer}/"):
        raise _failure(_("{issuer} does not publish its {name}.").format(issuer=issuer, name=name))
    return address


def _failure(message: str) -> ProviderError:
    return ProviderError(message, "auth")
