"""Reads a picture from the system's clipboard, with whichever program the system has for that."""

import subprocess
from collections.abc import Iterator
from contextlib import suppress

from gearshift.errors import UsageError
from gearshift.i18n import _
from gearshift.images import media_type
from gearshift.settings.schema import Settings
from gearshift.workspace.process import find_program

_SECONDS = 5
# Each program, with its arguments and the variable without which it has no display to ask.
_READERS = {
    "wl-paste": (("--no-newline", "--type", "image"), "WAYLAND_DISPLAY"),
    "xclip": (("-selection", "clipboard", "-target", "image/png", "-out"), "DISPLAY"),
    "pngpaste": (("-",), None),
    "osascript": (("-e", "the clipboard as «class PNGf»"), None),
}


def clipboard_picture(settings: Settings) -> bytes:
    """The picture on the clipboard. This blocks, and raises `UsageError` if there is none."""
    commands = list(_commands(settings))
    if not commands:
        raise UsageError(
            _("Cannot reach a clipboard. Install wl-clipboard or xclip, or type the image's path.")
        )
    for command in commands:
        with suppress(OSError, subprocess.SubprocessError, ValueError):
            data = subprocess.run(
                command,
                cwd="/",
                env=settings.env,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_SECONDS,
                check=True,
            ).stdout
            if data.startswith("«data PNGf".encode()):  # AppleScript prints the bytes in hexadecimal
                data = bytes.fromhex(data.decode().strip().removeprefix("«data PNGf").removesuffix("»"))
            if media_type(data[:64]):
                return data
    raise UsageError(_("The clipboard holds no image."))


def _commands(settings: Settings) -> Iterator[tuple[str, ...]]:
    for name, (arguments, display) in _READERS.items():
        if (display is None or settings.env.get(display)) and (program := find_program(name, settings)):
            yield (program, *arguments)
