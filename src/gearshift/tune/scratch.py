"""The folder that holds one run's copies. It goes when the run does, however that ends."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from subprocess import DEVNULL, PIPE

from gearshift.errors import UsageError
from gearshift.i18n import _
from gearshift.settings.schema import Settings
from gearshift.store.database import Store
from gearshift.store.locks import SessionLock, is_open
from gearshift.tune.plan import fingerprint

# The second try is for folders that a build made read-only, and for a dying command's last writes.
_REMOVE = 'rm -rf -- "$@" || { sleep 0.2; chmod -R u+rwX -- "$@"; rm -rf -- "$@"; }'
_TOOLS = {"PATH": "/usr/bin:/bin:/run/current-system/sw/bin"}


@asynccontextmanager
async def scratch_folder(settings: Settings, store: Store) -> AsyncIterator[Path]:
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
    lock, folder = SessionLock(store, name), home / f"{name[:13]}-{os.urandom(4).hex()}"
    try:
        for stale in home.glob(f"{name[:13]}-*"):
            await remove(stale)
        sweeper = await _shell(f"read -r _; {_REMOVE}", folder)
        try:
            _make(folder)
            yield folder
        finally:
            await sweeper.communicate(b"\n")
    finally:
        lock.release()


async def remove(folder: Path) -> None:
    """Delete a folder and all in it, following no link."""
    shell = await _shell(_REMOVE, folder)
    try:
        await shell.communicate(b"")
    except asyncio.CancelledError:
        await shell.wait()
        raise


def _make(folder: Path) -> None:
    try:
        folder.mkdir(mode=0o700, parents=True)
    except OSError as error:
        message = _("Cannot write to {path}: {cause}.")
        raise UsageError(message.format(path=folder.parent, cause=error.strerror)) from None


async def _shell(script: str, folder: Path) -> asyncio.subprocess.Process:
    return await asyncio.create_subprocess_exec(
        *("/bin/sh", "-c", script, "sh", folder),
        stdin=PIPE,
        stdout=DEVNULL,
        stderr=DEVNULL,
        cwd="/",
        env=_TOOLS,
        start_new_session=True,
    )
