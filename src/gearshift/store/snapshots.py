"""The tasks that can be undone. What each changed is kept in the `snapshots` folder beside the store."""

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from gearshift.store.database import Row, Store
from gearshift.store.sessions import folder_name

UNFINISHED = "unfinished"
"""The folder, among a workspace's snapshots, for the journals of tasks that are running or were killed."""


class SavedFile(Struct, frozen=True):
    """A file before a task, as format 1 stored it. `before` is None if the task created it.

    `digests` identify what the task left there. There are two when it wrote more than once, because the
    last write was recorded before it happened and may not have.
    """

    path: Path
    before: bytes | None
    digests: tuple[str, ...]


class TaskRow(Struct, frozen=True):
    """A task, and the top of the workspace that it ran in. Only a task of format 1 has `saved` files."""

    session: str
    task: int
    root: Path
    saved: tuple[SavedFile, ...] = ()


def snapshots_folder(store: Store) -> Path:
    """The folder with the snapshots of every workspace."""
    return store.folder.absolute() / "snapshots"


def add_task(store: Store, session: str, task: int, folder: Path, root: Path) -> None:
    """Note that a task has begun."""
    values = (session, task, folder_name(folder), bytes(root), time.time())
    store.write("REPLACE INTO task_snapshots VALUES (?, ?, ?, ?, ?)", values)


def tasks_of(store: Store, session: str | None, folder: Path) -> list[TaskRow]:
    """The tasks of a session or, without one, of a folder, newest first."""
    sql = """SELECT session, task, root FROM task_snapshots JOIN sessions ON id = session
        WHERE iif(?1 IS NULL, task_snapshots.folder = ?2, session = ?1) ORDER BY time DESC, task DESC"""
    return _rows(store, store.execute(sql, (session, folder_name(folder))))


def with_saved_files(store: Store, rows: Sequence[TaskRow]) -> list[TaskRow]:
    """The same tasks, with the files that format 1 saved for them."""
    sql = "SELECT path, before, earlier_digest, digest FROM snapshots WHERE session = ? AND task = ?"

    def saved(row: TaskRow) -> Iterator[SavedFile]:
        for path, before, *digests in store.execute(sql, (row.session, row.task)):
            yield SavedFile(_path(store, path), before, tuple(filter(None, digests)))

    return [replace(row, saved=tuple(saved(row))) for row in rows]


def unwanted_tasks(store: Store, cutoff: float) -> list[TaskRow]:
    """The tasks from before the `cutoff`, and those of deleted sessions."""
    sql = """SELECT session, task, root FROM task_snapshots
        WHERE time < ? OR NOT EXISTS (SELECT 1 FROM sessions WHERE id = session)"""
    return _rows(store, store.execute(sql, (cutoff,)))


def forget_tasks(store: Store, rows: Iterable[TaskRow]) -> None:
    """Drop the rows of tasks whose snapshots have been removed."""
    for row in rows:
        store.write("DELETE FROM task_snapshots WHERE session = ? AND task = ?", (row.session, row.task))


def _rows(store: Store, rows: list[Row]) -> list[TaskRow]:
    return [TaskRow(session, task, _path(store, root)) for session, task, root in rows]


def _path(store: Store, stored: object) -> Path:
    if not isinstance(stored, bytes) or b"\0" in stored:
        raise store.explain(ValueError("bad path in snapshots"))
    return Path(os.fsdecode(stored))
