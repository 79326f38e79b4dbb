"""Runs bash command lines for a workspace, in the foreground or the background."""

import asyncio
import errno
import os
import re
from contextlib import nullcontext
from functools import cached_property

from msgspec import Struct

from gearshift.errors import ToolError
from gearshift.settings.schema import Settings
from gearshift.store.outputs import Outputs
from gearshift.workspace.capture import Capture
from gearshift.workspace.mask import Masker
from gearshift.workspace.permissions.plan import View
from gearshift.workspace.permissions.rules import native
from gearshift.workspace.process import Process, Program, find_bash
from gearshift.workspace.sandbox.environment import without_secrets
from gearshift.workspace.sandbox.sandbox import Sandbox
from gearshift.workspace.sandbox.watchdog import Watchdog

STILL_RUNNING = "[still running]"
_UNATTENDED = {
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "MANPAGER": "cat",
    "EDITOR": "true",
    "VISUAL": "true",
    "GIT_EDITOR": "true",
    "GIT_SEQUENCE_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS_REQUIRE": "never",
    "DEBIAN_FRONTEND": "noninteractive",
    "PYTHONUNBUFFERED": "1",
    "TERM": "dumb",
    "NO_COLOR": "1",
}
_DROPPED = ("GPG_TTY", "SUDO_ASKPASS", "CDPATH")  # ways to the user's terminal, and to another folder
_NEEDED = ("HOME", "USER", "LOGNAME", "SHELL", "LANG", "TZ", "HOSTNAME", "CONDA_DEFAULT_ENV")
_ANSI = rb"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-B])"


class Ran(Struct, frozen=True):
    """How a command ended. `exit_code` is None when it ran out of time.

    `size` is how many bytes it printed, which is more than `text` holds when the middle was not kept.
    """

    exit_code: int | None
    text: str
    size: int


class Commands:
    """The commands of one session. Whatever is still running ends with `aclose`."""

    def __init__(
        self, settings: Settings, outputs: Outputs, secrets: dict[str, str], masker: Masker, sandbox: Sandbox
    ) -> None:
        self._settings = settings
        self._outputs = outputs
        self._secrets = secrets
        self._masker = masker
        self._sandbox = sandbox
        self._watchdog = Watchdog(settings)
        self._alive: set[Program] = set()
        self._background: dict[int, tuple[Capture, asyncio.Task[None]]] = {}

    @cached_property
    def keyless_env(self) -> dict[str, str]:
        """The user's environment without credentials, under any name, except those in `pass_env`.

        What programs need to work stays, even if a stand-in key such as `lm-studio` is a part of it.
        """
        return {
            name: value
            for name, value in self._settings.env.items()
            if name in self._settings.permissions.pass_env
            or (name not in self._secrets and _is_needed(name, value))
            or (name not in self._secrets and self._masker.text(value) == value)
        }

    @cached_property
    def env(self) -> dict[bytes, bytes]:
        """The environment of a command, in which nothing waits for a person."""
        env = self.keyless_env | _UNATTENDED | {"PWD": str(self._settings.folder)}
        return {os.fsencode(name): os.fsencode(value) for name, value in env.items() if name not in _DROPPED}

    async def run(self, command: str, timeout: float, view: View = "outside") -> Ran:
        """Run a command line until its shell exits."""
        capture, view = Capture(), self._enforced(view)
        async with self._sandbox.outside() if view == "outside" else nullcontext():
            code = await (await self._start(command, capture, view)).wait(timeout)
        text = await self._report(capture, view, code, "" if code == 0 else _ending(code, timeout))
        return Ran(code, text or "(no output)", capture.size)

    async def start(self, command: str, timeout: float | None, view: View = "outside") -> int:
        """Start a command line in the background, and give the number of its output."""
        capture, view = Capture(), self._enforced(view)
        program = await self._start(command, capture, view, background=True)
        number = self._outputs.keep(b"[Gearshift ended before this command did]")

        async def finish() -> None:
            code = await program.wait(timeout)
            text = await self._report(capture, view, code, _ending(code, timeout))
            self._outputs.replace(number, text.encode())
            del self._background[number]

        self._background[number] = capture, asyncio.create_task(finish())
        return number

    def is_running(self, number: int) -> bool:
        """Whether this background command is still running."""
        return number in self._background

    async def wait(self, number: int, seconds: float) -> None:
        """Wait until this background command has ended and its output is kept, or the time is up."""
        if number in self._background:
            await asyncio.wait((self._background[number][1],), timeout=seconds)

    @property
    def busy(self) -> bool:
        """Whether a background command is still running."""
        return bool(self._background)

    def so_far(self, number: int) -> bytes | None:
        """The output of a background command that is still running."""
        if number not in self._background:
            return None
        return self._text(self._background[number][0], STILL_RUNNING).encode()

    async def aclose(self) -> None:
        """End background commands, and children that earlier commands left holding their output."""
        tasks = [task for _, task in self._background.values()]
        await asyncio.gather(*(process.end() for process in self._alive))
        await asyncio.gather(*tasks)
        await self._watchdog.aclose()

    @cached_property
    def _confined_env(self) -> dict[bytes, bytes]:
        return without_secrets(self.env, self._settings.permissions.pass_env)

    @cached_property
    def _bash(self) -> str:
        return find_bash(self._settings)

    def _enforced(self, view: View) -> View:
        """In a private copy, nothing at all runs outside the sandbox."""
        return "write" if view == "outside" and self._settings.original else view

    async def _start(
        self, command: str, capture: Capture, view: View, *, background: bool = False
    ) -> Program:
        if "\0" in command:
            raise ToolError("A command cannot hold a zero byte.")
        argv = (self._bash, "-c", native(command))
        try:
            if view == "outside":
                self._watchdog.start()
                program: Program = Process(argv, self._settings.folder, self.env, capture.add)
            else:
                program = await self._sandbox.start(
                    argv, self._confined_env, capture.add, view, background=background
                )
        except OSError as error:
            if error.errno == errno.E2BIG:
                raise ToolError("The command is too long. Write it to a file and run that.") from None
            raise
        if isinstance(program, Process):
            self._watchdog.watch(program)
        self._alive = {p for p in self._alive if not (p.exited.done() and p.closed.done())} | {program}
        return program

    async def _report(self, capture: Capture, view: View, code: int | None, ending: str) -> str:
        """A finished command's output, with what the sandbox has to say about it before its ending."""
        text = self._text(capture, "")
        notes = "" if view == "outside" else await self._sandbox.finished(view, text, failed=code != 0)
        return "\n".join(filter(None, (text, notes, ending)))

    def _text(self, capture: Capture, ending: str) -> str:
        text = capture.value(self._clean, self._masker.longest).rstrip(b"\n").decode(errors="replace")
        return f"{text}\n{ending}" if text and ending else text or ending

    def _clean(self, data: bytes) -> bytes:
        if b"\x1b" in data:
            data = re.sub(_ANSI, b"", data)
        return self._masker.data(data)


def _is_needed(name: str, value: str) -> bool:
    """Whether a variable holds a search path, a location or the user's identity, and so no credential."""
    is_location = value.startswith("/") and os.path.lexists(value)
    return name in _NEEDED or name.endswith("PATH") or name.startswith("LC_") or is_location


def _ending(code: int | None, timeout: float | None) -> str:
    if code is None:
        return f"[timed out after {timeout:g} s; raise timeout, or use background]"
    return f"[exit code {code}]"
