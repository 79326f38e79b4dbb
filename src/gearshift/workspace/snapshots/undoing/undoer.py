"""Undo and redo for a session or a folder, whose tasks may have run in more than one workspace."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gearshift.errors import UsageError
from gearshift.i18n import _
from gearshift.settings.schema import Settings
from gearshift.store import snapshots as stored
from gearshift.store.database import Store
from gearshift.store.snapshots import TaskRow
from gearshift.workspace.snapshots.archive import open_archive
from gearshift.workspace.snapshots.diffs import steps_diff
from gearshift.workspace.snapshots.undo import Undone
from gearshift.workspace.snapshots.undoing.reverser import Reverser


class Undoer:
    """The tasks of a session or, without one, of the working folder.

    Making one reads the store. Its methods block and do not use the store, so any thread can call them.
    """

    def __init__(self, settings: Settings, store: Store, session: str | None) -> None:
        self._settings, self._home = settings, stored.snapshots_folder(store)
        self._tasks = stored.with_saved_files(store, stored.tasks_of(store, session, settings.folder))

    def session_to_undo(self) -> str | None:
        """The session whose task `undo` would take back."""
        return next((row.session for row in self._standing()), None)

    def session_to_redo(self) -> str | None:
        """The session whose task `redo` would bring back."""
        latest = self._latest_undo()
        return latest[1] if latest else None

    def undo(self, *, skip: bool = False) -> Undone:
        """Take back the last task that is not undone."""
        return self._undo(self._standing()[:1], skip=skip)

    def undo_from(self, task: int) -> Undone:
        """Take back a session's task and all after it, together."""
        return self._undo([row for row in self._standing() if row.task >= task], skip=False)

    def redo(self, *, skip: bool = False) -> Undone:
        """Take back the latest undo."""
        if latest := self._latest_undo():
            with self._reverser(latest[2]) as reverser:
                return reverser.redo(skip=skip)
        return Undone([], [], "nothing", is_redo=True)

    def diff(self) -> str:
        """The changes of the last task that has any and is not undone, as a unified diff."""
        for row in self._standing():
            with open_archive(self._settings, self._home, row.root) as archive:
                if steps := [step for step in Reverser(archive, ()).steps(row) if not step.is_folder]:
                    return steps_diff(archive.objects, steps, self._settings.folder)
        return ""

    def _undo(self, rows: list[TaskRow], *, skip: bool) -> Undone:
        if not rows:
            return Undone([], [], "nothing")
        if len({row.root for row in rows}) > 1:
            raise UsageError(_("The session has changed its workspace since then. Undo one task at a time."))
        with self._reverser(rows[0].root) as reverser:
            return reverser.undo([row for row in rows if row in reverser.standing], skip=skip)

    def _standing(self) -> list[TaskRow]:
        standing: set[TaskRow] = set()
        for root in {row.root for row in self._tasks}:
            with self._reverser(root) as reverser:
                standing.update(reverser.standing)
        return [row for row in self._tasks if row in standing]

    def _latest_undo(self) -> tuple[int, str, Path] | None:
        """Its time, its session and its workspace."""
        found = []
        for root in {row.root for row in self._tasks}:
            with self._reverser(root) as reverser:
                if reversal := reverser.latest():
                    found.append((reversal.time, reversal.session, root))
        return max(found, default=None)

    @contextmanager
    def _reverser(self, root: Path) -> Iterator[Reverser]:
        with open_archive(self._settings, self._home, root) as archive:
            yield Reverser(archive, self._tasks)
