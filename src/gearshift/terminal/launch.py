"""What the terminal is started with."""

from collections.abc import Callable

from msgspec import Struct

from gearshift.settings.schema import Settings


class Launch(Struct, frozen=True):
    """What the command line asked for. `reload` reads the settings again, under the same flags."""

    settings: Settings
    reload: Callable[[], Settings]
    model: str | None = None
    resume: str | bool = False
    yes: bool = False
    read_only: bool = False
