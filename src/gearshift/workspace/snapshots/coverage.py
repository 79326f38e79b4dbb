"""Decides which of the paths that a snapshot has not met before go into it."""

import os
import stat
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress

from gearshift.i18n import _
from gearshift.store.recovery import is_draft
from gearshift.workspace.snapshots.archive import Archive
from gearshift.workspace.snapshots.objects import LARGEST_FILE
from gearshift.workspace.snapshots.rebuildable import ALWAYS_REBUILDABLE, is_rebuildable
from gearshift.workspace.snapshots.records import parents, status_of
from gearshift.workspace.snapshots.runner import SnapshotError, fields

MOST_IGNORED_FILES, MOST_IGNORED_BYTES = 5_000, 64 << 20
MOST_FILES, MOST_BYTES = 500_000, 4 << 30
_MOST_PATHSPECS = 20  # with more, listing everything is quicker than letting git match them


class Coverage:
    """Sorts names in the workspace into the files to keep, the folders around them, and what is left out."""

    def __init__(self, archive: Archive, *, limited: bool = True) -> None:
        self.files: dict[bytes, os.stat_result] = {}
        self.folders: set[bytes] = set()
        self.rebuildable: set[bytes] = set()
        self.too_large: set[bytes] = set()
        self._archive, self._limited = archive, limited
        self._bytes, self._user = 0, os.getuid()
        paths = archive.settings.paths
        own = (paths.config, paths.data, paths.cache, archive.folder.parent)
        self._own = {archive.name(os.path.realpath(bytes(folder))) for folder in own}

    def explore(self, names: Iterable[bytes]) -> None:
        """Take in these files and folders, and all that is below them."""
        level = list(names)
        while level:
            folders = self._sort_out(level)
            ignored = self._ignored(folders)
            level = []
            for folder in folders:
                if folder not in ignored:
                    self.folders.add(folder)
                    level += self._children(folder)
                elif is_rebuildable(os.fsdecode(self._archive.path(folder)), ignored=True):
                    self.rebuildable.add(folder)
                else:
                    self._take_ignored(folder)
        for name in self._tracked(self.rebuildable | self.too_large):
            if status := status_of(self._archive.path(name)):
                self.take(name, status)

    def take(self, name: bytes, status: os.stat_result) -> None:
        """Take in one file, if it is of a kind and a size that can be kept."""
        if stat.S_ISREG(status.st_mode):
            if status.st_size > LARGEST_FILE or not self._is_readable(name, status):
                self.too_large.add(name)
                return
        elif not stat.S_ISLNK(status.st_mode):
            return
        self.files[name] = status
        self._bytes += status.st_size
        if self._limited and (len(self.files) > MOST_FILES or self._bytes > MOST_BYTES):
            raise SnapshotError(_("the workspace has more than 500,000 files or 4 GiB"))

    def _is_readable(self, name: bytes, status: os.stat_result) -> bool:
        if status.st_uid == self._user and status.st_mode & stat.S_IRUSR:
            return True
        return os.access(self._archive.path(name), os.R_OK)

    def _sort_out(self, names: list[bytes]) -> list[bytes]:
        """Take in the files among these names, and return the folders that may be entered."""
        folders = []
        for name in names:
            path = self._archive.path(name)
            text, status = os.fsdecode(path), status_of(path)
            if status is None or is_draft(text):
                continue
            if name in self._own or text.rpartition("/")[2] in ALWAYS_REBUILDABLE:
                self.rebuildable.add(name)
            elif not stat.S_ISDIR(status.st_mode):
                self.take(name, status)
            elif is_rebuildable(text, ignored=False):
                self.rebuildable.add(name)
            else:
                folders.append(name)
        return folders

    def _take_ignored(self, top: bytes) -> None:
        """Take in an ignored folder whole, or leave it out whole if that would be too much."""
        inner, waiting = Coverage(self._archive, limited=False), [top]
        while waiting:
            folder = waiting.pop()
            if folder != top and is_rebuildable(os.fsdecode(self._archive.path(folder)), ignored=True):
                inner.rebuildable.add(folder)
                continue
            inner.folders.add(folder)
            children = self._children(folder)
            is_small = len(inner.files) + len(inner.folders) + len(children) <= MOST_IGNORED_FILES + 1
            waiting += inner._sort_out(children) if is_small else []
            if not is_small or inner._bytes > MOST_IGNORED_BYTES:
                self.too_large.add(top)
                return
        for name, status in inner.files.items():
            self.take(name, status)
        self.folders |= inner.folders
        self.rebuildable |= inner.rebuildable
        self.too_large |= inner.too_large

    def _children(self, folder: bytes) -> list[bytes]:
        try:
            with os.scandir(self._archive.path(folder)) as entries:
                return [folder + b"/" + entry.name for entry in entries if entry.name != b".git"]
        except OSError:
            self.too_large.add(folder)  # it cannot be read, and so cannot be kept
            return []

    def _ignored(self, folders: list[bytes]) -> set[bytes]:
        found: set[bytes] = set()
        ask = ("check-ignore", "--no-index", "--stdin", "-z")
        for top, names in self._by_repository(folders).items():
            # The leading dot keeps a name that starts with a colon from being read as a pattern.
            spelled = [b"./" + name for name in names]
            try:
                listed = self._archive.users_git(self._archive.path(top)).run(
                    *ask, names=spelled, fine=(0, 1)
                )
                found.update(top + name[2:] for name in fields(listed))
            except SnapshotError:  # there is no repository, but there can still be a .gitignore
                listed = self._archive.git.run(*ask, names=(b"./" + top + n for n in names), fine=(0, 1))
                found.update(name[2:] for name in fields(listed))
        return found

    def _tracked(self, folders: Iterable[bytes]) -> Iterator[bytes]:
        """The files in these folders that the user's repositories track."""
        for top, names in self._by_repository(folders).items():
            listed: list[bytes] = []
            with suppress(SnapshotError):  # there is no repository
                git = self._archive.users_git(self._archive.path(top))
                chosen = names if len(names) <= _MOST_PATHSPECS else []
                listed = fields(git.run("--literal-pathspecs", "ls-files", "-z", "--", *chosen))
            for name in names:
                itself = listed[bisect_left(listed, name) : bisect_left(listed, name + b"\0")]
                below = listed[bisect_left(listed, name + b"/") : bisect_left(listed, name + b"0")]
                yield from (top + found for found in itself + below)

    def _by_repository(self, names: Iterable[bytes]) -> dict[bytes, list[bytes]]:
        """Names by the nested repository that they are in, as a prefix, and relative to that."""
        groups: dict[bytes, list[bytes]] = defaultdict(list)
        tops: dict[bytes, bytes] = {}
        for name in names:
            folder = name.rpartition(b"/")[0]
            if folder not in tops:
                nested = (p for p in parents(name) if os.path.lexists(self._archive.path(p + b"/.git")))
                tops[folder] = next((place + b"/" for place in nested), b"")
            groups[tops[folder]].append(name.removeprefix(tops[folder]))
        return groups
