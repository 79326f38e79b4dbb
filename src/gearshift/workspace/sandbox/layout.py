"""What a confined command sees of the file system, as a list of mounts."""

import os
import stat
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from gearshift.settings.schema import Settings
from gearshift.workspace.git import git_folders
from gearshift.workspace.permissions.home_logins import login_paths
from gearshift.workspace.permissions.plan import View
from gearshift.workspace.permissions.rules import RuleSet, absolute, escape
from gearshift.workspace.places import Boundary, within
from gearshift.workspace.sandbox.caches import make_usual_caches, user_caches
from gearshift.workspace.sandbox.guards import Guarded
from gearshift.workspace.sandbox.scratch import Scratch

Kind = Literal["private", "overlay", "write", "read", "hide", "pin"]
"""An empty folder to write in; a folder whose changes are thrown away; writable; read-only; hidden;
a folder that cannot be renamed, and is otherwise as it would be.
"""

_ORDER: tuple[Kind, ...] = ("private", "overlay", "write", "read", "hide", "pin")
SHARED = "/dev/.gearshift"
"""Where a command finds the scratch folder's shared files."""

_SOCKET_FOLDERS = ("/run", "/var/run", "/var/tmp")
_TOOLCHAIN_VARIABLES = ("PATH", "PYTHONPATH", "NODE_PATH", "LD_LIBRARY_PATH", "GOROOT", "GOPATH", "BASH_ENV")
_TOOLCHAIN_ENDS = ("_HOME", "_PREFIX", "_ROOT", "_ENV", "_CONFIG", "_CONFIG_FILE", "_CONFIG_GLOBAL")
_GIT_SETTINGS = ("config", "config.worktree", "hooks", "info", "modules", "commondir", "gitdir")


class Mount(Struct, frozen=True):
    """What is at `path` in the sandbox. That is `source` on the machine, or else the same path.

    A mount comes off when its file is replaced from outside, and an overlay does not follow changes below
    it. `version` differs after either, so that the mount is made anew.
    """

    path: str
    kind: Kind
    source: str = ""
    is_file: bool = False
    version: tuple[int, int] = (0, 0)


class Layout:
    """Lays out the sandbox of one workspace. Without `namespaces`, as on macOS, no path can be moved."""

    def __init__(self, settings: Settings, scratch: Scratch, *, namespaces: bool) -> None:
        self._settings, self._scratch, self._namespaces = settings, scratch, namespaces
        self._boundary = Boundary(settings)
        self._top = self._boundary.top
        self._git = [os.path.realpath(folder) for folder in git_folders(Path(self._top))]
        self._alias = str(settings.original.root) if settings.original and namespaces else ""
        self._base: list[Mount] = []
        self._outside: list[str] = []
        self._generation = 0

    @property
    def folder(self) -> str:
        """The working folder, as a command sees it."""
        return (self._alias or self._top) + str(self._settings.folder).removeprefix(self._top)

    def refresh(self, *, overlays: bool) -> None:
        """Look again at the machine around the workspace. This blocks."""
        self._generation += 1
        base = [Mount("/", "read"), *self._private_folders()]
        needed = [*self._toolchains(), self._boundary.home, *self._git]
        for path in sorted(set(filter(os.path.exists, needed)), key=len):
            is_private = not _shows(base, path) and not within(path, self._top)
            if is_private and not any(within(mount.path, path) for mount in base):
                base.append(Mount(path, "read"))
        if self._namespaces:
            base += self._caches(overlays)
        writable = [
            absolute(name, Path(self._top), self._settings) for name in self._settings.sandbox.writable
        ]
        base += [Mount(path, "write") for path in _existing([self._top, *writable])]
        if self._alias:
            base = [mount for mount in base if mount.kind == "private" or not within(mount.path, self._alias)]
            base.append(Mount(self._alias, "write", self._top))
        hidden = [path for path in self._hidden_around() if path != self._top and _shows(base, path)]
        self._outside = [path for path in hidden if not within(self._top, path)]
        base += [Mount(path, "hide") for path in hidden if within(self._top, path)]
        self._base = base + list(self._dependencies(overlays))

    def mounts(self, view: View, guarded: Guarded, unprotected: Sequence[Path]) -> tuple[Mount, ...]:
        """The mounts for a command, outermost first. `unprotected` are the files that no snapshot holds."""
        hidden = _outermost(p for p in (*self._outside, *guarded.hidden) if _shows(self._base, p))
        read_only = {*guarded.read_only, *self._git, *map(str, unprotected)}
        if view == "git":
            read_only -= {*self._git}
            read_only |= {f"{folder}/{name}" for folder in self._git for name in _GIT_SETTINGS}
        opened = {*self._git} if view == "git" else set()
        mounts = [mount for mount in self._base if mount.path not in opened]
        mounts += [Mount(folder, "write") for folder in opened]
        covered = list(hidden)
        for path in _outermost(filter(os.path.exists, read_only)):
            writable = _cover(mounts, path).kind == "write" and _shows(mounts, path)
            if writable and not any(within(path, other) for other in hidden):
                covered.append(path)
        mounts += [Mount(path, "read") for path in covered[len(hidden) :]]
        pins = self._pins({*guarded.pinned, *map(str, unprotected)}.intersection(covered))
        mounts += [Mount(path, "hide") for path in hidden]
        mounts += [Mount(path, "read") for path in self._own_skills() if not _shows(mounts, path)]
        mounts += self._git_excludes(hidden)
        if view == "read":
            mounts = [
                replace(m, kind="read") if m.kind == "write" and m.path != "/tmp" else m for m in mounts
            ]
        mounts += self._aliases(mounts)
        mounts += self._covers_in_tmp(mounts)
        mounts += [Mount(path, "pin") for path in pins]
        return tuple(sorted(set(mounts), key=lambda m: (m.path.count("/"), m.path, _ORDER.index(m.kind))))

    def can_commit(self, guarded: Guarded) -> bool:
        """Whether git could add and commit in the sandbox without taking a mask for a file's contents."""
        masks = any(within(path, self._top) for path in (*guarded.hidden, *self._outside))
        excludable = self._namespaces and Path(self._git[1], "info/exclude").is_file()
        return not guarded.hides_tracked and (excludable or not masks)

    def _private_folders(self) -> Iterator[Mount]:
        if self._namespaces:
            yield Mount("/tmp", "write", str(self._scratch.tmp))
            yield Mount(SHARED, "read", str(self._scratch.shared))
            folders = _existing([*_SOCKET_FOLDERS, self._settings.env.get("XDG_RUNTIME_DIR", "/run")])
            yield from (Mount(path, "private") for path in _outermost(folders) if not within(path, "/tmp"))

    def _toolchains(self) -> Iterator[str]:
        """The programs and libraries that the environment names, which may be kept under `/tmp` or `/run`."""
        entries = [f"{sys.base_prefix}/bin", os.path.realpath(sys.executable), "/etc/resolv.conf"]
        for name, value in self._settings.env.items():
            if name in _TOOLCHAIN_VARIABLES or name.endswith(_TOOLCHAIN_ENDS):
                entries += [entry for entry in value.split(os.pathsep) if entry.startswith("/")]
        for entry in entries:
            for path in {os.path.normpath(entry), os.path.realpath(entry)}:
                yield path
                if path.endswith(("/bin", "/sbin")):
                    yield path.rpartition("/")[0] or "/"

    def _caches(self, overlays: bool) -> Iterator[Mount]:
        make_usual_caches(self._boundary.home)
        caches, packages = user_caches(self._boundary.home, self._settings.env)
        caches = [path for path in _outermost(_existing(caches)) if not within(path, self._top)]
        if overlays:
            yield from (Mount(path, "overlay", version=(self._generation, 0)) for path in caches)
            return
        kept = [*_existing(packages), *filter(os.path.isdir, self._toolchains())]
        for cache in caches:
            yield Mount(cache, "read" if cache in kept else "private")
            yield from (Mount(path, "read") for path in _outermost(kept) if within(path, cache))

    def _hidden_around(self) -> list[str]:
        """What is hidden wherever the workspace is: logins, Gearshift's own files, and sockets."""
        settings, paths = self._settings, self._settings.paths
        allow = RuleSet(settings.permissions.allow, settings, deny=False)
        logins = _existing(login_paths(self._boundary.home, settings.env))
        hidden: list[str | Path] = [path for path in logins if not allow.has_path("read", path)]
        hidden += [paths.config, paths.data, paths.cache, paths.config_file, *self._boundary.private_paths]
        if settings.original:
            hidden += [*settings.original.hidden, *([] if self._alias else [settings.original.root])]
        return _existing([*hidden, *_sockets()])

    def _own_skills(self) -> list[str]:
        return _existing([self._boundary.user_skills])

    def _dependencies(self, overlays: bool) -> Iterator[Mount]:
        original = self._settings.original
        for name in original.dependencies if original and self._namespaces else ():
            if original and (source := original.root / name).exists():
                kind: Kind = "overlay" if overlays and source.is_dir() else "read"
                yield Mount(f"{self._top}/{name}", kind, str(source.resolve()))

    def _pins(self, paths: set[str]) -> set[str]:
        """The folders whose renaming would carry these paths away from the next command's mounts."""
        above = {str(folder) for path in paths for folder in Path(path).parents}
        return {folder for folder in above if folder != self._top and within(folder, self._top)}

    def _git_excludes(self, hidden: list[str]) -> list[Mount]:
        """Have git ignore the masks, so that `git add -A` does not add an empty file in a secret's place."""
        names = sorted(path.removeprefix(self._top) for path in hidden if within(path, self._top))
        file = Path(self._git[1], "info/exclude")
        if not (names and self._namespaces and file.is_file()):
            return []
        lines = [escape(name).replace("\\", "\\\\").replace(" ", "\\ ").replace("\n", "?") for name in names]
        text = b"\n".join([file.read_bytes(), *map(os.fsencode, lines), b""])
        return [Mount(os.path.realpath(file), "read", str(self._scratch.keep(text)))]

    def _aliases(self, mounts: list[Mount]) -> list[Mount]:
        """The mounts in a private copy, once more at the path of the checkout that it stands in for."""
        inner = [mount for mount in mounts if self._alias and within(mount.path, self._top)]
        return [
            replace(m, path=self._alias + m.path.removeprefix(self._top), source=m.source or m.path)
            for m in inner
        ]

    def _covers_in_tmp(self, mounts: list[Mount]) -> list[Mount]:
        """Cover the folders that lead to a mount in `/tmp`, so that no command can swap them for links."""
        deep = [m.path for m in mounts if self._namespaces and m.path.startswith("/tmp/")]
        firsts = {"/".join(path.split("/")[:3]) for path in deep} - {*deep}
        return [Mount(path, "hide", str(self._scratch.tmp)) for path in firsts]


def current(mounts: Iterable[Mount]) -> tuple[Mount, ...]:
    """The mounts whose files still exist, each with what its file now is. This is quick."""
    found = []
    for mount in mounts:
        with suppress(OSError):
            status = os.stat(mount.source or mount.path)  # noqa: PTH116
            is_file = not stat.S_ISDIR(status.st_mode)
            version = (status.st_ino, status.st_ctime_ns if is_file else mount.version[0])
            found.append(Mount(mount.path, mount.kind, mount.source, is_file, version))
    return tuple(found)


def _cover(mounts: list[Mount], path: str) -> Mount:
    """The mount that decides what is at a path."""
    above = (mount for mount in mounts if within(path, mount.path))
    return max(above, key=lambda mount: (len(mount.path), _ORDER.index(mount.kind)))


def _shows(mounts: list[Mount], path: str) -> bool:
    """Whether a command would find the machine's own file at this path."""
    cover = _cover(mounts, path)
    return cover.kind not in ("private", "hide") and not cover.source


def _existing(paths: Iterable[str | Path]) -> list[str]:
    return list(dict.fromkeys(os.path.realpath(path) for path in paths if os.path.exists(path)))  # noqa: PTH110


def _outermost(paths: Iterable[str]) -> list[str]:
    """These paths, without those that lie under another."""
    kept: list[str] = []
    for path in sorted(set(paths), key=lambda path: path.split("/")):
        if not (kept and within(path, kept[-1])):
            kept.append(path)
    return kept


def _sockets() -> list[str]:
    """The files of the Unix sockets that are open on the machine. A read-only mount would let them work."""
    try:
        lines = os.fsdecode(Path("/proc/net/unix").read_bytes()).split("\n")
    except OSError:
        return []
    paths = {line[at + 1 :] for line in lines if (at := line.find(" /")) > 0}
    return [path for path in paths if os.path.exists(path) and Path(path).is_socket()]  # noqa: PTH110
