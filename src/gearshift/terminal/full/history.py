"""The messages that the user has typed, kept across sessions in a file that only they can read."""

import os
from collections.abc import Iterator
from contextlib import suppress

import msgspec
from prompt_toolkit.history import History

from gearshift.errors import GearshiftError
from gearshift.settings.schema import Settings
from gearshift.text import well_formed

_RECALLED_BYTES = 1 << 20
_LONGEST_KEPT = 1 << 16


class PrivateHistory(History):
    """Stores each message as a line of JSON. Errors in reading or writing the file are ignored."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._settings = settings
        self._path = settings.paths.data / "history.jsonl"

    def load_history_strings(self) -> Iterator[str]:
        """Yield the latest messages, newest first and without repeats."""
        lines: list[bytes] = []
        with suppress(OSError), self._path.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _RECALLED_BYTES))
            lines = file.read().split(b"\n")
        for line in dict.fromkeys(reversed(lines)):
            with suppress(msgspec.DecodeError, UnicodeDecodeError):
                yield msgspec.json.decode(line, type=str)

    def store_string(self, string: str) -> None:
        """Store a message with its credentials masked, unless it starts with a space or is too long."""
        from gearshift.providers.client import Providers
        from gearshift.workspace.mask import Masker

        if string.startswith(" ") or len(string) > _LONGEST_KEPT:
            return
        with suppress(OSError, GearshiftError):
            masked = Masker(Providers(self._settings).secrets()).text(well_formed(string))
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._path.touch(mode=0o600)
            with self._path.open("ab") as file:
                file.write(msgspec.json.encode(masked) + b"\n")
