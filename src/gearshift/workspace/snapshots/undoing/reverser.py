"""Undo and redo: chooses what to take back, and keeps the record that lets that be taken back in turn."""

import stat
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from gearshift.errors import UsageError
from gearshift.i18n import _
from gearshift.store.snapshots import SavedFile, TaskRow
from gearshift.workspace import files
from gearshift.workspace.snapshots.archive import Archive
from gearshift.workspace.snapshots.journal import Journal, is_alive
from gearshift.workspace.snapshots.recorder import finish, finish_journals
from gearshift.workspace.snapshots.records import Reversal, Step, Version, joined, names_of, status_of
from gearshift.workspace.snapshots.runner import SnapshotError
from gearshift.workspace.snapshots.undo import Undone
from gearshift.workspace.snapshots.undoing.restore import ConflictError, carry_out, plan_reversal, recover


class Reverser:
    """Takes back some of these tasks of one workspace, which come newest first."""

    def __init__(self, archive: Archive, tasks: Sequence[TaskRow]) -> None:
        recover(archive)
        self._archive = archive
        here = [row for row in tasks if bytes(row.root) == archive.root]
        known = {(row.session, row.task) for row in here}
        stored = read_reversals(archive).items()
        self._reversals = {path: r for path, r in stored if (r.session, r.tasks[0]) in known}
        undone = {(r.session, task) for _path, r in stored for task in r.tasks}
        self.standing = [row for row in here if (row.session, row.task) not in undone]
        """The tasks that are not undone."""

    def latest(self) -> Reversal | None:
        """The undo that `redo` would take back."""
        return self._reversals[self._last_reversal()] if self._reversals else None

    def steps(self, row: TaskRow) -> list[Step]:
        """What a task has changed. For one that is still running, that is what is known so far."""
        return self._steps(row, self._journal(row, insist=False))

    def undo(self, rows: Sequence[TaskRow], *, skip: bool) -> Undone:
        """Take back these tasks of one session, which come newest first, all together."""
        if not rows:
            return Undone([], [], "nothing")
        self._require_quiet()
        journals = [self._journal(row, insist=not skip) for row in rows]
        each = [self._steps(row, journal) for row, journal in zip(rows, journals, strict=True)]
        steps = [step for own in reversed(each) for step in own]
        branches = (journal.branch for journal, own in zip(journals, each, strict=True) if own)
        branch = next((found.name for found in branches if found), "")
        now = time.time_ns()
        reversal = Reversal(rows[0].session, [row.task for row in rows], self._archive.branch(), now, [])
        undone = self._take_back(steps, branch, self._archive.reversals / str(now), reversal, skip=skip)
        others = [step for journal in journals for step in journal.steps if not step.by_task]
        return replace(
            undone,
            kept=self._names(step.path for step in others if not step.is_folder),
            too_large=self._names(path for journal in journals for path in journal.missed),
            no_snapshot=next((journal.no_snapshot for journal in journals if journal.no_snapshot), None),
        )

    def redo(self, *, skip: bool) -> Undone:
        """Take back the latest undo."""
        if not self._reversals:
            return Undone([], [], "nothing", is_redo=True)
        self._require_quiet()
        record = self._last_reversal()
        reversal = self._reversals[record]
        return replace(
            self._take_back(reversal.steps, reversal.branch, record, None, skip=skip), is_redo=True
        )

    def _take_back(
        self, steps: list[Step], branch: str, record: Path, reversal: Reversal | None, *, skip: bool
    ) -> Undone:
        now = self._archive.branch()
        if steps and branch and now != branch and not skip:
            every = self._names(step.path for step in steps if not step.is_folder)
            return Undone([], every, "branch", branch=branch)
        if branch and now != branch:  # these files are another branch's, so the task is only given up
            planned, conflicts = [], [step.path for step in steps if not step.is_folder]
        else:
            plan = plan_reversal(self._archive, steps)
            planned, conflicts = plan.steps, plan.conflicts
        if conflicts and not skip:
            return Undone([], self._names(conflicts), "conflict")
        while True:
            try:
                carry_out(self._archive, planned, record, reversal and replace(reversal, steps=planned))
                break
            except ConflictError as error:
                if not skip:
                    return Undone([], self._names([error.path]), "conflict", cause=error.cause)
                conflicts.append(error.path)
                planned = [step for step in planned if step.path != error.path]
        restored = {step.path for step in steps if not step.is_folder} - set(conflicts)
        removed = {path for path in restored if status_of(path) is None}
        return Undone(self._names(restored), self._names(conflicts), branch=now, removed=self._names(removed))

    def _require_quiet(self) -> None:
        if any(map(is_alive, self._archive.unfinished.iterdir())):
            raise UsageError(
                _("A task is changing files here. Interrupt it, or wait for it, before you undo.")
            )
        finish_journals(self._archive)

    def _journal(self, row: TaskRow, *, insist: bool) -> Journal:
        path = self._archive.journal(row.session, row.task)
        if path and path.parent == self._archive.unfinished and not is_alive(path):
            try:
                return finish(self._archive, path.name)
            except SnapshotError as error:
                if insist:
                    message = _("Cannot tell what the task changed ({cause}), so nothing was undone.")
                    raise SnapshotError(message.format(cause=error)) from None
        return Journal.read(path)

    def _steps(self, row: TaskRow, journal: Journal) -> list[Step]:
        return [self._format_1_step(file) for file in row.saved] if row.saved else joined(journal.steps)

    def _format_1_step(self, file: SavedFile) -> Step:
        """Format 1 kept only a digest of what the task wrote, so a file that has changed cannot be merged."""
        objects, path = self._archive.objects, bytes(file.path)
        now = objects.capture(path)
        mode = now.mode if now and stat.S_ISREG(now.mode) else stat.S_IFREG | 0o644
        before = None if file.before is None else Version(objects.put(file.before), mode)
        is_unchanged = now and now.blob and files.digest(objects.read(now.blob)) in file.digests
        return Step(path, before, now if is_unchanged else Version("", mode))

    def _last_reversal(self) -> Path:
        return max(self._reversals, key=lambda path: self._reversals[path].time)

    def _names(self, paths: Iterable[bytes]) -> list[str]:
        return names_of(paths, self._archive.settings.folder)


def read_reversals(archive: Archive) -> dict[Path, Reversal]:
    """The undos that no redo has taken back, by the file that holds each."""
    found = {}
    for path in archive.reversals.glob("[0-9]*"):
        with suppress(msgspec.DecodeError):
            found[path] = msgspec.msgpack.decode(path.read_bytes(), type=Reversal)
    return found
