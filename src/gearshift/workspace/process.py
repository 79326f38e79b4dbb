"""Runs a program in a session of its own, with no terminal and no input.

asyncio's subprocess transport starts a thread for each child and waits for its pipes to close. Here the
event loop watches the pipe and a pidfd directly, and a program is over when it exits.
"""

import asyncio
import fcntl
import os
import signal
import subprocess
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from gearshift.settings.schema import Settings
from gearshift.workspace.places import Boundary

_USUAL_PIPE, _LARGE_PIPE = 1 << 16, 1 << 20
_GRACE_SECONDS = 0.5


def find_program(name: str, settings: Settings) -> str | None:
    """Where a program is on the PATH, leaving out any that the project supplies."""
    found = on_path(name, settings, settings.folder)
    return next((file for file in found if not Boundary(settings).supplies(file)), None)


def find_bash(settings: Settings) -> str:
    """The bash that runs command lines."""
    return find_program("bash", settings) or "/bin/bash"


def on_path(name: str, settings: Settings, folder: Path) -> Iterator[str]:
    """Each program of this name, in the order in which a shell in `folder` looks. Relative ones stay so."""
    for entry in settings.env.get("PATH", os.defpath).split(os.pathsep):
        file = f"{entry or '.'}/{name}"
        full = file if file.startswith("/") else f"{folder}/{file}"
        if os.access(full, os.X_OK) and Path(full).is_file():
            yield file


class Program(ABC):
    """A running program. Its output and errors, which it writes to `pipe`, go to `sink` until it exits.

    `exited` gives its exit code. `closed` is done once no child of it holds the output open either.
    """

    def __init__(self, pipe: int, sink: Callable[[bytes], None]) -> None:
        self._loop = asyncio.get_running_loop()
        self._pipe = pipe
        self._sink: Callable[[bytes], None] | None = sink
        self._chunk = _USUAL_PIPE
        self.exited: asyncio.Future[int] = self._loop.create_future()
        self.closed: asyncio.Future[None] = self._loop.create_future()
        self._woken: asyncio.Future[None] | None = None
        os.set_blocking(pipe, False)
        self._loop.add_reader(pipe, self._read)

    async def wait(self, timeout: float | None) -> int | None:
        """The exit code, or None when time ran out. Then, or on cancellation, it ends with its children."""
        self._woken = self._loop.create_future()
        timer = None if timeout is None else self._loop.call_later(timeout, self.interrupt)
        try:
            if not self.exited.done():
                await self._woken
        finally:
            if timer:
                timer.cancel()
            finished = self.exited.done()
            if not finished:
                await self.end()
        return self.exited.result() if finished else None

    def interrupt(self) -> None:
        """Make `wait` give up now."""
        if self._woken and not self._woken.done():
            self._woken.set_result(None)

    async def end(self) -> None:
        """End the program and all that it started, after a moment in which they can clean up."""
        if self.exited.done() and self.closed.done():
            return
        self._signal(signal.SIGTERM)
        try:
            await asyncio.wait((self.exited, self.closed), timeout=_GRACE_SECONDS)
        finally:
            self._signal(signal.SIGKILL)
            self._close()
        await asyncio.wait((self.exited,), timeout=_GRACE_SECONDS)

    def finish(self, code: int) -> None:
        """Record that the program has exited. A negative code is the signal that ended it."""
        for _ in range(2):  # one read empties the pipe, and the next sees whether it has closed
            if not self.closed.done():
                self._read()
        self._sink = None  # what its children print from now on is read and dropped, so they do not block
        self.exited.set_result(code if code >= 0 else 128 - code)
        self.interrupt()

    @abstractmethod
    def _signal(self, number: int) -> None:
        """Send a signal to every process in the program's session."""

    def _read(self) -> None:
        try:
            chunk = os.read(self._pipe, self._chunk)
        except BlockingIOError:
            return
        if not chunk:
            self._close()
        elif self._sink:
            self._sink(chunk)
        if len(chunk) == self._chunk == _USUAL_PIPE and hasattr(fcntl, "F_SETPIPE_SZ"):
            self._chunk = _LARGE_PIPE
            with suppress(OSError):
                fcntl.fcntl(self._pipe, fcntl.F_SETPIPE_SZ, _LARGE_PIPE)

    def _close(self) -> None:
        if not self.closed.done():
            self._loop.remove_reader(self._pipe)
            os.close(self._pipe)
            self.closed.set_result(None)


class Process(Program):
    """A program that Gearshift starts itself. `stdin` and `stdout` can be open files."""

    def __init__(
        self,
        argv: Sequence[str],
        folder: Path,
        env: Mapping[bytes, bytes],
        sink: Callable[[bytes], None],
        *,
        stdin: IO[bytes] | int | None = None,
        stdout: IO[bytes] | None = None,
    ) -> None:
        ours, theirs = os.pipe()
        try:
            self._child = subprocess.Popen(
                argv,
                stdin=stdin or subprocess.DEVNULL,
                stdout=stdout or theirs,
                stderr=theirs,
                cwd=folder,
                env=env,
                start_new_session=True,
            )
        except BaseException:
            os.close(ours)
            raise
        finally:
            os.close(theirs)
        super().__init__(ours, sink)
        self.pid = self._child.pid
        try:
            pidfd = os.pidfd_open(self._child.pid)
        except (AttributeError, OSError):  # macOS, and Linux before 5.3
            threading.Thread(target=self._wait_in_thread, daemon=True).start()
        else:
            self._loop.add_reader(pidfd, self._reap, pidfd)

    def _signal(self, number: int) -> None:
        leader = self._child.pid
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, number)
        # `timeout` and job control move children to other groups of the same session.
        for entry in Path("/proc").glob("[0-9]*"):
            with suppress(ProcessLookupError, PermissionError):
                if os.getsid(pid := int(entry.name)) == leader and os.getpgid(pid) != leader:
                    os.kill(pid, number)

    def _reap(self, pidfd: int) -> None:
        self._loop.remove_reader(pidfd)
        os.close(pidfd)
        self.finish(self._child.wait())

    def _wait_in_thread(self) -> None:
        code = self._child.wait()
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self.finish, code)
