"""The plain terminal: lines in and lines out, for pipes and for terminals that cannot move the cursor."""

import asyncio
import os
import signal
import sys
from collections.abc import AsyncIterator, Awaitable, Sequence
from contextlib import asynccontextmanager

from gearshift.i18n import _
from gearshift.terminal.footer import Footer
from gearshift.terminal.ui import Choice, Option, Picked, Signal, Ui
from gearshift.text import one_line, printable


class Plain(Ui):
    """Takes each typed line as a message. With `piped` messages, it runs those and asks nothing."""

    def __init__(self, footer: Footer, piped: Sequence[str] | None) -> None:
        super().__init__(footer)
        self.attended = piped is None
        self._piped = piped or ()
        self._choices: dict[str, Choice] = {}
        self._answers: asyncio.Queue[Choice] = asyncio.Queue()
        self._gone = False

    @property
    def width(self) -> int:
        return 1 << 16  # whatever shows the text wraps it

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGINT, self._interrupt)
        if self.attended:
            loop.add_reader(sys.stdin, self._read)
        else:
            for message in self._piped:
                self.inputs.put_nowait(message)
            self.inputs.put_nowait(Signal.END)
        yield

    def write(self, text: str) -> None:
        try:
            sys.stdout.write(text)
            sys.stdout.flush()
        except OSError:  # nobody reads the answer any more, so nothing more is spent on it
            self._gone = True
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            self.inputs.put_nowait(Signal.LEAVE)

    def set_activity(self, activity: str | None) -> None:
        self.activity = activity
        if self.attended and not (activity or self._gone):
            self.write("\n> ")

    async def choose(self, title: str, choices: Sequence[Choice]) -> Choice:
        labels = "  ".join(f"[{choice.key}] {choice.label}" for choice in choices)
        self.write(f"? {printable(title)}\n{labels}: ")
        self._choices = {choice.key: choice for choice in choices}
        try:
            return await self._answers.get()
        finally:
            self._choices = {}

    async def pick(self, title: str, options: Awaitable[list[Option]], *, saves: bool) -> Picked | None:
        rows = [printable(option.row) for option in await options]
        self.write("\n".join([*rows, _("To choose one, give its name after the command."), ""]))
        return None

    def give_back(self, messages: Sequence[str]) -> None:
        for message in messages:
            self.write(_("Not run: {message}").format(message=printable(one_line(message))) + "\n")

    def _interrupt(self) -> None:
        self.inputs.put_nowait(Signal.INTERRUPT if self.activity and self.attended else Signal.LEAVE)

    def _read(self) -> None:
        """Only a line that is an answer's letter, and ends while the question is open, answers it."""
        data = os.read(sys.stdin.fileno(), 1 << 16)
        line = data.decode(errors="replace").strip()
        if not data:
            asyncio.get_running_loop().remove_reader(sys.stdin)
            self.inputs.put_nowait(Signal.LEAVE)
        elif line.lower() in self._choices:
            self._answers.put_nowait(self._choices[line.lower()])
            self._choices = {}
        elif line:
            self.inputs.put_nowait(line)
