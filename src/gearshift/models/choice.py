"""Picks a model on one provider from what is known now: for a name, a tier, a role or a new session."""

from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal

from gearshift.catalog import curated, names
from gearshift.catalog.lineups import LINEUPS, Pick
from gearshift.catalog.model import Model
from gearshift.models.registry import Registry
from gearshift.providers.table import Provider
from gearshift.settings.schema import Role, Tier

# Suffixes that OpenRouter accepts on any model, and so does not list.
_VARIANTS = ("nitro", "floor", "online", "exacto")
# How much more than its predecessor's list price a model may cost and still inherit its gear.
# It leaves room for a cloud's regional surcharge.
_HEIR_MARKUP = Decimal("1.25")


def by_id(registry: Registry, provider: Provider, name: str, near: Model | None) -> Model | None:
    """The served model with this id or alias. On an aggregator, the maker's name for it is one too."""
    ids = registry.ids(provider)
    for spelling in (name, f"claude-{name}"):
        if id := registry.match(provider, spelling, ids):
            return registry.model(provider.name, id)
        if not names.split(name)[0]:
            hosted = [i for i in _beside(ids, provider, near) if names.is_alias(spelling, names.split(i)[1])]
            if hosted:
                return registry.model(provider.name, min(hosted, key=_plainness))
    base, _colon, variant = name.lower().rpartition(":")
    if provider.like == "OPENROUTER" and variant in _VARIANTS and (id := registry.match(provider, base, ids)):
        return registry.model(provider.name, f"{id}:{variant}")
    return None


def by_family(registry: Registry, provider: Provider, word: str, near: Model | None) -> Model | None:
    """The newest allowed model of a family (`sonnet`), or among the tags of a name (`qwen2.5`)."""
    word, ids = word.lower(), _beside(registry.ids(provider), provider, near)
    if word in curated.FAMILIES and word.isalpha():
        members = [id for id in ids if word in names.words(id)]
    else:
        members = [id for id in ids if names.key(id).partition(":")[0] == names.key(word)]
    return max(registry.ranked(provider, members), key=lambda m: names.version(m.id), default=None)


def by_tier(registry: Registry, provider: Provider, tier: Tier, near: Model | None) -> Model | None:
    """A tier's model: one that the user pinned there, else the first curated one, else any at that price.

    On an aggregator the choice stays with the maker of `near`.
    """

    def candidates() -> Iterator[Model]:
        pinned = [id for id in registry.stated(provider) if registry.pin(provider, id) == tier]
        if pinned:
            yield from by_preference(registry, provider, pinned, None)
        wanted = [id for maker in _makers(provider, near) for id in curated.preferred(maker, tier)]
        for model in by_preference(registry, provider, wanted, near):
            if model.unmetered is None and not registry.pin(provider, model.id):
                yield model
        ids = _beside(registry.ids(provider), provider, near)
        if near and provider.aggregator:
            ids = [id for id in ids if curated.vendor(id) == curated.vendor(near.id)]
        ids = [id for id in ids if not curated.is_faster_variant(id)]
        yield from (model for model in registry.ranked(provider, ids) if model.tier == tier)

    return next(candidates(), None)


def by_default(
    registry: Registry, provider: Provider, usable: Callable[[Model], bool] | None = None
) -> Model | None:
    """A provider's default model, which serves where it has no `first` gear."""
    return next(filter(usable, defaults(registry, provider)), None)


def defaults(registry: Registry, provider: Provider) -> Iterator[Model]:
    """The models that could be a provider's default, best first. A model may come up twice."""
    wanted = [id for maker in _makers(provider, None) for id in curated.defaults(maker)]

    def fits(model: Model) -> bool:
        """An untrusted repository must not select the dearest model by ruling out the others."""
        modest = model.price.tier != "frontier" if model.price else model.unmetered == "subscription"
        return modest or not registry.settings.narrowed_untrusted

    yield from filter(fits, by_preference(registry, provider, wanted, None))
    yield from filter(fits, registry.ranked(provider, registry.ids(provider)))


def by_role(registry: Registry, role: Role, near: Model) -> tuple[Pick, list[Model]] | None:
    """The catalog's pick for a role beside `near`, and the served models that can fill it, newest first.

    The models may lie outside `routing.allow`. None means that no lineup has a served model for the role.
    """
    provider = registry.providers.all[near.provider]
    maker = "" if provider.local else next(iter(_makers(provider, near)), "")
    for lineup in LINEUPS.get(maker, ()):
        if role in lineup and (models := _holders(registry, maker, lineup[role], near)):
            return lineup[role], models
        if _holders(registry, maker, lineup["first"], near):
            break
    return None


def _holders(registry: Registry, maker: str, pick: Pick, near: Model) -> list[Model]:
    """The served models that hold a pick's place: its heirs that cost about as much, then itself."""
    provider = registry.providers.all[near.provider]
    line = names.words(pick.id)
    ids = [id for id in _beside(registry.ids(provider), provider, near) if line[-1] in id.lower()]
    heirs = sorted(filter(pick.is_heir, ids), key=_plainness)
    heirs.sort(key=names.version, reverse=True)
    own = sorted((id for id in ids if names.core(id) == names.core(pick.id)), key=_plainness)

    def may_inherit(heir: Model) -> bool:
        known = registry.model(maker, pick.id).price
        if heir.price is None or known is None:
            return heir.unmetered == "subscription"
        return heir.price.base.output <= known.base.output * _HEIR_MARKUP

    inheriting = filter(may_inherit, (registry.model(provider.name, id) for id in heirs))
    return [*inheriting, *(registry.model(provider.name, id) for id in own)]


def by_preference(
    registry: Registry, provider: Provider, wanted: Iterable[str], near: Model | None
) -> Iterator[Model]:
    """Those of the wanted models that are served and allowed, in order, under the provider's ids for them."""
    ids = _beside(registry.ids(provider), provider, near)
    keys = list(map(names.key, ids))
    for name in wanted:
        core = names.core(name)
        found = [id for id, key in zip(ids, keys, strict=True) if core in key and names.core(id) == core]
        exact = registry.match(provider, name, found)
        models = (
            registry.model(provider.name, id) for id in ([exact] if exact else sorted(found, key=_plainness))
        )
        if model := next(filter(registry.allowed, models), None):
            yield model


def _makers(provider: Provider, near: Model | None) -> list[str]:
    """Whose curated lists apply on a provider."""
    if provider.like in curated.PREFERRED:
        return [provider.like]
    if not provider.aggregator:
        return []
    return [curated.family(near.id) or ""] if near else list(curated.PREFERRED)


def _beside(ids: list[str], provider: Provider, near: Model | None) -> list[str]:
    """On Bedrock an id's prefix says where requests may be served, so a choice keeps that of `near`."""
    if provider.protocol != "bedrock" or near is None or near.provider != provider.name:
        return ids
    return [id for id in ids if _region(id) == _region(near.id)]


def _region(id: str) -> str:
    return names.split(id)[0].rpartition("/")[2].rstrip(".").rpartition(".")[0]


def _plainness(id: str) -> tuple[bool, bool, int]:
    """Among one model's ids: Bedrock's global profile, then any profile (bare ids can fail), then short."""
    return _region(id) != "global", not _region(id), len(id)
