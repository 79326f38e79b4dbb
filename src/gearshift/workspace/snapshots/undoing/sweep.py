"""Removes the snapshots of tasks that have expired, or whose session was deleted."""

import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from gearshift.settings.schema import Settings
from gearshift.store.snapshots import TaskRow
from gearshift.workspace.snapshots.archive import Archive, archive_folder, open_archive
from gearshift.workspace.snapshots.journal import Journal, is_alive
from gearshift.workspace.snapshots.records import Step
from gearshift.workspace.snapshots.runner import SnapshotError, fields
from gearshift.workspace.snapshots.scanner import drop_index, index_state
from gearshift.workspace.snapshots.undoing.restore import recover
from gearshift.workspace.snapshots.undoing.reverser import read_reversals


def sweep(settings: Settings, home: Path, rows: Sequence[TaskRow], index_cutoff: float) -> None:
    """Remove all that only these tasks needed, and any index from before the cutoff. This blocks."""
    for root in {row.root for row in rows}:
        if archive_folder(home, root).exists():
            with open_archive(settings, home, root) as archive:
                _sweep(archive, [row for row in rows if row.root == root], index_cutoff)


def _sweep(archive: Archive, rows: Sequence[TaskRow], cutoff: float) -> None:
    recover(archive)
    for row in rows:
        if (path := archive.journal(row.session, row.task)) and not is_alive(path):
            path.unlink()
    dropped, reversals = {(row.session, row.task) for row in rows}, read_reversals(archive)
    for path, reversal in list(reversals.items()):
        if (reversal.session, reversal.tasks[0]) in dropped:
            path.unlink()
            del reversals[path]
    unfinished = [Journal.read(path) for path in archive.unfinished.iterdir()]
    finished = list(archive.finished.iterdir())
    if not (unfinished or finished or reversals):
        doomed = archive.folder.with_suffix(".deleted")
        shutil.rmtree(doomed, ignore_errors=True)
        shutil.rmtree(archive.folder.rename(doomed))
        return
    for path in archive.folder.glob("merge-*"):  # a killed undo leaves these
        path.unlink()
    needed = _blobs(step for reversal in reversals.values() for step in reversal.steps)
    needed |= _blobs(step for journal in unfinished for step in journal.steps)
    for path in finished:
        needed |= _blobs(Journal.read(path).steps)
    for journal in unfinished:
        needed |= _objects_in(archive, journal.snapshot.tree) if journal.snapshot else set()
    archive.objects.prune(needed | _objects_in_index(archive, cutoff))


def _objects_in_index(archive: Archive, cutoff: float) -> set[str]:
    """What the index refers to. One that is too old to keep, or cannot be read, is dropped."""
    state = index_state(archive)
    if state and state.snapshot.tree and state.snapshot.time >= cutoff * 10**9:
        with suppress(SnapshotError):
            return _objects_in(archive, state.snapshot.tree)
    drop_index(archive)
    return set()


def _objects_in(archive: Archive, tree: str) -> set[str]:
    listed = fields(archive.git.run("ls-tree", "-r", "-t", "-z", tree))
    return {tree, *(line.split(None, 3)[2].decode() for line in listed)}


def _blobs(steps: Iterable[Step]) -> set[str]:
    return {version.blob for step in steps for version in (step.before, step.after) if version}
