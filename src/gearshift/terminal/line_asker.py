"""Asks a session's questions line by line, for a command that runs without the terminal interface."""

import asyncio
import os
import sys
import termios
from collections.abc import Callable, Sequence

from gearshift.events import Decision, Question
from gearshift.i18n import _
from gearshift.terminal.escapes import SEQUENCE
from gearshift.terminal.plain import choice_prompt, edit_prompt
from gearshift.terminal.questions import decide, rules_text
from gearshift.terminal.ui import Choice, single_line
from gearshift.text import printable


class LineAsker:
    """Reads stdin without blocking the loop, so that Ctrl-C and `--timeout` still work."""

    def __init__(self, write: Callable[[str], None], notify: Callable[[str], None]) -> None:
        self._write, self._notify = write, notify
        self._asking = asyncio.Lock()

    async def approve(self, question: Question) -> Decision:
        """Show a question in full, and return the answer."""
        await asyncio.sleep(0)  # the events before the question are shown first
        async with self._asking:
            shown = [question.detail.rstrip("\n"), question.rules and rules_text(question.rules)]
            self._write("".join(printable(text) + "\n" for text in shown if text))
            return await decide(question, self)

    async def choose(self, title: str, choices: Sequence[Choice], *, notifies: bool = True) -> Choice:
        """Take a letter, or a whole answer such as `yes`. Anything else, Enter alone included, is no."""
        termios.tcflush(sys.stdin, termios.TCIFLUSH)  # what was typed before the question is no answer to it
        if notifies:
            self._notify(title)
        self._write(choice_prompt(title, choices))
        typed = (await self._line() or "").lower()
        named = {word: choice for choice in choices for word in (choice.label.lower(), choice.key)}
        return named.get("y" if typed in ("yes", _("yes")) else typed, named["n"])

    async def edit(self, title: str, value: str = "") -> str | None:
        """Take a line in place of `value`, which Enter alone keeps."""
        self._write(edit_prompt(title, value))
        line = await self._line()
        return line if line is None else line or value

    async def _line(self) -> str | None:
        loop, typed = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(sys.stdin, typed.set)
        try:
            await typed.wait()
        finally:
            loop.remove_reader(sys.stdin)
        if data := os.read(sys.stdin.fileno(), 1 << 16):
            return single_line(SEQUENCE.sub("", data.decode(errors="replace"))).strip()
        self._write("\n")
        return None
