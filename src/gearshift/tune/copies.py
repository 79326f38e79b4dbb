"""Private copies of a commit, in which an agent works and a check runs."""

import os
import shutil
from collections.abc import AsyncIterator, Collection, Iterator
from contextlib import aclosing, asynccontextmanager, closing
from itertools import count
from pathlib import Path

from msgspec.structs import replace

from gearshift.agent.runtime import Runtime
from gearshift.concurrency import all_of, in_daemon_thread
from gearshift.errors import UsageError
from gearshift.i18n import _
from gearshift.settings.schema import Original, Rules, SandboxSettings, Settings
from gearshift.store.database import Store
from gearshift.store.outputs import Outputs
from gearshift.tune.plan import Judge, fingerprint
from gearshift.tune.repository import Repository, records
from gearshift.tune.scratch import RunFolder
from gearshift.workspace.commands import Ran
from gearshift.workspace.worktree import Worktree

_SETUP_SECONDS = 1800
_IDENTITY = "[user]\n\tname = Gearshift\n\temail = gearshift@localhost\n"


class Copies:
    """Makes the copies of one run, in its scratch folder. Make it with `open`."""

    def __init__(
        self,
        runtime: Runtime,
        repository: Repository,
        judge: Judge,
        folder: RunFolder,
        shared: tuple[str, ...],
    ) -> None:
        self.runtime, self.repository, self.judge = runtime, repository, judge
        self._run_folder, self.scratch = folder, folder.path
        hidden = (*repository.revealing, runtime.settings.paths.data, self.scratch.parent)
        self.original = Original(repository.root, shared, hidden)
        self.folder = runtime.settings.folder.relative_to(repository.root).as_posix()
        """The working folder, relative to the root."""
        self.conditions = fingerprint(self.folder, judge.setup, judge.globs, judge.shared)
        """What a check's result depends on, apart from its command and the files."""
        self._numbers = count(1)

    @classmethod
    async def open(
        cls, runtime: Runtime, repository: Repository, judge: Judge, folder: RunFolder
    ) -> "Copies":
        """Find what the copies share with the checkout. A set-up command installs its own dependencies."""
        shared = await (repository.submodules() if judge.setup else repository.dependencies())
        for name in judge.shared:
            shared.append(await _untracked(repository, runtime.settings.folder / name))
        outermost = {name for name in shared if not any(name.startswith(f"{other}/") for other in shared)}
        copies = cls(runtime, repository, judge, folder, tuple(sorted(outermost)))
        await copies.init(copies.scratch / "git", "--bare")
        return copies

    @asynccontextmanager
    async def of(self, commit: str) -> AsyncIterator["PrivateCopy"]:
        """A copy of a commit, until the block ends."""
        await self._run_folder.make_room()
        copy = PrivateCopy(self, commit, self.scratch / str(next(self._numbers)))
        try:
            await copy.fill()
            yield copy
        finally:
            self._run_folder.discard(copy.home)

    async def init(self, folder: Path, *flags: str) -> None:
        """Make an empty repository that can take the user's objects."""
        object_format = f"--object-format={self.repository.object_format}"
        await self.git(
            self.scratch, "init", "-q", "--template=", "-b", "main", object_format, *flags, str(folder)
        )

    async def git(self, folder: Path, *args: str, input: str = "", **env: str) -> str:
        """Run git with the user's objects at hand, and with none of their settings, hooks or filters."""
        objects = str(self.repository.objects).replace("\\", "\\\\").replace('"', '\\"')
        env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "HOME": str(self.scratch)}
        env |= {"GIT_ALTERNATE_OBJECT_DIRECTORIES": f'"{objects}"'}
        return await self.repository.git(*args, input=input, env=env, folder=folder)


class PrivateCopy:
    """One commit's files, as a repository that knows no other commit.

    `home` holds the copy and all that Gearshift stores while it works there, so none of that outlasts it.
    """

    def __init__(self, copies: Copies, commit: str, home: Path) -> None:
        self._copies, self._commit, self.home = copies, commit, home
        self.root = home / "copy" / copies.repository.root.name
        self.folder = self.root / copies.folder
        self._installed: Collection[str] = ()

    async def fill(self) -> None:
        """Check the commit out, and make a place for each dependency."""
        copies, git_folder = self._copies, self.root / ".git"
        await copies.init(self.root)
        pack = ("pack-objects", "-q", "--revs", "--window=0", "--compression=1", ".git/objects/pack/pack")
        await all_of(
            [
                copies.git(self.root, "read-tree", "--reset", "-u", self._commit),
                copies.git(self.root, *pack, input=f"--shallow {self._commit}\n{self._commit}\n"),
            ]
        )
        for name in ("shallow", "refs/heads/main"):
            (git_folder / name).write_text(f"{self._commit}\n")
        with (git_folder / "config").open("a") as config:
            config.write(_IDENTITY)
        (git_folder / "info").mkdir(exist_ok=True)
        ignored = "".join(f"/{name}\n" for name in copies.original.dependencies)
        (git_folder / "info" / "exclude").write_bytes(os.fsencode(ignored))
        self._make_places()

    def settings(self, base: Settings, *, network: bool = False) -> Settings:
        """Settings for work in the copy: always confined, and with nothing that could reach past it."""
        return replace(
            base,
            root=self.root,
            folder=self.folder,
            paths=replace(base.paths, data=self.home / "data"),
            original=replace(self._copies.original, dependencies=tuple(self._mounts())),
            sandbox=SandboxSettings(mode="required", network=network),
            permissions=Rules(deny=base.permissions.deny, pass_env=base.permissions.pass_env),
            routing=replace(base.routing, policy="manual", model_tool=False),
            hooks=(),
            mcp_servers={},
            warnings=(),
        )

    async def set_up(self) -> Ran | None:
        """Run the set-up command, if there is one, with the network. Returns how it ended if it failed."""
        if not (setup := self._copies.judge.setup):
            return None
        ran = await self._run(setup, _SETUP_SECONDS, network=True)
        await self._git("read-tree", self._commit)
        untracked = records(await self._git("ls-files", "-z", "--others", "--directory"))
        self._installed = {name.rstrip("/") for name in untracked}
        return None if ran.exit_code == 0 else ran

    async def reset_tests(self, commit: str) -> None:
        """Make the tests exactly those of a commit. Any other test that the copy has is deleted."""
        is_test, names = self._copies.judge.is_test, await self._copies.repository.files(commit)

        def clear() -> str:
            for name in filter(is_test, list(self._files())):
                (self.root / name).unlink()
            return "".join(f"{name}\0" for name in names if is_test(name))

        tests = await in_daemon_thread(clear)
        await self._git("read-tree", commit)
        await self._git("checkout-index", "--force", "-z", "--stdin", input=tests)

    async def check(self, command: str) -> Ran:
        """Run a check, confined."""
        return await self._run(command, self._copies.judge.seconds)

    async def _run(self, command: str, seconds: float, *, network: bool = False) -> Ran:
        runtime = self._copies.runtime
        settings = self.settings(runtime.settings, network=network)
        with closing(await Store.open(settings.paths.data)) as store:
            worktree = Worktree(settings, store, Outputs(store, "check"), runtime.providers.secrets())
            async with aclosing(worktree):
                if (status := await worktree.sandbox.check()).state != "on":
                    message = _("gearshift tune needs a sandbox, and there is none: {cause}. {fix}")
                    raise UsageError(message.format(cause=status.cause, fix=status.fix))
                return await worktree.commands.run(command, seconds, "write")

    async def _git(self, *args: str, input: str = "") -> str:
        """Run git on the copy's files without its `.git`, which the work in it may have changed."""
        places = {"GIT_DIR": self._copies.scratch / "git", "GIT_INDEX_FILE": self.home / "index"}
        env = {name: str(path) for name, path in places.items()} | {"GIT_WORK_TREE": str(self.root)}
        return await self._copies.git(self.root, *args, input=input, **env)

    def _make_places(self) -> None:
        """Make the working folder and each dependency's mount point. A linked dependency stays a link."""
        original = self._copies.original
        if self._is_plain(self.folder):
            self.folder.mkdir(parents=True, exist_ok=True)
        for name in original.dependencies:
            source, place = original.root / name, self.root / name
            if os.path.lexists(place) or not self._is_plain(place.parent):
                continue
            place.parent.mkdir(parents=True, exist_ok=True)
            if source.is_symlink():
                shutil.copy(source, place, follow_symlinks=False)
            elif source.is_dir():
                place.mkdir()
            else:
                place.touch()

    def _mounts(self) -> Iterator[str]:
        """The dependencies that have a place in the copy, with no link on the way to it."""
        for name in self._copies.original.dependencies:
            place = self.root / name
            if place.exists() and place.resolve() == place:
                yield name

    def _is_plain(self, folder: Path) -> bool:
        """Whether a folder is in the copy or can be made there, with no link or file on the way."""
        return folder.resolve() == folder and not any(path.is_file() for path in (folder, *folder.parents))

    def _files(self, prefix: str = "") -> Iterator[str]:
        """Every file and link in the copy, apart from git's own and what the set-up command installed."""
        folder = self.root / prefix
        folder.chmod(folder.stat().st_mode | 0o700)
        with os.scandir(folder) as entries:
            for entry in entries:
                name = prefix + entry.name
                if name == ".git" or name in self._installed:
                    continue
                yield from self._files(f"{name}/") if entry.is_dir(follow_symlinks=False) else [name]


async def _untracked(repository: Repository, path: Path) -> str:
    """A path that the user wants shared, relative to the root. Tracked files would give the answers away."""
    path = Path(os.path.normpath(path))
    if not (path.is_relative_to(repository.root) and os.path.lexists(path)):
        message = _("--share {path}: there is no such file or folder in this repository.")
        raise UsageError(message.format(path=path))
    name = path.relative_to(repository.root).as_posix()
    if name.partition("/")[0] == ".git" or await repository.git("ls-files", "--", name):
        message = _("--share {path} would show trials the later commits. Name only what git does not track.")
        raise UsageError(message.format(path=name))
    return name
