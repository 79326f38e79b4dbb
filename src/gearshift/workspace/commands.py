"""Runs bash command lines for a workspace, in the foreground or the background."""

import asyncio
import errno
import os
import re
from functools import cached_property

from msgspec import Struct

from gearshift.errors import ToolError
from gearshift.settings.schema import Settings
from gearshift.store.outputs import Outputs
from gearshift.workspace.capture import Capture
from gearshift.workspace.mask import Masker
from gearshift.workspace.process import Process, find_program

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

    def __init__(self, settings: Settings, outputs: Outputs, secrets: dict[str, str], masker: Masker) -> None:
        self._settings = settings
        self._outputs = outputs
        self._secrets = secrets
        self._masker = masker
        self._alive: set[Process] = set()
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

    async def run(self, command: str, timeout: float) -> Ran:
        """Run a command line until its shell exits."""
        capture = Capture()
        code = await self._start(command, capture).wait(timeout)
        text = self._text(capture, "" if code == 0 else _ending(code, timeout))
        return Ran(code, text or "(no output)", capture.size)

    def start(self, command: str, timeout: float | None) -> int:
        """Start a command line in the background, and give the number of its output."""
        number = self._outputs.keep(b"[Gearshift ended before this command did]")
        capture = Capture()
        process = self._start(command, capture)

        async def finish() -> None:
            ending = _ending(await process.wait(timeout), timeout)
            self._outputs.replace(number, self._text(capture, ending).encode())
            del self._background[number]

        self._background[number] = capture, asyncio.create_task(finish())
        return number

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

    @cached_property
    def _bash(self) -> str:
        return find_program("bash", self._settings) or "/bin/bash"

    def _start(self, command: str, capture: Capture) -> Process:
        if "\0" in command:
            raise ToolError("A command cannot hold a zero byte.")
        try:
            process = Process((self._bash, "-c", command), self._settings.folder, self.env, capture.add)
        except OSError as error:
            if error.errno == errno.E2BIG:
                raise ToolError("The command is too long. Write it to a file and run that.") from None
            raise
        self._alive = {p for p in self._alive if not (p.exited.done() and p.closed.done())} | {process}
        return process

    def _text(self, capture: Capture, ending: str) -> str:
        text = capture.value(self._clean, self._masker.longest).rstrip(b"\n").decode(errors="replace")
        return f"{text}\n{ending}" if text and ending else text or ending

    def _clean(self, data: bytes) -> bytes:
        if b"\x1b" in data:
            data = re.sub(_ANSI, b"", data)
        return self._masker.data(data)


def _is_needed(name: str, value: str) -> bool:
    """Whether a variable holds a search path, a location or the user's identity, and so no credential."""
    return name in _NEEDED or name.endswith("PATH") or name.startswith("LC_") or value.startswith("/")


def _ending(code: int | None, timeout: float | None) -> str:
    if code is None:
        return f"[timed out after {timeout:g} s; raise timeout, or use background]"
    return f"[exit code {code}]"
