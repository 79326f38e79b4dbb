"""Finds the model behind a name: `PROVIDER:model`, a provider, a bare id or alias, or a family."""

from collections.abc import Iterator

from gearshift.catalog import curated, names
from gearshift.catalog.model import Model
from gearshift.errors import HandleError
from gearshift.i18n import _
from gearshift.models.handles import choice
from gearshift.models.handles.errors import empty_tier, not_configured, unknown_model
from gearshift.models.live import LONGEST_USE
from gearshift.models.quirks import quirks
from gearshift.models.registry import Registry
from gearshift.providers.table import Provider
from gearshift.settings.schema import ROLES, TIERS, Role, Tier

_TAG_STARTS = ("latest", "instruct", "text", "v0", *"0123456789")


def tier_named(name: str) -> Tier | None:
    """The tier that a name spells, in any case and with a dash or an underscore."""
    spelling = name.strip().lower().replace("_", "-")
    return next((tier for tier in TIERS if tier == spelling), None)


def role_named(name: str) -> Role | None:
    """The role that a name spells, in any case."""
    return next((role for role in ROLES if role == name.strip().lower()), None)


async def find_model(registry: Registry, handle: str, near: Model | None) -> Model:
    """The model that a name stands for. `near` is the active model, or None at the start of a session."""
    provider, name = parse(registry, handle)
    if provider and not await registry.is_configured(provider):
        raise not_configured(registry, provider, name)
    began = registry.clock()
    places = [provider] if provider else list(_places(registry, name, near))
    for place in places:
        if model := _without_listing(registry, place, name, starting=near is None):
            return model
        await registry.live.update(place, None if near else began - LONGEST_USE)
        if model := _by_name(registry, place, name, near):
            return model
    if provider:  # a listing from before this call may lack a new model
        await registry.live.update(provider, began)
    else:
        await registry.update_all(began)
        places += [place for place in registry.configured() if place not in places]
    if model := _among(registry, places, name, near, trust=provider is not None):
        return model
    home = registry.providers.all.get(curated.family(name) or "")
    if not provider and home and not registry.providers.configured(home):
        raise not_configured(registry, home, name)
    if provider and (tier := tier_named(name)):
        raise empty_tier(registry, tier, provider.name)
    raise unknown_model(registry, provider, name, places)


def known_model(registry: Registry, handle: str, near: Model) -> Model | None:
    """What `find_model` would return, as far as can be told without the network."""
    try:
        provider, name = parse(registry, handle)
    except HandleError:
        return None  # reported when the handle is used
    if provider is None:
        places = list(_places(registry, name, near))
        return _among(registry, places + registry.configured(), name, near, trust=False)
    if not registry.providers.configured(provider) and not quirks(provider).probed:
        return None
    model = _without_listing(registry, provider, name, starting=False)
    return model or _among(registry, [provider], name, near, trust=True)


def parse(registry: Registry, handle: str) -> tuple[Provider | None, str]:
    """The provider that a handle names, if any, and the rest. A provider alone stands for its default."""
    handle = handle.strip()
    if not names.is_sound(handle):
        message = _("{handle!r} is not a model handle. Give PROVIDER:model, a tier or a model's name.")
        raise HandleError(message.format(handle=names.shown(handle)))
    prefix, _colon, rest = handle.partition(":")
    provider = registry.providers.find(prefix.strip())
    is_family = handle.lower() in curated.FAMILIES and handle not in registry.providers.all
    # MISTRAL is a provider, but `mistral:7b` is a name and a tag in Ollama.
    is_tagged = curated.FAMILIES.get(prefix.lower()) == "OLLAMA" and rest.lower().startswith(_TAG_STARTS)
    if provider is None or is_family or is_tagged:
        return None, handle
    return provider, rest.strip().removeprefix(quirks(provider).optional_prefix)


def _places(registry: Registry, name: str, near: Model | None) -> Iterator[Provider]:
    """The configured providers that a bare name is likely to be on, in the order in which they count."""
    configured, home = registry.configured(), curated.family(name)
    active = [p for p in configured if near and p.name == near.provider]
    others = sorted((p for p in configured if p not in active), key=lambda p: p.name != home)
    yield from active
    for provider in others:
        known = registry.stated(provider) + registry.catalogued(provider)
        if provider.name in (home, name.upper()) or registry.match(provider, name, known):
            yield provider


def _without_listing(registry: Registry, provider: Provider, name: str, *, starting: bool) -> Model | None:
    """A model that needs no new listing: `[models]` names it or, at the start, the catalog knows it."""
    id = registry.match(provider, name, registry.stated(provider))
    own, traits = registry.own(provider, id) if id else None, quirks(provider)
    if traits.listing_has_protocol or (traits.listing_has_window and not (own and own.context_window)):
        return None
    if traits.private_prefix and name.startswith(traits.private_prefix):
        return None  # the listing says which model it stands for
    if starting and not id:
        id = registry.match(provider, name, registry.catalogued(provider))
    if id and (rows := registry.live.rows(provider)):
        id = registry.match(provider, name, [row.id for row in rows.values()]) or id
    return registry.model(provider.name, id) if id else None


def _by_name(registry: Registry, provider: Provider, name: str, near: Model | None) -> Model | None:
    if not name:
        return choice.by_default(registry, provider)
    if tier := tier_named(name):
        return choice.by_tier(
            registry, provider, tier, near if near and near.provider == provider.name else None
        )
    if model := choice.by_id(registry, provider, name, near):
        return model
    if name.upper() == provider.name:  # MINIMAX is the name of a family too
        return choice.by_default(registry, provider)
    return choice.by_family(registry, provider, name, near)


def _among(
    registry: Registry, places: list[Provider], name: str, near: Model | None, *, trust: bool
) -> Model | None:
    """A served model, else one that only the catalog knows.

    With `trust`, any id is accepted on a provider that cannot be listed.
    """
    for place in places:
        if model := _by_name(registry, place, name, near):
            return model
    for place in places:
        if place.name in curated.PREFERRED and (
            id := registry.match(place, name, registry.catalogued(place))
        ):
            return registry.model(place.name, id)
    if not trust or not name or tier_named(name) or registry.live.rows(places[0]) is not None:
        return None
    is_family = name.lower() in curated.FAMILIES and name.isalpha() and registry.catalogued(places[0])
    return None if is_family else registry.model(places[0].name, name)
