"""The loop: ask the model, run its calls, and repeat until it answers. Lead, workers and panels share it."""

from collections import deque

from msgspec.structs import replace

from gearshift.agent.task import TurnLimit
from gearshift.agent.turns import Turns
from gearshift.agent.watch import Circles
from gearshift.errors import StuckError, TaskError
from gearshift.events import Replied
from gearshift.i18n import _
from gearshift.messages import Assistant, ToolCall, ToolResult, Usage, User
from gearshift.metering.gateway import Served
from gearshift.store.entries import Turn
from gearshift.tools.toolbox import Toolbox

_PATIENCE = 3  # times in a row that an empty, cut-off or unreadable reply is sent back
_CUT_CALL = "Your reply was cut off at the output limit, so none of its calls ran. Do it in smaller steps."
_CUT_TEXT = "Your reply was cut off at the output limit. Continue from exactly where it stopped."
_EMPTY = "Your reply was empty. Call a tool, or give your answer."


class Loop:
    """Runs one conversation through a task. `inbox` holds what the user typed meanwhile.

    With `rounds`, it has a limit of its own in place of the task's, and is stuck when it gets there.
    """

    def __init__(
        self, turns: Turns, toolbox: Toolbox, inbox: deque[str] | None = None, *, rounds: int | None = None
    ) -> None:
        self.history = turns.history
        self._limit = TurnLimit(rounds, StuckError) if rounds else turns.task.turn_limit
        self._turns = turns
        self._toolbox = toolbox
        self._inbox = deque() if inbox is None else inbox

    async def run(self) -> str:
        """Go on until the model answers, and return the answer."""
        circles, unfinished, useless = Circles(), "", 0
        while True:
            served = await self._reply()
            reply, calls = served.reply, _runnable(served)
            cut, said = reply.outcome == "length", bool(reply.text.strip())
            if said or calls:
                self._record(served, calls)
            if calls:
                unfinished = ""
                if circles.closed_by(calls, await self._run(calls)):
                    raise StuckError(
                        _("Stopped: the same calls gave the same results three times over."), "loop"
                    )
            elif cut or not said:
                unfinished += reply.text
                self.history.note(_CUT_TEXT if said else _EMPTY)
            elif not self._inbox:
                return unfinished + reply.text
            useful = any(not call.error for call in calls) if calls else said and not cut
            useless = 0 if useful else useless + 1
            if useless > _PATIENCE:
                raise _no_usable_reply(served)

    async def _reply(self) -> Served:
        self._limit.take()
        while self._inbox:
            self.history.append(User(self._inbox.popleft(), "message"))
        return await self._turns.next()

    def _record(self, served: Served, calls: tuple[ToolCall, ...]) -> None:
        reply = Assistant(served.reply.text, calls, served.reply.native)
        usage, window = served.usage, self._turns.router.route.model.context_window
        if window and usage.prompt > window:  # a gateway's sum over attempts, not the prompt's size
            usage = Usage(input=self.history.tokens, output=usage.output)
        self.history.append(Turn(reply, served.call.requested, served.call.time, usage))
        if self._turns.lead:
            self._turns.task.emit(Replied(reply.text, self.history.tokens, window))

    async def _run(self, calls: tuple[ToolCall, ...]) -> list[ToolResult]:
        results: list[ToolResult] = []

        def done(result: ToolResult) -> None:
            self.history.append(result)
            results.append(result)

        await self._toolbox.run(calls, done)
        return results


def _runnable(served: Served) -> tuple[ToolCall, ...]:
    """The reply's calls. Those of a cut-off reply are all marked, whole or not, so that none of them runs."""
    if served.reply.outcome == "length":
        return tuple(replace(call, error=_CUT_CALL) for call in served.reply.calls)
    return served.reply.calls


def _no_usable_reply(served: Served) -> TaskError:
    if served.reply.outcome == "length":
        message = _("{model} keeps running into its output limit. Split the task, or try another model.")
    elif served.reply.calls:
        message = _("{model} keeps writing tool calls that cannot be read. Try another model.")
    else:
        message = _("{model} keeps giving empty replies. Reword the task, or try another model.")
    return TaskError(message.format(model=served.call.model))
