"""The sandbox on Linux: namespaces that `bwrap` sets up, and that a holder process keeps between commands."""

import asyncio
import errno
import marshal
import os
import socket
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

from msgspec.structs import replace

from gearshift.i18n import _
from gearshift.workspace.permissions.plan import View
from gearshift.workspace.process import Process, Program
from gearshift.workspace.sandbox.backend import Backend, ConfinedProgram
from gearshift.workspace.sandbox.layout import SHARED, Mount
from gearshift.workspace.sandbox.scratch import Scratch
from gearshift.workspace.sandbox.status import SandboxError

_START_SECONDS = 20
_LONGEST_ARGUMENT = 128 << 10  # Linux's MAX_ARG_STRLEN
_KILLED = -9
_PINS = "/dev/.pins"
_CAP_SYS_ADMIN = 21
# The last is for starting the inner bwrap. None of them helps against a mount.
_ROOT_KEEPS = ("CAP_DAC_OVERRIDE", "CAP_FOWNER", "CAP_CHOWN", "CAP_SETFCAP")


class Bubblewrap(Backend):
    """Keeps a holder for each view, and replaces it when its mounts no longer fit the files.

    While a background server runs in a holder, later commands must share its network and processes. They
    then get the mounts that it lacks from a second `bwrap` inside it.
    """

    def __init__(self, program: str, scratch: Scratch, env: dict[str, str], *, network: bool) -> None:
        """This blocks."""
        self._program, self._scratch, self._network = program, scratch, network
        self._env = (
            {b"LD_LIBRARY_PATH": os.fsencode(env["LD_LIBRARY_PATH"])} if "LD_LIBRARY_PATH" in env else {}
        )
        self._holders: dict[View, _Holder] = {}
        self._retired: list[_Holder] = []
        self._can_nest: bool | None = None
        self._starting = asyncio.Lock()
        self._rights = _rights()
        self.overlays = True
        (scratch.shared / "holder.py").write_bytes(Path(__file__).with_name("holder.py").read_bytes())

    @property
    def busy(self) -> bool:
        return any(holder.busy for holder in (*self._holders.values(), *self._retired))

    async def start(self, launch: ConfinedProgram, view: View, mounts: tuple[Mount, ...]) -> Program:
        if any(len(os.fsencode(arg)) >= _LONGEST_ARGUMENT for arg in launch.argv):
            raise OSError(errno.E2BIG, os.strerror(errno.E2BIG))
        async with self._starting:
            main = self._holders.get("write")
            if view != "git" and main and main.busy and (joined := await self._join(main, launch, mounts)):
                return joined
            holder = self._holders.get(view)
            if holder is None or holder.mounts != mounts or not holder.alive:
                holder = await self._replace(view, mounts)
            return holder.run(launch)

    async def aclose(self) -> None:
        holders = [*self._holders.values(), *self._retired]
        self._holders, self._retired = {}, []
        await asyncio.gather(*(holder.aclose() for holder in holders))

    async def _join(
        self, holder: "_Holder", launch: ConfinedProgram, mounts: tuple[Mount, ...]
    ) -> Program | None:
        """Start a program beside those that run in a holder, if it can get all its mounts there."""
        had = set(holder.mounts)
        missing = [m for m in mounts if m.kind in ("read", "hide", "write", "pin") and m not in had]
        if not missing:
            return holder.run(launch)
        # The inner bwrap takes its sources from the holder's view, where the scratch folder has moved.
        shared = str(self._scratch.shared)
        missing = [
            replace(m, source=SHARED + m.source.removeprefix(shared) if m.source.startswith(shared) else "")
            for m in missing
        ]
        inner = (self._program, "--unshare-user", "--cap-drop", "ALL", "--dev-bind", "/", "/")
        if self._can_nest is None:  # Ubuntu's AppArmor profile for bwrap forbids it
            trial = ConfinedProgram((*inner, launch.argv[0], "-c", ":"), "/", {}, lambda _output: None)
            self._can_nest = await holder.run(trial).wait(_START_SECONDS) == 0
        if not self._can_nest:
            return None
        argv = (*inner, *_arguments(missing, f"{SHARED}/empty"), "--chdir", launch.folder, *launch.argv)
        return holder.run(replace(launch, argv=argv))

    async def _replace(self, view: View, mounts: tuple[Mount, ...]) -> "_Holder":
        if old := self._holders.pop(view, None):
            self._retired.append(old)
        for idle in [holder for holder in self._retired if not holder.busy]:
            await idle.aclose()
            self._retired.remove(idle)
        argv = [self._program, *self._rights, "--unshare-pid", "--unshare-ipc", "--as-pid-1", "--new-session"]
        argv += [] if self._network else ["--unshare-net"]
        argv += _arguments(mounts, str(self._scratch.empty))
        argv += ["--chdir", "/", os.path.realpath(sys.executable), "-I", "-S", f"{SHARED}/holder.py"]
        holder = _Holder(argv, self._env, mounts)
        try:
            await holder.wait_until_ready()
        except BaseException:
            await holder.aclose()
            raise
        self._holders[view] = holder
        return holder


def _rights() -> list[str]:
    """The options that take away all special rights, except root's to change other users' files.

    An unpacked archive often has such files. A user namespace would hide them from root's rights, so root
    gets one only where it could not make the other namespaces without.
    """
    if os.getuid() != 0:
        return ["--unshare-user", "--cap-drop", "ALL"]
    held = int(Path("/proc/self/status").read_text().partition("CapEff:")[2].split()[0], 16)
    options = [] if held >> _CAP_SYS_ADMIN & 1 else ["--unshare-user"]
    return [*options, "--cap-drop", "ALL", *(word for name in _ROOT_KEEPS for word in ("--cap-add", name))]


def _arguments(mounts: Iterable[Mount], empty: str) -> Iterator[str]:
    hidden_folders, pins = [], []
    for mount in mounts:
        source = mount.source or mount.path
        match mount.kind:
            case "hide" if mount.is_file:
                yield from ("--ro-bind", empty, mount.path)
            case "hide" | "private":
                yield from ("--tmpfs", mount.path)
            case "overlay":
                yield from ("--overlay-src", source, "--tmp-overlay", mount.path)
            case "read" | "write":
                yield from ("--ro-bind" if mount.kind == "read" else "--bind", source, mount.path)
            case "pin":
                pins.append(mount.path)
        if mount.kind == "hide" and not mount.is_file:
            hidden_folders.append(mount.path)
        if mount.path == "/":
            yield from ("--dev", "/dev", "--proc", "/proc")
    for folder in hidden_folders:  # only now, since other mounts may lie in them
        yield from ("--remount-ro", folder)
    yield from _pin_arguments(pins)


def _pin_arguments(folders: list[str]) -> Iterator[str]:
    """Make these folders mount points, which Linux refuses to rename.

    That is done in a second view of each parent, which is then covered up. A mount in the workspace itself
    would make `git mv` and hard links across its edge fail.
    """
    for folder in folders:
        parent, _slash, name = folder.rpartition("/")
        yield from ("--ro-bind", parent, _PINS, "--tmpfs", f"{_PINS}/{name}")
    if folders:
        yield from ("--tmpfs", _PINS)


class _Holder:
    """Gearshift's end of one running `holder.py`. Its replies come from the sandbox, and are only parsed."""

    def __init__(self, argv: list[str], env: dict[bytes, bytes], mounts: tuple[Mount, ...]) -> None:
        self.mounts = mounts
        self.alive, self.busy = True, False
        self._loop = asyncio.get_running_loop()
        self._ready: asyncio.Future[bool] = self._loop.create_future()
        self._errors = bytearray()
        self._running: dict[int, _HeldProgram] = {}
        self._numbers, self._latest = count(1), 0
        self._socket, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        try:
            with theirs:
                self._process = Process(argv, Path("/"), env, self._errors.extend, stdin=theirs.fileno())
        except OSError as error:
            self._socket.close()
            raise SandboxError(str(error)) from None
        self._socket.setblocking(False)
        self._loop.add_reader(self._socket, self._read)

    async def wait_until_ready(self) -> None:
        await asyncio.wait((self._ready,), timeout=_START_SECONDS)
        if not (self._ready.done() and self._ready.result()):
            await self._process.wait(1)
            said = self._errors.decode(errors="replace").strip().rpartition("\n")[2]
            raise SandboxError(said or _("bwrap did not start"))

    def run(self, launch: ConfinedProgram) -> Program:
        number = next(self._numbers)
        argv, watched = (list(map(os.fsencode, names)) for names in (launch.argv, launch.watched))
        request = marshal.dumps(("run", number, argv, os.fsencode(launch.folder), launch.env, watched))
        ours, theirs = os.pipe()
        try:
            socket.send_fds(self._socket, [request], [theirs])
        except OSError as error:
            os.close(ours)
            raise OSError(errno.E2BIG, error.strerror) if error.errno == errno.EMSGSIZE else error from None
        finally:
            os.close(theirs)
        self.busy, self._latest = True, number
        program = self._running[number] = _HeldProgram(ours, launch, self, number)
        return program

    def signal(self, number: int, signal: int) -> None:
        with suppress(OSError):
            self._socket.send(marshal.dumps(("signal", number, int(signal))))

    async def aclose(self) -> None:
        self._hang_up()
        await self._process.wait(1)

    def _read(self) -> None:
        try:
            reply = self._socket.recv(1 << 16)
        except BlockingIOError:
            return
        except OSError:
            reply = b""
        if not reply:
            self._hang_up()
        for line in reply.splitlines():
            match line.split():
                case [b"ready"]:
                    self._ready.set_result(True)
                case [b"exit", number, code]:
                    self._running.pop(int(number)).finish(int(code))
                case [b"idle", number]:
                    self.busy = int(number) != self._latest

    def _hang_up(self) -> None:
        if not self.alive:
            return
        self.alive = self.busy = False
        self._loop.remove_reader(self._socket)
        self._socket.close()
        if not self._ready.done():
            self._ready.set_result(False)
        while self._running:
            self._running.popitem()[1].finish(_KILLED)


class _HeldProgram(Program):
    """A program that a holder started."""

    def __init__(self, pipe: int, launch: ConfinedProgram, holder: _Holder, number: int) -> None:
        super().__init__(pipe, launch.sink)
        self._holder, self._number = holder, number

    def _signal(self, number: int) -> None:
        self._holder.signal(self._number, number)
