"""Moves an agent to the route that its policy has named.

Going down, and to more effort on the same model, the transcript goes along. Going up to another model it
does not: published runs recover far more of the gap in quality from a short brief than from the transcript.
"""

from gearshift.agent.agent import Agent
from gearshift.agent.changes import changes_since, listed
from gearshift.agent.hooks.check import CheckError, WeakenedTestsError
from gearshift.agent.replies import UnusableRepliesError
from gearshift.errors import StuckError
from gearshift.messages import Assistant, Message, ToolResult
from gearshift.routing.policies.base import Setback
from gearshift.routing.route import Route
from gearshift.text import one_line, tool_name
from gearshift.tools.outputs import Output

_LISTED_COMMANDS = 20


def setback_of(error: Exception) -> Setback:
    """What a policy is told of one of the loop's `SETBACKS`."""
    match error:
        case WeakenedTestsError():
            return Setback("weakened tests", str(error))
        case CheckError():
            return Setback("check", str(error))
        case StuckError():
            return Setback("loop", str(error))
        case UnusableRepliesError():
            return Setback("unusable replies", error.problem)
    return Setback("provider", str(error))


async def move(agent: Agent, route: Route, error: Exception | None = None) -> None:
    """Put the rest of the task on a route. `error` is the setback that led to it, if one was raised."""
    if route.cause:
        failure = error.detail if isinstance(error, CheckError) else route.reason
        if route.model.handle == agent.serving.model.handle:
            agent.history.note(f"{failure}\nThink again about the cause before you go on.")
        else:
            agent.history.replace_task_turns(await _brief(agent, failure))
        for hook in agent.hooks:
            hook.shifted()
    agent.router.shift(route)


async def _brief(agent: Agent, failure: str) -> str:
    """What the next model is told in place of the turns: the diff so far, the commands, and what failed."""
    changes = await changes_since(agent.context, agent.since)
    parts = [f"An earlier attempt failed. Its edits are still in place: {listed(changes)}"]
    if diff := "".join(change.diff for change in changes):
        parts.append(agent.context.outputs.keep(Output(diff, limit=8000))[0])
    commands = _commands(agent.history.task_turns())
    if commands:
        parts.append("Commands already run:")
        for command, result in list(commands.items())[-_LISTED_COMMANDS:]:
            parts.append(f"- {one_line(command, 200)} ({'failed' if result.is_error else 'ok'})")
        command, last = next(reversed(commands.items()))
        if last.is_error:
            parts.append(f"The last one printed:\n{last.text}")
    return "\n".join([*parts, failure])


def _commands(messages: list[Message]) -> dict[str, ToolResult]:
    """Each command in these messages with its latest result, the most recent last."""
    lines: dict[str, str] = {}
    results: dict[str, ToolResult] = {}
    for message in messages:
        if isinstance(message, Assistant):
            calls = (call for call in message.calls if tool_name(call.name) == "shell")
            lines = {call.id: str(call.args.get("command", "")) for call in calls}
        elif isinstance(message, ToolResult) and (command := lines.get(message.call_id)):
            results.pop(command, None)
            results[command] = message
    return results
