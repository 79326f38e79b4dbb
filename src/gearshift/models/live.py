"""Providers' live listings: callers share one fetch, which has a deadline and is cached on disk."""

import asyncio
from _blake2 import blake2b  # what `hashlib` gives, without loading OpenSSL
from binascii import crc32
from collections.abc import Callable

import msgspec
from msgspec import Struct

from gearshift.catalog import names
from gearshift.catalog.cache import Cache
from gearshift.catalog.model import Listed
from gearshift.errors import ProviderError
from gearshift.i18n import _
from gearshift.models.quirks import quirks
from gearshift.providers.client import Providers
from gearshift.providers.table import Provider
from gearshift.settings.schema import Settings
from gearshift.text import one_line, printable

DEADLINE = 5.0
LIFETIME = 3600.0
LOCAL_LIFETIME = 10.0  # people pull and remove local models at any time, and asking costs nothing
LONGEST_USE = 7 * 86400.0  # how old a listing may be where waiting for a new one would delay the start
RETRY_AFTER = 30.0


class _CachedListing(Struct, frozen=True):
    """A provider's answer, by the key of each id. `rows` is None when the provider has no listing."""

    account: str
    at: float
    rows: dict[str, Listed] | None


class LiveListings:
    """The latest listing of each provider, and the reason where the latest try failed."""

    def __init__(
        self, settings: Settings, providers: Providers, cache: Cache, clock: Callable[[], float]
    ) -> None:
        self._settings, self._providers, self._cache, self._clock = settings, providers, cache, clock
        self._kept: dict[str, _CachedListing | None] = {}
        self._failures: dict[str, tuple[float, ProviderError]] = {}
        self._locks: dict[str, asyncio.Lock] = {}

    def rows(self, provider: Provider) -> dict[str, Listed] | None:
        """What the provider serves, as last heard. None when it cannot be listed, or has not been."""
        kept = None if provider.name in self._failures else self._load(provider)
        return kept.rows if kept else None

    def row(self, provider: Provider, id: str) -> Listed | None:
        """What a listing last said of a model, even if the provider has not answered since."""
        kept = self._load(provider)
        return kept.rows.get(names.key(id)) if kept and kept.rows else None

    def failure(self, provider: Provider) -> str | None:
        """Why the latest try at a listing failed, in one short line."""
        error = self.error(provider)
        return printable(one_line(str(error), 200)) if error else None

    def error(self, provider: Provider) -> ProviderError | None:
        """What the latest try at a listing failed with."""
        return self._failures[provider.name][1] if provider.name in self._failures else None

    async def update(self, provider: Provider, since: float | None = None) -> None:
        """Fetch the listing, unless there is one from `since` on. By default that is its usual lifetime."""
        if since is None:
            since = self._clock() - (LOCAL_LIFETIME if provider.local else LIFETIME)
        async with self._locks.setdefault(provider.name, asyncio.Lock()):
            kept, failure = self._load(provider), self._failures.get(provider.name)
            if failure and self._clock() - failure[0] < RETRY_AFTER:
                return
            if failure or not kept or kept.at < since:
                await self._fetch(provider)

    async def _fetch(self, provider: Provider) -> None:
        try:
            async with asyncio.timeout(DEADLINE):
                listed = await self._providers.list_models(provider)
        except TimeoutError:
            reason = _("no answer in {seconds:g} seconds").format(seconds=DEADLINE)
            self._failures[provider.name] = self._clock(), ProviderError(reason, "transient")
        except ProviderError as error:
            self._failures[provider.name] = self._clock(), error
        else:
            rows = {names.key(row.id): _checked(row) for row in listed or () if names.is_sound(row.id)}
            # A gateway answers with an empty list when its listing is switched off.
            has_listing = rows or (listed is not None and quirks(provider).downloads_models)
            kept = _CachedListing(self._account(provider), self._clock(), rows if has_listing else None)
            self._failures.pop(provider.name, None)
            self._kept[provider.name] = kept
            self._cache.put(cache_key("listing", provider), kept)

    def _load(self, provider: Provider) -> _CachedListing | None:
        if provider.name not in self._kept:
            kept = self._cache.get(cache_key("listing", provider), _CachedListing)
            usable = kept and kept.account == self._account(provider)
            recent = kept and 0 <= self._clock() - kept.at < LONGEST_USE
            self._kept[provider.name] = kept if usable and recent else None
        return self._kept[provider.name]

    def _account(self, provider: Provider) -> str:
        """A digest of the endpoint and credential, since each account is served its own models."""
        values = [self._settings.env.get(name) for name in (*provider.key_env, *quirks(provider).account_env)]
        own = self._settings.providers.get(provider.name)
        login = provider.login and (provider.login.subject or provider.login.key)
        parts = (provider.base_url, provider.protocol, own, values, login, provider.headers)
        return blake2b(ascii(parts).encode(), digest_size=16).hexdigest()


def cache_key(kind: str, provider: Provider) -> str:
    """A key for what was learned from one server. The URL is left out, as it can hold a password."""
    return f"{kind} {provider.name} {crc32(ascii(provider.base_url).encode()):08x}"


def _checked(row: Listed) -> Listed:
    """A row without the values that cannot be right."""
    rates = msgspec.structs.astuple(row.price.base) if row.price else ()
    return msgspec.structs.replace(
        row,
        aliases=tuple(filter(names.is_sound, row.aliases)),
        base_id=row.base_id if row.base_id and names.is_sound(row.base_id) else None,
        price=row.price if all(rate.is_finite() and 0 <= rate <= 1_000_000 for rate in rates) else None,
        context_window=_limit(row.context_window),
        max_output=_limit(row.max_output),
    )


def _limit(tokens: int | None) -> int | None:
    return tokens if tokens and 0 < tokens < 1 << 40 else None
