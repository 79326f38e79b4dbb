"""Fills a task's journal: before tools write, before the first command, and once the task is over."""

import os
import stat
import time
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress

from msgspec.structs import replace

from gearshift.workspace.files import FileEdit
from gearshift.workspace.snapshots.archive import Archive
from gearshift.workspace.snapshots.journal import Journal, is_alive
from gearshift.workspace.snapshots.moves import with_moves
from gearshift.workspace.snapshots.records import (
    Branch,
    CommandEnded,
    Missed,
    NoSnapshot,
    Snapshot,
    Step,
    Version,
    parents,
    status_of,
)
from gearshift.workspace.snapshots.runner import SnapshotError
from gearshift.workspace.snapshots.scanner import differences, take_snapshot, version_in
from gearshift.workspace.snapshots.timeline import CLOCK_TICK, Timeline, birth_time, file_clock

BEAT_SECONDS = 0.1


class Recorder:
    """Looks at the files on behalf of one task's journal, which has this `name` in the archive."""

    def __init__(self, archive: Archive, journal: Journal, name: str) -> None:
        self._archive, self._journal, self._name = archive, journal, name

    def begin(self) -> None:
        """Open the journal, unless it is open. Earlier ones are finished first, before the files change."""
        if self._journal.branch is None:
            finish_journals(self._archive)
            with suppress(FileNotFoundError):  # work that comes after a task's end is added to its journal
                (self._archive.finished / self._name).rename(self._archive.unfinished / self._name)
            self._journal.open(self._archive.unfinished / self._name)
            self._journal.append(Branch(self._archive.branch(), file_clock()))

    def announce(self, edits: Sequence[FileEdit]) -> None:
        """Keep the files that a tool is about to write, and what it will write."""
        for edit in edits:
            path = bytes(edit.path)
            before = self._file_at(path)
            self._account_for(path, before)
            mode = before.mode if before and stat.S_ISREG(before.mode) else stat.S_IFREG | 0o644
            after = None if edit.after is None else Version(self._archive.objects.put(edit.after), mode)
            missing = [folder for folder in parents(path) if after and not before and not status_of(folder)]
            folders = (Step(folder, None, Version("", stat.S_IFDIR | 0o755)) for folder in missing)
            self._journal.append(*folders, Step(path, before, after, announced=True))

    def take_first_snapshot(self) -> None:
        """Keep the workspace as it is before the task's first command, or note why that cannot be done."""
        if self._journal.snapshot or self._journal.no_snapshot:
            return
        try:
            self._journal.append(take_snapshot(self._archive))
        except SnapshotError as error:
            self._journal.append(NoSnapshot(str(error)))
        if (branch := self._journal.branch) and branch.name:
            self._journal.append(replace(branch, existing=self._archive.branches()))

    def look_again(self, paths: Iterable[bytes], *, by_task: bool | None = None) -> None:
        """Note what has become of files that tools wrote. Without `by_task`, change times tell who did it."""
        for path in paths:
            self._account_for(path, self._file_at(path), by_task)

    def catch_up(self, *, with_users_changes: bool = False) -> None:
        """Bring the journal up to date with what the task has done and, if asked, with all else too."""
        journal, old = self._journal, self._journal.snapshot
        self.look_again(list(journal.touched))
        has_run = old is not None and journal.timeline.ran_since(old.time)
        if not (old and (has_run or with_users_changes)):
            return
        new = take_snapshot(self._archive)
        steps = differences(self._archive, old, new)
        steps = self._attributed(steps, old) if has_run else self._without_commands(steps)
        steps = [step for step in steps if step.is_folder or step.path not in journal.touched]
        journal.append(*steps, *(self._missed(old, new) if has_run else ()), new)

    def note_branch(self) -> None:
        """A branch that one of the task's commands made and switched to becomes the task's.

        One that existed does not, since undo would fill it with the files of the branch that the task left.
        """
        head, old = status_of(bytes(self._archive.head_file())), self._journal.branch
        name = self._archive.branch()
        if head and old and name not in old.existing and self._journal.timeline.covers(head.st_ctime_ns):
            self._journal.append(replace(old, name=name))

    def _file_at(self, path: bytes) -> Version | None:
        version = self._archive.objects.capture(path)
        return version if version and version.blob else None

    def _account_for(self, path: bytes, now: Version | None, by_task: bool | None = None) -> None:
        """Add the step that leads from a file's last known version to this one, if there is a gap."""
        journal, snapshot, name = self._journal, self._journal.snapshot, self._archive.name(path)
        if path in journal.touched:
            known = journal.touched[path]
            if path in journal.unconfirmed and now == journal.steps[journal.unconfirmed[path]].before:
                by_task = True  # the write never happened
            elif path in journal.unconfirmed and now and known and now.blob == known.blob:
                by_task = True  # it happened, and only the file's mode was not known beforehand
        elif snapshot and name and journal.timeline.ran_since(snapshot.time):
            status = status_of(path)
            if status and _is_untouched(path, snapshot.time - CLOCK_TICK, self._archive.root):
                return
            known = version_in(self._archive, snapshot, name)
            if known is None and snapshot.leaves_out(name):
                return
        else:
            return
        if known != now:
            if by_task is None:
                since = journal.branch.time if journal.branch else 0
                by_task = bool(journal.timeline.tasks_own([path], since, journal.touched))
            journal.append(Step(path, known, now, by_task))

    def _attributed(self, steps: list[Step], old: Snapshot) -> list[Step]:
        journal, since = self._journal, old.time - CLOCK_TICK
        paths = {step.path for step in steps if step.is_folder or step.path not in journal.touched}
        own = journal.timeline.tasks_own(paths, since, journal.touched, old.time)
        others_wrote = self._written_by_others(since) if own else set()
        earlier = [step for step in journal.steps if step.by_task]
        replaced = {s.before.blob for s in (*earlier, *(s for s in steps if s.path in own)) if s.before}
        # What a tool wrote keeps its change time when a command moves its folder.
        carried = {s.before for s in earlier if s.path in journal.touched and not s.after}
        own |= {step.path for step in steps if not step.before and step.after in carried}
        filled = {folder for path in (*own, *journal.touched) for folder in parents(path)}

        def is_own(step: Step) -> bool:
            if step.is_folder:
                return step.path in own or step.path in filled
            if step.path not in own or step.outcome in others_wrote:
                return False
            # A file that was only moved here, and that undo puts back nowhere else, is the only copy.
            is_new = step.before is None and step.after is not None and step.after.blob not in replaced
            return not (is_new and _was_only_moved(step.path, journal.timeline))

        return with_moves([replace(step, by_task=is_own(step)) for step in steps], journal, since)

    def _without_commands(self, steps: list[Step]) -> list[Step]:
        """While no command ran, the task did only what its tools have already entered in the journal."""
        entered = {step.path for step in self._journal.steps if step.is_folder and step.after}
        return [replace(step, by_task=False) for step in steps if not (step.after and step.path in entered)]

    def _written_by_others(self, since: int) -> set[tuple[bytes, str | None]]:
        """What the tools of other sessions in this workspace have written meanwhile."""
        archive, session = self._archive, self._name.partition("-")[0]
        paths = [*archive.unfinished.iterdir(), *archive.finished.iterdir()]
        others = [p for p in paths if not p.name.startswith(f"{session}-") and p.stat().st_mtime_ns >= since]
        before_us = self._journal.branch.time if self._journal.branch else 0
        return {
            step.outcome
            for path in others
            if path.parent == archive.unfinished or path.stat().st_mtime_ns > before_us + CLOCK_TICK
            for step in Journal.read(path).steps
            if step.announced
        }

    def _missed(self, old: Snapshot, new: Snapshot) -> list[Missed]:
        since = old.time - CLOCK_TICK
        statuses = {path: status_of(path) for path in map(self._archive.path, old.too_large | new.too_large)}
        changed = [path for path, status in statuses.items() if not status or status.st_ctime_ns >= since]
        return [Missed(path) for path in self._journal.timeline.tasks_own(changed, since)]


def finish(archive: Archive, name: str, *, has_just_ended: bool = False) -> Journal:
    """Complete the journal of a task that is over, however it ended, and return it.

    Unless it `has_just_ended`, a command that it left running is taken to have died with it.
    """
    path = archive.unfinished / name
    if not path.exists():
        done = archive.finished / name
        return Journal.read(done if done.exists() else None)
    last_sign_of_life = path.stat().st_mtime_ns
    with closing(Journal.read(path)) as journal:
        journal.open(path)
        if journal.timeline.is_open and not has_just_ended:
            journal.append(CommandEnded(last_sign_of_life + round(2 * BEAT_SECONDS * 10**9)))
        recorder = Recorder(archive, journal, name)
        recorder.catch_up()
        recorder.note_branch()
        if journal.timeline.is_open:
            journal.append(CommandEnded(time.time_ns()))
    os.utime(path, ns=(last_sign_of_life, last_sign_of_life))
    path.rename(archive.finished / name)
    return journal


def finish_journals(archive: Archive) -> None:
    """Complete the journals that a kill or a hurried exit left. One that fails is tried again next time."""
    for path in list(archive.unfinished.iterdir()):
        if not is_alive(path):
            with suppress(SnapshotError):
                finish(archive, path.name)


def _is_untouched(path: bytes, since: int, root: bytes) -> bool:
    """Whether neither a file nor any folder between it and the root has changed since a time."""
    places = (place for place in (path, *parents(path)) if len(place) > len(root))
    return all((status := status_of(place)) and status.st_ctime_ns < since for place in places)


def _was_only_moved(path: bytes, timeline: Timeline) -> bool:
    """Whether no command made this very file, wrote to it last or gave it a second name."""
    status = status_of(path)
    if status is None or timeline.covers(status.st_mtime_ns) or status.st_nlink > 1:
        return False
    return not timeline.covers(birth_time(path) or status.st_ctime_ns)
