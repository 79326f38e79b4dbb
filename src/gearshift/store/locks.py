"""One writer for each session. The lock is the kernel's, so a killed holder leaves none behind."""

import fcntl
import os
import time
from pathlib import Path

from gearshift.errors import StoreError
from gearshift.i18n import _
from gearshift.store.database import Store

_TRIES = 5  # `is_open` holds the lock for an instant, so one failure proves nothing


class SessionLock:
    """The right to write to one session, until `release`."""

    def __init__(self, store: Store, session: str) -> None:
        self._path = _lock_file(store, session)
        for _attempt in range(_TRIES):
            try:
                self._path.parent.mkdir(mode=0o700, exist_ok=True)
                self._fd = os.open(self._path, os.O_CREAT | os.O_RDWR, 0o600)
            except OSError as error:
                raise store.explain(error) from None
            # A file with no links left was released and removed between our open and our lock.
            if _try_lock(self._fd, fcntl.LOCK_EX) and os.fstat(self._fd).st_nlink:
                return
            os.close(self._fd)
            time.sleep(0.01)
        message = _("Session {id} is open in another Gearshift. Close it there, or start a new session.")
        raise StoreError(message.format(id=session))

    def release(self) -> None:
        """Let another writer in."""
        self._path.unlink(missing_ok=True)
        os.close(self._fd)


def is_open(store: Store, session: str) -> bool:
    """Whether a living process has this session open."""
    try:
        with _lock_file(store, session).open("rb") as file:
            return not _try_lock(file.fileno(), fcntl.LOCK_SH)
    except FileNotFoundError:
        return False


def _lock_file(store: Store, session: str) -> Path:
    return store.folder / "locks" / session


def _try_lock(fd: int, kind: int) -> bool:
    try:
        fcntl.flock(fd, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
