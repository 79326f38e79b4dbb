"""What the tasks of one session change in a worktree.

Nothing that takes snapshots is imported until a task writes or runs something, which keeps start-up fast.
"""

import asyncio
import contextvars
import os
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from msgspec import Struct

from gearshift.concurrency import in_daemon_thread
from gearshift.errors import StoreError
from gearshift.i18n import _
from gearshift.settings.schema import Settings
from gearshift.store import snapshots as stored
from gearshift.store.database import Store
from gearshift.workspace.files import FileEdit
from gearshift.workspace.places import Boundary, shown

if TYPE_CHECKING:
    from gearshift.workspace.snapshots.archive import Archive
    from gearshift.workspace.snapshots.follower import Follower

T = TypeVar("T")
_HURRIED_SECONDS = 0.4
_SWEEP_SECONDS = 5
_NAMED_FILES = 5


class Mark(Struct, frozen=True):
    """A moment in a task, to compare the files with later."""

    position: int


class Snapshots:
    """Follows the writes and commands of each task, so that its changes can be shown and taken back.

    `unprotected` holds what the running task's snapshot lacks although no tool can rebuild it: the whole
    workspace, if there is no snapshot. `caveat` is what the user should know about the last task's changes.
    """

    def __init__(self, settings: Settings, store: Store, session: str) -> None:
        self.unprotected: tuple[Path, ...] = ()
        self.caveat: str | None = None
        self._settings, self._store, self._session = settings, store, session
        self._scratch: Path | None = None
        self._task = 0
        self._written: dict[str, None] = {}
        self._follower: Follower | None = None
        self._is_prepared = self._was_hurried = False
        self._told: set[str] = set()

    def use_scratch(self, folder: Path) -> None:
        """Keep everything in this folder, which the caller deletes, and nothing in the user's data."""
        self._scratch = folder

    def begin_task(self, task: int) -> None:
        """Book the changes that follow to this task."""
        self._close_journal()
        self._task, self._written, self.caveat = task, {}, None
        if not self._scratch:
            stored.add_task(self._store, self._session, task, self._settings.folder, self._root)

    async def end_task(self, seconds: float | None = None) -> list[str]:
        """The names of the files that the task changed.

        This waits at most `seconds`, and hardly at all in a task that is being cancelled. The record is then
        finished later, the names are only those known so far, and `caveat` says so.
        """
        follower = self._close_journal()
        if follower is None:
            return []
        seconds = _HURRIED_SECONDS if _is_cancelling() else seconds
        self._was_hurried = seconds is not None and seconds <= _HURRIED_SECONDS
        try:
            summary = await asyncio.wait_for(follower.finish(), seconds)
        except (TimeoutError, asyncio.CancelledError, StoreError) as error:
            self._was_hurried = True
            if follower.journal.timeline:
                message = _("Commands may have changed more files than are listed ({cause}).")
                self.caveat = message.format(cause=str(error) or _("there was no time to look"))
            return self.written()
        self.caveat = self._caveat(follower.journal.no_snapshot, summary.too_large)
        return summary.changed

    def written(self) -> list[str]:
        """The names of the files that tools have written in this task. This is known without waiting."""
        return list(self._written)

    @asynccontextmanager
    async def writing(self, edits: Sequence[FileEdit]) -> AsyncIterator[None]:
        """A block in which a tool makes these edits."""
        await self._store.flush()
        async with self._follow().writing(edits):
            yield
        self._written |= dict.fromkeys(shown(edit.path, self._settings.folder) for edit in edits)

    async def prepare(self) -> tuple[Path, ...]:
        """Take the snapshot that must precede the task's first command, and return `unprotected`."""
        if not self._is_prepared:
            follower = self._follow()
            await follower.prepare()
            snapshot = follower.journal.snapshot
            names = sorted(snapshot.too_large) if snapshot else [b""]
            self.unprotected = tuple(self._root / os.fsdecode(name) for name in names)
            self._is_prepared = True
        return self.unprotected

    async def follow_unprotected(self) -> tuple[Path, ...]:
        """`unprotected`, found anew if the user or an unconfined command has moved one of those away."""
        if self._is_prepared and not all(map(os.path.lexists, self.unprotected)):
            await self.mark()
            self._is_prepared = False
            await self.prepare()
        return self.unprotected

    @asynccontextmanager
    async def running(self, still: Callable[[], bool] | None = None) -> AsyncIterator[None]:
        """A block in which something runs that may change any file.

        A command in the background counts as running after the block too, for as long as `still` says so.
        """
        await self.prepare()
        async with self._follow().running(still):
            yield

    async def mark(self) -> Mark:
        """The files as they are now."""
        return Mark(await self._follower.position() if self._follower else 0)

    async def edits(self, since: Mark | None = None) -> list[FileEdit]:
        """Each file that the task has changed since a mark, or else since it began, sorted by path."""
        return await self._follower.edits(since.position if since else 0) if self._follower else []

    async def aclose(self) -> None:
        """End the running task's journal, and remove the snapshots of any session that have expired."""
        self._close_journal()
        if self._scratch or self._was_hurried or _is_cancelling():
            return
        cutoff = time.time() - min(self._settings.keep_days, 100_000) * 86400
        with suppress(StoreError, TimeoutError):  # the rows stay until the files have gone, for a next try
            if rows := stored.unwanted_tasks(self._store, cutoff):
                from gearshift.workspace.snapshots.undoing.sweep import sweep

                sweeping = in_daemon_thread(sweep, self._settings, self._home, rows, cutoff)
                await asyncio.wait_for(sweeping, _SWEEP_SECONDS)
                stored.forget_tasks(self._store, rows)

    @cached_property
    def _root(self) -> Path:
        return Path(Boundary(self._settings).top)

    @property
    def _home(self) -> Path:
        return self._scratch or stored.snapshots_folder(self._store)

    def _follow(self) -> "Follower":
        if self._follower is None:
            from gearshift.workspace.snapshots.follower import Follower

            folders = [self._root, self._settings.folder]
            self._follower = Follower(f"{self._session}-{self._task}", folders, self._in_archive)
        return self._follower

    def _close_journal(self) -> "Follower | None":
        follower, self._follower, self._is_prepared = self._follower, None, False
        if follower:
            follower.close()
        return follower

    async def _in_archive(self, work: "Callable[[Archive], T]") -> T:
        from gearshift.workspace.snapshots.archive import open_archive

        def locked() -> T:
            with open_archive(self._settings, self._home, self._root) as archive:
                return work(archive)

        return await in_daemon_thread(contextvars.copy_context().run, locked)  # which holds the language

    def _caveat(self, no_snapshot: str | None, too_large: list[str]) -> str | None:
        if no_snapshot and no_snapshot not in self._told:
            self._told.add(no_snapshot)
            message = _("What commands change here is not listed and cannot be undone: {cause}.")
            return message.format(cause=no_snapshot)
        if too_large:
            names = ", ".join(too_large[:_NAMED_FILES]) + ", …" * (len(too_large) > _NAMED_FILES)
            return _("Too large for a snapshot, so undo does not cover: {names}").format(names=names)
        return None


def _is_cancelling() -> bool:
    task = asyncio.current_task()
    return task is not None and task.cancelling() > 0
