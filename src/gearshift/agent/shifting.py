"""Moves an agent to the route that its policy has named.

Going down, and to more effort on the same model, the transcript goes along. Going up to another model it
does not: published runs recover far more of the gap in quality from a short brief than from the transcript.
"""

from collections.abc import Iterator

import msgspec

from gearshift.agent.agent import Agent
from gearshift.agent.changes import changes_since, listed
from gearshift.agent.hooks.check import CheckError, UnrunnableCheckError, WeakenedTestsError
from gearshift.agent.replies import UnusableRepliesError
from gearshift.errors import StuckError
from gearshift.messages import Assistant, Message, ToolCall, ToolResult
from gearshift.routing.policies.base import Setback
from gearshift.routing.route import Route
from gearshift.text import one_line, tool_name
from gearshift.tools.outputs import Output

_LISTED_COMMANDS = 20
_LISTED_CALLS = 50
# What these tools did is in the diff, the commands or the skills, or can be found out again at no risk.
_COVERED_TOOLS = ("read", "search", "write", "edit", "apply_patch", "shell", "skill", "model")
_DECLINED = "The user declined this"
_Done = tuple[ToolCall, ToolResult]


def setback_of(error: Exception) -> Setback:
    """What a policy is told of one of the loop's `SETBACKS`."""
    match error:
        case WeakenedTestsError():
            return Setback("weakened tests", str(error))
        case CheckError():
            return Setback("check", str(error), is_hopeless=isinstance(error, UnrunnableCheckError))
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
    calls = list(_calls(agent.history.task_turns()))
    return "\n".join([*parts, *_commands(calls), *_other_calls(calls), *_declined(calls), failure])


def _calls(messages: list[Message]) -> Iterator[_Done]:
    asked: dict[str, ToolCall] = {}
    for message in messages:
        if isinstance(message, Assistant):
            asked = {call.id: call for call in message.calls}
        elif isinstance(message, ToolResult) and (call := asked.get(message.call_id)):
            yield call, message


def _commands(calls: list[_Done]) -> Iterator[str]:
    """Each command with its latest outcome, the most recent last."""
    results: dict[str, ToolResult] = {}
    for call, result in calls:
        if tool_name(call.name) == "shell" and (command := str(call.args.get("command", ""))):
            results.pop(command, None)
            results[command] = result
    if not results:
        return
    yield "Commands already run:"
    for command, result in list(results.items())[-_LISTED_COMMANDS:]:
        yield f"- {one_line(command, 200)} ({'failed' if result.is_error else 'ok'})"
    if (last := next(reversed(results.values()))).is_error:
        yield f"The last one printed:\n{last.text}"


def _other_calls(calls: list[_Done]) -> Iterator[str]:
    """The calls of MCP tools and the user's own, and hand-offs, whose effect or cost must not be doubled."""
    others = [
        (call, result)
        for call, result in calls
        if tool_name(call.name) not in _COVERED_TOOLS or call.args.get("prompt")
    ]
    if others:
        yield "Other calls already made. Do not repeat one that had an effect:"
    if unlisted := len(others[:-_LISTED_CALLS]):
        yield f"- {unlisted} earlier ones"
    for call, result in others[-_LISTED_CALLS:]:
        name = f" (output:{result.output})" if result.output else ""
        yield f"- {_line(call)} {'failed' if result.is_error else 'gave'}: {one_line(result.text, 200)}{name}"


def _declined(calls: list[_Done]) -> Iterator[str]:
    """What the user said no to, with any words that they added."""
    for call, result in calls:
        if result.is_error and result.text.startswith(_DECLINED):
            yield f"Asked for {_line(call)}. {result.text}"


def _line(call: ToolCall) -> str:
    return one_line(f"{call.name} {msgspec.json.encode(call.args).decode()}", 200)
