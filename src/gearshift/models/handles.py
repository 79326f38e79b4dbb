"""The one resolver of handles: `PROVIDER:model`, a tier, a bare id or alias, or a family."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress

from gearshift.catalog import curated, names
from gearshift.catalog.model import FREE, Model
from gearshift.errors import HandleError
from gearshift.i18n import _
from gearshift.models import choice
from gearshift.models.handle_errors import empty_tier, no_default, not_configured, unknown_model
from gearshift.models.live import LONGEST_USE
from gearshift.models.registry import Registry
from gearshift.providers.table import BUILT_IN, Provider
from gearshift.settings.schema import TIERS, Tier

_MOMENT_SECONDS = 1.0


async def resolve(registry: Registry, handle: str, session: Model, active: Model | None = None) -> Model:
    """The model that a handle means during a session. `active` is the model now serving, if another."""
    if tier := _tier(handle):
        if model := await tier_model(registry, tier, session):
            return model
        raise empty_tier(registry, tier, session.provider)
    return _permitted(registry, await _find(registry, handle, active or session))


async def session_model(registry: Registry, handle: str | None) -> Model:
    """The model that a session starts on. It waits for a listing only when nothing else can tell."""
    handle = handle or registry.settings.model
    if not handle:
        return await _first_default(registry)
    tier = _tier(handle)
    if tier and tier not in registry.settings.tiers:
        usual = registry.settings.model
        session = await (
            session_model(registry, usual) if usual and not _tier(usual) else _first_default(registry)
        )
        return await resolve(registry, tier, session)
    handle = _tier_setting(registry, tier) if tier else handle
    return _permitted(registry, await _find(registry, handle, None))


async def tier_model(registry: Registry, tier: Tier, session: Model) -> Model | None:
    """The user's `[tiers]` entry, else that tier's model on the session's provider. None when empty."""
    if tier in registry.settings.tiers:
        return _permitted(registry, await _find(registry, _tier_setting(registry, tier), session))
    provider = registry.providers.all[session.provider]
    await registry.live.update(provider)
    return choice.by_tier(registry, provider, tier, session)


def known_tiers(registry: Registry, session: Model) -> dict[Tier, Model]:
    """What each tier resolves to, as far as can be told without the network."""
    provider, found = registry.providers.all[session.provider], {}
    for tier in TIERS:
        if handle := registry.settings.tiers.get(tier):
            model = _known(registry, handle, session)
        else:
            model = choice.by_tier(registry, provider, tier, session)
        if model and registry.allowed(model):
            found[tier] = model
    return found


async def learn_tiers(registry: Registry, session: Model) -> None:
    """Give a gateway a moment to list its models, unless that is cached, so that `known_tiers` is right.

    The curated tiers describe the maker's own endpoint, and a gateway may serve few of them.
    """
    provider = registry.providers.all[session.provider]
    by_gateway = provider.like in curated.PREFERRED and provider.base_url != BUILT_IN[provider.like].base_url
    if by_gateway and len(registry.settings.tiers) < len(TIERS):
        with suppress(TimeoutError):
            async with asyncio.timeout(_MOMENT_SECONDS):
                await registry.live.update(provider, registry.clock() - LONGEST_USE)


async def default_model(registry: Registry, provider: str) -> Model | None:
    """A provider's default model. None when it is not configured, or serves nothing that is allowed."""
    found = registry.named(provider)
    if not await registry.is_configured(found):
        return None
    await registry.live.update(found)
    return choice.by_default(registry, found)


def needs_approval(registry: Registry, target: Model, session: Model) -> bool:
    """Whether to ask before the model sends work to `target`: it costs more, or the data goes elsewhere."""
    if target.handle == session.handle:
        return False
    beside = target.provider == session.provider and not session.local
    if beside and registry.providers.all[session.provider].aggregator:
        beside = curated.vendor(target.id) == curated.vendor(session.id)
    if (beside or target.local) and _no_dearer(target, session):
        return False
    # A `[models]` entry names a model, but may be there only to price it: it is no leave to pay more.
    dearer = target.price and session.price and not _no_dearer(target, session)
    if not (dearer or session.local) and registry.own(registry.providers.all[target.provider], target.id):
        return False
    settings, routing = registry.settings, registry.settings.routing
    fallback = routing.named_refusal_fallback
    handles = (settings.model, fallback, *settings.tiers.values(), *routing.outage_fallback, *routing.panel)
    named = (_known(registry, handle, session) for handle in handles if handle)
    return not any(m and m.provider == target.provider and names.is_alias(m.id, target.id) for m in named)


def _no_dearer(target: Model, session: Model) -> bool:
    if target.price is None or session.price is None:
        return target.price == FREE
    ours, theirs = session.price.base, target.price.base
    return theirs.input <= ours.input and theirs.output <= ours.output


async def _first_default(registry: Registry) -> Model:
    tried: list[Provider] = []
    began = registry.clock()
    for probe in (False, True):  # the probes are slow, so they run only when nothing else will do
        if probe:
            await registry.providers.detect()
        for provider in [p for p in registry.configured() if p not in tried]:
            tried.append(provider)
            for since in (None if provider.local else began - LONGEST_USE, began):
                await registry.live.update(provider, since)
                if model := choice.by_default(registry, provider):
                    return model
    raise no_default(registry, tried)


async def _find(registry: Registry, handle: str, near: Model | None) -> Model:
    """Resolve anything but a bare tier. `near` is the active model, and None at the start."""
    provider, name = _parse(registry, handle)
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
    if provider and (tier := _tier(name)):
        raise empty_tier(registry, tier, provider.name)
    raise unknown_model(registry, provider, name, places)


def _known(registry: Registry, handle: str, near: Model) -> Model | None:
    """What a handle from the settings means, as far as can be told without the network."""
    if tier := _tier(handle):
        return choice.by_tier(registry, registry.providers.all[near.provider], tier, near)
    try:
        provider, name = _parse(registry, handle)
    except HandleError:
        return None  # reported when the handle is used
    if provider is None:
        places = list(_places(registry, name, near))
        return _among(registry, places + registry.configured(), name, near, trust=False)
    if not registry.providers.configured(provider) and provider.protocol not in ("ollama", "bedrock"):
        return None
    model = _without_listing(registry, provider, name, starting=False)
    return model or _among(registry, [provider], name, near, trust=True)


def _parse(registry: Registry, handle: str) -> tuple[Provider | None, str]:
    """The provider that a handle names, if any, and the rest. A provider alone stands for its default."""
    handle = handle.strip()
    if not names.is_sound(handle):
        message = _("{handle!r} is not a model handle. Give PROVIDER:model, a tier or a model's name.")
        raise HandleError(message.format(handle=names.shown(handle)))
    prefix, colon, rest = handle.partition(":")
    provider = registry.providers.find(prefix.strip())
    if provider is None or (not colon and handle.lower() in curated.FAMILIES):
        return None, handle
    return provider, rest.strip().removeprefix("models/") if provider.protocol == "gemini" else rest.strip()


def _places(registry: Registry, name: str, near: Model | None) -> Iterator[Provider]:
    """The configured providers that a bare name is likely to be on, in the order in which they count."""
    configured, home = registry.configured(), curated.family(name)
    active = [p for p in configured if near and p.name == near.provider]
    others = sorted((p for p in configured if p not in active), key=lambda p: p.name != home)
    yield from active
    for provider in others:
        known = registry.stated(provider) + registry.catalogued(provider)
        if provider.name == home or registry.match(provider, name, known):
            yield provider


def _without_listing(registry: Registry, provider: Provider, name: str, *, starting: bool) -> Model | None:
    """A model that needs no new listing: `[models]` names it or, at the start, the catalog knows it."""
    id = registry.match(provider, name, registry.stated(provider))
    rows = registry.live.rows(provider)
    if provider.protocol == "ollama" or provider.like in ("OPENROUTER", "COPILOT"):
        # Only the listing has their window, protocol and price, and says what Ollama relays to a cloud.
        own = registry.own(provider, id) if id else None
        if own is None or own.context_window is None or provider.like == "COPILOT":
            return None
    elif starting and not id:
        id = registry.match(provider, name, registry.catalogued(provider))
    if not id and provider.protocol == "bedrock" and name.startswith("arn:"):
        id = name  # an account's own profiles and deployments are in no listing
    if id and rows:
        id = registry.match(provider, name, [row.id for row in rows.values()]) or id
    return registry.model(provider.name, id) if id else None


def _by_name(registry: Registry, provider: Provider, name: str, near: Model | None) -> Model | None:
    if not name:
        return choice.by_default(registry, provider)
    if tier := _tier(name):
        return choice.by_tier(
            registry, provider, tier, near if near and near.provider == provider.name else None
        )
    return choice.by_id(registry, provider, name, near) or choice.by_family(registry, provider, name, near)


def _among(
    registry: Registry, places: list[Provider], name: str, near: Model | None, *, trust: bool
) -> Model | None:
    """A served model; else one that only the catalog knows; else, with `trust`, an id nobody can check."""
    for place in places:
        if model := _by_name(registry, place, name, near):
            return model
    for place in places:
        if place.name in curated.PREFERRED and (
            id := registry.match(place, name, registry.catalogued(place))
        ):
            return registry.model(place.name, id)
    if not trust or not name or _tier(name) or registry.live.rows(places[0]) is not None:
        return None
    is_family = name.lower() in curated.FAMILIES and name.isalpha() and registry.catalogued(places[0])
    return None if is_family else registry.model(places[0].name, name)


def _tier(handle: str) -> Tier | None:
    name = handle.strip().lower().replace("_", "-")
    return next((tier for tier in TIERS if tier == name), None)


def _tier_setting(registry: Registry, tier: Tier) -> str:
    handle = registry.settings.tiers[tier]
    if _tier(handle):
        message = _('tiers.{tier} is "{handle}", which is a tier. Set it to a model, as PROVIDER:model.')
        raise HandleError(message.format(tier=tier, handle=handle))
    return handle


def _permitted(registry: Registry, model: Model) -> Model:
    if not registry.allowed(model):
        message = _("{handle} is outside routing.allow ({patterns}). Pick a model inside it, or widen it.")
        raise HandleError(
            message.format(handle=model.handle, patterns=", ".join(registry.settings.routing.allow))
        )
    return model
