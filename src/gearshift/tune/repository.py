"""Reads the user's repository. Only git's plumbing is used, which writes nothing and runs no hook."""

import asyncio
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE

from msgspec import Struct

from gearshift.errors import UsageError
from gearshift.i18n import _
from gearshift.settings.schema import Settings
from gearshift.text import one_line
from gearshift.workspace.process import find_program

_DEPENDENCY_FOLDERS = frozenset({"node_modules", "vendor", "bower_components", "__pypackages__", ".yarn"})
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
_SUBMODULE_MODE = "160000"


class Commit(Struct, frozen=True):
    """A commit's full hash, and those of its parents."""

    hash: str
    parents: tuple[str, ...]


class ChangedFile(Struct, frozen=True):
    """A path that a commit changed, with its status letter (`A`, `M`, `D` or `T`) and its changed lines."""

    name: str
    status: str
    lines: int


class Repository:
    """The repository around the working folder. Make it with `open`."""

    objects: Path
    object_format: str
    is_shallow: bool
    revealing: tuple[Path, ...]
    """The folders outside the checkout that hold later commits: its git folder, and its other worktrees."""

    def __init__(self, settings: Settings) -> None:
        self.root = settings.root
        program = find_program("git", settings)
        if program is None:
            raise UsageError(_("gearshift tune needs git. Install it, and put it on your PATH."))
        self._program = program
        self._is_partial = False
        kept = ("PATH", "HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL")
        self._env = {name: settings.env[name] for name in kept if name in settings.env}
        self._env |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "GIT_LITERAL_PATHSPECS": "1"}

    @classmethod
    async def open(cls, settings: Settings) -> "Repository":
        """Raises UsageError outside a repository, and in one that has no commit."""
        self = cls(settings)
        if not (self.root / ".git").exists():
            message = _(
                "{folder} is not in a git repository. Run gearshift tune in one: it needs its history."
            )
            raise UsageError(message.format(folder=settings.folder))
        if not await self.git("rev-parse", "--quiet", "--verify", "HEAD", may_find_nothing=True):
            raise UsageError(_("This repository has no commit yet, so there are no tasks to measure on."))
        facts = await self.git(
            "rev-parse", "--is-shallow-repository", "--show-object-format", "--git-common-dir"
        )
        shallow, self.object_format, shared = facts.removesuffix("\n").split("\n", 2)
        self.is_shallow = shallow == "true"
        git_folder = (self.root / shared).resolve()
        self.objects = git_folder / "objects"
        self._is_partial = any(self.objects.glob("pack/*.promisor"))
        listed = (await self.git("worktree", "list", "--porcelain")).split("\n")
        trees = [Path(line.removeprefix("worktree ")) for line in listed if line.startswith("worktree ")]
        outside = (path for path in (git_folder, *trees) if not path.is_relative_to(self.root))
        self.revealing = tuple(path for path in outside if path.exists())
        return self

    async def git(
        self,
        *args: str,
        input: str = "",
        env: Mapping[str, str] | None = None,
        folder: Path | None = None,
        may_find_nothing: bool = False,
    ) -> str:
        """Run git, by default in the repository, and return what it prints."""
        process = await asyncio.create_subprocess_exec(
            self._program,
            *("-c", "core.fsmonitor=false", "-c", "core.quotePath=false", *args),
            cwd=folder or self.root,
            env={**self._env, **(env or {})},
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
            start_new_session=True,  # Ctrl-C is for this process to handle
        )
        try:
            printed, complaint = await process.communicate(os.fsencode(input))
        except BaseException:
            with suppress(ProcessLookupError):
                process.kill()
            await process.communicate()
            raise
        if process.returncode and not (may_find_nothing and process.returncode == 1):
            cause = one_line(complaint.decode(errors="replace"), 400)
            message = _("git {command} failed: {cause}").format(command=args[0], cause=cause)
            if self._is_partial:
                message += "\n" + _("This is a partial clone, which lacks old files. Use a whole clone.")
            raise UsageError(message)
        return os.fsdecode(printed)

    async def commits(self, most: int) -> list[Commit]:
        """The latest commits of the current branch, newest first."""
        listed = await self.git("rev-list", "--parents", f"--max-count={most}", "HEAD", "--")
        return [Commit(hash, tuple(parents)) for hash, *parents in map(str.split, listed.splitlines())]

    async def changes(self, commit: Commit) -> list[ChangedFile]:
        """What a commit changed. A renamed file counts as one deleted and one added."""
        fields = records(await self._diff(commit, "-z", "--raw", "--numstat"))
        count = len(fields) // 3  # a status and a name for each file, and then a line of counts for each
        statuses, counts = fields[: 2 * count : 2], fields[2 * count :]
        changes = []
        for status, line in zip(statuses, counts, strict=True):
            added, deleted, name = line.split("\t", 2)
            changes.append(ChangedFile(name, status[-1], 0 if added == "-" else int(added) + int(deleted)))
        return changes

    async def patch(self, commit: Commit, names: Sequence[str], context: int = 3) -> str:
        """A commit's changes to these files, as a unified diff."""
        return await self._diff(commit, "-p", f"-U{context}", paths=names) if names else ""

    async def message(self, commit: Commit) -> str:
        """A commit's message."""
        listed = await self.git("rev-list", "--max-count=1", "--encoding=UTF-8", "--format=%B", commit.hash)
        return listed.partition("\n")[2].strip()

    async def files(self, hash: str) -> list[str]:
        """Every file in a commit, submodules aside."""
        entries = records(await self.git("ls-tree", "-r", "-z", hash))
        return [entry.partition("\t")[2] for entry in entries if not entry.startswith(_SUBMODULE_MODE)]

    async def words_in(self, hash: str, words: Sequence[str], names: Sequence[str] = ()) -> set[str]:
        """Those of the words that a commit's files hold, or that the named ones do."""
        if not words:
            return set()
        flags = ("-w", "-F", "-o", "-h", "-I", "--no-color", "--no-line-number", "--no-column", "-f", "-")
        found = await self.git(
            "grep", *flags, hash, "--", *names, input="\n".join(words), may_find_nothing=True
        )
        return set(found.split("\n")) & set(words)

    async def dependencies(self) -> list[str]:
        """The checkout's installed dependencies and submodules, relative to its root."""
        installed = [name for name in await self.untracked() if self._is_installed(self.root / name)]
        return installed + await self.submodules()

    async def untracked(self) -> list[str]:
        """The checkout's files and whole folders that git does not track, ignored ones included."""
        listed = await self.git("ls-files", "-z", "--others", "--directory")
        return [name.rstrip("/") for name in records(listed)]

    async def submodules(self) -> list[str]:
        """The submodules that are checked out."""
        entries = records(await self.git("ls-files", "-z", "--stage"))
        names = (entry.partition("\t")[2] for entry in entries if entry.startswith(_SUBMODULE_MODE))
        return [name for name in names if (self.root / name / ".git").exists()]

    def _is_installed(self, path: Path) -> bool:
        return path.name in _DEPENDENCY_FOLDERS or any(os.path.lexists(path / m) for m in _ENVIRONMENT_MARKS)

    async def _diff(self, commit: Commit, *flags: str, paths: Sequence[str] = ()) -> str:
        return await self.git(
            "diff-tree", "-r", "--no-renames", *flags, commit.parents[0], commit.hash, "--", *paths
        )


def records(printed: str) -> list[str]:
    """The records that git prints with `-z`."""
    return printed.split("\0")[:-1]
