"""Puts back the files that a task wrote. What its commands did is not undone."""

import os
from pathlib import Path

from msgspec import Struct

from gearshift.errors import ToolError
from gearshift.store.snapshots import SavedFile, SavedFiles
from gearshift.workspace import files
from gearshift.workspace.places import shown


class Undone(Struct, frozen=True):
    """The files that were put back, and those that were left because they have changed since."""

    restored: list[str]
    declined: list[str]


def undo(snapshots: SavedFiles, folder: Path, *, skip: bool = False) -> Undone:
    """Undo the latest task that still has files to put back; the next call undoes the one before it.

    A declined file keeps its snapshot, and so keeps its task the latest, unless `skip` gives it up.
    """
    undone = Undone([], [])
    task = snapshots.latest_task()
    if task is None:
        return undone
    for snapshot in snapshots.of_task(task):
        restored = _restore(snapshot)
        (undone.restored if restored else undone.declined).append(shown(snapshot.path, folder))
        if restored or skip:
            snapshots.forget(task, snapshot.path)
    return undone


def _restore(snapshot: SavedFile) -> bool:
    path = snapshot.path
    try:
        now = files.contents(path, path.name)
        if now == snapshot.before:
            return True
        if files.digest(now) not in snapshot.digests or os.path.realpath(path) != str(path):
            return False
        if snapshot.before is None:
            path.unlink()
        else:
            files.replace_file(path, snapshot.before)
    except (OSError, ToolError):
        return False
    return True
