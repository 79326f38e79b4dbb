"""The log of one session, open for writing."""

import os
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec

from gearshift.messages import Effort
from gearshift.store.database import Store
from gearshift.store.entries import Entry
from gearshift.store.locks import SessionLock, abandoned, forget
from gearshift.store.recovery import remove_drafts
from gearshift.store.sessions import erase, folder_name
from gearshift.text import one_line

_PAGE = 64


class SessionLog:
    """A session that this process holds the lock of. `task` is the number of its latest task."""

    def __init__(self, store: Store, session: str) -> None:
        self.id = session
        self._store = store
        _clear_up_after_kills(store)
        self._lock = SessionLock(store, session)
        self.task = self._last_entry = 0
        try:
            self._find_end()
        except BaseException:
            self._lock.release()
            raise

    @classmethod
    async def resume(cls, store: Store, session: str) -> "SessionLog":
        """Open a stored session, with any writes that its last writer had to leave waiting."""
        log = cls(store, session)
        try:
            await store.flush()
            log._find_end()
        except BaseException:
            log._lock.release()
            raise
        return log

    @classmethod
    def create(cls, store: Store, folder: Path) -> "SessionLog":
        """Start a session in a folder. `set_gear` gives it its gear."""
        log, now = cls(store, _new_id()), time.time()
        try:
            sql = "INSERT INTO sessions (id, folder, model, created, updated) VALUES (?, ?, '', ?, ?)"
            store.write(sql, (log.id, folder_name(folder), now, now))
        except BaseException:
            log._lock.release()
            raise
        return log

    def append(self, entry: Entry) -> int:
        """Store an entry and return its number."""
        row = (self.id, self._last_entry + 1, msgspec.json.encode(entry))
        self._store.write("INSERT INTO entries VALUES (?, ?, ?)", row)
        self._last_entry += 1
        return self._last_entry

    def entries(self) -> Iterator[tuple[int, Entry | None]]:
        """Every entry with its number, oldest first. One that is damaged reads as None.

        They are read a page at a time, since a query that a caller left half read would block this
        process's writes.
        """
        sql = "SELECT seq, CAST(body AS BLOB) FROM entries WHERE session = ? AND seq > ? ORDER BY seq LIMIT ?"
        last = 0
        while rows := self._store.execute(sql, (self.id, last, _PAGE)):
            for number, body in rows:
                try:
                    yield number, msgspec.json.decode(body, type=Entry)
                except (msgspec.DecodeError, UnicodeDecodeError):
                    yield number, None
            if not isinstance(rows[-1][0], int) or rows[-1][0] <= last:
                raise self._store.explain(ValueError("entries out of order"))
            last = rows[-1][0]

    def begin_task(self, text: str) -> int:
        """Count a new task and return its number. The first one gives the session its title."""
        self._store.write(
            "UPDATE sessions SET tasks = tasks + 1, updated = ?, title = iif(tasks, title, ?) WHERE id = ?",
            (time.time(), one_line(text), self.id),
        )
        self.task += 1
        self._store.write("REPLACE INTO tasks VALUES (?, ?, ?)", (self.id, self.task, self._last_entry + 1))
        return self.task

    def task_at(self, entry: int) -> tuple[int, int] | None:
        """The task that an entry belongs to, and that task's first entry. Format 1 did not record these."""
        sql = """SELECT task, first_entry FROM tasks WHERE session = ? AND first_entry <= ?
            ORDER BY task DESC LIMIT 1"""
        rows = self._store.execute(sql, (self.id, entry))
        return (rows[0][0], rows[0][1]) if rows else None

    def has_task(self, task: int) -> bool:
        """Whether a task is part of the log, and has not been rewound."""
        return bool(
            self._store.execute("SELECT 1 FROM tasks WHERE session = ? AND task = ?", (self.id, task))
        )

    def set_gear(self, model: str, effort: Effort | None, *, named: bool) -> None:
        """Record the session's gear, and whether the user named it."""
        sql = "UPDATE sessions SET model = ?, effort = ?, named = ? WHERE id = ?"
        self._store.write(sql, (model, effort, named, self.id))

    async def rewind(self, first_dropped: int) -> str:
        """Take the log back to before an entry. Returns the id of a new session that keeps all of it."""
        branch, store = _new_id(), self._store

        def move() -> None:
            both = (branch, self.id)
            columns = "folder, model, title, tasks, created, updated, effort, named"
            copied = f"SELECT ?, id, {columns} FROM sessions WHERE id = ?"
            store.execute(f"INSERT INTO sessions (id, parent, {columns}) {copied}", both)
            store.execute("INSERT INTO entries SELECT ?, seq, body FROM entries WHERE session = ?", both)
            store.execute("INSERT INTO outputs SELECT ?, n, time, body FROM outputs WHERE session = ?", both)
            store.execute(
                "INSERT INTO output_sources SELECT ?, n, path, version FROM output_sources WHERE session = ?",
                both,
            )
            store.execute("DELETE FROM entries WHERE session = ? AND seq >= ?", (self.id, first_dropped))
            store.execute(
                "DELETE FROM tasks WHERE session = ? AND first_entry >= ?", (self.id, first_dropped)
            )
            store.execute("UPDATE sessions SET updated = ? WHERE id = ?", (time.time(), self.id))

        await store.transact(move)
        self._last_entry = first_dropped - 1
        return branch

    def forget_if_unused(self) -> None:
        """Erase a session that never had a task, with the output of any commands that the user ran in it."""
        if not self.task:
            erase(self._store, self.id)
            if self._last_entry:
                self._store.purge()

    def close(self) -> None:
        """Let another writer in."""
        self._lock.release()

    def _find_end(self) -> None:
        sql = """SELECT (SELECT tasks FROM sessions WHERE id = ?1),
            (SELECT max(seq) FROM entries WHERE session = ?1)"""
        [(tasks, last_entry)] = self._store.execute(sql, (self.id,))
        self.task, self._last_entry = tasks or 0, last_entry or 0


def _new_id() -> str:
    return os.urandom(6).hex()


def _clear_up_after_kills(store: Store) -> None:
    """Remove what killed processes left behind. A lock file that nobody holds marks each such session."""
    for session in abandoned(store):
        remove_drafts(store, session)
        if store.execute("SELECT 1 FROM sessions WHERE id = ? AND tasks = 0", (session,)):
            erase(store, session)
            store.purge()
        forget(store, session)
