"""One writer for each session. The lock is the kernel's, so a killed holder leaves none behind."""

import fcntl
import os
import time
from contextlib import suppress
from pathlib import Path

from gearshift.errors import StoreError
from gearshift.i18n import _
from gearshift.store.database import Store

_TRIES = 25  # onlookers hold the lock for an instant, which can be a long one on a busy machine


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
            try:
                if _try_lock(self._fd, fcntl.LOCK_EX) and os.fstat(self._fd).st_nlink:
                    return
            except OSError as error:
                os.close(self._fd)
                raise _cannot_lock(store, error) from None
            os.close(self._fd)
            time.sleep(0.01)
        message = _("Session {id} is open in another Gearshift. Close it there, or start a new session.")
        raise StoreError(message.format(id=session))

    def release(self) -> None:
        """Let another writer in."""
        with suppress(OSError):  # the file alone locks nothing
            self._path.unlink()
        os.close(self._fd)


def is_open(store: Store, session: str) -> bool:
    """Whether a living process has this session open."""
    try:
        with _lock_file(store, session).open("rb") as file:
            return not _try_lock(file.fileno(), fcntl.LOCK_SH)
    except FileNotFoundError:
        return False
    except OSError as error:
        raise _cannot_lock(store, error) from None


def abandoned(store: Store) -> list[str]:
    """The sessions whose writer died without closing them."""
    return [path.name for path in (store.folder / "locks").glob("[0-9a-f]*") if not is_open(store, path.name)]


def forget(store: Store, session: str) -> None:
    """Remove an abandoned session's lock file, unless the session has been opened since."""
    path = _lock_file(store, session)
    with suppress(OSError), path.open("rb") as file:
        if _try_lock(file.fileno(), fcntl.LOCK_EX) and os.fstat(file.fileno()).st_nlink:
            path.unlink()


def _lock_file(store: Store, session: str) -> Path:
    return store.folder / "locks" / session


def _cannot_lock(store: Store, error: OSError) -> StoreError:
    message = _(
        "Cannot lock files in {path}: {cause}. Some network file systems have no locks. "
        "Set GEARSHIFT_HOME to a folder on a local disk."
    )
    return StoreError(message.format(path=store.folder, cause=error.strerror))


def _try_lock(fd: int, kind: int) -> bool:
    try:
        fcntl.flock(fd, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
