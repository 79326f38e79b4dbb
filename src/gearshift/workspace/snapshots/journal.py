"""A task's journal: what it did to the files, written as it happens so that a kill loses none of it."""

import fcntl
import os
import threading
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from gearshift.workspace.snapshots.records import (
    Branch,
    CommandBegan,
    CommandEnded,
    JournalEvent,
    Missed,
    NoSnapshot,
    Snapshot,
    Step,
    Vanished,
    Version,
    Wrote,
)
from gearshift.workspace.snapshots.timeline import Timeline

_DECODER = msgspec.json.Decoder(JournalEvent)


class Journal:
    """The events of one task, and what follows from them. Any thread may append.

    `snapshot` is the latest state that the `steps` account for. `touched` has the last known version of each
    file that a tool wrote, and `unconfirmed` the position of each write that may not have happened.
    """

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.touched: dict[bytes, Version | None] = {}
        self.unconfirmed: dict[bytes, int] = {}
        self.missed: set[bytes] = set()
        self.timeline = Timeline()
        self.snapshot: Snapshot | None = None
        self.no_snapshot: str | None = None
        self.branch: Branch | None = None
        self._file: int | None = None
        self._closed = False
        self._guard = threading.Lock()

    @classmethod
    def read(cls, path: Path | None) -> "Journal":
        """A stored journal. A line that a kill cut short is skipped."""
        journal = cls()
        for line in path.read_bytes().split(b"\n") if path else ():
            with suppress(msgspec.DecodeError, UnicodeDecodeError):
                journal._apply(_DECODER.decode(line))
        return journal

    def open(self, path: Path) -> None:
        """Append to this file from now on. Its lock, held until `close`, shows that the task is alive."""
        with self._guard:
            if not self._closed and self._file is None:
                self._file = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
                fcntl.flock(self._file, fcntl.LOCK_EX)

    def append(self, *events: JournalEvent) -> None:
        """Store events, then let them take effect. Work that outlasts the journal adds nothing to it."""
        data = b"".join(b"\n" + msgspec.json.encode(event) for event in events)
        with self._guard:
            if self._file is None:
                return
            while data:
                data = data[os.write(self._file, data) :]
            for event in events:
                self._apply(event)

    def beat(self) -> None:
        """Leave a sign of life, from which the time of a kill can be told."""
        with self._guard, suppress(OSError):
            if self._file is not None:
                os.utime(self._file)

    def close(self) -> None:
        """Write no more."""
        with self._guard:
            if self._file is not None:
                fcntl.flock(self._file, fcntl.LOCK_UN)  # a child that is being started has a copy
                os.close(self._file)
            self._file, self._closed = None, True

    def _apply(self, event: JournalEvent) -> None:
        match event:
            case Step():
                self._add(event)
            case Wrote():
                self._confirm(event)
            case Snapshot():
                self.snapshot = event
            case Branch():
                self.branch = event
            case CommandBegan():
                self.timeline.begin(event.time)
            case CommandEnded():
                self.timeline.end(event.time)
            case Vanished():
                self.timeline.vanished[event.path] = event.by_task
            case Missed():
                self.missed.add(event.path)
            case NoSnapshot():
                self.no_snapshot = event.cause

    def _add(self, step: Step) -> None:
        if step.announced or (step.path in self.touched and not step.is_folder):
            self.touched.pop(step.path, None)  # the latest come last
            self.touched[step.path] = step.after
            self.unconfirmed.pop(step.path, None)
        if step.announced:
            self.unconfirmed[step.path] = len(self.steps)
        self.steps.append(step)

    def _confirm(self, wrote: Wrote) -> None:
        position = self.unconfirmed.pop(wrote.path, None)
        if position is not None and (after := self.steps[position].after):
            after = self.touched[wrote.path] = replace(after, mode=wrote.mode)
            self.steps[position] = replace(self.steps[position], after=after)


def is_alive(path: Path) -> bool:
    """Whether the task that writes this journal is still running."""
    with path.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
