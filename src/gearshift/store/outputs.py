"""Whole tool outputs, kept under names such as `output:12`."""

import os
import time
from pathlib import Path

from msgspec import Struct

from gearshift.store.database import Store


class SourceFile(Struct, frozen=True):
    """The file that an output was read from, and a value that differs once that file has changed."""

    path: Path
    version: str


class Outputs:
    """The kept outputs of one session, for that session's writer."""

    def __init__(self, store: Store, session: str) -> None:
        self._store = store
        self.session = session
        self._last: int = store.execute("SELECT max(n) FROM outputs WHERE session = ?", (session,))[0][0] or 0

    def keep(self, data: bytes) -> int:
        """Store an output and return its number."""
        self._last += 1
        self.replace(self._last, data)
        return self._last

    def replace(self, n: int, data: bytes) -> None:
        """Store a newer state of an output, such as a background command's."""
        self._store.write("REPLACE INTO outputs VALUES (?, ?, ?, ?)", (self.session, n, time.time(), data))

    def set_source(self, n: int, source: SourceFile) -> None:
        """Record the file that an output was read from."""
        row = (self.session, n, bytes(source.path), source.version)
        self._store.write("REPLACE INTO output_sources VALUES (?, ?, ?, ?)", row)

    def source(self, n: int) -> SourceFile | None:
        """The file that an output was read from, if it was."""
        sql = "SELECT path, version FROM output_sources WHERE session = ? AND n = ?"
        rows = self._store.execute(sql, (self.session, n))
        return SourceFile(Path(os.fsdecode(rows[0][0])), rows[0][1]) if rows else None

    async def flush(self) -> None:
        """Return once these outputs, and all else that was written before, are in the store."""
        await self._store.flush()

    def get(self, n: int) -> bytes | None:
        """An output, or None if there is none by this number or it has expired."""
        sql = "SELECT body FROM outputs WHERE session = ? AND n = ?"
        rows = self._store.execute(sql, (self.session, n)) if 0 < n <= self._last else []
        return rows[0][0] if rows else None
