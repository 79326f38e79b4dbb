"""Runs one task without the terminal interface: the answer to stdout, progress to stderr."""

import asyncio
import os
import sys
import time
from collections.abc import Callable
from contextlib import aclosing, suppress

import click
from msgspec.structs import replace

from gearshift import events
from gearshift.agent.session import Events, Session
from gearshift.cli import signals
from gearshift.display.lines import Line, Tone, describe
from gearshift.errors import INTERRUPTED
from gearshift.i18n import _
from gearshift.terminal.notifications import LONG_TASK_SECONDS, notification
from gearshift.text import printable

_COLOURS: dict[Tone, str] = {"model": "magenta", "route": "cyan", "warning": "yellow", "error": "red"}


class Printer:
    """Shows a task's events. With `as_json`, stdout gets every event in place of the answer."""

    def __init__(self, *, as_json: bool = False) -> None:
        self._as_json = as_json
        self._colour = sys.stderr.isatty() and not os.environ.get("NO_COLOR")
        self._said = ""  # the latest reply, which is progress if more follows and the answer if not

    def show(self, event: events.Event) -> None:
        """Print what there is to say about an event."""
        if self._as_json:
            sys.stdout.write(events.to_json(event) + "\n")
            sys.stdout.flush()
        if isinstance(event, events.Result):
            self._end(event)
        elif isinstance(event, events.Replied):
            self._catch_up()
            self._said = event.text.strip()
        elif lines := describe(event):
            self._catch_up()
            self.progress(*lines)

    def progress(self, *lines: Line) -> None:
        """Write lines to stderr."""
        for line in lines:
            styled = self._colour and line.tone != "plain"
            text = (
                click.style(line.text, _COLOURS.get(line.tone), dim=line.tone == "quiet")
                if styled
                else line.text
            )
            _write(text + "\n")

    def _catch_up(self) -> None:
        if self._said:
            self.progress(Line(printable(self._said)))
        self._said = ""

    def _end(self, result: events.Result) -> None:
        from gearshift.display.tables import cost_table

        if result.status != "done":
            self._catch_up()
        if result.text and not self._as_json:
            click.echo(printable(result.text.rstrip()))
        self.progress(*describe(result))
        if result.by_model:
            self.progress(Line("\n" + cost_table(result.by_model), "quiet"))
        if result.status != "done" and result.calls:
            self.progress(
                Line(_("To go on: gearshift run --resume {id} TASK").format(id=result.session), "quiet")
            )


def perform(session: Session, start: Callable[[Session], Events], *, as_json: bool = False) -> int:
    """Open a session, run what `start` begins, and return the exit status. A signal interrupts it."""
    printer, caught, began = Printer(as_json=as_json), list[int](), time.monotonic()

    def notify(message: str) -> None:
        if session.settings.notify and sys.stderr.isatty():
            _write(notification(message, session.settings.env))

    async def main() -> int:
        opening, result = asyncio.current_task(), events.Result(status="interrupted", exit_status=INTERRUPTED)

        def stop(number: int) -> None:
            caught.append(number)
            session.interrupt()
            if opening:
                opening.cancel()

        loop = asyncio.get_running_loop()
        signals.on_stop(lambda number: loop.call_soon_threadsafe(stop, number))
        signals.release()
        try:
            async with session, aclosing(start(session)) as stream:
                opening = None
                async for event in stream:
                    if isinstance(event, events.Result):
                        result = event
                    else:
                        printer.show(event)
        except asyncio.CancelledError:
            if not caught:
                raise
        finally:
            signals.ignore()
        if caught and result.status == "interrupted":
            result = replace(result, exit_status=128 + caught[0])
        printer.show(result)
        if not caught and time.monotonic() - began >= LONG_TASK_SECONDS:
            notify(_("The task has ended."))
        signals.exit_on_stop(result.exit_status)
        return result.exit_status

    if sys.stdin and sys.stdin.isatty() and sys.stderr.isatty():
        from gearshift.terminal.line_asker import LineAsker

        session.approve = LineAsker(_write, notify).approve
    signals.hold()
    return asyncio.run(main())


def _write(text: str) -> None:
    with suppress(OSError):  # nobody is watching any more, which is no reason to stop the work
        sys.stderr.write(text)
        sys.stderr.flush()
