"""Which of the workspace's files are hidden or read-only, and what becomes of a new file that steers."""

import os
import sys
import threading
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

from msgspec import Struct

from gearshift.settings.load import folders_between
from gearshift.settings.schema import Settings
from gearshift.workspace.git import Git
from gearshift.workspace.permissions.rules import RuleSet
from gearshift.workspace.permissions.steering import SteeringFiles
from gearshift.workspace.places import Boundary, within
from gearshift.workspace.sandbox.survey import Found, Survey

Span = tuple[float, float]
"""When something began and ended."""

SET_ASIDE = ".unapproved"
_CLOCK_TICK = 0.02  # timestamps of files lag behind the clock


class Guarded(Struct, frozen=True):
    """Resolved paths that a command must not read, and those that it must not change.

    The folders above a `pinned` path cannot be renamed, which would take it out of its rule's reach.
    `absent` are the files that would steer this session if a command made them.
    """

    hidden: frozenset[str] = frozenset()
    read_only: frozenset[str] = frozenset()
    pinned: frozenset[str] = frozenset()
    absent: tuple[str, ...] = ()
    hides_tracked: bool = False


class Guards:
    """Follows the workspace from one command to the next. Its methods block, and any thread may call them."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._top = settings, Boundary(settings).top
        self._allow = RuleSet(settings.permissions.allow, settings, deny=False)
        deny = RuleSet(settings.permissions.deny, settings, deny=True)
        self._steering = SteeringFiles(settings)
        self._loaded = {*self._steering.paths, *self._steering.targets}
        self._denied = {kind: deny.starts(kind) for kind in ("read", "write")}
        self._deny = deny
        # A rule such as `read(~/notes/*.txt)` needs a look at the folder that it names, too.
        beyond = [
            s for s in self._denied["read"] if not within(s, self._top) and not deny.has_path("read", s)
        ]
        near = [str(folder) for folder in folders_between(Path(self._top), settings.folder)]
        self._survey = Survey([self._top, *filter(os.path.isdir, beyond)], deny, self._loaded, near)
        self._lock = threading.Lock()
        self._accepted: set[tuple[int, str, str]] | None = None
        self._links: dict[str, str] = {}
        self._tracked: dict[str, bool] = {}
        self._own_keys: set[str] = set()
        self.guarded = Guarded()

    def is_surely_current(self) -> bool:
        """Whether `update` can be skipped. This alone does not block."""
        return not self._lock.locked() and self._survey.is_surely_current()

    def update(self, spans: list[Span], waited: list[Span], approved: set[str], *, whole: bool) -> list[str]:
        """Bring `guarded` up to date, and return the new steering files that were set aside.

        `spans` are the times at which confined processes ran. What was made at another time is the user's,
        and so is what lies above an `approved` path. `waited` are the times of commands in the foreground.
        """
        with self._lock:
            if not self._survey.update(whole=whole) and self._accepted is not None and not whole:
                return []
            new = [
                found
                for found in self._survey.found
                if self._is_new(found)
                and _changed_within(found.path, spans)
                and not any(within(path, found.path) for path in approved)
            ]
            # Test suites make keys and certificates, and must be able to read and remove them. One that
            # appears while only a background server runs is more likely the user's.
            keys = (f.path for f in new if f.reason == "secret" and f.path.endswith((".pem", ".key")))
            self._own_keys |= {path for path in keys if _changed_within(path, waited)}
            aside = [found.path for found in new if found.reason == "steers" and self._set_aside(found)]
            if aside:
                self._survey.update(whole=True)
            self._accepted = set(map(_identity, self._survey.found))
            self._links = {found.path: found.link for found in self._survey.found if found.link}
            if whole:
                self._tracked.clear()
            self.guarded = self._guarded()
            return aside

    def _is_new(self, found: Found) -> bool:
        return self._accepted is not None and _identity(found) not in self._accepted

    def _set_aside(self, found: Found) -> bool:
        """Rename a new file so that nothing loads it. A repository in a subfolder steers nothing here."""
        path = Path(found.path)
        if not within(found.path, self._top) or (path.name == ".git" and found.path not in self._loaded):
            return False
        names = (f"{path}{SET_ASIDE}{f'-{n}' if n > 1 else ''}" for n in count(1))
        with suppress(OSError):
            if not os.access(path.parent, os.W_OK):
                path.parent.chmod(path.parent.stat().st_mode | 0o700)
            path.rename(next(name for name in names if not os.path.lexists(name)))
            if link := self._links.get(found.path):  # no mount can protect a link from being replaced
                path.symlink_to(link)
            return True
        return False

    def _guarded(self) -> Guarded:
        def paths(reason: str) -> set[str]:
            return {found.path for found in self._survey.found if found.reason == reason}

        def denied(kind: str, reason: str) -> set[str]:
            return paths(reason) | {s for s in self._denied[kind] if self._deny.has_path(kind, s)}

        unreadable, unwritable = (
            _resolved(denied("read", "unreadable")),
            _resolved(denied("write", "unwritable")),
        )
        secrets = {
            path for path in paths("secret") - self._own_keys if not self._allow.has_path("read", path)
        }
        secrets = {path for path in _resolved(secrets) if not within(self._top, path)}
        tracked = self._find_tracked(secrets | unreadable)
        steering = {path for path in _resolved(paths("steers")) if not within(self._top, path)}
        # Gearshift imports some of its code late, and outside the sandbox.
        own_code = {path for path in _resolved({sys.prefix, sys.base_prefix}) if not within(self._top, path)}
        # No snapshot holds a nested repository's history, so undo could not bring it back to its files.
        repositories = {path for path in steering if path.endswith("/.git")}
        return Guarded(
            hidden=frozenset(unreadable | (secrets - tracked)),
            read_only=frozenset(steering | self._steering.targets | unwritable | own_code),
            pinned=frozenset(unreadable | unwritable | repositories | self._steering.targets),
            absent=tuple(p for p in self._steering.paths if within(p, self._top) and not os.path.lexists(p)),
            hides_tracked=bool(unreadable & tracked),
        )

    def _find_tracked(self, paths: set[str]) -> set[str]:
        """Those of these files that git tracks, and of these folders that hold such a file."""
        unknown = [path for path in paths - self._tracked.keys() if within(path, self._top)]
        names = [os.path.relpath(path, self._top) for path in unknown]
        listed = Git(self._settings).tracked(Path(self._top), names)
        above = {str(folder) for name in listed for folder in Path(name).parents}
        self._tracked |= {
            path: name in listed or name in above for path, name in zip(unknown, names, strict=True)
        }
        return {path for path in paths if self._tracked.get(path)}


def _identity(found: Found) -> tuple[int, str, str]:
    """What stays the same when an editor saves a file anew, or its folder is renamed."""
    return found.parent, found.path.rpartition("/")[2], found.link


def _changed_within(path: str, spans: list[Span]) -> bool:
    try:
        changed = min(os.lstat(path).st_ctime, time.time())
    except OSError:
        return False
    return any(start - _CLOCK_TICK <= changed <= end for start, end in spans)


def _resolved(paths: set[str]) -> set[str]:
    return set(filter(os.path.exists, map(os.path.realpath, paths)))
