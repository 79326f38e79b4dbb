"""Changes as contents and as unified diffs, in bounded memory."""

import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, cast

from gearshift.errors import UsageError
from gearshift.i18n import _
from gearshift.settings.schema import Settings
from gearshift.workspace.diff import describe
from gearshift.workspace.files import FileEdit
from gearshift.workspace.places import shown
from gearshift.workspace.process import find_program
from gearshift.workspace.snapshots.objects import Objects
from gearshift.workspace.snapshots.records import Step, Version, status_of
from gearshift.workspace.snapshots.runner import GitRunner, SnapshotError, fields
from gearshift.workspace.test_files import is_test_file

NOT_LOADED = b"\0The contents were not loaded: "
"""How the stand-in for some contents begins. The zero byte has it described as a binary file."""
_MOST_HELD = 64 << 20
_LARGEST_SHOWN = 2 << 20
_LONGEST_DIFF = 4 << 20
_USUAL_BASES = ("origin/HEAD", "main", "master", "origin/main", "origin/master", "trunk", "develop")


def edits_of(objects: Objects, steps: Sequence[Step], root: Path) -> list[FileEdit]:
    """Each file's net change, sorted by path. Links, and what does not fit in memory, get a stand-in."""
    net: dict[Path, tuple[Version | None, Version | None]] = {}
    for step in steps:
        if not step.is_folder:
            path = Path(os.fsdecode(step.path))
            net[path] = net[path][0] if path in net else step.before, step.after
    edits, room = [], _MOST_HELD
    # Tests are loaded first, since a check may have to put them back.
    for path in sorted(net, key=lambda path: not is_test_file(shown(path, root))):
        largest = room if is_test_file(shown(path, root)) else min(room, _LARGEST_SHOWN)
        before, after = (_contents(objects, version, largest // 2) for version in net[path])
        room -= len(before or b"") + len(after or b"")
        edits.append(FileEdit(path, before, after))
    return sorted(edits, key=lambda edit: edit.path)


def steps_diff(objects: Objects, steps: Sequence[Step], folder: Path) -> str:
    """Steps as a unified diff."""

    def parts() -> Iterator[str]:
        for step in steps:
            if step.is_folder:
                continue
            name, before, after = shown(Path(os.fsdecode(step.path)), folder), step.before, step.after
            if before and after and before.mode != after.mode:
                yield f"diff --git a/{name} b/{name}\nold mode {before.mode:o}\nnew mode {after.mode:o}\n"
            if not (before and after and before.blob == after.blob):
                old, new = (_contents(objects, side, _LARGEST_SHOWN, links=True) for side in (before, after))
                yield describe(name, old, new).diff or _without_lines(name, old, new)

    return _bounded(parts())


def repository_diff(settings: Settings, *, of_branch: bool, base: str | None) -> str:
    """The working tree, new files included, against the last commit or where the branch left its base.

    No filter, hook or diff program of the user's is run, and the index is not refreshed.
    """
    program, root = find_program("git", settings), bytes(settings.root)
    git = GitRunner.of_user(program, root, settings.env)
    try:
        git.run("rev-parse", "--show-toplevel")
        keys = fields(git.run("config", "--name-only", "-z", "--get-regexp", r"^filter\.", fine=(0, 1)))
        filters = {os.fsdecode(key).rpartition(".")[0] for key in keys}
        overruled = {f"{name}.{key}": "" for name in filters for key in ("clean", "process", "required")}
        git = GitRunner.of_user(
            program, root, settings.env, overruled | {"core.bigFileThreshold": str(_LARGEST_SHOWN)}
        )
        start = _fork_point(git, base) if of_branch else _commit(git, "HEAD")
        start = start or git.run("hash-object", "-t", "tree", os.devnull).decode().strip()
        return _bounded(_tree_diff(git, start, settings.root))
    except SnapshotError as error:
        raise UsageError(_("Cannot compare with the repository: {cause}").format(cause=error)) from None


def _tree_diff(git: GitRunner, start: str, root: Path) -> Iterator[str]:
    options = ("-p", "-M", "--no-ext-diff", "--no-textconv", "--ignore-submodules=dirty")
    with git.start("-c", "core.quotePath=false", "diff-index", *options, start, "--") as process:
        patch = cast(IO[bytes], process.stdout).read(_LONGEST_DIFF + 1)
        if len(patch) > _LONGEST_DIFF:
            process.kill()
        elif process.wait():
            raise SnapshotError(cast(IO[bytes], process.stderr).read().decode(errors="replace").strip())
    yield patch.decode(errors="replace")
    for name in fields(git.run("ls-files", "--others", "--exclude-standard", "-z")):
        path, data = root / os.fsdecode(name), NOT_LOADED
        status = status_of(bytes(path))
        with suppress(OSError):
            if status and stat.S_ISLNK(status.st_mode):
                data = bytes(path.readlink())
            elif status and stat.S_ISREG(status.st_mode) and status.st_size <= _LARGEST_SHOWN:
                data = path.read_bytes()
        yield describe(os.fsdecode(name), None, data).diff or _without_lines(os.fsdecode(name), None, data)


def _fork_point(git: GitRunner, base: str | None) -> str:
    commits = (_commit(git, name) for name in ([base] if base else _USUAL_BASES))
    commit = next(filter(None, commits), None)
    if commit is None and base:
        raise UsageError(_("There is no branch or commit {name}.").format(name=base))
    if commit is None:
        raise UsageError(_("Cannot tell which branch this one is based on. Name it."))
    if fork := git.run("merge-base", commit, "HEAD", fine=(0, 1)).decode().strip():
        return fork
    raise UsageError(_("This branch has no commit in common with its base."))


def _commit(git: GitRunner, name: str) -> str:
    found = git.run("rev-parse", "-q", "--verify", "--end-of-options", f"{name}^{{commit}}", fine=(0, 1, 128))
    return found.decode().strip()


def _contents(
    objects: Objects, version: Version | None, largest: int, *, links: bool = False
) -> bytes | None:
    if version is None:
        return None
    is_wanted = version.blob and largest > 0 and (links or stat.S_ISREG(version.mode))
    if is_wanted and len(data := objects.read(version.blob)) <= largest:
        return data
    return NOT_LOADED + version.blob.encode()


def _without_lines(name: str, before: bytes | None, after: bytes | None) -> str:
    """The diff of a change that no line shows: an empty file, or other line endings."""
    old, new = (
        os.devnull if data is None else f"{side}/{name}" for side, data in (("a", before), ("b", after))
    )
    return f"--- {old}\n+++ {new}\n"


def _bounded(parts: Iterable[str]) -> str:
    kept, room = [], _LONGEST_DIFF
    for part in parts:
        if len(part) > room:
            kept += [
                part[: part.rfind("\n", 0, room) + 1],
                _("[The rest of the diff is too long to show.]"),
                "\n",
            ]
            break
        kept.append(part)
        room -= len(part)
    return "".join(kept)
