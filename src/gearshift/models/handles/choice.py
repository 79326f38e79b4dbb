"""Picks a model on one provider from what is known now: for a name, a tier, a role or a new session."""

from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal

from gearshift.catalog import curated, names, prices
from gearshift.catalog.lineups import LINEUPS, Pick
from gearshift.catalog.model import Model
from gearshift.models.quirks import quirks
from gearshift.models.registry import Registry
from gearshift.providers.auth.regions import inference_profiles
from gearshift.providers.table import Provider
from gearshift.settings.schema import Role, Tier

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
            nearby = _nearby_ids(registry, provider, near)
            hosted = [i for i in nearby if names.is_alias(spelling, names.split(i)[1])]
            if hosted:
                return registry.model(provider.name, min(hosted, key=_plainness))
    base, _colon, suffix = name.lower().rpartition(":")
    if suffix in quirks(provider).unlisted_suffixes and (id := registry.match(provider, base, ids)):
        return registry.model(provider.name, f"{id}:{suffix}")
    if _is_private(provider, name):
        return registry.model(provider.name, name)
    return None


def by_family(registry: Registry, provider: Provider, word: str, near: Model | None) -> Model | None:
    """The newest allowed model of a family (`sonnet`), or among the tags of a name (`qwen2.5`)."""
    word, ids = word.lower(), _nearby_ids(registry, provider, near)
    if word in curated.FAMILIES and word.isalpha():
        members = [id for id in ids if word in names.words(id)]
    else:
        members = [id for id in ids if names.key(id).partition(":")[0] == names.key(word)]
    return max(registry.ranked(provider, members), key=lambda m: names.version(m.id), default=None)


def by_tier(registry: Registry, provider: Provider, tier: Tier, near: Model | None) -> Model | None:
    """A tier's model: the user's pinned one, else the first curated one, else any in its price range.

    On an aggregator the choice stays with the maker of `near`.
    """

    def candidates() -> Iterator[Model]:
        pinned = [id for id in registry.stated(provider) if registry.pin(provider, id) == tier]
        if pinned:
            yield from by_preference(registry, provider, pinned, None)
        wanted = [id for maker in _makers(provider, near) for id in curated.preferred(maker, tier)]
        for model in by_preference(registry, provider, wanted, near):
            is_priced = model.unmetered is None or provider.like in prices.FLAT_PLANS
            if is_priced and not registry.pin(provider, model.id):
                yield model
        ids = _nearby_ids(registry, provider, near)
        if near and provider.aggregator:
            ids = [id for id in ids if curated.vendor(id) == curated.vendor(near.underlying_id)]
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
    yield from filter(fits, registry.ranked(provider, _nearby_ids(registry, provider, None)))


def by_role(registry: Registry, role: Role, near: Model) -> tuple[Pick, list[Model]] | None:
    """The catalog's pick for a role beside `near`, and the served models that can fill it, newest first.

    The models may lie outside `routing.allow`. None means that no lineup has a served model for the role.
    """
    provider = registry.providers.all[near.provider]
    maker = _lineup_maker(provider, near)
    for lineup in LINEUPS.get(maker, ()):
        if role in lineup and (models := _holders(registry, lineup[role], near)):
            return lineup[role], models
        if _holders(registry, lineup["first"], near):
            break
    return None


def _holders(registry: Registry, pick: Pick, near: Model) -> list[Model]:
    """The served models that hold a pick's place: its heirs that cost about as much, then itself."""
    provider = registry.providers.all[near.provider]
    line = names.words(pick.id)
    ids = [id for id in _nearby_ids(registry, provider, near) if line[-1] in id.lower()]
    heirs = sorted(filter(pick.is_heir, ids), key=_plainness)
    heirs.sort(key=names.version, reverse=True)
    own = sorted((id for id in ids if names.core(id) == names.core(pick.id)), key=_plainness)

    def may_inherit(heir: Model) -> bool:
        known = prices.makers_price(pick.id, registry.clock())
        if heir.price is None or known is None:
            return heir.unmetered == "subscription"
        return heir.price.base.output <= known.base.output * _HEIR_MARKUP

    inheriting = filter(may_inherit, (registry.model(provider.name, id) for id in heirs))
    return [*inheriting, *(registry.model(provider.name, id) for id in own)]


def by_preference(
    registry: Registry, provider: Provider, wanted: Iterable[str], near: Model | None
) -> Iterator[Model]:
    """Those of the wanted models that are served and allowed, in order, under the provider's ids for them."""
    ids = _nearby_ids(registry, provider, near)
    lowered = [id.lower() for id in ids]
    for name in wanted:
        core = names.core(name)
        start = core.partition("-")[0]  # a quick test, since an aggregator lists hundreds of ids
        found = [id for id, low in zip(ids, lowered, strict=True) if start in low and names.core(id) == core]
        exact = registry.match(provider, name, found)
        models = (
            registry.model(provider.name, id) for id in ([exact] if exact else sorted(found, key=_plainness))
        )
        if model := next(filter(registry.allowed, models), None):
            yield model


def _makers(provider: Provider, near: Model | None) -> list[str]:
    """The providers whose curated lists apply on this one, in order."""
    like = curated.RESELLERS.get(provider.like, provider.like)
    if like in curated.PREFERRED:
        return [like]
    if not provider.aggregator:
        return []
    if near:
        return [curated.family(near.underlying_id) or ""]
    return sorted(curated.PREFERRED, key=lambda maker: maker != curated.HOUSE_MAKER.get(like))


def _lineup_maker(provider: Provider, near: Model) -> str:
    """The maker whose gears apply: the provider itself, or on a host of many makers, that of `near`."""
    like = curated.RESELLERS.get(provider.like, provider.like)
    if provider.local or not like:
        return ""
    return like if like in LINEUPS else curated.family(near.underlying_id) or ""


def _nearby_ids(registry: Registry, provider: Provider, near: Model | None) -> list[str]:
    """The served ids that a choice may be made among.

    On Bedrock an id's prefix says where requests may be served. A choice keeps the prefix of `near`, or else
    takes one that suits the user's region.
    """
    ids = registry.ids(provider)
    if not quirks(provider).regional_ids:
        return ids
    if near and near.provider == provider.name:
        region = _region(near.underlying_id)
        if region or not _is_private(provider, near.id):
            return [id for id in ids if _region(id) == region]
    profiles = inference_profiles(provider, registry.settings.env)
    regional = [id for id in ids if _region(id) in profiles and _region(id) != "global"]
    is_allowed = any(registry.allowed(Model(provider=provider.name, id=id)) for id in regional)
    return regional if is_allowed else ids


def _is_private(provider: Provider, id: str) -> bool:
    prefix = quirks(provider).private_prefix
    return prefix is not None and id.startswith(prefix)


def _region(id: str) -> str:
    return names.split(id)[0].rpartition("/")[2].rstrip(".").rpartition(".")[0]


def _plainness(id: str) -> tuple[bool, bool, int]:
    """The order of one model's ids: Bedrock's global profile, any other (bare ids can fail), the shortest."""
    return _region(id) != "global", not _region(id), len(id)
