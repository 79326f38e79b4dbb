"""Tells the task's changes from the user's, by whether a command was running when they were made."""

import os
import struct
import sys
import time
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice

from gearshift.workspace.snapshots.records import parent, parents, status_of

CLOCK_TICK = 20 * 10**6
"""The nanoseconds by which the times of files can lag behind the clock."""
_SECOND = 10**9
_COARSE_CLOCK = 5  # CLOCK_REALTIME_COARSE, from which Linux takes the times of files
_AT_FDCWD, _AT_SYMLINK_NOFOLLOW, _STATX_BTIME = -100, 0x100, 0x800
_FOR_EVER = 1 << 63
_MOST_LISTED = 200


def file_clock() -> int:
    """A time that is no later than the change time of any file that is written from now on."""
    return time.clock_gettime_ns(_COARSE_CLOCK) if sys.platform == "linux" else time.time_ns() - 10**6


def birth_time(path: bytes) -> int | None:
    """When a file was made, which a move does not change. None where that cannot be told."""
    if sys.platform != "linux":
        seconds = getattr(status_of(path), "st_birthtime", None)
        return None if seconds is None else int(seconds * _SECOND)
    import ctypes  # Python does not offer statx(2)

    reply = ctypes.create_string_buffer(256)
    statx = getattr(ctypes.pythonapi, "statx", None)
    if statx is None or statx(_AT_FDCWD, path, _AT_SYMLINK_NOFOLLOW, _STATX_BTIME, reply):
        return None
    known, seconds, nanoseconds = struct.unpack_from("=I76xqI", reply)
    return int(seconds * _SECOND + nanoseconds) if known & _STATX_BTIME else None


class Timeline:
    """The stretches of time in which a task's commands ran. `vanished` says who was seen to remove a path."""

    def __init__(self) -> None:
        self.vanished: dict[bytes, bool] = {}
        self._starts: list[int] = []
        self._ends: list[int] = []

    def __bool__(self) -> bool:
        return bool(self._starts)

    @property
    def is_open(self) -> bool:
        """Whether a command is still running."""
        return self._ends[-1:] == [_FOR_EVER]

    def begin(self, when: int) -> None:
        """Note that a command began."""
        self._starts.append(when)
        self._ends.append(_FOR_EVER)

    def end(self, when: int) -> None:
        """Note that no command is running any more."""
        self._ends[-1:] = [when] if self._ends else []

    def ran_since(self, when: int) -> bool:
        """Whether a command has been running at any time since this one."""
        return bool(self._ends) and self._ends[-1] >= when

    def covers(self, when: int) -> bool:
        """Whether a command was running at a file's change time, which some disks round down to seconds."""
        latest = when if when % _SECOND else when + 2 * _SECOND
        position = bisect_right(self._starts, latest)
        return position > 0 and when <= self._ends[position - 1]

    def tasks_own(
        self, paths: Iterable[bytes], since: int, written: Iterable[bytes] = (), kept_at: int = 0
    ) -> set[bytes]:
        """Those of these paths, which have all changed since a time, that the task's commands changed.

        `written` are the files that its tools wrote, which also changed the times of their folders. A change
        time up to `kept_at`, when the older snapshot was taken, may be that of a change that it already has.

        In doubt a change is the task's: an undo can be redone, but nothing brings back what it skips.
        """
        own: set[bytes] = set()
        traces: dict[bytes, tuple[bytes, int]] = {}
        for path in paths:
            status = status_of(path)
            seen = (self.vanished[place] for place in (path, *parents(path)) if place in self.vanished)
            changed = status.st_ctime_ns if status else -1
            if changed >= since and (changed > kept_at or self.covers(changed)):
                is_own = self.covers(changed)
            elif not status and (remover := next(seen, None)) is not None:
                is_own = remover
            elif trace := _trace(path, since):
                traces[path] = trace
                continue
            else:  # the disk's clock is not ours
                is_own = bool(self)
            if is_own:
                own.add(path)
        # A folder keeps only the time of its last change, so that must be the one in question.
        entries = Counter(parent(entry) for entry, _when in set(traces.values()))
        entries.update({folder for path in written for folder in parents(path)})
        clear = {
            (entry, when)
            for entry, when in set(traces.values())
            if not self.covers(when) and entries[parent(entry)] == 1 and _was_last(entry, when)
        }
        return own | {path for path, trace in traces.items() if self and trace not in clear}


class FolderWatch:
    """Lists a few small folders before and after each command, since a removed file has no change time."""

    def __init__(self, folders: Iterable[bytes]) -> None:
        self._listings = {folder: _listing(folder) for folder in set(folders)}

    def removed(self) -> list[bytes]:
        """The paths that have gone since the last call."""
        gone: list[bytes] = []
        for folder, before in self._listings.items():
            if before is not None:
                now = self._listings[folder] = _listing(folder)
                gone += [folder + b"/" + name for name in before - (before if now is None else now)]
        return gone


def _listing(folder: bytes) -> set[bytes] | None:
    with suppress(OSError), os.scandir(folder) as entries:
        names = {entry.name for entry in islice(entries, _MOST_LISTED + 1)}
        return names if len(names) <= _MOST_LISTED else None
    return None


def _trace(path: bytes, since: int) -> tuple[bytes, int] | None:
    """For a path that went, or moved with its folder: the entry that changed, and its folder's time."""
    entry = path
    for folder in parents(path):
        if (status := status_of(folder)) and status.st_ctime_ns >= since:
            return entry, status.st_ctime_ns
        entry = folder
    return None


def _was_last(entry: bytes, when: int) -> bool:
    """Whether no other entry of the folder accounts for the folder's change at this time."""
    with suppress(OSError), os.scandir(parent(entry)) as others:
        return all(other.stat(follow_symlinks=False).st_ctime_ns < when for other in others)
    return False
