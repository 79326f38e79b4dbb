"""What the tasks of one session changed in a worktree."""

import asyncio
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from weakref import WeakSet

from gearshift.settings.schema import Settings
from gearshift.store.database import Store
from gearshift.store.snapshots import SavedFiles
from gearshift.workspace import files
from gearshift.workspace.diff import describe
from gearshift.workspace.files import FileEdit
from gearshift.workspace.places import shown
from gearshift.workspace.snapshots.authors import Authors
from gearshift.workspace.snapshots.undo import Undone, undo
from gearshift.workspace.snapshots.watch import Watch

Mark = Watch
"""A moment in a task, to compare the files with later."""


class Snapshots:
    """Follows the writes and commands of each task, so that its changes can be shown and taken back."""

    def __init__(self, settings: Settings, store: Store, session: str) -> None:
        self._settings = settings
        self._store = store
        self._saved = SavedFiles(store, session)
        self._task = 0
        self._written: dict[str, None] = {}
        self._authors = Authors()
        self._marks: WeakSet[Mark] = WeakSet()

    def begin_task(self, task: int) -> None:
        """Book the changes that follow to this task."""
        self._task, self._written, self._authors = task, {}, Authors()

    async def end_task(self) -> list[str]:
        """The names of the files that the task changed."""
        return self.written()

    def written(self) -> list[str]:
        """The names of the files that tools have written in this task. This is known without waiting."""
        return list(self._written)

    @asynccontextmanager
    async def writing(self, edits: Sequence[FileEdit]) -> AsyncIterator[None]:
        """A block in which a tool makes these edits."""
        for edit in edits:
            # Undo leaves a file alone unless it has a recorded digest, and no contents have this one.
            shared = self._authors.shared(edit.path, files.digest(edit.before))
            digest = "shared" if shared else files.digest(edit.after)
            self._saved.record(self._task, edit.path, edit.before, digest)
            for mark in self._marks:
                mark.note(edit.path, edit.before)
        await self._store.flush()
        yield
        for edit in edits:
            self._authors.wrote(edit.path, files.digest(edit.after))
            self._written[shown(edit.path, self._settings.folder)] = None

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """A block in which a command runs."""
        with self._authors.command():
            yield

    async def mark(self) -> Mark:
        """The files as they are now."""
        path = self._settings.env.get("PATH", os.defpath)
        mark = Watch(self._settings, {b"PATH": os.fsencode(path)})
        await asyncio.to_thread(mark.start)
        self._marks.add(mark)
        return mark

    async def edits(self, since: Mark | None = None) -> list[FileEdit]:
        """Each file that has changed since a mark, or else since the task began, sorted by path."""
        if since:
            return await since.edits()
        saved = self._saved.of_task(self._task)
        return [FileEdit(file.path, file.before, files.contents(file.path, file.path.name)) for file in saved]

    def undo(self, *, skip: bool = False) -> Undone:
        """Take back the last task that changed anything. This blocks."""
        return undo(self._saved, self._settings.folder, skip=skip)

    def diff(self) -> str:
        """What the last task changed, as a unified diff. This blocks."""
        saved = self._saved.of_task(self._saved.latest_task() or 0)
        names = (shown(file.path, self._settings.folder) for file in saved)
        return "".join(
            describe(name, file.before, files.contents(file.path, name)).diff
            for name, file in zip(names, saved, strict=True)
        )
