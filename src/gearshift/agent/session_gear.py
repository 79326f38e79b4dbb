"""The gear that a session's tasks start in, and how it came to be that one."""

from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from gearshift.i18n import _
from gearshift.models.gear import Gear
from gearshift.models.registry import Registry
from gearshift.models.start import Usable, starting_gear
from gearshift.settings.schema import Settings
from gearshift.store.sessions import SessionInfo
from gearshift.workspace.permissions.rules import RuleSet


class SessionGear(Struct, frozen=True):
    """`named` says that the user chose the gear, so that no policy shifts above it.

    `is_default` says that nothing chose it, not even a setting. Only such a gear gives way to another when
    the user's key turns out not to cover it.
    """

    gear: Gear
    named: bool = True
    is_default: bool = False


async def opening_gear(
    registry: Registry,
    handle: str | None,
    stored: SessionInfo | None,
    usable: Usable,
    warn: Callable[[str], None],
) -> SessionGear:
    """The gear that the user names now; else a stored session's own; else the one that the settings give.

    A stored gear that nobody named gives way to a deny rule, as it would in a new session.
    """
    settings = registry.settings
    if handle:
        return SessionGear(await starting_gear(registry, handle, usable))
    if stored:
        gear = await starting_gear(registry, stored.model, usable)
        if stored.effort and settings.sources.get("effort") != "flag":
            gear = replace(gear, effort=stored.effort)
        if stored.named or gear.model.local or usable(gear.model):
            return SessionGear(gear, stored.named)
    gear = await starting_gear(registry, None, usable, warn=warn)
    if stored:
        cause = _("{handle} may not be called here.").format(handle=stored.model)
        warn(_("{cause} This session goes on with {gear}.").format(cause=cause, gear=gear.handle))
    is_default = not settings.model and "first" not in settings.gears
    return SessionGear(gear, _named_in(settings), is_default)


def not_denied(settings: Settings) -> Usable:
    """Whether the deny rules let a session start on a model that nobody named."""
    rules = RuleSet(settings.permissions.deny, settings, deny=True)
    return lambda model: not rules.has_name("model", model.handle)


def _named_in(settings: Settings) -> bool:
    """A model in the settings counts as named, unless the user has also said which gear to shift to."""
    model = (settings.model or "first").strip().lower()
    return model != "first" and "top" not in settings.gears
