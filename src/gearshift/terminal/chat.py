"""Schedules the user's messages. Each one runs now, joins the running task, or waits its turn."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from functools import partial

from gearshift.errors import INTERRUPTED, GearshiftError
from gearshift.i18n import _
from gearshift.terminal.commands import dispatch
from gearshift.terminal.commands.plan import carry_out_plan
from gearshift.terminal.conversation import Conversation
from gearshift.terminal.launch import Launch
from gearshift.terminal.menu import COMMANDS, shell_command, split_command
from gearshift.terminal.pictures import has_picture
from gearshift.terminal.trust import ask_trust
from gearshift.terminal.ui import Signal, Ui


class Chat:
    """Runs one job at a time: the opening of the session, then each message in turn."""

    def __init__(self, ui: Ui, launch: Launch) -> None:
        self._ui = ui
        self._talk = Conversation(ui, launch)
        self._transcript = self._talk.transcript
        self._waiting: deque[str] = deque()
        self._job: asyncio.Task[None] | None = None
        self._beside: set[asyncio.Task[None]] = set()
        self._trusting: asyncio.Task[bool] | None = None
        self._ended = self._leaving = False
        ui.waiting = self._waiting

    async def run(self) -> int:
        """Take input until the user leaves. Raise the error if the first session cannot be opened."""
        asyncio.get_running_loop().set_exception_handler(
            lambda _loop, context: self._bug(context.get("exception") or RuntimeError(context["message"]))
        )
        opening = self._start(self._open)
        try:
            while (item := await self._ui.inputs.get()) is not Signal.LEAVE:
                self._take(item)
        finally:
            self._leaving = True
            stopped = self._job if self._job and not self._job.done() else None
            if stopped:
                self._interrupt()
                opening.cancel()
                await asyncio.wait([stopped])
            for command in self._beside:
                command.cancel()
            await asyncio.gather(*self._beside, return_exceptions=True)
            await self._talk.close()
        if not opening.cancelled():
            opening.result()
        if self._ui.attended:
            return 0
        return INTERRUPTED if stopped else self._talk.exit_status

    async def _open(self) -> None:
        talk, settings = self._talk, self._talk.settings
        self._trusting = asyncio.create_task(ask_trust(settings, self._ui, self._transcript))
        try:
            if await self._trusting:
                settings = await asyncio.to_thread(talk.launch.reload)
        except asyncio.CancelledError:  # Esc declines, and the answer is not remembered.
            if self._leaving:
                raise
        await talk.open(settings, talk.launch.model, talk.launch.resume)

    def _take(self, item: str | Signal) -> None:
        if item is Signal.INTERRUPT:
            self._interrupt()
        elif item is Signal.EXPAND:
            self._transcript.expand()
        elif item is Signal.ACCEPT:
            if self._ui.offer and not self._job:
                self._ui.set_activity(_("Working"))
                self._start(partial(self._do, _("Carry out the plan."), carry_out_plan))
        elif isinstance(item, Signal):
            self._ended = True
        elif self._waiting or not (self._job and self._talk.is_open and self._take_mid_task(item)):
            self._waiting.append(item)  # Order is kept, so what follows `/new` goes to the new session.
        self._advance()

    def _take_mid_task(self, line: str) -> bool:
        if command := split_command(line):
            at_once = self._talk.following and command[0] in COMMANDS and COMMANDS[command[0]].at_once
            at_once = at_once or command[0] == "exit"
            if at_once:
                beside = asyncio.create_task(self._do(line))  # so that Esc need not wait for a slow diff
                self._beside.add(beside)
                beside.add_done_callback(self._beside.discard)
            return at_once
        # Only a task's first message can carry a picture, so one with a picture waits its turn.
        if shell_command(line) is None and not has_picture(line) and self._talk.session.steer(line):
            self._echo(line, _("joins this task"))
            return True
        return False

    def _interrupt(self) -> None:
        """Stop the running job, and hand back the waiting messages, which may have depended on it."""
        if not self._job and self._ui.offer:
            self._ui.offer = ""
            self._ui.redraw()
        if self._waiting:
            self._ui.give_back(list(self._waiting))
            self._waiting.clear()
        if self._talk.following:
            self._talk.stop_task()
        elif not self._talk.is_open:
            if self._trusting:
                self._trusting.cancel()
        elif self._job and not self._job.cancelling():
            self._job.cancel()

    def _advance(self) -> None:
        if self._job or self._leaving:
            return
        if not self._talk.is_open or (self._ended and not self._waiting):
            self._ui.inputs.put_nowait(Signal.LEAVE)
        elif self._waiting:
            self._ui.set_activity(_("Working"))
            self._start(partial(self._do, self._waiting.popleft()))

    def _start(self, work: Callable[[], Awaitable[None]]) -> asyncio.Task[None]:
        async def job() -> None:
            await work()

        self._job = asyncio.create_task(job())
        self._job.add_done_callback(self._finished)
        return self._job

    def _finished(self, job: asyncio.Task[None]) -> None:
        self._job = None
        if job.cancelled() and not self._leaving:
            self._transcript.say(_("Interrupted."), "warning")
        try:
            self._talk.settle()
        finally:
            if self._talk.is_open and not self._leaving:
                self._ui.set_activity(None)
            self._advance()

    async def _do(
        self, line: str, run: Callable[[Conversation, str], Awaitable[None]] = dispatch.run
    ) -> None:
        """Run one message. An error is shown as one line, and the session continues."""
        self._echo(line)
        try:
            await run(self._talk, line)
        except GearshiftError as error:
            self._talk.exit_status = error.exit_status
            self._transcript.say(str(error), "error")
        except OSError as error:
            self._talk.exit_status = 1
            self._transcript.say(str(error), "error")
        except Exception as error:
            self._bug(error)

    def _echo(self, line: str, note: str = "") -> None:
        if self._ui.styled:  # a plain terminal has echoed it already
            self._transcript.message(line, note)

    def _bug(self, error: BaseException) -> None:
        from traceback import extract_tb

        where = "".join(
            f" ({frame.filename}:{frame.lineno})" for frame in extract_tb(error.__traceback__)[-1:]
        )
        message = _("This is a bug in Gearshift; the session is kept. {error}")
        self._talk.exit_status = 1
        self._transcript.say(message.format(error=f"{error!r}{where}"), "error")
