"""Writes that wait for a store which another program has locked."""

import os
import time
from pathlib import Path

import msgspec

from gearshift.text import write_whole

Statement = tuple[str, list[object]]


class WaitingWrites:
    """The waiting statements of this process, and the files in which other processes left theirs."""

    def __init__(self, data_folder: Path) -> None:
        self.statements: list[Statement] = []
        self._folder = data_folder / "unsaved"

    def leave(self) -> None:
        """Move the waiting statements to a file, for whichever process next gets the store."""
        self._folder.mkdir(mode=0o700, exist_ok=True)
        file = self._folder / f"{time.time_ns()}-{os.getpid()}"
        write_whole(file, msgspec.msgpack.encode(self.statements))
        self.statements = []

    def files(self) -> list[Path]:
        """The files that have been left, oldest first."""
        return sorted(self._folder.glob("[0-9]*")) if self._folder.is_dir() else []


def statements_in(file: Path) -> list[Statement]:
    """The statements in a file that was left. There are none if it is damaged, or has just been applied."""
    try:
        return msgspec.msgpack.decode(file.read_bytes(), type=list[Statement])
    except (FileNotFoundError, msgspec.DecodeError):
        return []
