"""The gear that a session starts in. It waits for a listing only when nothing else can tell."""

from collections.abc import Callable, Iterator
from itertools import dropwhile

from gearshift.catalog import curated
from gearshift.catalog.model import Model
from gearshift.errors import HandleError
from gearshift.i18n import _
from gearshift.models.gear import Gear
from gearshift.models.handles import choice
from gearshift.models.handles.errors import no_default
from gearshift.models.handles.lookup import parse, role_named
from gearshift.models.handles.resolver import Expanded, expand, find_gear, find_measured
from gearshift.models.live import LONGEST_USE
from gearshift.models.quirks import quirks
from gearshift.models.registry import Registry
from gearshift.providers.table import Provider

Usable = Callable[[Model], bool]


async def starting_gear(
    registry: Registry,
    handle: str | None,
    usable: Usable = lambda model: True,
    *,
    warn: Callable[[str], None] = lambda message: None,
) -> Gear:
    """The gear that `handle` names, else the one in the `model` setting, else `first`.

    A `first` that is not served, allowed and `usable` gives way to the provider's default, and `warn` is
    told when it was the user's own. A named gear is returned whether or not it is `usable`.
    """
    settings = registry.settings
    if handle := handle or settings.model:
        return await _named(registry, expand(settings, handle), usable)
    if "first" in settings.gears:
        gear = await _own_first(registry, usable, warn)
        return gear or Gear(await _default(registry, usable), settings.effort)
    measured = await find_measured(registry, None)
    if measured and usable(measured.model):
        return Gear(measured.model, settings.effort or measured.effort)
    default = await _default(registry, usable)
    gear = next((first for first in _firsts(registry, default) if usable(first.model)), Gear(default))
    return Gear(gear.model, settings.effort or gear.effort)


def step_down(registry: Registry, gear: Gear, usable: Usable) -> Gear | None:
    """The next gear to start in on the same provider, after it said that this key may not use `gear`.

    It is never dearer than `gear`. Repeated calls go down one list, so they come to an end.
    """
    provider = registry.providers.all[gear.model.provider]
    ladder: dict[str, Gear] = {}
    for rung in (*_firsts(registry, gear.model), *map(Gear, choice.defaults(registry, provider))):
        ladder.setdefault(rung.model.id, rung)
    below = list(ladder.values())
    if gear.model.id in ladder:
        below = list(dropwhile(lambda rung: rung.model.id != gear.model.id, below))[1:]
    for rung in below:
        is_no_dearer = gear.model.price is None or rung.model.is_no_dearer_than(gear.model)
        if is_no_dearer and "tools" in rung.model.capabilities and usable(rung.model):
            return Gear(rung.model, registry.settings.effort or rung.effort)
    return None


def _firsts(registry: Registry, near: Model) -> Iterator[Gear]:
    """The catalog's `first` gear on each allowed model that can hold it, newest first."""
    found = None if registry.settings.narrowed_untrusted else choice.by_role(registry, "first", near)
    if found:
        pick, models = found
        yield from (Gear(model, pick.effort) for model in models if registry.allowed(model))


async def _named(registry: Registry, wanted: Expanded, usable: Usable) -> Gear:
    """A bare tier or role is filled on the provider that a session would otherwise start on."""
    if not wanted.is_relative:
        return await find_gear(registry, wanted, None)
    settings = registry.settings
    usual = expand(settings, settings.model or "first")
    if not usual.is_relative:
        near = (await find_gear(registry, usual, None)).model
    else:
        near = await _default(registry, usable)
        if role_named(wanted.name) == "cheap":  # it must be cheap beside `first`, not beside the default
            near = next(_firsts(registry, near), Gear(near)).model
    return await find_gear(registry, wanted, near)


async def _own_first(registry: Registry, usable: Usable, warn: Callable[[str], None]) -> Gear | None:
    """The user's `[gears] first`. One that is meant to be local never gives way to a hosted model."""
    wanted = expand(registry.settings, "first")
    provider, name = parse(registry, wanted.name)
    is_local = provider.local if provider else curated.family(name) == "OLLAMA"
    try:
        gear = await _named(registry, wanted, usable)
    except HandleError as error:
        if is_local:
            raise
        reason = str(error)
    else:
        if usable(gear.model) or gear.model.local:
            return gear
        reason = _("{handle} may not be called here.").format(handle=gear.model.handle)
    warn(_("gears.first gives way to the default model: {reason}").format(reason=reason))
    return None


async def _default(registry: Registry, usable: Usable) -> Model:
    """The default model of the first configured provider that has a usable one."""
    tried: list[Provider] = []
    began = registry.clock()
    for probe in (False, True):  # the probes are slow, so they run only when nothing else will do
        if probe:
            await registry.providers.detect()
        untried = [provider for provider in registry.configured() if provider not in tried]
        chosen = [provider for provider in untried if not _is_incidental(registry, provider)]
        incidental = [provider for provider in untried if probe and provider not in chosen]
        for provider in (*chosen, *incidental):
            tried.append(provider)
            for since in (None if provider.local else began - LONGEST_USE, began):
                await registry.live.update(provider, since)
                if model := _usable_default(registry, provider, usable):
                    return model
    denied = any(choice.by_default(registry, provider) for provider in tried)
    raise no_default(registry, tried, denied=denied)


def _usable_default(registry: Registry, provider: Provider, usable: Usable) -> Model | None:
    """The provider's default, or else a usable model that costs no more than it or than `first`.

    Any project may add deny rules, and must not select the dearest model by denying the others.
    """
    usual = choice.by_default(registry, provider)
    if usual is None or usable(usual):
        return usual
    expected = [usual, *(first.model for first in _firsts(registry, usual))]

    def will_do(model: Model) -> bool:
        return usable(model) and (usual.price is None or any(map(model.is_no_dearer_than, expected)))

    return choice.by_default(registry, provider, will_do)


def _is_incidental(registry: Registry, provider: Provider) -> bool:
    """Whether only the environment configures a provider, with a key that may be there for another tool."""
    return (
        quirks(provider).last_resort
        and not provider.login
        and provider.name not in registry.settings.providers
    )
