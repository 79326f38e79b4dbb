"""Works out how to take steps back, and changes the files all together or not at all."""

import errno
import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from gearshift.store.recovery import draft_of, remove_drafts_of
from gearshift.workspace.files import replace_file
from gearshift.workspace.snapshots.archive import Archive
from gearshift.workspace.snapshots.objects import write_private
from gearshift.workspace.snapshots.records import (
    Reversal,
    Step,
    Version,
    is_behind_link,
    is_folder,
    parents,
    status_of,
)
from gearshift.workspace.snapshots.runner import SnapshotError


class ConflictError(Exception):
    """A path cannot be given the version that it should have."""

    def __init__(self, path: bytes, cause: str | None = None) -> None:
        super().__init__(path)
        self.path, self.cause = path, cause


class Plan(Struct, frozen=True):
    """The `steps` that take others back, and the paths at which that would destroy a later change."""

    steps: list[Step]
    conflicts: list[bytes]


class _Pending(Struct, frozen=True):
    """Steps that are being carried out. They stand if the file `record` then exists just when it `should`."""

    steps: list[Step]
    record: str
    should: bool


def plan_reversal(archive: Archive, steps: Sequence[Step]) -> Plan:
    """How to take these steps back, last first, and keep whatever else has changed."""
    found: dict[bytes, Version | None] = {}
    wanted: dict[bytes, Version | None] = {}
    folders: dict[bytes, Version | None] = {}
    conflicts: set[bytes] = set()
    for step in reversed(steps):
        if step.is_folder:
            folders[step.path] = step.before
            continue
        if step.path not in found:
            now = archive.objects.capture(step.path)
            found[step.path] = wanted[step.path] = None if now and stat.S_ISDIR(now.mode) else now
        try:
            wanted[step.path] = _reverted(archive, step, wanted[step.path])
        except ConflictError:
            conflicts.add(step.path)
    removed = {path for path, version in wanted.items() if found[path] and not version} - conflicts
    conflicts |= {
        path
        for path, version in wanted.items()
        if version and not found[path] and _is_obstructed(path, removed)
    }
    planned = [Step(path, found[path], wanted[path]) for path in sorted(wanted.keys() - conflicts)]
    for path, version in folders.items():
        now = archive.objects.capture(path) if is_folder(path) else None
        if not (now and version):
            planned.append(Step(path, now, version))
    return Plan([step for step in planned if step.before != step.after], sorted(conflicts))


def carry_out(archive: Archive, steps: list[Step], record: Path, reversal: Reversal | None) -> None:
    """Change the files, and then write the `record` of an undo or, with no `reversal`, delete it.

    If this fails the files are put back. If the process dies, `recover` does that.
    """
    pending = archive.folder / "pending"
    write_private(pending, msgspec.msgpack.encode(_Pending(steps, record.name, reversal is not None)))
    try:
        _apply(archive, steps, insist=True)
        if reversal:
            write_private(record, msgspec.msgpack.encode(reversal))
        else:
            record.unlink()
    finally:
        recover(archive)


def recover(archive: Archive) -> None:
    """Take back an undo or a redo that stopped halfway."""
    path = archive.folder / "pending"
    with suppress(FileNotFoundError, msgspec.DecodeError):
        pending = msgspec.msgpack.decode(path.read_bytes(), type=_Pending)
        if (archive.reversals / pending.record).exists() != pending.should:
            remove_drafts_of([Path(os.fsdecode(step.path)) for step in pending.steps])
            _apply(
                archive, [Step(step.path, step.after, step.before) for step in pending.steps], insist=False
            )
    path.unlink(missing_ok=True)


def _reverted(archive: Archive, step: Step, now: Version | None) -> Version | None:
    """What a file should hold once a step is taken back, if it holds `now`."""
    before, after = step.before, step.after
    if now in (after, before):
        return before
    if not (now and after and now.blob and stat.S_IFMT(now.mode) == stat.S_IFMT(after.mode)):
        raise ConflictError(step.path)
    if before is None or stat.S_IFMT(before.mode) != stat.S_IFMT(now.mode):
        if now.blob != after.blob:
            raise ConflictError(step.path)
        return before
    mode = before.mode if now.mode == after.mode else now.mode
    if now.blob in (after.blob, before.blob):
        return Version(before.blob, mode)
    if before.blob == after.blob:
        return Version(now.blob, mode)
    if not stat.S_ISREG(now.mode) or not after.blob:
        raise ConflictError(step.path)
    sides = [archive.folder / f"merge-{name}" for name in ("now", "after", "before")]
    try:
        for path, version in zip(sides, (now, after, before), strict=True):
            write_private(path, archive.objects.read(version.blob))
        with suppress(SnapshotError):  # the same lines changed, the file is binary, or there is no git
            return Version(archive.objects.put(archive.git.run("merge-file", "--stdout", *sides)), mode)
    finally:
        for path in sides:
            path.unlink(missing_ok=True)
    raise ConflictError(step.path)


def _is_obstructed(path: bytes, removed: set[bytes]) -> bool:
    """Whether something that is to stay is in the way of a new file: above it, or in a folder at its path."""
    for folder in parents(path):
        if (status := status_of(folder)) and not stat.S_ISDIR(status.st_mode):
            return folder not in removed
    inside = (folder + b"/" + name for folder, _folders, names in os.walk(path) for name in names)
    return any(file not in removed for file in inside)


def _apply(archive: Archive, steps: list[Step], *, insist: bool) -> None:
    """Carry out steps. Unless it must `insist`, this passes over a file that it cannot or need not change."""
    files = [step for step in steps if not step.is_folder]
    folders = sorted((step for step in steps if step.is_folder), key=lambda step: step.path)
    order = [
        *(step for step in files if not step.after),
        *(step for step in reversed(folders) if not step.after),
        *(step for step in folders if step.after),
        *(step for step in files if step.after),
    ]
    for step in order:
        try:
            if step.is_folder:
                _change_folder(step)
            else:
                _change_file(archive, step)
        except ConflictError:
            if insist:
                raise
        except OSError as error:
            if insist:
                raise ConflictError(step.path, error.strerror) from None


def _change_folder(step: Step) -> None:
    path = Path(os.fsdecode(step.path))
    if is_behind_link(step.path):
        return
    with suppress(OSError):  # a folder that holds anything else stays
        if step.after:
            path.mkdir(parents=True)
            path.chmod(stat.S_IMODE(step.after.mode) | stat.S_IRWXU)
        else:
            path.rmdir()


def _change_file(archive: Archive, step: Step) -> None:
    path, now = Path(os.fsdecode(step.path)), archive.objects.capture(step.path)
    if now and stat.S_ISDIR(now.mode) and step.after:
        for folder, _folders, _names in os.walk(path, topdown=False):
            Path(folder).rmdir()
    elif now != step.before:
        raise ConflictError(step.path)
    if step.after is None:
        path.unlink()
        return
    if is_behind_link(step.path):
        raise OSError(errno.ENOTDIR, os.strerror(errno.ENOTDIR))
    data = archive.objects.read(step.after.blob)
    if now and now.mode == step.after.mode and stat.S_ISREG(now.mode) and os.access(path, os.W_OK):
        replace_file(path, data)  # which keeps its owner and its extended attributes
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = draft_of(path)
    try:
        if stat.S_ISLNK(step.after.mode):
            draft.symlink_to(os.fsdecode(data))
        else:
            draft.touch(mode=0o600, exist_ok=False)
            draft.write_bytes(data)
            draft.chmod(stat.S_IMODE(step.after.mode))
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
