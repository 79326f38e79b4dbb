"""Follows one task from the event loop. Whatever may take time is done in a thread."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Protocol, TypeVar

from msgspec import Struct

from gearshift.errors import ToolError
from gearshift.workspace.files import FileEdit
from gearshift.workspace.snapshots.archive import Archive
from gearshift.workspace.snapshots.diffs import NOT_LOADED, edits_of
from gearshift.workspace.snapshots.journal import Journal
from gearshift.workspace.snapshots.recorder import BEAT_SECONDS, Recorder, finish
from gearshift.workspace.snapshots.records import (
    CommandBegan,
    CommandEnded,
    JournalEvent,
    Vanished,
    Wrote,
    joined,
    names_of,
    status_of,
)
from gearshift.workspace.snapshots.runner import SnapshotError
from gearshift.workspace.snapshots.timeline import FolderWatch, file_clock
from gearshift.workspace.snapshots.undoing.restore import recover

T = TypeVar("T")
_WATCHED_FILES = 32
_PAUSE_SECONDS = 0.2


class InArchive(Protocol):
    """Calls a function in a thread, with the workspace's archive locked."""

    def __call__(self, work: Callable[[Archive], T], /) -> Awaitable[T]: ...


class Summary(Struct, frozen=True):
    """The names of the files that a task changed, and of those among them that are too large to keep."""

    changed: list[str]
    too_large: list[str]


class Follower:
    """Keeps the journal of a task that writes files or runs commands.

    Between the first snapshot and the last, a command costs two lines in the journal and a look at the status
    of the files that tools wrote last, and at the names in `folders`. One that follows a pause also costs a
    snapshot, or it could destroy the only copy of what the user saved meanwhile.
    """

    def __init__(self, name: str, folders: Sequence[Path], in_archive: InArchive) -> None:
        self.journal = Journal()
        self._name, self._folders, self._in_archive = name, folders, in_archive
        self._stamps: dict[bytes, tuple[int, ...] | None] = {}
        self._watch: FolderWatch | None = None
        self._running = 0
        self._idle_since = 0.0
        self._background: list[Callable[[], bool]] = []
        self._timer: asyncio.TimerHandle | None = None

    @asynccontextmanager
    async def writing(self, edits: Sequence[FileEdit]) -> AsyncIterator[None]:
        """A block in which a tool makes these edits."""
        for edit in edits:
            if edit.after and edit.after.startswith(NOT_LOADED):
                raise ToolError(f"{edit.path.name} is a link or too large, so it cannot be put back here.")
        await self._record(lambda recorder: recorder.announce(edits))
        yield
        for path in (bytes(edit.path) for edit in edits):
            status = status_of(path)
            self._note(Wrote(path, status.st_mode if status else 0))
            self._stamps.pop(path, None)  # the latest come last
            self._stamps[path] = _stamp(path)

    async def prepare(self) -> None:
        """Take the task's first snapshot, unless that has been done."""
        if self._watch is None:
            await self._record(Recorder.take_first_snapshot)
            self._watch = self._watch or FolderWatch(map(bytes, self._folders))
            self._idle_since = time.monotonic()

    @asynccontextmanager
    async def running(self, still: Callable[[], bool] | None) -> AsyncIterator[None]:
        """A block in which a command runs, or starts and then runs for as long as `still` says."""
        await self.prepare()
        if not self.journal.timeline.is_open and time.monotonic() - self._idle_since > _PAUSE_SECONDS:
            self._note(*self._vanished(by_task=False))
            with suppress(SnapshotError):  # the task's first snapshot still stands
                await self._record(partial(Recorder.catch_up, with_users_changes=True))
        await self._look_at_written(by_task=self.journal.timeline.is_open)
        if not self.journal.timeline.is_open:
            self._note(*self._vanished(by_task=False), CommandBegan(file_clock()))
            self._timer = self._timer or asyncio.get_running_loop().call_later(BEAT_SECONDS, self._beat)
        self._running += 1
        try:
            yield
            self._background += [still] if still else []
        finally:
            self._running -= 1
            self._end_if_idle()
        await self._look_at_written(by_task=True)

    async def position(self) -> int:
        """Bring the journal up to date, and return how many steps it then has."""
        self._note(*self._vanished(by_task=self.journal.timeline.is_open))
        await self._record(Recorder.catch_up)
        return len(self.journal.steps)

    async def edits(self, since: int) -> list[FileEdit]:
        """The task's own changes from a position in the journal on."""
        steps = self.journal.steps[since : await self.position()]
        return await self._in_archive(
            lambda archive: edits_of(archive.objects, joined(steps), Path(os.fsdecode(archive.root)))
        )

    def close(self) -> None:
        """End the journal. A background command that is still running counts until the last snapshot."""
        self._end_if_idle()
        self._note(*self._vanished(by_task=self.journal.timeline.is_open))
        if self.journal.timeline.is_open:
            self.journal.beat()
        if self._timer:
            self._timer.cancel()
        self.journal.close()

    async def finish(self) -> Summary:
        """Take the last snapshot, once closed. That goes on even if nobody waits for it."""

        def summarise(archive: Archive) -> Summary:
            journal, folder = finish(archive, self._name, has_just_ended=True), archive.settings.folder
            changed = {step.path for step in joined(journal.steps) if not step.is_folder}
            return Summary(names_of(changed | journal.missed, folder), names_of(journal.missed, folder))

        return await self._in_archive(summarise)

    async def _record(self, work: Callable[[Recorder], Any]) -> None:
        def record(archive: Archive) -> None:
            recover(archive)
            recorder = Recorder(archive, self.journal, self._name)
            recorder.begin()
            work(recorder)

        await self._in_archive(record)

    def _note(self, *events: JournalEvent) -> None:
        with suppress(OSError):  # a full disk must not hide a command's outcome; the next write reports it
            self.journal.append(*events)

    async def _look_at_written(self, *, by_task: bool) -> None:
        stamps = {path: _stamp(path) for path in islice(reversed(self._stamps), _WATCHED_FILES)}
        if changed := [path for path, stamp in stamps.items() if stamp != self._stamps[path]]:
            self._stamps |= stamps
            await self._record(lambda recorder: recorder.look_again(changed, by_task=by_task))

    def _vanished(self, *, by_task: bool) -> list[Vanished]:
        return [Vanished(path, by_task) for path in self._watch.removed()] if self._watch else []

    def _end_if_idle(self) -> None:
        self._background = [still for still in self._background if still()]
        if self.journal.timeline.is_open and not (self._running or self._background):
            self._note(*self._vanished(by_task=True), CommandEnded(time.time_ns()))
            self._idle_since = time.monotonic()

    def _beat(self) -> None:
        self._end_if_idle()
        self._timer = None
        if self.journal.timeline.is_open:
            self.journal.beat()
            self._timer = asyncio.get_running_loop().call_later(BEAT_SECONDS, self._beat)


def _stamp(path: bytes) -> tuple[int, ...] | None:
    status = status_of(path)
    return status and (status.st_ctime_ns, status.st_size, status.st_ino, status.st_mode)
