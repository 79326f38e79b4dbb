"""Every model that can be called: live listings merged with the catalog and the user's `[models]`."""

import asyncio
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from gearshift.catalog import capabilities, curated, names
from gearshift.catalog.cache import Cache
from gearshift.catalog.model import Model
from gearshift.catalog.prices import Tariffs
from gearshift.errors import HandleError
from gearshift.i18n import _
from gearshift.models.live import LiveListings, cache_key
from gearshift.models.merge import is_described, merge
from gearshift.models.quirks import quirks
from gearshift.providers.client import Providers
from gearshift.providers.table import Provider
from gearshift.settings.schema import ModelSettings, Settings, Tier

_NO_TOOLS_LIFETIME = 86400.0  # the server may be restarted with tool support


class Listing(Struct, frozen=True):
    """One provider's models, the most useful first.

    `source` is `api+catalog`, or `catalog` with the `reason` why there is no live listing.
    """

    provider: str
    source: str
    reason: str | None
    models: tuple[Model, ...]

    @property
    def served(self) -> list[Model]:
        """The models that can be called. Where there is a live listing, only those in it count."""
        return [model for model in self.models if not self._is_unlisted(model)]

    @property
    def unlisted(self) -> list[Model]:
        """The catalog's models that are missing from the live listing."""
        return [model for model in self.models if self._is_unlisted(model)]

    def _is_unlisted(self, model: Model) -> bool:
        return self.reason is None and model.source == "catalog"


class Registry:
    """Answers questions about models. Only its async methods use the network."""

    def __init__(self, settings: Settings, providers: Providers, *, clock: Callable[[], float] = time.time):
        self.settings, self.providers, self.clock = settings, providers, clock
        self._cache = Cache(settings.paths.cache / "models")
        self._tariffs = Tariffs(self._cache)
        self._no_tools: dict[str, dict[str, float]] = {}
        self.live = LiveListings(settings, providers, self._cache, clock)

    def model(self, provider: str, id: str) -> Model:
        """What is known of a model, with its current price. An unknown id gives a record with no facts."""
        found = self._provider(provider)
        if found is None:
            return Model(provider=provider, id=id, source="none")
        return self._merged(found, id, is_described(found, self.own(found, id)))

    def answered(self, requested: Model, named: str | None) -> Model:
        """The model that a reply names, priced as it should be booked."""
        provider, id = self._provider(requested.provider), names.shown(named or "").removeprefix("models/")
        if provider is None or not id:
            return requested
        asked = self.model(provider.name, requested.id)  # a peak hour may have begun since it was resolved
        asked = replace(asked, capabilities=requested.capabilities)
        if names.key(id) == names.key(requested.id).removeprefix("models/"):
            return asked
        own, row = self.own(provider, requested.id), self.live.row(provider, requested.id)
        is_alias = names.same_model(id, requested.id) or (row is not None and id in row.aliases)
        stated = self.own(provider, id)
        if is_alias and (stated in (None, own) or (stated and stated.input_usd_per_1m is None)):
            return replace(asked, id=id)
        other = self._merged(provider, id, is_described(provider, own))
        is_unknown = other.price is None or (other.local and stated is None)
        if is_unknown and (provider.local or (own and own.input_usd_per_1m is not None)):
            return replace(asked, id=id)
        return other

    def without_tools(self, model: Model) -> Model:
        """Remember that a model's server has no native tool calls, and return the model without them."""
        if provider := self._provider(model.provider):
            self._lacking_tools(provider)[names.key(model.id)] = self.clock()
            self._cache.put(cache_key("no tools", provider), self._lacking_tools(provider))
        return _without_tools(model)

    def allowed(self, model: Model) -> bool:
        """Whether `routing.allow` lets a model be called. A pattern for an alias covers its snapshots."""
        if "*" in self.settings.routing.allow:
            return True
        handles = [f"{names.key(model.provider)}:{id}" for id in (names.key(model.id), names.stem(model.id))]
        return any(fnmatchcase(handle, pattern) for pattern in self._patterns for handle in handles)

    async def served(self, provider: str, id: str) -> Model | None:
        """The model that a configured provider serves under this id or alias."""
        found = self._provider(provider)
        if found is None or not self.providers.configured(found):
            return None
        if stated := self.match(found, id, self.stated(found)):
            return self.model(found.name, self.match(found, id, self.ids(found)) or stated)
        for since in (None, self.clock()):  # a listing from before this call may lack a new model
            await self.live.update(found, since)
            if match := self.match(found, id, self.ids(found)):
                return self.model(found.name, match)
        return None

    async def listing(self, provider: str | None = None) -> list[Listing]:
        """The chat models that may be called, on each configured provider or on the one named."""
        if not provider:
            await self.update_all()
            return [self._listing(each) for each in self.configured()]
        found = self.named(provider)
        if not await self.is_configured(found):
            message = _("{provider} is not configured: {fix}.")
            fix = self.providers.how_to_configure(found)
            raise HandleError(message.format(provider=found.name, fix=fix))
        await self.live.update(found)
        return [self._listing(found)]

    def named(self, name: str) -> Provider:
        """The provider of this name or alias. Raises `HandleError` when there is none."""
        provider = self.providers.find(name.strip())
        if provider is None:
            message = _("There is no provider named {name}. The providers are {names}.")
            raise HandleError(message.format(name=names.shown(name), names=", ".join(self.providers.all)))
        return provider

    def configured(self) -> list[Provider]:
        """The providers that are known to be configured, in the table's order."""
        return [provider for provider in self.providers.all.values() if self.providers.configured(provider)]

    async def is_configured(self, provider: Provider) -> bool:
        """Whether a provider is configured. It runs the slow probes when they could find this one."""
        if not self.providers.configured(provider) and quirks(provider).probed:
            await self.providers.detect()
        return self.providers.configured(provider)

    async def update_all(self, since: float | None = None) -> None:
        """Bring every provider's listing up to date, all at once and while the probes run."""
        known = self.configured()

        async def probed() -> None:
            await self.providers.detect()
            await asyncio.gather(*(self.live.update(p, since) for p in self.configured() if p not in known))

        await asyncio.gather(probed(), *(self.live.update(provider, since) for provider in known))

    def stated(self, provider: Provider) -> list[str]:
        """The ids that `[models]` names on a provider."""
        return list(self._stated.get(provider.name, ()))

    def own(self, provider: Provider, id: str) -> ModelSettings | None:
        """The user's facts for an id: under that id, else under an alias or snapshot of it."""
        table = self._stated.get(provider.name, {})
        exact = (facts for name, facts in table.items() if names.key(name) == names.key(id))
        loose = (
            facts for name, facts in table.items() if names.is_alias(name, id) or names.is_alias(id, name)
        )
        return table.get(id) or next(exact, None) or next(loose, None)

    def pin(self, provider: Provider, id: str) -> Tier | None:
        """The tier that `[models]` puts a model in."""
        own = self.own(provider, id)
        return own.tier if own else None

    def catalogued(self, provider: Provider) -> list[str]:
        """The ids that the catalog has for a provider, less those that have been shut down."""
        if provider.like in curated.SOLE_MODEL:
            return [curated.SOLE_MODEL[provider.like]]
        now = self.clock()
        return [id for id, entry in capabilities.entries(provider.like).items() if not entry.retired(now)]

    def ids(self, provider: Provider) -> list[str]:
        """The ids known to be served: the listing's, or else the catalog's, and those in `[models]`."""
        rows = self.live.rows(provider)
        ids = self.catalogued(provider) if rows is None else [row.id for row in rows.values()]
        return ids + [id for id in self.stated(provider) if not self.match(provider, id, ids)]

    def match(self, provider: Provider, name: str, ids: list[str]) -> str | None:
        """The id that a name stands for: itself, else its newest snapshot, else one with that alias."""
        if name in ids:
            return name
        key = names.key(name)
        start = key.removesuffix(":latest")
        if found := [id for id in ids if names.key(id).startswith(start) and names.is_alias(name, id)]:
            return max(found, key=lambda id: (names.key(id) == key, id))
        rows = ((id, self.live.row(provider, id)) for id in ids)
        return next((id for id, row in rows if row and key in map(names.key, row.aliases)), None)

    def ranked(self, provider: Provider, ids: Iterable[str]) -> list[Model]:
        """The allowed chat models among some ids, the most useful first."""
        stated, now = self.stated(provider), self.clock()

        def rank(model: Model) -> tuple[object, ...]:
            places = curated.places()
            row = self.live.row(provider, model.id)
            entry = capabilities.find(provider.like, model.id)
            return (
                self.own(provider, model.id) is None,
                entry is not None and entry.retired(now),
                "tools" not in model.capabilities,
                row is not None and row.remote,
                names.stem(model.id) != names.key(model.id) and names.stem(model.id) in keys,
                places.get(names.core(model.id), len(places)),
                model.price is None,
                not model.id.startswith("global."),  # Bedrock's cheapest profile
                -(row.created or 0) if row else 0,
                [-number for number in (*names.version(model.id), 0, 0)[:2]] if provider.like else [],
            )

        chat = [id for id in ids if id in stated or names.is_chat(id)]
        keys = set(map(names.key, chat))
        models = list(filter(self.allowed, (self.model(provider.name, id) for id in chat)))
        return sorted(models, key=rank) if len(models) > 1 else models

    def _listing(self, provider: Provider) -> Listing:
        served = self.ids(provider)
        models = self.ranked(provider, served)
        if self.live.rows(provider) is None:
            reason = self.live.failure(provider) or _("it has no listing")
            return Listing(provider.name, "catalog", reason, tuple(models))
        if provider.name in curated.PREFERRED:
            stems = set(map(names.stem, served))
            models += self.ranked(
                provider, (i for i in self.catalogued(provider) if names.stem(i) not in stems)
            )
        return Listing(provider.name, "api+catalog", None, tuple(models))

    def _merged(self, provider: Provider, id: str, described: bool) -> Model:
        own, row = self.own(provider, id), self.live.row(provider, id)
        model = merge(provider, id, own, row, self._tariffs, at=self.clock(), described=described)
        if names.key(id) in self._lacking_tools(provider) and not (own and own.tools):
            return _without_tools(model)
        return model

    def _provider(self, name: str) -> Provider | None:
        with suppress(HandleError):  # a retired provider
            return self.providers.find(name)
        return None

    def _lacking_tools(self, provider: Provider) -> dict[str, float]:
        if provider.name not in self._no_tools:
            kept = self._cache.get(cache_key("no tools", provider), dict[str, float]) or {}
            oldest = self.clock() - _NO_TOOLS_LIFETIME
            self._no_tools[provider.name] = {id: at for id, at in kept.items() if at > oldest}
        return self._no_tools[provider.name]

    @cached_property
    def _stated(self) -> dict[str, dict[str, ModelSettings]]:
        tables: dict[str, dict[str, ModelSettings]] = {}
        for handle, facts in self.settings.models.items():
            name, _colon, id = handle.partition(":")
            if provider := self._provider(name.strip()):
                tables.setdefault(provider.name, {})[id.strip()] = facts
        return tables

    @cached_property
    def _patterns(self) -> list[str]:
        patterns = []
        for pattern in self.settings.routing.allow:
            name, colon, rest = pattern.strip().partition(":")
            provider = self._provider(name)
            patterns.append(names.key(f"{provider.name}:{rest if colon else '*'}" if provider else pattern))
        return patterns


def _without_tools(model: Model) -> Model:
    return replace(model, capabilities=tuple(c for c in model.capabilities if c != "tools"))
