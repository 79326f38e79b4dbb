"""The one resolver of handles. It turns a model's name, a tier or a role, with any `@effort`, into a gear.

A handle is first expanded through the user's `[gears]` and `[tiers]`. What is left names a model, or a tier
or role that the catalog fills on one provider.
"""

from contextlib import suppress

from msgspec import Struct

from gearshift.catalog.model import Model
from gearshift.errors import HandleError
from gearshift.i18n import _
from gearshift.messages import Effort
from gearshift.models.gear import Gear, split_effort
from gearshift.models.handles import choice
from gearshift.models.handles.errors import empty_role, empty_tier, not_allowed, not_configured
from gearshift.models.handles.lookup import find_model, known_model, parse, role_named, tier_named
from gearshift.models.handles.measured import measured_gear
from gearshift.models.registry import Registry
from gearshift.providers.table import Provider
from gearshift.settings.schema import ROLES, Role, Settings, Tier

# The tier that stands in for a role where the catalog has no gear. `first` has the provider's default.
_TIER_OF: dict[Role, Tier] = {"top": "frontier", "cheap": "fast-cheap"}
# Whose effort a tier takes when several gears name its model, the nearest in purpose first.
_ROLES_OF: dict[Tier, tuple[Role, ...]] = {
    "fast-cheap": ("cheap", "first", "top"),
    "balanced": ("first", "top", "cheap"),
    "frontier": ("top", "first", "cheap"),
}


class Expanded(Struct, frozen=True):
    """A handle after `[gears]` and `[tiers]` have been applied.

    `effort` is the outermost one that was written, and `tier` the first tier on the way, if any.
    """

    name: str
    effort: Effort | None
    tier: Tier | None

    @property
    def is_relative(self) -> bool:
        """Whether the name is a bare tier or role, and so depends on the session's provider."""
        return bool(tier_named(self.name) or role_named(self.name))


def expand(settings: Settings, handle: str) -> Expanded:
    """Follow a handle through the user's entries. Each is used once, so that entries cannot loop."""
    entries: dict[str | None, str] = {str(role): entry for role, entry in settings.gears.items()}
    entries |= {str(tier): entry for tier, entry in settings.tiers.items()}
    name, effort = split_effort(handle)
    first_tier = None
    while True:
        tier = tier_named(name)
        first_tier = first_tier or tier
        entry = entries.pop(tier or role_named(name), None)
        if entry is None:
            return Expanded(name, effort, first_tier or tier_named(name.partition(":")[2]))
        name, inner = split_effort(entry)
        effort = effort or inner
        if tier and tier_named(name):
            message = _('tiers.{tier} is "{handle}", which is a tier. Set it to a model, as PROVIDER:model.')
            raise HandleError(message.format(tier=tier, handle=entry))


async def resolve_gear(
    registry: Registry, handle: str, session: Gear, active: Model | None = None, *, loop: bool = True
) -> Gear:
    """The gear that a handle means during a session. `active` is the model now serving, if it is another.

    The effort is the one written after `@`, else the `effort` setting, else that of the catalog's gear.
    A one-shot call passes `loop=False`: the setting does not apply to it, and a tier keeps its model's own.
    """
    wanted = expand(registry.settings, handle)
    is_plain = wanted.name == split_effort(handle)[0] and not wanted.is_relative
    near = active if active and is_plain else session.model
    return await find_gear(registry, wanted, near, loop=loop)


async def role_gear(registry: Registry, role: Role, session: Gear) -> Gear | None:
    """A role's gear for this session, or None where it has none that is served and allowed."""
    with suppress(HandleError):
        return await resolve_gear(registry, role, session)
    return None


async def find_gear(registry: Registry, wanted: Expanded, near: Model | None, *, loop: bool = True) -> Gear:
    """Resolve an expanded handle. `near` is None at the start of a session, unless the handle is relative."""
    provider, name = parse(registry, wanted.name)
    if near and wanted.is_relative:
        provider = registry.providers.all[near.provider]
    role, tier = role_named(name), tier_named(name)
    if provider and role:
        found = await _find_role(registry, role, provider, near, bare=wanted.is_relative)
    elif provider and tier and wanted.is_relative:
        await registry.live.update(provider)
        model = choice.by_tier(registry, provider, tier, near)
        if model is None:
            raise empty_tier(registry, tier, provider.name)
        found = Gear(model)
    else:
        found = Gear(await find_model(registry, wanted.name, near))
    if not registry.allowed(found.model):
        raise not_allowed(registry, found.model)
    return _with_effort(registry, wanted, found, loop=loop)


def known_gear(registry: Registry, handle: str, session: Model, *, loop: bool = True) -> Gear | None:
    """What `resolve_gear` would return, as far as can be told without the network. None for a bad handle."""
    try:
        wanted = expand(registry.settings, handle)
        found = _known(registry, wanted, session)
    except HandleError:
        return None  # it is reported when the handle is used
    if found is None or not registry.allowed(found.model):
        return None
    return _with_effort(registry, wanted, found, loop=loop)


def known_gears(registry: Registry, session: Gear) -> dict[Role, Gear]:
    """The gear of each role that has one, as far as can be told without the network."""
    found = {role: known_gear(registry, role, session.model) for role in ROLES}
    return {role: gear for role, gear in found.items() if gear}


def catalog_gear(registry: Registry, role: Role, near: Model) -> Gear | None:
    """The catalog's gear for a role on the provider of `near`, if it is served and allowed."""
    found = choice.by_role(registry, role, near)
    if found is None or (role == "first" and registry.settings.narrowed_untrusted):
        return None
    pick, models = found
    model = next(filter(registry.allowed, models), None)
    if model is None:
        return None
    is_dearer = model.price is not None and near.price is not None and not model.is_no_dearer_than(near)
    return None if role == "cheap" and is_dearer else Gear(model, pick.effort)


def provider_gear(registry: Registry, role: Role, provider: Provider, near: Model | None) -> Gear | None:
    """A role on one provider, leaving the user's entries aside: the catalog's gear, else a tier's model."""
    if near is None or near.provider != provider.name:
        default = choice.by_default(registry, provider)
        first = default and catalog_gear(registry, "first", default)
        near = first.model if first else default
    if near is None:
        return None
    if gear := catalog_gear(registry, role, near):
        return gear
    if role == "top" and choice.by_role(registry, role, near):
        return None  # the user ruled out the catalog's, which is no reason to pick a dearer one
    if role == "first":
        model = choice.by_default(registry, provider)
    else:
        model = choice.by_tier(registry, provider, _TIER_OF[role], near)
    return Gear(model) if model else None


async def find_measured(registry: Registry, near: Model | None) -> Gear | None:
    """The gear that was measured for this repository, while it is still served and allowed."""
    if saved := measured_gear(registry.settings):
        name, effort = split_effort(saved.gear)
        with suppress(HandleError):
            model = await find_model(registry, name, near)
            return Gear(model, effort) if registry.allowed(model) else None
    return None


async def _find_role(
    registry: Registry, role: Role, provider: Provider, near: Model | None, *, bare: bool
) -> Gear:
    if bare and role == "first" and (measured := await find_measured(registry, near)):
        return measured
    if not await registry.is_configured(provider):
        raise not_configured(registry, provider, role)
    await registry.live.update(provider)
    if bare and near and (tier := _own_tier(registry, role, near)):
        return await find_gear(registry, tier, near, loop=False)
    if gear := provider_gear(registry, role, provider, near):
        return gear
    raise empty_role(registry, role, provider.name)


def _known(registry: Registry, wanted: Expanded, near: Model) -> Gear | None:
    provider, name = parse(registry, wanted.name)
    role, tier = role_named(name), tier_named(name)
    if wanted.is_relative:
        provider = registry.providers.all[near.provider]
        if role == "first" and (saved := measured_gear(registry.settings)):
            saved_name, effort = split_effort(saved.gear)
            if (model := known_model(registry, saved_name, near)) and registry.allowed(model):
                return Gear(model, effort)
        if role and (own := _own_tier(registry, role, near)):
            found = _known(registry, own, near)
            return found and Gear(found.model, own.effort or found.effort)
    if provider and role:
        is_ready = wanted.is_relative or registry.providers.configured(provider)
        return provider_gear(registry, role, provider, near) if is_ready else None
    if provider and tier and wanted.is_relative:
        model = choice.by_tier(registry, provider, tier, near)
    else:
        model = known_model(registry, wanted.name, near)
    return Gear(model) if model else None


def _own_tier(registry: Registry, role: Role, near: Model) -> Expanded | None:
    """The user's `[tiers]` entry that stands in for a role which the catalog has no gear for."""
    tier = _TIER_OF.get(role)
    if tier is None or tier not in registry.settings.tiers or catalog_gear(registry, role, near):
        return None
    entry = expand(registry.settings, tier)
    return None if entry.is_relative else entry


def _with_effort(registry: Registry, wanted: Expanded, found: Gear, *, loop: bool) -> Gear:
    effort = wanted.effort or (registry.settings.effort if loop else None) or found.effort
    if effort is None and loop and wanted.tier:
        effort = _tier_effort(registry, wanted.tier, found.model)
    return Gear(found.model, effort)


def _tier_effort(registry: Registry, tier: Tier, model: Model) -> Effort | None:
    """The effort of the gear that names a tier's model, if one does."""
    for role in _ROLES_OF[tier]:
        with suppress(HandleError):  # a bad entry is reported when its role is used
            wanted = expand(registry.settings, role)
            gear = _known(registry, wanted, model)
            if gear and gear.model.handle == model.handle:
                return wanted.effort or gear.effort
    return None
