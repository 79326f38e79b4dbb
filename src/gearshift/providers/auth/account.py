"""An account says where a provider's requests go and which credential they carry."""

import asyncio
import time
from abc import ABC, abstractmethod

from gearshift.errors import ProviderError
from gearshift.i18n import _
from gearshift.messages import Json
from gearshift.providers import credentials
from gearshift.providers.table import Provider
from gearshift.providers.transport import Transport, is_header
from gearshift.settings.schema import Settings

RENEW_EARLY_SECONDS = 60


class Account:
    """An account with a fixed address and a key, or with no credential at all."""

    def __init__(self, provider: Provider, settings: Settings, transport: Transport) -> None:
        self.provider = provider
        self.settings = settings
        self.transport = transport

    async def url(self, path: str) -> str:
        """The address of one of the protocol's paths."""
        return self.provider.url(path)

    def shape(self, path: str, body: Json) -> tuple[str, Json]:
        """A request of the protocol, as this host wants it."""
        omitted = self.provider.omitted_fields
        return path, {field: value for field, value in body.items() if field not in omitted}

    async def headers(self, usual_header: str) -> dict[str, str]:
        """The headers that carry the credential. `usual_header` is where the protocol puts a key."""
        provider, env = self.provider, self.settings.env
        if (key := credentials.api_key(provider, env)) is None:
            return {}
        variable = credentials.key_variable(provider, env)
        is_bearer = variable is not None and variable == provider.bearer_env
        headers = key_header("authorization" if is_bearer else provider.key_header or usual_header, key)
        if provider.login and variable is None:
            given = {name.lower() for name in provider.headers}
            headers |= {name: value for name, value in provider.login.headers.items() if name not in given}
        return headers

    def discard_token(self, error: ProviderError) -> bool:
        """Forget the token that this error turned down. True means that a second try will get a new one."""
        return False

    def secrets(self) -> list[str]:
        """Credentials that this account obtained, which must not be shown."""
        return []


class TokenAccount(Account, ABC):
    """An account whose requests carry a token that expires. Calls made at once share one renewal."""

    rejections: tuple[int, ...] = (401,)
    """The statuses with which the service turns a token down."""

    def __init__(self, provider: Provider, settings: Settings, transport: Transport) -> None:
        super().__init__(provider, settings, transport)
        self.token = ""
        self._expires_at = 0.0
        self._renewing = asyncio.Lock()

    @abstractmethod
    async def obtain(self) -> tuple[str, float]:
        """A token to replace `self.token`, and the time at which it expires."""

    async def bearer(self) -> dict[str, str]:
        """The header with a token that has more than a minute to live."""
        async with self._renewing:
            if not is_fresh(self._expires_at):
                self._expires_at = 0.0
                self.token, self._expires_at = await self.obtain()
        return key_header("authorization", self.token)

    async def headers(self, usual_header: str) -> dict[str, str]:
        """The key, if the user gave one, and otherwise a token."""
        return await super().headers(usual_header) or await self.bearer()

    def discard_token(self, error: ProviderError) -> bool:
        """A token may be revoked before it expires, so one that is turned down is worth one renewal."""
        if error.status not in self.rejections or not self._expires_at:
            return False
        self._expires_at = 0.0
        return True

    def secrets(self) -> list[str]:
        """The token."""
        return [self.token]


def open_account(provider: Provider, settings: Settings, transport: Transport) -> Account:
    """The provider's account. A kind's module, and any library behind it, is loaded only when it is used."""
    kind = Account
    if provider.account != "key":
        name = f"{provider.account.title()}Account"
        kind = getattr(__import__(f"{__package__}.{provider.account}", fromlist=[name]), name)
    return kind(provider, settings, transport)


def is_fresh(expires_at: float) -> bool:
    """Whether a token that expires then is good for one more request."""
    return time.time() < expires_at - RENEW_EARLY_SECONDS


def key_header(name: str, key: str) -> dict[str, str]:
    """A header with a key in it. `Authorization` gets `Bearer` in front."""
    name = name.lower()
    if not is_header(name, key):
        raise ProviderError(_("The key holds characters that no key has."), "auth")
    return {name: f"Bearer {key}" if name == "authorization" else key}
