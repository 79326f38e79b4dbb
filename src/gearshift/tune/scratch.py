"""The folder that holds one run's copies. It goes when the run does, however that ends."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen

from gearshift.concurrency import in_daemon_thread
from gearshift.errors import UsageError
from gearshift.i18n import _
from gearshift.settings.schema import Settings
from gearshift.store.database import Store
from gearshift.store.locks import SessionLock, is_open
from gearshift.tune.plan import fingerprint

# It waits for its input to close. The second try is for read-only folders, and a dying command's last writes.
_REMOVE = 'read -r _; rm -rf -- "$1" || { sleep 0.2; chmod -R u+rwX -- "$1"; rm -rf -- "$1"; }'
_TOOLS = {"PATH": "/usr/bin:/bin:/run/current-system/sw/bin"}
_MOST_REMOVALS = 8
_CLOSING_SECONDS, _HURRIED_SECONDS = 5, 0.3


class RunFolder:
    """One run's folder. Deleting a large copy can take many seconds, so that goes on beside the work."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.removals: set[asyncio.Task[object]] = set()

    def discard(self, folder: Path) -> None:
        """Begin to delete a folder."""
        self.release(_remover(folder))

    def release(self, remover: "Popen[bytes]") -> None:
        """Let a waiting remover do its work."""
        if remover.stdin:
            remover.stdin.close()
        removal: asyncio.Task[object] = asyncio.create_task(in_daemon_thread(remover.wait))
        self.removals.add(removal)
        removal.add_done_callback(self.removals.discard)

    async def make_room(self) -> None:
        """Wait while many copies are still being deleted, so that they cannot fill the disk."""
        while len(self.removals) >= _MOST_REMOVALS:
            await asyncio.wait(self.removals, return_when=asyncio.FIRST_COMPLETED)


@asynccontextmanager
async def scratch_folder(settings: Settings, store: Store) -> AsyncIterator[RunFolder]:
    """A new folder in the user's cache. Only one run at a time gets one for a repository.

    A small shell waits for this process to close a pipe, which even `kill -9` does, and then removes the
    folder. What a power cut leaves is removed by the next run.
    """
    home, name = settings.paths.cache.resolve() / "tune", f"tune-{fingerprint(str(settings.root))}"
    if home.is_relative_to(settings.root):
        message = _(
            "Gearshift's cache, {path}, is inside this repository. Set GEARSHIFT_HOME to another folder."
        )
        raise UsageError(message.format(path=home.parent))
    if is_open(store, name):
        raise UsageError(_("gearshift tune is already running in this repository. Wait for it, or stop it."))
    folder = RunFolder(home / f"{name[:13]}-{os.urandom(4).hex()}")
    lock, sweeper = SessionLock(store, name), _remover(folder.path)
    try:
        for stale in home.glob(f"{name[:13]}-*"):
            folder.discard(stale)
        _make(folder.path)
        yield folder
    finally:
        lock.release()
        folder.release(sweeper)
        is_stopping = (task := asyncio.current_task()) and task.cancelling()
        await asyncio.wait(folder.removals, timeout=_HURRIED_SECONDS if is_stopping else _CLOSING_SECONDS)


def _make(folder: Path) -> None:
    try:
        folder.mkdir(mode=0o700, parents=True)
    except OSError as error:
        message = _("Cannot write to {path}: {cause}.")
        raise UsageError(message.format(path=folder.parent, cause=error.strerror)) from None


def _remover(folder: Path) -> "Popen[bytes]":
    """A shell that deletes a folder, following no link, once its input closes. It outlives this process."""
    return Popen(
        ["/bin/sh", "-c", _REMOVE, "sh", folder],
        stdin=PIPE,
        stdout=DEVNULL,
        stderr=DEVNULL,
        cwd="/",
        env=_TOOLS,
        start_new_session=True,
    )
