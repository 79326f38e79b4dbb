"""Stops an agent that makes the same calls, and gets the same results, three times over."""

import re
from collections import defaultdict
from collections.abc import Sequence

import msgspec

from gearshift.agent.hooks.base import Hook
from gearshift.errors import StuckError
from gearshift.i18n import _
from gearshift.messages import ToolCall, ToolResult
from gearshift.text import tool_name
from gearshift.workspace.commands import STILL_RUNNING, Commands

REPEATS = 3
MOST_POLLS = 20
"""How many turns in a row may poll without counting, unless they wait for a command in the background."""
_SLEEPS = r"(?<![\w./-])(?:sleep|wait)(?![\w./-])"


class LoopDetector(Hook):
    """Finds a cycle of any length.

    Waiting is no loop. So a turn that waits is left out, as is the next, which looks at what it waited for.
    """

    def __init__(self, commands: Commands) -> None:
        self._commands = commands
        self.shifted()

    def shifted(self) -> None:
        self._turn = self._polls = 0
        self._has_slept = False
        self._seen: defaultdict[int, list[int]] = defaultdict(list)
        self._runs: dict[int, int] = {}  # for each period, how many turns in a row it has held

    async def after_turn(self, calls: Sequence[ToolCall], results: Sequence[ToolResult]) -> None:
        if self._is_waiting(calls, results):
            return
        turn = hash(tuple(map(_essence, calls, results)))
        self._turn += 1
        periods = (self._turn - earlier for earlier in self._seen[turn])
        self._runs = {period: self._runs.get(period, 0) + 1 for period in periods}
        self._seen[turn].append(self._turn)
        if any(run >= period * (REPEATS - 1) for period, run in self._runs.items()):
            raise StuckError(_("The same calls gave the same results three times over."), "loop")

    def _is_waiting(self, calls: Sequence[ToolCall], results: Sequence[ToolResult]) -> bool:
        sleeps = any(
            _sleeps(call) and not result.is_error for call, result in zip(calls, results, strict=True)
        )
        waits, self._has_slept = sleeps or self._has_slept, sleeps
        if waits and self._commands.busy:
            self._polls = 0
            return True
        polls = waits or any(result.text.endswith(STILL_RUNNING) for result in results)
        self._polls = self._polls + 1 if polls else 0
        return 0 < self._polls <= MOST_POLLS


def _sleeps(call: ToolCall) -> bool:
    if tool_name(call.name) == "read":
        return bool(call.args.get("wait"))
    command = str(call.args.get("command", "")) if tool_name(call.name) == "shell" else ""
    return ("sleep" in command or "wait" in command) and re.search(_SLEEPS, command) is not None


def _essence(call: ToolCall, result: ToolResult) -> tuple[str, bytes, str]:
    """A call and its result, without what differs however little has changed: output names and quotes."""
    args = msgspec.json.encode(call.args, order="sorted")
    if tool_name(call.name) == "model" and not any(cmd in args for cmd in (b'"delegate"', b'"task"')):
        return call.name, args, ""
    return call.name, args, result.text.replace(f"output:{result.output}", "")
