"""The plain terminal: lines in and lines out, for pipes and for terminals that cannot move the cursor."""

import asyncio
import os
import signal
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from gearshift.i18n import _
from gearshift.terminal.escapes import SEQUENCE
from gearshift.terminal.footer import Footer
from gearshift.terminal.notifications import BELL
from gearshift.terminal.ui import Choice, Options, Picked, Signal, Ui, loaded, single_line
from gearshift.text import one_line, printable

_PROMPT = "\n> "


class Plain(Ui):
    """Takes each typed line as a message. With `piped` messages, it runs those and asks nothing."""

    def __init__(self, footer: Footer, piped: Sequence[str] | None, *, notifies: bool) -> None:
        super().__init__(footer)
        self.attended = piped is None
        self._piped = piped or ()
        self._choices: dict[str, Choice] = {}
        self._answers: asyncio.Queue[Choice] = asyncio.Queue()
        self._edited: asyncio.Future[str | None] | None = None
        self._notifies = notifies
        self._gone = self._at_prompt = False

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
        self._at_prompt = text.endswith(_PROMPT)
        try:
            sys.stdout.write(text)
            sys.stdout.flush()
        except OSError:  # nobody reads the answer any more, so nothing more is spent on it
            self._gone = True
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            self.inputs.put_nowait(Signal.LEAVE)

    def set_activity(self, activity: str | None) -> None:
        super().set_activity(activity)
        if self.attended and not (activity or self._gone):
            self.write(f"\n{self.offer}{_PROMPT}" if self.offer else _PROMPT)

    def redraw(self) -> None:
        if not self._at_prompt:
            self.set_activity(self.activity)

    async def choose(self, title: str, choices: Sequence[Choice], *, notifies: bool = True) -> Choice:
        self.write(choice_prompt(title, choices))
        if notifies:
            self.notify(title)
        self._choices = {choice.key: choice for choice in choices}
        try:
            return await self._answers.get()
        finally:
            self._choices = {}

    async def edit(self, title: str, value: str = "") -> str | None:
        if not self.attended:
            return None
        value = single_line(value).strip()
        self.write(edit_prompt(title, value))
        self._edited = asyncio.get_running_loop().create_future()
        try:
            line = await self._edited
        finally:
            self._edited = None
        if line is None:
            self.write("\n")
            return None
        return line or value

    def notify(self, message: str) -> None:
        if self._notifies and self.attended and sys.stdout.isatty():
            self.write(BELL)

    async def pick(self, title: str, options: Options, *, saves: bool) -> Picked | None:
        rows = [printable(option.row) for option in await loaded(options)]
        self.write("\n".join([*rows, _("To choose one, give its name after the command."), ""]))
        return None

    def give_back(self, messages: Sequence[str]) -> None:
        for message in messages:
            self.write(_("Not run: {message}").format(message=printable(one_line(message))) + "\n")

    def _interrupt(self) -> None:
        self.inputs.put_nowait(Signal.INTERRUPT if self.activity and self.attended else Signal.LEAVE)

    def _read(self) -> None:
        """Take a typed line. It answers an open question only if it is exactly the letter of an answer."""
        data = os.read(sys.stdin.fileno(), 1 << 16)
        line = SEQUENCE.sub("", data.decode(errors="replace")).strip()
        if self._edited and not self._edited.done():
            self._edited.set_result(single_line(line) if data else None)
        elif not data:
            asyncio.get_running_loop().remove_reader(sys.stdin)
            self.inputs.put_nowait(Signal.LEAVE)
        elif line.lower() in self._choices:
            self._answers.put_nowait(self._choices[line.lower()])
            self._choices = {}
        elif line:
            self.inputs.put_nowait(line)
        elif self.offer:
            self.inputs.put_nowait(Signal.ACCEPT)


def choice_prompt(title: str, choices: Sequence[Choice]) -> str:
    """A question and its answers, up to where the user types."""
    labels = "  ".join(f"[{choice.key}] {choice.label}" for choice in choices)
    return f"? {printable(title)}\n{labels}: "


def edit_prompt(title: str, value: str) -> str:
    """A request for a line of text, up to where the user types."""
    if value:
        hint = _("Enter keeps this, other text replaces it, and Ctrl-D cancels.")
        return f"? {printable(title)}\n  {printable(value)}\n{hint}\n: "
    return f"? {printable(title)}\n{_('Enter accepts, and Ctrl-D cancels.')}\n: "
