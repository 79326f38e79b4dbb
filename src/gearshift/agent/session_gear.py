"""The gear that a session's tasks start in, and how it came to be that one."""

from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from gearshift.catalog.model import Model
from gearshift.models.gear import Gear
from gearshift.models.registry import Registry
from gearshift.models.start import starting_gear
from gearshift.settings.schema import Settings
from gearshift.store.sessions import SessionInfo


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
    usable: Callable[[Model], bool],
    warn: Callable[[str], None],
) -> SessionGear:
    """The gear that the user names now; else a stored session's own; else the one that the settings give."""
    settings = registry.settings
    if handle:
        return SessionGear(await starting_gear(registry, handle, usable))
    if stored:
        gear = await starting_gear(registry, stored.model, usable)
        if stored.effort and settings.sources.get("effort") != "flag":
            gear = replace(gear, effort=stored.effort)
        return SessionGear(gear, stored.named)
    gear = await starting_gear(registry, None, usable, warn=warn)
    is_default = not settings.model and "first" not in settings.gears
    return SessionGear(gear, _named_in(settings), is_default)


def _named_in(settings: Settings) -> bool:
    """A model in the settings counts as named, unless the user has also said which gear to shift to."""
    model = (settings.model or "first").strip().lower()
    return model != "first" and "top" not in settings.gears
