"""Stored sessions: finding, listing, deleting and expiring them."""

import time
from pathlib import Path

import msgspec

from gearshift.errors import StoreError, UsageError
from gearshift.i18n import _
from gearshift.messages import Effort
from gearshift.store.database import Store
from gearshift.store.locks import SessionLock

_COLUMNS = "id, folder, model, title, tasks, created, updated, effort, named, parent"
_CONTENT_TABLES = ("entries", "outputs", "output_sources", "tasks", "snapshots", "seen", "activity")


class SessionInfo(msgspec.Struct):
    """A session's row.

    `model` and `effort` are its gear, and `named` says whether the user chose that. `title` is the start of
    its first task. A session that a rewind left behind has the rewound one as its `parent`.
    """

    id: str
    folder: str
    model: str
    title: str
    tasks: int
    created: float
    updated: float
    effort: Effort | None
    named: bool
    parent: str | None

    def __post_init__(self) -> None:
        self.named = bool(self.named)  # SQLite gives 0 or 1


def folder_name(folder: Path) -> str:
    """A folder as the store names it: SQLite takes only valid UTF-8."""
    return bytes(folder).decode(errors="backslashreplace")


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


def erase(store: Store, session: str) -> None:
    """Delete a session's rows. The caller holds its lock. What it spent stays in the ledger."""
    for table in _CONTENT_TABLES:
        store.write(f"DELETE FROM {table} WHERE session = ?", (session,))
    store.write("DELETE FROM sessions WHERE id = ?", (session,))


def delete_session(store: Store, session: str) -> None:
    """Erase a session, and leave none of its text in the store's files. This blocks."""
    lock = SessionLock(store, session)
    try:
        with store.transaction():
            erase(store, session)
    finally:
        lock.release()
    if not store.purge(shrink=True):
        message = _(
            "The session is deleted, but another program is reading {path}, so its text is still in that "
            "file's log. Close that program."
        )
        raise StoreError(message.format(path=store.path))


def expire(store: Store, keep_days: int) -> None:
    """Drop kept outputs, snapshots and activity older than this. Sessions and the ledger never expire."""
    cutoff = (time.time() - min(keep_days, 100_000) * 86400,)
    store.write("UPDATE outputs SET time = NULL, body = NULL WHERE time < ?", cutoff)
    store.write("DELETE FROM snapshots WHERE time < ?", cutoff)
    first_kept = "SELECT id FROM activity WHERE time >= ? ORDER BY id LIMIT 1"
    store.write(f"DELETE FROM activity WHERE id < ({first_kept})", cutoff)
