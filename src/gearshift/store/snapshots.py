"""Files as they were before a task changed them, for undo."""

import os
import time
from pathlib import Path

from msgspec import Struct

from gearshift.store.database import Store
from gearshift.store.sessions import folder_name


class SavedFile(Struct, frozen=True):
    """A file before a task; `before` is None if the task created it.

    `digests` identify what the task left there. There are two when it wrote more than once, because the
    last write is recorded before it happens and may not have.
    """

    path: Path
    before: bytes | None
    digests: tuple[str, ...]


class SavedFiles:
    """The snapshots of one session."""

    def __init__(self, store: Store, session: str) -> None:
        self._store = store
        self._session = session

    def record(self, task: int, path: Path, before: bytes | None, after_digest: str) -> None:
        """Note a write that is about to happen. The task's first `before` is the one that is kept."""
        self._store.write(
            """INSERT INTO snapshots VALUES (?, ?, ?, ?, ?, NULL, ?) ON CONFLICT (session, task, path)
            DO UPDATE SET earlier_digest = digest, digest = excluded.digest, time = excluded.time""",
            (self._session, task, bytes(path), time.time(), after_digest, before),
        )

    def of_task(self, task: int) -> list[SavedFile]:
        """The files that a task changed, in the order it first changed them."""
        rows = self._store.execute(
            """SELECT path, before, earlier_digest, digest FROM snapshots
            WHERE session = ? AND task = ? ORDER BY rowid""",
            (self._session, task),
        )
        if any(b"\0" in path for path, *_rest in rows):
            raise self._store.explain(ValueError("bad path in snapshots"))
        return [SavedFile(Path(os.fsdecode(p)), before, tuple(filter(None, ds))) for p, before, *ds in rows]

    def latest_task(self) -> int | None:
        """The last task that still has something to undo."""
        rows = self._store.execute("SELECT max(task) FROM snapshots WHERE session = ?", (self._session,))
        task: int | None = rows[0][0]
        return task

    def forget(self, task: int, path: Path) -> None:
        """Drop a snapshot that has been restored."""
        self._store.execute(
            "DELETE FROM snapshots WHERE session = ? AND task = ? AND path = ?",
            (self._session, task, bytes(path)),
        )


def last_to_change(store: Store, folder: Path) -> str | None:
    """The session in this folder that most recently changed a file which can still be restored."""
    rows = store.execute(
        "SELECT id FROM snapshots JOIN sessions ON id = session WHERE folder = ? ORDER BY time DESC LIMIT 1",
        (folder_name(folder),),
    )
    return rows[0][0] if rows else None
