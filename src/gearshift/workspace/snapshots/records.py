"""The records that describe files, and the events of a task's journal. Paths are bytes, as on disk."""

import os
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct


class Version(Struct, frozen=True, array_like=True):
    """What a path held: the id of its contents, and its kind and permission bits as in `st_mode`.

    A link's contents are its target. `blob` is empty for a folder, and for anything that cannot be kept.
    """

    blob: str
    mode: int


class Step(Struct, frozen=True, tag=True, omit_defaults=True):
    """One change to an absolute path. None stands for nothing at that path.

    A tool's write is `announced` before it happens, so it may not have.
    """

    path: bytes
    before: Version | None
    after: Version | None
    by_task: bool = True
    announced: bool = False

    @property
    def outcome(self) -> tuple[bytes, str | None]:
        """The path, and the contents that it is left with."""
        return self.path, self.after.blob if self.after else None

    @property
    def is_folder(self) -> bool:
        """Whether this only makes or removes a folder."""
        return all(version is None or stat.S_ISDIR(version.mode) for version in (self.before, self.after))


class Snapshot(Struct, frozen=True, tag=True):
    """A state of the workspace, taken at `time`. Its paths are relative to the workspace.

    A git tree holds only the executable bit, so `modes` has the permission bits that do not follow from
    `usual_mode`. It holds no empty folder either, so those are among `folders`.
    """

    tree: str = ""
    time: int = 0
    usual_mode: int = 0o644
    modes: dict[bytes, int] = {}
    folders: frozenset[bytes] = frozenset()
    rebuildable: frozenset[bytes] = frozenset()
    too_large: frozenset[bytes] = frozenset()

    def usual_bits(self, *, executable: bool) -> int:
        """The permission bits of most files, or of most programs and folders."""
        return self.usual_mode | (self.usual_mode & 0o444) >> 2 if executable else self.usual_mode

    def leaves_out(self, name: bytes) -> bool:
        """Whether a path could have existed without being in this snapshot."""
        return any(
            place in self.rebuildable or place in self.too_large or place.rpartition(b"/")[2] == b".git"
            for place in (name, *parents(name))
        )


class Branch(Struct, frozen=True, tag=True):
    """The branch that the user's repository was on at `time`. Every journal begins with one.

    `existing` has all of its branches, once the task is about to run a command.
    """

    name: str
    time: int
    existing: frozenset[str] = frozenset()


class CommandBegan(Struct, frozen=True, tag=True):
    """A command began while none was running."""

    time: int


class CommandEnded(Struct, frozen=True, tag=True):
    """The last running command ended."""

    time: int


class Wrote(Struct, frozen=True, tag=True):
    """An announced write has happened, and left the file with this mode."""

    path: bytes
    mode: int


class Vanished(Struct, frozen=True, tag=True):
    """A path was seen to go, so it is known who removed it."""

    path: bytes
    by_task: bool


class Missed(Struct, frozen=True, tag=True):
    """The task changed a path that is too large to keep."""

    path: bytes


class NoSnapshot(Struct, frozen=True, tag=True):
    """Commands ran although no snapshot could be taken."""

    cause: str


JournalEvent = Step | Snapshot | Branch | CommandBegan | CommandEnded | Wrote | Vanished | Missed | NoSnapshot


class Reversal(Struct, frozen=True):
    """What an undo did to the files, in order to take back these tasks of one session."""

    session: str
    tasks: list[int]
    branch: str
    time: int
    steps: list[Step]


def parent(path: bytes) -> bytes:
    """The folder that holds an absolute path."""
    return path.rpartition(b"/")[0] or b"/"


def is_behind_link(path: bytes) -> bool:
    """Whether one of the folders above an absolute path is a link."""
    return os.path.realpath(parent(path)) != parent(path)


def is_folder(path: bytes) -> bool:
    """Whether there is a folder at an absolute path, with no link on the way."""
    status = status_of(path)
    return status is not None and stat.S_ISDIR(status.st_mode) and not is_behind_link(path)


def parents(path: bytes) -> Iterator[bytes]:
    """The folders above a path, nearest first, without the root of the file system."""
    while path := path.rpartition(b"/")[0]:
        yield path


def joined(steps: Iterable[Step]) -> list[Step]:
    """The task's own steps, with those of one path made into one unless someone else came in between."""
    by_path: dict[tuple[bytes, bool], list[Step]] = {}
    for step in steps:
        if not step.by_task:
            continue
        earlier = by_path.setdefault((step.path, step.is_folder), [])
        before = earlier.pop().before if earlier and earlier[-1].after == step.before else step.before
        if before != step.after:
            earlier.append(Step(step.path, before, step.after))
    return [step for key in sorted(by_path) for step in by_path[key]]


def status_of(path: bytes) -> os.stat_result | None:
    """A path's status, without following a link. None if nothing can be seen there."""
    try:
        return os.lstat(path)
    except OSError:
        return None


def names_of(paths: Iterable[bytes], folder: Path) -> list[str]:
    """Paths as people see them, in order and each once."""
    prefix = bytes(folder).rstrip(b"/") + b"/"
    return [os.fsdecode(path.removeprefix(prefix)) for path in sorted(set(paths))]
