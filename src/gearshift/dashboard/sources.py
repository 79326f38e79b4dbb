"""Where the page's data comes from."""

import os
import time
from contextlib import closing
from pathlib import Path
from typing import Protocol

from gearshift.dashboard.reader import StoreReader
from gearshift.dashboard.selection import Selection
from gearshift.dashboard.view import local_view, team_view
from gearshift.errors import StoreError
from gearshift.i18n import _
from gearshift.messages import Json
from gearshift.metering.ledgers.base import Reports
from gearshift.metering.totals import day_of
from gearshift.store.database import Store
from gearshift.store.locks import is_open

_SETTLE_SECONDS = 1
_TEAM_REFRESH_SECONDS = 5


class Source(Protocol):
    """The data behind a dashboard. Both methods raise `GearshiftError` when it cannot be read."""

    def version(self) -> str:
        """A value that changes whenever the view may have. It is asked for often, and must be quick."""

    def view(self, selection: Selection) -> Json:
        """All that the page shows. This blocks, so it runs in a thread, one call at a time."""


class LocalSource:
    """The user's own store.

    It is opened for each read and then closed. A connection that stayed open would go on reading a store
    that was moved aside, and would keep the latest writes out of the moved file.
    """

    def __init__(self, folder: Path) -> None:
        self._store = Store(folder)  # creates or migrates it; afterwards it is used only for its paths
        self._store.close()
        self._last_seen_open: dict[str, float] = {}

    def version(self) -> str:
        """Built from the state of the store's files, the open sessions and the day. It reads no table."""
        files = self._file_states()
        # A write shows in a file's time just before it can be read, and two quick writes can share a time.
        # So the version changes once more when the files have been still for a moment.
        still = abs(time.time() - max(file.st_mtime for file in files)) > _SETTLE_SECONDS
        marks = tuple((file.st_ino, file.st_mtime_ns, file.st_size) for file in files)
        return f"{hash((marks, still, self._open_sessions(), day_of(time.time()))):x}"

    def view(self, selection: Selection) -> Json:
        """Sessions, the timeline, the feed and spend, all from one state of the store."""
        self._file_states()  # opening a store that is gone would create it
        open_sessions = self._open_sessions()
        with closing(Store(self._store.folder)) as store:
            store.execute("PRAGMA query_only = ON")
            store.execute("BEGIN")
            return local_view(StoreReader(store, open_sessions, self._last_seen_open), selection)

    def _file_states(self) -> list[os.stat_result]:
        """The state of the store's file and of its write-ahead log, if that holds anything."""
        try:
            database = self._store.path.stat()
        except FileNotFoundError:
            message = _(
                "The store {path} was moved or deleted, so this page is out of date. It goes on by itself "
                "when the store is back, or when a session starts a new one."
            )
            raise StoreError(message.format(path=self._store.path)) from None
        except OSError as error:
            raise self._store.explain(error) from None
        try:
            log = Path(f"{self._store.path}-wal").stat()
        except OSError:
            return [database]
        return [database, log] if log.st_size else [database]

    def _open_sessions(self) -> frozenset[str]:
        """The sessions that a living process holds. A process that dies changes this, but no file."""
        locks = (self._store.folder / "locks").glob("[0-9a-f]*")
        sessions = frozenset(lock.name for lock in locks if is_open(self._store, lock.name))
        self._last_seen_open |= dict.fromkeys(sessions, time.time())
        return sessions


class TeamSource:
    """The team's ledger. It has no cheap sign of a change, so it is read again every few seconds."""

    def __init__(self, ledger: Reports) -> None:
        self._ledger = ledger

    def version(self) -> str:
        """A value that changes every few seconds."""
        return str(int(time.monotonic() / _TEAM_REFRESH_SECONDS))

    def view(self, selection: Selection) -> Json:
        """The team's spend."""
        return team_view(self._ledger, selection)
