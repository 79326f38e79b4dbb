"""The `first` gear that `gearshift tune --save` measured for a repository.

It is kept in the user's data folder, so that a repository cannot choose its own model.
"""

import os
from binascii import crc32
from datetime import UTC, date, datetime
from pathlib import Path

import msgspec
from msgspec import Struct

from gearshift.catalog import names
from gearshift.errors import SettingsError
from gearshift.i18n import _
from gearshift.settings.schema import Settings
from gearshift.text import write_whole


class MeasuredGear(Struct, frozen=True):
    """A gear's qualified handle, a sentence on what was measured, and the day when it was saved."""

    root: bytes
    gear: str
    evidence: str
    saved: date


def measured_gear(settings: Settings) -> MeasuredGear | None:
    """The gear saved for this repository. A missing or damaged file counts as none."""
    try:
        found = msgspec.json.decode(measured_file(settings).read_bytes(), type=MeasuredGear)
    except (OSError, ValueError):
        return None
    return found if found.root == os.fsencode(settings.root) and names.is_sound(found.gear) else None


def save_measured_gear(settings: Settings, gear_handle: str, evidence: str) -> Path:
    """Make a gear this repository's `first`, and return the file that holds it."""
    file = measured_file(settings)
    record = MeasuredGear(os.fsencode(settings.root), gear_handle, evidence, datetime.now(UTC).date())
    try:
        settings.paths.data.mkdir(mode=0o700, parents=True, exist_ok=True)
        file.parent.mkdir(mode=0o700, exist_ok=True)
        write_whole(file, msgspec.json.encode(record) + b"\n")
    except OSError as error:
        message = _("Cannot write to {path}: {cause}.")
        raise SettingsError(message.format(path=file, cause=error.strerror)) from None
    return file


def measured_file(settings: Settings) -> Path:
    """Where this repository's measured gear is kept. Deleting the file forgets the gear."""
    return settings.paths.data / "gears" / f"{crc32(os.fsencode(settings.root)):08x}.json"
