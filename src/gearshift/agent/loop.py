"""The loop: ask the model, run its calls, and repeat until it answers. Every agent runs on it."""

from msgspec.structs import replace

from gearshift.agent.agent import Agent
from gearshift.agent.replies import UnusableRepliesError
from gearshift.agent.task import TurnLimit
from gearshift.errors import ProviderError, StuckError, TaskError
from gearshift.events import LEAD, Replied
from gearshift.i18n import _
from gearshift.messages import ToolCall, ToolResult, User
from gearshift.metering.order import Served
from gearshift.routing.policies.base import CommandResult, TurnEnded
from gearshift.text import tool_name

SETBACKS = (TaskError, StuckError, ProviderError)
"""The errors after which another gear may do better."""
_PATIENCE = 3  # times in a row that an empty, cut-off or unreadable reply is sent back
_CUT_CALL = "Your reply was cut off at the output limit, so none of its calls ran. Do it in smaller steps."
_CUT_TEXT = "Your reply was cut off at the output limit. Continue from exactly where it stopped."
_EMPTY = "Your reply was empty. Call a tool, or give your answer."


async def run(agent: Agent, limit: TurnLimit | None = None) -> str:
    """Go on until the agent gives an answer that no hook vetoes, and return that answer.

    After a setback the agent's policy may name another route. If it does not, the setback's error is raised.
    Turns are taken from the task's limit, unless the agent has a `limit` of its own.
    """
    if note := await agent.policy.opening_note():
        agent.history.note(note)
    try:
        while True:
            try:
                answer = await _answer(agent, limit or agent.task.turn_limit)
                if veto := await _veto(agent, answer):
                    agent.history.note(veto)
                elif not _has_mail(agent):
                    return answer
            except SETBACKS as error:
                from gearshift.agent.shifting import move, setback_of

                route = await agent.policy.after_setback(setback_of(error))
                if route is None:
                    raise
                await move(agent, route, error)
    finally:
        await agent.replies.keep_alive.stop()


async def _answer(agent: Agent, limit: TurnLimit) -> str:
    """Take turns until a reply has no calls."""
    unfinished, useless = "", 0
    while True:
        limit.take()
        while _has_mail(agent):
            agent.history.append(User(agent.task.inbox.popleft(), "message"))
            unfinished = ""
        served = await agent.replies.next()
        reply, calls = served.reply, _runnable(served)
        cut, said = reply.outcome == "length", bool(reply.text.strip())
        if said or calls:
            window = agent.replies.record(served, calls)
            if agent.id == LEAD:
                agent.emit(Replied(reply.text, agent.history.tokens, window))
        if calls:
            unfinished = ""
            await _run_calls(agent, calls)
        elif cut or not said:
            unfinished += reply.text
            if not _has_mail(agent):
                agent.history.note(_CUT_TEXT if said else _EMPTY)
        elif not _has_mail(agent):
            return unfinished + reply.text
        useful = any(not call.error for call in calls) if calls else said and not cut
        useless = 0 if useful else useless + 1
        if useless > _PATIENCE:
            raise _unusable(served)


async def _run_calls(agent: Agent, calls: tuple[ToolCall, ...]) -> None:
    """Run a reply's calls, then show the turn to the hooks and the policy."""
    worktree, by_id = agent.context.worktree, dict[str, ToolResult]()
    writes_before = worktree.writes

    def done(result: ToolResult) -> None:
        agent.history.append(result)
        by_id[result.call_id] = result

    await agent.toolbox.run(calls, done)
    results = [by_id[call.id] for call in calls]
    for hook in agent.hooks:
        await hook.after_turn(calls, results)
    commands = tuple(
        CommandResult(str(call.args.get("command")), result.is_error, result.text)
        for call, result in zip(calls, results, strict=True)
        if tool_name(call.name) == "shell"
    )
    if route := await agent.policy.after_turn(TurnEnded(worktree.writes > writes_before, commands)):
        from gearshift.agent.shifting import move

        await move(agent, route)


async def _veto(agent: Agent, answer: str) -> str | None:
    for hook in agent.hooks:
        if reason := await hook.stop(answer):
            return reason
    return None


def _has_mail(agent: Agent) -> bool:
    """Whether the user has sent a message that this agent should read. Only the lead reads them."""
    return agent.id == LEAD and bool(agent.task.inbox)


def _runnable(served: Served) -> tuple[ToolCall, ...]:
    """The reply's calls. Those of a cut-off reply are all marked, whole or not, so that none of them runs."""
    if served.reply.outcome == "length":
        return tuple(replace(call, error=_CUT_CALL) for call in served.reply.calls)
    return served.reply.calls


def _unusable(served: Served) -> UnusableRepliesError:
    if served.reply.outcome == "length":
        problem = _("{model} keeps running into its output limit.")
        advice = _("Split the task, or try another model.")
    elif served.reply.calls:
        problem, advice = _("{model} keeps writing tool calls that cannot be read."), _("Try another model.")
    else:
        problem, advice = (
            _("{model} keeps giving empty replies."),
            _("Reword the task, or try another model."),
        )
    return UnusableRepliesError(problem.format(model=served.call.model), advice)
