"""What the conversation needs from a terminal, whether that is a full one or a plain stream of lines."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from enum import Enum, auto

from msgspec import Struct

from gearshift.i18n import _
from gearshift.terminal.footer import Footer
from gearshift.terminal.menu import SlashCommand
from gearshift.terminal.notifications import LONG_TASK_SECONDS
from gearshift.terminal.pictures import PastedPictures
from gearshift.text import printable


class Signal(Enum):
    """What a user can ask for without a message."""

    INTERRUPT = auto()
    EXPAND = auto()
    ACCEPT = auto()
    """The user takes up the `offer`."""
    LEAVE = auto()
    END = auto()
    """There is no more input: leave once everything has run."""


class Choice(Struct, frozen=True):
    """One answer to a question, and the letter that selects it."""

    key: str
    label: str


class Option(Struct, frozen=True):
    """One row of a picker. The one that `is_current` is selected at first."""

    value: str
    row: str
    is_current: bool = False


Options = list[Option] | Awaitable[list[Option]]
"""The rows of a picker, which opens without waiting for them to load."""


class Picked(Struct, frozen=True):
    """The value of the row that was picked, and whether it should be saved."""

    value: str
    save: bool = False


class Ui(ABC):
    """A terminal. Messages and signals arrive in `inputs`, in the order that they were typed.

    The conversation sets the other attributes: `live` gives the rows that are still changing, `waiting` the
    messages that run next, `skills` and `mcp_servers` what can be completed, and `offer` what Enter alone
    would do.
    """

    styled = False
    """Whether it can show styles and redraw."""
    attended = True
    """Whether somebody is there to answer."""

    def __init__(self, footer: Footer) -> None:
        self.inputs: asyncio.Queue[str | Signal] = asyncio.Queue()
        self.footer = footer
        self.live: Callable[[], list[str]] = list
        self.waiting: Sequence[str] = ()
        self.skills: dict[str, SlashCommand] = {}
        self.mcp_servers: Sequence[str] = ()
        self.offer = ""
        self.pictures = PastedPictures()
        self.activity: str | None = None
        self._working_since: float | None = None

    @property
    @abstractmethod
    def width(self) -> int:
        """The number of columns."""

    @abstractmethod
    def running(self) -> AbstractAsyncContextManager[None]:
        """Take input while inside. Entering ends as soon as typing is accepted."""

    @abstractmethod
    def write(self, text: str) -> None:
        """Add text, which must be safe for a terminal already, to the scrollback."""

    @abstractmethod
    def redraw(self) -> None:
        """Show a change that came about while nothing was running."""

    @abstractmethod
    async def choose(self, title: str, choices: Sequence[Choice], *, notifies: bool = True) -> Choice:
        """Ask a question. Nothing that was typed for another purpose can answer it."""

    @abstractmethod
    async def edit(self, title: str, value: str = "") -> str | None:
        """Ask for one line of text, starting from `value`. Return None if the user cancels.

        The line takes keys at once, so open it only in response to something that the user just chose.
        """

    @abstractmethod
    def notify(self, message: str) -> None:
        """Get the attention of a user who may be looking elsewhere, unless notifications are off."""

    @abstractmethod
    async def pick(self, title: str, options: Options, *, saves: bool) -> Picked | None:
        """Let the user pick a row. With `saves`, they can also ask for it to be saved."""

    @abstractmethod
    def give_back(self, messages: Sequence[str]) -> None:
        """Return messages that will not run to the user."""

    def set_activity(self, activity: str | None) -> None:
        """Say what is being done, or None when nothing is. The end of long work notifies the user."""
        stopped = self.activity == _("Stopping")
        self.activity = activity
        if activity and self._working_since is None:
            self._working_since = time.monotonic()
        elif not (activity or self.waiting or self._working_since is None):
            if time.monotonic() - self._working_since >= LONG_TASK_SECONDS and not stopped:
                self.notify(_("The task has ended."))
            self._working_since = None


async def loaded(options: Options) -> list[Option]:
    """Wait for the rows of a picker."""
    return options if isinstance(options, list) else await options


def single_line(text: str) -> str:
    """Return text as an editable line shows it, with spaces for line breaks and no control characters."""
    return printable(" ".join(text.splitlines()).replace("\t", " "))
