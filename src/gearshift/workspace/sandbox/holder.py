"""The program that runs as process 1 inside the sandbox, and starts each confined command.

It keeps the namespaces alive between commands, and saves each the cost of setting them up. It has no more
rights than a command. Commands cannot signal process 1, and cannot trace a process that is not dumpable.
When Gearshift ends, for whatever reason, this reads the end of its socket and exits, and the kernel then
kills everything in the sandbox.

It runs with `python -I -S`, so it imports only from the standard library, and little of that.

A request is a marshalled tuple: `("run", number, argv, folder, env, watched)` with the output's descriptor,
or `("signal", number, signal)`. A reply has lines of `ready`, `exit NUMBER CODE`, and `idle NUMBER` when no
process is left of the commands up to that one.
"""

# ruff: noqa: PTH104, PTH208, SIM105 (pathlib and contextlib would double the time that this takes to start)

import ctypes
import marshal
import os
import select
import signal
import socket

_PR_SET_DUMPABLE = 4
_LARGEST_REQUEST = 1 << 20


class _Holder:
    def __init__(self, control: socket.socket) -> None:
        self._control = control
        self._running: dict[int, tuple[int, list[bytes]]] = {}
        self._sessions: dict[int, int] = {}
        self._latest = 0

    def serve(self) -> None:
        woken, waker = os.pipe()
        os.set_blocking(waker, False)
        signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        self._control.send(b"ready")
        while True:
            if woken in select.select([woken, self._control.fileno()], [], [])[0]:
                os.read(woken, 4096)
                self._reap()
                continue
            data, descriptors, _, _ = socket.recv_fds(self._control, _LARGEST_REQUEST, 1)
            if not data:
                return
            kind, number, *rest = marshal.loads(data)
            if kind == "run":
                self._run(number, descriptors[0], *rest)
            elif number in self._sessions:
                _signal_session(self._sessions[number], rest[0])

    def _run(
        self,
        number: int,
        output: int,
        argv: list[bytes],
        folder: bytes,
        env: dict[bytes, bytes],
        watched: list[bytes],
    ) -> None:
        self._latest = number
        os.set_inheritable(output, False)
        actions = [
            (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
            (os.POSIX_SPAWN_DUP2, output, 1),
            (os.POSIX_SPAWN_DUP2, output, 2),
        ]
        try:
            os.chdir(folder)
            ignored = (signal.SIGPIPE, signal.SIGXFSZ)  # by Python, for itself
            pid = os.posix_spawn(argv[0], argv, env, file_actions=actions, setsid=True, setsigdef=ignored)
        except OSError as error:
            os.write(output, os.fsencode(f"{error.strerror}: {os.fsdecode(error.filename or argv[0])}"))
            self._control.send(b"exit %d 126" % number)
        else:
            self._running[pid], self._sessions[number] = (number, watched), pid
        finally:
            os.close(output)

    def _reap(self) -> None:
        lines = []
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] in self._running:
                    number = self._running.pop(ended[0])[0]
                    lines.append(b"exit %d %d" % (number, os.waitstatus_to_exitcode(ended[1])))
        except ChildProcessError:
            self._sessions.clear()
            lines.append(b"idle %d" % self._latest)
        if lines:
            self._control.send(b"\n".join(lines))

    def abandon(self) -> None:
        """Gearshift was killed in the middle of a command, so set aside the steering files that it made."""
        if self._running and os.getpid() == 1:
            _kill(-1, signal.SIGKILL)
        for _, watched in self._running.values():
            for path in watched:
                try:
                    os.rename(path, path + b".unapproved")
                except OSError:
                    pass


def _signal_session(leader: int, number: int) -> None:
    _kill(-leader, number)
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        try:
            if os.getsid(pid) == leader and os.getpgid(pid) != leader:
                _kill(pid, number)
        except OSError:
            pass


def _kill(pid: int, number: int) -> None:
    try:
        os.kill(pid, number)
    except OSError:
        pass


if __name__ == "__main__":
    if ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0):
        raise SystemExit("prctl(PR_SET_DUMPABLE) failed")
    _holder = _Holder(socket.socket(fileno=os.dup(0)))
    try:
        _holder.serve()
    finally:
        _holder.abandon()
