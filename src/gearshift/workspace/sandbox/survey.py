"""Finds the files in a workspace that the sandbox must hide or protect, and keeps that list current."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal

from msgspec import Struct

from gearshift.workspace.permissions.rules import RuleSet
from gearshift.workspace.permissions.steering import has_steering_name
from gearshift.workspace.places import is_secret
from gearshift.workspace.snapshots.rebuildable import is_rebuildable

Reason = Literal["unreadable", "unwritable", "steers", "secret"]
"""Why a path matters: a deny rule for reading or for writing names it, it steers, or it holds secrets."""

# People keep source files in folders of these names too, and builds copy `.env` into some of them.
_ALWAYS_SEARCHED = ("build", "dist", "deps", "target", "coverage", "obj", ".next")
_CLOCK_TICK_NS = 20_000_000  # a folder can change again within this time and keep its timestamp
_FEW_FOLDERS = 200
_REST = 20  # a larger workspace is checked whole in at most a twentieth of the time


class Found(Struct, frozen=True):
    """A file or folder that matters. `parent` is its folder's inode, and `link` its target if it has one."""

    path: str
    reason: Reason
    parent: int
    link: str = ""


class _Listing(Struct, frozen=True):
    changed: int
    found: list[Found]
    folders: list[str]
    shipped: bool
    inode: int = 0


class Survey:
    """Lists each folder once, and again only when its timestamp says that its entries have changed."""

    def __init__(self, tops: list[str], deny: RuleSet, steering: set[str], near: list[str]) -> None:
        """`steering` are paths that steer whatever their names. `near` are folders to check every time."""
        self._tops, self._deny, self._steering, self._near = tops, deny, steering, near
        self._has_rules = bool(deny.globs["read"] or deny.globs["write"])
        self._listings: dict[str, _Listing] = {}
        self._next_pass = 0.0
        self.found: list[Found] = []

    def is_surely_current(self) -> bool:
        """Whether `update` has nothing to do, as far as a few quick calls can tell."""
        if len(self._listings) <= _FEW_FOLDERS:
            return bool(self._listings) and all(map(self._is_current, list(self._listings)))
        return time.monotonic() < self._next_pass and all(map(self._is_current, self._near))

    def update(self, *, whole: bool) -> bool:
        """Catch up with the files, and say whether `found` changed. This blocks.

        Unless `whole` is set, the far folders of a large workspace are checked only now and then.
        """
        began = time.monotonic()
        if not whole and self.is_surely_current():
            return False
        listings: dict[str, _Listing] = {}
        waiting = [(top, False) for top in self._tops]
        while waiting:
            folder, shipped = waiting.pop()
            shipped = shipped and folder not in self._near
            listing = self._listings[folder] if self._is_current(folder) else self._list(folder, shipped)
            listings[folder] = listing
            waiting += [(inner, listing.shipped) for inner in listing.folders]
        self._listings = listings
        took = time.monotonic() - began
        self._next_pass = began + took * _REST
        before, self.found = self.found, [found for listing in listings.values() for found in listing.found]
        if moved := self._moved_out_of_sight(before):
            self._tops, self._near = [*self._tops, *moved], [*self._near, *moved]
            for folder in moved:
                self._listings.pop(folder, None)
            self.update(whole=True)
        return self.found != before

    def _moved_out_of_sight(self, before: list[Found]) -> list[str]:
        """The folders with secrets that have been moved into one that is not searched, such as `vendor`."""
        seen = {listing.inode for listing in self._listings.values() if not listing.shipped}
        lost = {found.parent for found in before if found.reason == "secret"} - seen
        shipped = {folder for folder, listing in self._listings.items() if lost and listing.shipped}
        tops = [folder for folder in shipped if os.path.split(folder)[0] not in shipped]
        return [folder for top in tops for folder, _, _ in os.walk(top) if _inode(folder) in lost]

    def _is_current(self, folder: str) -> bool:
        try:
            return self._listings[folder].changed == os.lstat(folder).st_ctime_ns
        except (KeyError, OSError):
            return False

    def _list(self, folder: str, shipped: bool) -> _Listing:
        """A folder's entries. In one that a dependency or a cache `shipped`, only deny rules count."""
        found, folders = list[Found](), list[str]()
        try:
            status = os.lstat(folder)
            # A folder that was searched stays so, or marking it as a cache would unmask its secrets.
            searched = folder in self._listings and not self._listings[folder].shipped
            if not shipped and not searched and folder not in self._near:
                shipped = is_rebuildable(folder, ignored=folder.rpartition("/")[2] not in _ALWAYS_SEARCHED)
            for entry in self._entries(folder) if self._has_rules or not shipped else ():
                is_folder = entry.is_dir(follow_symlinks=False)
                if reasons := list(self._reasons(entry.path, is_folder, shipped)):
                    link = os.readlink(entry) if entry.is_symlink() else ""  # noqa: PTH115
                    found += [Found(entry.path, reason, status.st_ino, link) for reason in reasons]
                if is_folder and entry.name != ".git" and not {"unreadable", "secret"}.intersection(reasons):
                    folders.append(entry.path)
        except OSError:
            return _Listing(0, found, folders, shipped)
        settled = time.time_ns() - status.st_ctime_ns > _CLOCK_TICK_NS
        return _Listing(status.st_ctime_ns if settled else 0, found, folders, shipped, status.st_ino)

    @staticmethod
    def _entries(folder: str) -> list[os.DirEntry[str]]:
        with os.scandir(folder) as entries:
            return list(entries)

    def _reasons(self, path: str, is_folder: bool, shipped: bool) -> Iterator[Reason]:
        if self._has_rules:
            if self._deny.has_path("read", path):
                yield "unreadable"
                return
            if self._deny.has_path("write", path) and not self._deny.has_path(
                "write", path.rpartition("/")[0]
            ):
                yield "unwritable"
        if shipped:
            return
        if has_steering_name(path) or path in self._steering:
            yield "steers"
        if is_secret(f"{path}/" if is_folder else path):
            yield "secret"


def _inode(path: str) -> int | None:
    with suppress(OSError):
        return os.lstat(path).st_ino
    return None
