"""The folder that holds one workspace's snapshots: a git repository, with journals and undos beside it."""

import fcntl
import os
from _blake2 import blake2b  # what `hashlib` gives, without loading OpenSSL
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from gearshift.i18n import _
from gearshift.settings.schema import Settings
from gearshift.store.snapshots import UNFINISHED
from gearshift.workspace.process import find_program
from gearshift.workspace.snapshots.objects import Objects, write_private
from gearshift.workspace.snapshots.runner import GitRunner, SnapshotError

_FILES = {
    "config": b"[core]\nrepositoryformatversion = 0\nprotectNTFS = false\nlooseCompression = 1\n"
    b"[index]\nversion = 4\nskipHash = true\n",
    # This outranks every .gitattributes, so that a file's bytes are never converted.
    "info/attributes": b"* -text -eol -filter -ident -working-tree-encoding\n",
    "HEAD": b"ref: refs/heads/unused\n",
}


class Archive:
    """A workspace's snapshots, while this thread holds their lock. `open_archive` makes one."""

    def __init__(self, settings: Settings, folder: Path, root: Path, lock: int) -> None:
        self.settings, self.folder, self.root = settings, folder, bytes(root)
        self.unfinished, self.finished = folder / UNFINISHED, folder / "finished"
        self._prefix = self.root.rstrip(b"/") + b"/"
        self.reversals = folder / "undone"
        self._program = find_program("git", settings)
        env = {
            "PATH": settings.env.get("PATH", os.defpath),
            "GIT_DIR": str(folder),
            "GIT_WORK_TREE": str(root),
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        # Git inherits the lock, which so lasts for as long as anything may write here, even after a kill.
        self.git = GitRunner(self._program, self.root if root.is_dir() else bytes(folder), env, [lock])
        self.objects = Objects(folder / "objects", self.git)

    def users_git(self, folder: bytes) -> GitRunner:
        """Git in one of the user's own repositories."""
        return GitRunner.of_user(self._program, folder, self.settings.env)

    def path(self, name: bytes) -> bytes:
        """The absolute path for a name in the workspace."""
        return self._prefix + name

    def name(self, path: bytes) -> bytes | None:
        """An absolute path's name in the workspace, or None if it lies outside."""
        prefix = self.path(b"")
        return path[len(prefix) :] if path.startswith(prefix) else None

    def journal(self, session: str, task: int) -> Path | None:
        """The journal of a task. One that never wrote or ran anything has none."""
        paths = (folder / f"{session}-{task}" for folder in (self.finished, self.unfinished))
        return next(filter(Path.exists, paths), None)

    def head_file(self) -> Path:
        """The file in which the user's repository names its branch. It need not exist."""
        git = Path(os.fsdecode(self.path(b".git")))
        if git.is_file():  # a linked worktree or a submodule
            git = git.parent / os.fsdecode(git.read_bytes().removeprefix(b"gitdir:").strip())
        return git / "HEAD"

    def branch(self) -> str:
        """The user's branch: `HEAD` if it is detached, and empty where there is no repository."""
        try:
            head = self.head_file().read_bytes()
            if head.rstrip().endswith(b"/.invalid"):  # the refs are in a table that only git reads
                head = b"ref: " + self.users_git(self.root).run("symbolic-ref", "HEAD")
        except OSError:
            return ""
        except SnapshotError:
            return "HEAD"
        text = head.decode(errors="replace").strip()
        return text.removeprefix("ref: ").removeprefix("refs/heads/") if text.startswith("ref:") else "HEAD"

    def branches(self) -> frozenset[str]:
        """All of the user's branches, as `branch` would name them."""
        with suppress(SnapshotError):  # there is no repository
            listed = self.users_git(self.root).run(
                "for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads"
            )
            return frozenset({"HEAD", *listed.decode(errors="replace").splitlines()})
        return frozenset()


def archive_folder(home: Path, root: Path) -> Path:
    """Where, in the folder of all snapshots, those of one workspace are."""
    return home / blake2b(bytes(root), digest_size=8).hexdigest()


@contextmanager
def open_archive(settings: Settings, home: Path, root: Path) -> Iterator[Archive]:
    """Wait for the lock on a workspace's snapshots. This blocks, as does everything done with them."""
    folder = archive_folder(home, root)
    try:
        with _locked(folder) as lock:
            if not (folder / "HEAD").exists():
                _create(folder)
            archive = Archive(settings, folder, root, lock)
            with closing(archive.objects):
                yield archive
    except OSError as error:
        message = _("Cannot keep snapshots in {path}: {cause}. Check that it is writable and has free space.")
        raise SnapshotError(message.format(path=folder, cause=error.strerror)) from None


@contextmanager
def _locked(folder: Path) -> Iterator[int]:
    while True:
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
        lock = os.open(folder / "lock", os.O_CREAT | os.O_RDWR, 0o600)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if os.fstat(lock).st_nlink:  # otherwise the last holder deleted the whole folder
                yield lock
                return
        finally:
            os.close(lock)


def _create(folder: Path) -> None:
    for name in ("objects", "refs", "info", UNFINISHED, "finished", "undone"):
        (folder / name).mkdir(mode=0o700, exist_ok=True)
    for name, content in _FILES.items():
        write_private(folder / name, content)
