"""What each operating system's sandbox provides, and the probe that proves it."""

import os
import shlex
import socket
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

from gearshift.i18n import _
from gearshift.workspace.permissions.plan import View
from gearshift.workspace.process import Program
from gearshift.workspace.sandbox.layout import Mount, current
from gearshift.workspace.sandbox.scratch import Scratch
from gearshift.workspace.sandbox.status import SandboxError

_PROBE_SECONDS = 10


class ConfinedProgram(Struct, frozen=True):
    """A program to start in the sandbox. `watched` are the steering files that do not exist yet."""

    argv: tuple[str, ...]
    folder: str
    env: dict[bytes, bytes]
    sink: Callable[[bytes], None]
    watched: tuple[str, ...] = ()


class Backend(ABC):
    """Starts programs in a sandbox. `overlays` says whether they can get a throw-away copy of a folder."""

    overlays = False

    @abstractmethod
    async def start(self, launch: ConfinedProgram, view: View, mounts: tuple[Mount, ...]) -> Program:
        """Start a program, or raise `SandboxError`."""

    @property
    def busy(self) -> bool:
        """Whether something that a finished command started may still be running."""
        return False

    async def aclose(self) -> None:  # noqa: B027 (not every backend keeps a process)
        """End everything in the sandbox."""


class Probe:
    """Shows that a confined command cannot write outside, read a secret or reach the machine's network.

    It tries these on a folder and a listening socket of its own. `mounts` must be among the sandbox's.
    """

    def __init__(self, scratch: Scratch, *, at: str | None) -> None:
        """`at` is where a command finds the scratch folder's shared files, if they are moved."""
        self._folder = scratch.shared
        self._seen = at or str(scratch.shared)
        self._secret = os.urandom(8).hex()
        (self._folder / "secret").write_text(self._secret)
        self.mounts = current([Mount(f"{self._seen}/secret", "hide", str(self._folder / "secret"))])

    async def run(
        self, backend: Backend, bash: str, folder: str, mounts: tuple[Mount, ...], *, network: bool
    ) -> None:
        """Raise `SandboxError` unless the confinement holds."""
        output, seen = bytearray(), shlex.quote(self._seen)
        with socket.socket() as listener:
            script = f'echo > {seen}/written; echo "$(< {seen}/secret)"; test -w . && echo writable;'
            if not network:
                listener.bind(("127.0.0.1", 0))
                listener.listen()
                script += f" echo > /dev/tcp/127.0.0.1/{listener.getsockname()[1]} && echo connected;"
            launch = ConfinedProgram((bash, "-c", f"{script} echo finished"), folder, {}, output.extend)
            await (await backend.start(launch, "write", mounts)).wait(_PROBE_SECONDS)
        text = output.decode(errors="replace")
        lines = text.splitlines()
        if "finished" not in lines:
            raise SandboxError(text.strip() or _("a test command did not finish"))
        if (self._folder / "written").exists() or self._secret in text or "connected" in lines:
            raise SandboxError(_("a test command was not confined"))
        if "writable" not in lines and os.access(Path(folder), os.W_OK):
            raise SandboxError(_("a test command could not write in the working folder"))
