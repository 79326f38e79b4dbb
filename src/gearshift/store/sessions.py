"""Stored sessions: finding, opening, appending to and deleting them."""

import os
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec

from gearshift.errors import UsageError
from gearshift.i18n import _
from gearshift.store.database import Store
from gearshift.store.entries import Entry
from gearshift.store.locks import SessionLock
from gearshift.store.recovery import recover
from gearshift.text import one_line

_COLUMNS = "id, folder, model, title, tasks, created, updated"


class SessionInfo(msgspec.Struct, frozen=True):
    """A session's row. `model` is the session model, and `title` the start of its first task."""

    id: str
    folder: str
    model: str
    title: str
    tasks: int
    created: float
    updated: float


class SessionLog:
    """A session, open for writing. Each entry is committed as it is appended."""

    def __init__(self, store: Store, session: str) -> None:
        self._store = store
        recover(store)
        self._lock = SessionLock(store, session)
        self.id = session
        try:
            self.task = find_session(store, session).tasks
            last = store.execute("SELECT max(seq) FROM entries WHERE session = ?", (session,))[0][0]
        except BaseException:
            self._lock.release()
            raise
        self._last: int = last or 0

    def append(self, entry: Entry) -> int:
        """Commit an entry and return its number."""
        row = (self.id, self._last + 1, msgspec.json.encode(entry))
        self._store.execute("INSERT INTO entries VALUES (?, ?, ?)", row)
        self._last += 1
        return self._last

    def entries(self) -> Iterator[tuple[int, Entry | None]]:
        """Every entry with its number, oldest first. One that is damaged reads as None."""
        sql = "SELECT seq, CAST(body AS BLOB) FROM entries WHERE session = ? ORDER BY seq"
        for seq, body in self._store.iterate(sql, (self.id,)):
            try:
                yield seq, msgspec.json.decode(body, type=Entry)
            except (msgspec.DecodeError, UnicodeDecodeError):
                yield seq, None

    def begin_task(self, text: str) -> int:
        """Count a new task and return its number. The first one gives the session its title."""
        self._store.execute(
            "UPDATE sessions SET tasks = tasks + 1, updated = ?, title = iif(tasks, title, ?) WHERE id = ?",
            (time.time(), one_line(text), self.id),
        )
        self.task += 1
        return self.task

    def set_model(self, handle: str) -> None:
        """Change the session model."""
        self._store.execute("UPDATE sessions SET model = ? WHERE id = ?", (handle, self.id))

    def close(self) -> None:
        """Let another writer in. A session that never had a task is forgotten."""
        try:
            if not self.task:
                self._store.execute("DELETE FROM sessions WHERE id = ?", (self.id,))
        finally:
            self._lock.release()


def folder_name(folder: Path) -> str:
    """A folder as the store names it: SQLite takes only valid UTF-8."""
    return bytes(folder).decode(errors="backslashreplace")


def create_session(store: Store, folder: Path, model: str) -> SessionLog:
    """Start a session and open it."""
    session, now = os.urandom(6).hex(), time.time()
    store.execute(
        "INSERT INTO sessions (id, folder, model, created, updated) VALUES (?, ?, ?, ?, ?)",
        (session, folder_name(folder), model, now, now),
    )
    return SessionLog(store, session)


def find_session(store: Store, prefix: str) -> SessionInfo:
    """The session with this id, or the only one whose id starts so."""
    start = prefix.strip().lower()
    sql = f"SELECT {_COLUMNS} FROM sessions WHERE id >= ?1 AND id < ?1 || 'g' LIMIT 2"
    rows = store.execute(sql, (start,)) if start.isascii() and start.isalnum() else []
    if len(rows) == 1:
        return SessionInfo(*rows[0])
    if rows:
        raise UsageError(_("Several sessions start with {id}. Give more of the id.").format(id=prefix))
    raise UsageError(_("There is no session {id}. `gearshift sessions --all` lists them.").format(id=prefix))


def list_sessions(
    store: Store, folder: Path | None = None, limit: int = 50, *, conversations: bool = False
) -> list[SessionInfo]:
    """The latest sessions, newest first; with `conversations`, only those that have a history to continue."""
    rows = store.execute(
        f"""SELECT {_COLUMNS} FROM sessions WHERE tasks > 0 AND (?1 IS NULL OR folder = ?1)
        AND (NOT ?2 OR EXISTS (SELECT 1 FROM entries WHERE session = id)) ORDER BY updated DESC LIMIT ?3""",
        (folder and folder_name(folder), conversations, limit),
    )
    return [SessionInfo(*row) for row in rows]


def delete_session(store: Store, session: str) -> None:
    """Erase a session's history, outputs and snapshots. What it spent stays in the ledger."""
    recover(store)
    lock = SessionLock(store, session)
    try:
        store.execute("PRAGMA secure_delete = ON")
        with store.transaction():
            for table in ("entries", "outputs", "snapshots", "seen", "activity"):
                store.execute(f"DELETE FROM {table} WHERE session = ?", (session,))
            store.execute("DELETE FROM sessions WHERE id = ?", (session,))
    finally:
        lock.release()


def expire(store: Store, keep_days: int) -> None:
    """Drop kept outputs, snapshots and activity older than this. Sessions and the ledger never expire."""
    cutoff = (time.time() - min(keep_days, 100_000) * 86400,)
    store.execute("UPDATE outputs SET time = NULL, body = NULL WHERE time < ?", cutoff)
    store.execute("DELETE FROM snapshots WHERE time < ?", cutoff)
    first_kept = "SELECT id FROM activity WHERE time >= ? ORDER BY id LIMIT 1"
    store.execute(f"DELETE FROM activity WHERE id < ({first_kept})", cutoff)
