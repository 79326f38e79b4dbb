"""The connection to the store. SQLite's errors are translated here and nowhere else."""

import os
import sqlite3
import stat
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gearshift.errors import StoreError
from gearshift.i18n import _
from gearshift.store.schema import MIGRATIONS
from gearshift.text import well_formed

Row = tuple[Any, ...]
_BUSY_SECONDS = 30
# SQLite's message can quote a damaged file, and is then not UTF-8.
_FAILURES = (sqlite3.DatabaseError, UnicodeDecodeError)
_OF_THE_DISK = ("FULL", "IOERR", "READONLY", "CANTOPEN", "PERM", "PROTOCOL", "NOLFS")


class Store:
    """One SQLite file in WAL mode, private to the user and shared by all of the user's processes."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = folder / "gearshift.db"
        try:
            if not self.path.exists():
                self._create()
            self._db = sqlite3.connect(
                self.path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
        except (OSError, sqlite3.Error) as error:
            raise self.explain(error) from None
        try:
            # In WAL mode this loses nothing when a process dies, and only the last commits on a power cut.
            self.execute("PRAGMA synchronous = NORMAL")
            if self._version() < len(MIGRATIONS):
                self._migrate()
        except StoreError:
            self._db.close()
            raise

    def execute(self, sql: str, values: Sequence[object] = ()) -> list[Row]:
        """Run one statement and return its rows. Outside a transaction it commits at once."""
        try:
            return self._cursor(sql, values).fetchall()
        except _FAILURES as error:
            raise self.explain(error) from None

    def iterate(self, sql: str, values: Sequence[object] = ()) -> Iterator[Row]:
        """The rows of a query, one at a time."""
        try:
            yield from self._cursor(sql, values)
        except _FAILURES as error:
            raise self.explain(error) from None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Hold the write lock, so that what is read stays true until the commit. Never await inside."""
        self.execute("BEGIN IMMEDIATE")
        try:
            yield
            self.execute("COMMIT")
        finally:
            if self._db.in_transaction:
                self.execute("ROLLBACK")

    def close(self) -> None:
        """Close the connection."""
        self._db.close()

    def explain(self, error: Exception) -> StoreError:
        """A failure to use the store, with its fix."""
        name = getattr(error, "sqlite_errorname", "").removeprefix("SQLITE_")
        if name.startswith(("BUSY", "LOCKED")):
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
        return StoreError(message.format(path=self.path, cause=getattr(error, "strerror", None) or error))

    def _cursor(self, sql: str, values: Sequence[object]) -> sqlite3.Cursor:
        """SQLite takes only valid UTF-8, which an argument or a file's name need not be."""
        return self._db.execute(sql, [well_formed(v) if isinstance(v, str) else v for v in values])

    def _create(self) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if self.folder.stat().st_uid == os.getuid() and not self.folder.stat().st_mode & stat.S_ISVTX:
            # It may have been made by hand, for the config file. A shared folder such as /tmp is left alone.
            self.folder.chmod(0o700)
        self.path.touch(mode=0o600)  # SQLite gives its other files the same mode

    def _version(self) -> int:
        version: int = self.execute("PRAGMA user_version")[0][0]
        if version > len(MIGRATIONS):
            message = _(
                "The store {path} was written by a newer Gearshift (format {found}; this one reads up to "
                "{known}), and was left as it is. Upgrade Gearshift, or set GEARSHIFT_HOME to another folder."
            )
            raise StoreError(message.format(path=self.path, found=version, known=len(MIGRATIONS)))
        return version

    def _migrate(self) -> None:
        self._use_wal()
        with self.transaction():
            for migration in MIGRATIONS[self._version() :]:  # another process may have been quicker
                for statement in migration:
                    self.execute(statement)
            self.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")

    def _use_wal(self) -> None:
        """SQLite does not wait for its lock when it changes the journal mode, so racing first starts do."""
        deadline = time.monotonic() + _BUSY_SECONDS
        while True:
            try:
                self._db.execute("PRAGMA journal_mode = WAL").fetchall()
                return
            except sqlite3.DatabaseError as error:
                if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                    raise self.explain(error) from None
                time.sleep(0.01)
