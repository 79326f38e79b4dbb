"""The connection to the store. SQLite's errors are translated here and nowhere else."""

import asyncio
import contextvars
import os
import sqlite3
import stat
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from gearshift.concurrency import in_daemon_thread
from gearshift.errors import StoreError, StoreLockedError
from gearshift.i18n import _
from gearshift.store.backlog import WaitingWrites, statements_in
from gearshift.store.migrations import FORMAT, statements_after
from gearshift.text import well_formed

Row = tuple[Any, ...]
T = TypeVar("T")

PATIENCE_SECONDS = 30
"""How long to wait for another program's lock before giving up."""
_ATTEMPT_SECONDS = 0.01  # SQLite itself waits only this long, since nothing can interrupt it meanwhile
_CLOSING_SECONDS = 0.2
_FILE = "gearshift.db"
_QUICK_TO_MIGRATE = 10_000_000  # bytes; a ledger of this size takes about a third of a second
# SQLite's message can quote a damaged file, and is then not UTF-8.
_FAILURES = (sqlite3.DatabaseError, UnicodeDecodeError)
_OF_THE_DISK = ("FULL", "IOERR", "READONLY", "CANTOPEN", "PERM", "PROTOCOL", "NOLFS")


class Store:
    """One SQLite file in WAL mode, private to the user and shared by all of the user's processes.

    Another program's lock never holds up a read. Code on the event loop writes with `write` or `transact`,
    which do not block. Commands that have no event loop can write with `execute` and `transaction`, which
    do. Opening blocks for up to `patience` seconds if the store must be migrated while it is locked.
    """

    def __init__(self, folder: Path, patience: float = PATIENCE_SECONDS) -> None:
        self.folder = folder
        self.path = folder / _FILE
        self._backlog = WaitingWrites(folder)
        self._retry: asyncio.TimerHandle | None = None
        try:
            if not self.path.exists():
                self._create()
            self._db = sqlite3.connect(
                self.path, timeout=_ATTEMPT_SECONDS, isolation_level=None, check_same_thread=False
            )
        except (OSError, sqlite3.Error) as error:
            raise self.explain(error) from None
        try:
            _blocking(self._prepare, patience)
            self._left_files = bool(self._backlog.files())
            with suppress(StoreError):  # it is tried again before this process writes anything
                self._catch_up()
        except BaseException:
            self._db.close()
            raise

    @classmethod
    async def open(cls, folder: Path) -> "Store":
        """Open the store without blocking on another program's lock, or on the migration of a large one."""
        with suppress(OSError):
            if (folder / _FILE).stat().st_size > _QUICK_TO_MIGRATE:
                return await in_daemon_thread(contextvars.copy_context().run, cls, folder)
        return await _awaiting(lambda: cls(folder, patience=0))

    def execute(self, sql: str, values: Sequence[object] = ()) -> list[Row]:
        """Run one statement and return its rows. Outside a transaction it commits at once."""
        return _blocking(lambda: self._attempt(sql, values))

    def iterate(self, sql: str, values: Sequence[object] = ()) -> Iterator[Row]:
        """The rows of a query, one at a time."""
        rows = _blocking(lambda: self._cursor(sql, values))
        try:
            yield from rows
        except _FAILURES as error:
            raise self.explain(error) from None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Hold the write lock, so that what is read stays true until the commit. Never await inside."""
        _blocking(self._catch_up)
        self.execute("BEGIN IMMEDIATE")
        with self._committing():
            yield

    def write(self, sql: str, values: Sequence[object] = ()) -> None:
        """Commit a statement now or, while the store is locked, as soon as possible and in order.

        Reads do not see a write that is still waiting. `flush` waits for all of them.
        """
        try:
            self._catch_up()
            self._attempt(sql, values)
        except StoreLockedError:
            self._backlog.statements.append((sql, _encodable(values)))
            self._retry_later()

    async def flush(self) -> None:
        """Return once every earlier `write` is committed, with those that other processes have left."""
        self._left_files = bool(self._backlog.files())
        await _awaiting(self._catch_up)

    async def transact(self, work: Callable[[], T]) -> T:
        """Wait for the write lock, then call `work` in a transaction that follows every earlier `write`."""

        def begin() -> None:
            self._catch_up()
            self._attempt("BEGIN IMMEDIATE")

        self._left_files = bool(self._backlog.files())
        await _awaiting(begin)
        with self._committing():
            return work()

    async def hand_over(self) -> None:
        """Give waiting writes a moment, then leave them in a file that the store's next user applies."""
        try:
            await _awaiting(self._catch_up, _CLOSING_SECONDS)
        except StoreError:
            self._leave_backlog()

    def purge(self, *, shrink: bool = False) -> bool:
        """Wipe deleted text from the write-ahead log. Returns False if another program's read prevents it.

        With `shrink`, the file also gives its free space back, and this waits for other programs.
        """
        if shrink:
            self.execute("VACUUM")
        deadline = time.monotonic() + (PATIENCE_SECONDS if shrink else 0)
        while self.execute("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
            if time.monotonic() >= deadline:
                return False
        return True

    def close(self) -> None:
        """Close the connection. Writes that are still waiting are left for the store's next user."""
        if self._retry:
            self._retry.cancel()
        with suppress(StoreError):
            self._catch_up()
        self._leave_backlog()
        self._db.close()

    def explain(self, error: Exception) -> StoreError:
        """A failure to use the store, with its fix."""
        name = getattr(error, "sqlite_errorname", "").removeprefix("SQLITE_")
        kind = StoreError
        if name.startswith(("BUSY", "LOCKED")):
            kind = StoreLockedError
            message = _("The store {path} is locked by another program ({cause}). Close that program.")
        elif isinstance(error, OSError | sqlite3.ProgrammingError) or name.startswith(_OF_THE_DISK):
            message = _(
                "Cannot write to the store {path}: {cause}. Check that the disk has free space and that the "
                "folder is writable, or set GEARSHIFT_HOME to one that is. What was saved is kept."
            )
        else:
            message = _(
                "The store {path} is damaged ({cause}), and was left as it is. Restore it from a backup, "
                "rescue it with sqlite3's .recover, or move it aside to start a new one."
            )
        return kind(message.format(path=self.path, cause=getattr(error, "strerror", None) or error))

    def _cursor(self, sql: str, values: Sequence[object]) -> sqlite3.Cursor:
        try:
            return self._db.execute(sql, _encodable(values))
        except _FAILURES as error:
            raise self.explain(error) from None

    def _attempt(self, sql: str, values: Sequence[object] = ()) -> list[Row]:
        """Run a statement, or raise `StoreLockedError` almost at once."""
        try:
            return self._cursor(sql, values).fetchall()
        except _FAILURES as error:
            raise self.explain(error) from None

    @contextmanager
    def _committing(self) -> Iterator[None]:
        """End the transaction that has just begun: with a commit, unless the block raises."""
        try:
            yield
            self.execute("COMMIT")
        finally:
            if self._db.in_transaction:
                self.execute("ROLLBACK")

    def _catch_up(self) -> None:
        """Commit the waiting writes: first those that were left in files, then this process's."""
        if not (self._backlog.statements or self._left_files):
            return
        files = self._backlog.files()
        self._attempt("BEGIN IMMEDIATE")
        with self._committing():
            for file in files:
                if self._attempt("INSERT OR IGNORE INTO replayed VALUES (?) RETURNING 1", (file.name,)):
                    for statement in statements_in(file):
                        self._replay(*statement)
            for statement in self._backlog.statements:
                self._replay(*statement)
        self._backlog.statements, self._left_files = [], False
        for file in files:
            file.unlink(missing_ok=True)

    def _replay(self, sql: str, values: Sequence[object]) -> None:
        """Run a write that has waited. One whose key was taken meanwhile must not block all later writes."""
        try:
            self._db.execute(sql, values)
        except sqlite3.IntegrityError:
            pass
        except _FAILURES as error:
            raise self.explain(error) from None

    def _retry_later(self) -> None:
        def retry() -> None:
            self._retry = None
            try:
                self._catch_up()
            except StoreLockedError:
                self._retry_later()
            except StoreError:
                pass  # the next write or flush meets the same failure, and reports it

        with suppress(RuntimeError):  # with no event loop, the next write or `close` catches up
            self._retry = self._retry or asyncio.get_running_loop().call_later(0.1, retry)

    def _leave_backlog(self) -> None:
        if self._backlog.statements:
            with suppress(OSError):  # the disk is failing too, and there is nowhere else to put them
                self._backlog.leave()
                self._left_files = True

    def _create(self) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if self.folder.stat().st_uid == os.getuid() and not self.folder.stat().st_mode & stat.S_ISVTX:
            # It may have been made by hand, for the config file. A shared folder such as /tmp is left alone.
            self.folder.chmod(0o700)
        self.path.touch(mode=0o600)  # SQLite gives its other files the same mode

    def _prepare(self) -> None:
        # In WAL mode this loses nothing when a process dies, and only the last commits on a power cut.
        self._attempt("PRAGMA synchronous = NORMAL")
        self._attempt("PRAGMA secure_delete = ON")
        if self._format() < FORMAT:
            self._attempt("PRAGMA journal_mode = WAL")
            self._attempt("BEGIN IMMEDIATE")
            with self._committing():
                for statement in statements_after(self._format()):  # another process may have been quicker
                    self._attempt(statement)
                self._attempt(f"PRAGMA user_version = {FORMAT}")

    def _format(self) -> int:
        found: int = self._attempt("PRAGMA user_version")[0][0]
        if found > FORMAT:
            message = _(
                "The store {path} was written by a newer Gearshift (format {found}; this one reads up to "
                "{known}), and was left as it is. Upgrade Gearshift, or set GEARSHIFT_HOME to another folder."
            )
            raise StoreError(message.format(path=self.path, found=found, known=FORMAT))
        return found


def _encodable(values: Sequence[object]) -> list[object]:
    """SQLite takes only valid UTF-8, which an argument or a file's name need not be."""
    return [well_formed(value) if isinstance(value, str) else value for value in values]


def _blocking(attempt: Callable[[], T], patience: float = PATIENCE_SECONDS) -> T:
    """Repeat an attempt while the store is locked. Ctrl-C can interrupt the wait."""
    deadline = time.monotonic() + patience
    while True:
        try:
            return attempt()
        except StoreLockedError:
            if time.monotonic() >= deadline:
                raise
        time.sleep(_ATTEMPT_SECONDS)


async def _awaiting(attempt: Callable[[], T], patience: float = PATIENCE_SECONDS) -> T:
    """Repeat an attempt while the store is locked, and let the event loop run in between."""
    deadline = time.monotonic() + patience
    while True:
        try:
            return attempt()
        except StoreLockedError:
            if time.monotonic() >= deadline:
                raise
        await asyncio.sleep(2 * _ATTEMPT_SECONDS)
