"""Takes snapshots, and compares them. Git's index tells which files have not changed since the last one."""

import os
import stat
import time
from collections import Counter
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from gearshift.i18n import _
from gearshift.workspace.places import within
from gearshift.workspace.snapshots.archive import Archive
from gearshift.workspace.snapshots.coverage import Coverage
from gearshift.workspace.snapshots.objects import write_private
from gearshift.workspace.snapshots.records import (
    Snapshot,
    Step,
    Version,
    is_behind_link,
    is_folder,
    parents,
    status_of,
)
from gearshift.workspace.snapshots.runner import GitError, SnapshotError, fields, output_of
from gearshift.workspace.snapshots.seed import Seed
from gearshift.workspace.snapshots.timeline import CLOCK_TICK

_SECOND = 10**9


class IndexState(Struct, frozen=True):
    """The snapshot that the index holds. Its `tree` is empty while the index is being brought up to date.

    Git compares times in whole seconds. `recent` has the exact change times of the files that were too new
    for that to be safe.
    """

    snapshot: Snapshot = Snapshot()
    recent: dict[bytes, int] = {}


def index_state(archive: Archive) -> IndexState | None:
    """What the archive's index holds, if there is one."""
    with suppress(FileNotFoundError, msgspec.DecodeError):
        return msgspec.msgpack.decode((archive.folder / "state").read_bytes(), type=IndexState)
    return None


def drop_index(archive: Archive) -> None:
    """Make the next snapshot read every file again."""
    for name in ("state", "index"):
        (archive.folder / name).unlink(missing_ok=True)


def take_snapshot(archive: Archive) -> Snapshot:
    """Keep the workspace as it is now."""
    if within(os.path.realpath(archive.settings.env.get("HOME") or "/"), os.fsdecode(archive.root)):
        raise SnapshotError(_("the workspace is the home folder, or above it"))
    for _attempt in range(2):
        with suppress(GitError):  # git gives up on a file that changes or goes while it reads
            return _take(archive)
    drop_index(archive)  # which may be what is at fault
    return _take(archive)


def differences(archive: Archive, old: Snapshot, new: Snapshot) -> list[Step]:
    """What has changed from one snapshot to another, apart from what the older one left out."""
    changed: dict[bytes, tuple[Version | None, Version | None]] = {}
    old_folders, new_folders = set(old.folders), set(new.folders)
    parts = []
    if old.tree != new.tree:
        parts = fields(archive.git.run("diff-tree", "-r", "-t", "-z", "--no-renames", old.tree, new.tree))
    for summary, name in zip(parts[::2], parts[1::2], strict=True):
        old_mode, new_mode, old_blob, new_blob, _kind = summary[1:].split()
        before, after = _version(old, name, old_mode, old_blob), _version(new, name, new_mode, new_blob)
        if stat.S_ISDIR(int(old_mode, 8)):
            old_folders.add(name)
        if stat.S_ISDIR(int(new_mode, 8)):
            new_folders.add(name)
        if after and not before and old.leaves_out(name):
            continue
        if before or after:
            changed[name] = before, after
    other_bits = {name for name, _bits in old.modes.items() ^ new.modes.items()} - changed.keys()
    for name, mode, blob in _entries(archive, old, other_bits):
        changed[name] = _version(old, name, mode, blob), _version(new, name, mode, blob)
    steps = [Step(archive.path(name), *pair) for name, pair in changed.items() if pair[0] != pair[1]]
    gone = [
        Step(archive.path(name), _folder(old, name), None)
        for name in old_folders - new_folders
        if not is_folder(archive.path(name))
    ]
    made = [name for name in new_folders - old_folders if not old.leaves_out(name)]
    return [*gone, *steps, *(Step(archive.path(name), None, _folder(new, name)) for name in made)]


def version_in(archive: Archive, snapshot: Snapshot, name: bytes) -> Version | None:
    """What a snapshot has for one file."""
    found = [_version(snapshot, *entry) for entry in _entries(archive, snapshot, [name])]
    return found[0] if found else None


def _take(archive: Archive) -> Snapshot:
    began, state = time.time_ns(), index_state(archive)
    (archive.folder / "index.lock").unlink(missing_ok=True)  # only a killed git can have left it
    if state is None or not (archive.folder / "index").exists():
        drop_index(archive)
        state = None
    stale, unknown = _changed_names(archive)
    last, recent = (state.snapshot, state.recent) if state else (Snapshot(), {})
    statuses = {name: status_of(archive.path(name)) for name in {*stale, *recent}}
    hidden = {name for name in recent.keys() - stale if _change_time(statuses[name]) != recent[name]}
    revisited = {name: statuses[name] for name in stale | hidden}
    with ThreadPoolExecutor(1) as pool:  # git checks the user's index while the folders are walked
        seeding = pool.submit(Seed, archive) if state is None else None
        coverage, gone = _look(archive, last, revisited, unknown)
    seeded = seeding.result().keep_exact(coverage.files, began - 2 * _SECOND) if seeding else set()
    added = coverage.files.keys() - seeded

    snapshot = _with_modes(archive, last, coverage, gone, is_first=state is None)
    times = ((name, _change_time(status)) for name, status in (statuses | coverage.files).items())
    # A file that changed within the clock's last tick can change again unseen, so it is always read again.
    recent = {
        name: changed if changed < began - CLOCK_TICK and changed % _SECOND else 0
        for name, changed in times
        if changed > began - 2 * _SECOND and name not in gone
    }
    if gone or added or not last.tree:
        _save(archive, IndexState(replace(snapshot, tree=""), dict.fromkeys(hidden, 0) | recent))
        snapshot = replace(snapshot, tree=_write_tree(archive, gone | hidden, added))
    snapshot = replace(snapshot, time=began)
    _save(archive, IndexState(snapshot, recent))
    return snapshot


def _look(
    archive: Archive, last: Snapshot, revisited: dict[bytes, os.stat_result | None], unknown: set[bytes]
) -> tuple[Coverage, set[bytes]]:
    """What to keep of the changed and the new paths, and which of the last snapshot's files are gone."""
    coverage = Coverage(archive)
    for name, status in revisited.items():
        if status and stat.S_ISDIR(status.st_mode):
            unknown.add(name)
        elif status and not is_behind_link(archive.path(name)):
            coverage.take(name, status)
    gone = revisited.keys() - coverage.files.keys()
    # Git enters a folder that was left out if it has tracked files, but it must be judged as a whole.
    left_out = last.rebuildable | last.too_large
    coverage.explore({next((p for p in parents(name) if p in left_out), name) for name in unknown})
    emptied = {folder for name in gone for folder in parents(name)}
    coverage.folders |= {folder for folder in emptied if is_folder(archive.path(folder))}
    return coverage, gone


def _changed_names(archive: Archive) -> tuple[set[bytes], set[bytes]]:
    """The files whose status is not as in the index, and the topmost paths that are not in it at all."""
    with archive.git.start("ls-files", "--others", "--directory", "-z") as others:
        stale = archive.git.run("diff-files", "--name-only", "-z")
        return set(fields(stale)), {name.rstrip(b"/") for name in fields(output_of(others))}


def _with_modes(
    archive: Archive, last: Snapshot, coverage: Coverage, gone: set[bytes], *, is_first: bool
) -> Snapshot:
    """The last snapshot, with everything but its tree brought up to date."""
    statuses: dict[bytes, os.stat_result | None] = dict(coverage.files)
    if is_first:
        plain = Counter(s.st_mode & 0o666 for s in coverage.files.values() if stat.S_ISREG(s.st_mode))
        last = replace(last, usual_mode=plain.most_common(1)[0][0] if plain else 0o644)
    folders = coverage.folders | {name.rpartition(b"/")[0] for name in coverage.files} - {b""}
    statuses |= {name: status_of(archive.path(name)) for name in folders}
    modes = {name: bits for name, bits in last.modes.items() if name not in gone and name not in statuses}
    commonest = stat.S_IFREG | last.usual_mode
    for name, status in statuses.items():
        if status and status.st_mode != commonest and not stat.S_ISLNK(status.st_mode):
            executable = stat.S_ISDIR(status.st_mode) or bool(status.st_mode & stat.S_IXUSR)
            if stat.S_IMODE(status.st_mode) != last.usual_bits(executable=executable):
                modes[name] = stat.S_IMODE(status.st_mode)
    return replace(
        last,
        modes=modes,
        folders=frozenset(coverage.folders),
        rebuildable=frozenset(coverage.rebuildable),
        too_large=frozenset(coverage.too_large),
    )


def _write_tree(archive: Archive, dropped: Collection[bytes], added: Collection[bytes]) -> str:
    if dropped:
        archive.git.run("update-index", "--force-remove", "-z", "--stdin", names=dropped)
    if added:
        archive.git.run(
            "update-index", "--add", "--remove", "--replace", "-z", "--stdin", names=sorted(added)
        )
    return archive.git.run("write-tree", "--missing-ok").decode().strip()


def _save(archive: Archive, state: IndexState) -> None:
    write_private(archive.folder / "state", msgspec.msgpack.encode(state))


def _entries(
    archive: Archive, snapshot: Snapshot, names: Collection[bytes]
) -> Iterator[tuple[bytes, bytes, bytes]]:
    """The name, git mode and blob of each of these that is a file in a snapshot."""
    if not names:
        return
    chosen = names if len(names) == 1 else []
    listed = archive.git.run("--literal-pathspecs", "ls-tree", "-r", "-z", snapshot.tree, "--", *chosen)
    for line in fields(listed):
        summary, _tab, name = line.partition(b"\t")
        if name in names:
            mode, _kind, blob = summary.split()
            yield name, mode, blob


def _version(snapshot: Snapshot, name: bytes, git_mode: bytes, blob: bytes) -> Version | None:
    mode = int(git_mode, 8)
    if stat.S_ISLNK(mode):
        return Version(blob.decode(), stat.S_IFLNK)
    if not stat.S_ISREG(mode):
        return None
    usual = snapshot.usual_bits(executable=bool(mode & stat.S_IXUSR))
    return Version(blob.decode(), stat.S_IFREG | snapshot.modes.get(name, usual))


def _folder(snapshot: Snapshot, name: bytes) -> Version:
    return Version("", stat.S_IFDIR | snapshot.modes.get(name, snapshot.usual_bits(executable=True)))


def _change_time(status: os.stat_result | None) -> int:
    return status.st_ctime_ns if status else -1
