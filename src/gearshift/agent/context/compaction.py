"""Replaces the older part of a conversation with a summary. It loses detail, so it is a last resort."""

from functools import partial
from typing import Literal

import msgspec

from gearshift.agent.context.history import History, lasting, room, size, task_start
from gearshift.agent.task import Task
from gearshift.catalog.model import Model
from gearshift.errors import HandleError, ProviderError
from gearshift.events import LEAD, Notice
from gearshift.i18n import _
from gearshift.messages import Assistant, Message, Reply, ToolResult, User
from gearshift.models.approval import needs_approval
from gearshift.models.gear import Gear
from gearshift.models.handles.tiers import tier_model
from gearshift.routing.forecast import KEPT_TURNS
from gearshift.store.entries import Checkpoint
from gearshift.text import CHARS_PER_TOKEN, count, fair_length

_INSTRUCTION = """\
Above is the earlier part of a coding agent's conversation. Write the summary that will replace it, for \
the agent to carry on from: what the user asked for and ruled out, decisions made, files read and changed, \
commands and results that still matter, and what is left to do. Keep paths, names, errors and output:N \
names exact. Reply with the summary only."""
_TAIL_SHARE = 4  # at most a quarter of the conversation stays as it is
_SUMMARY_TOKENS = 8000

Compacted = Literal["shorter", "nothing to sum up", "failed"]
"""How a compaction ended. Unless it is `shorter`, the history is as it was."""


async def compact(
    task: Task, history: History, model: Model, *, shrink: float = 1.0, focus: str = "", agent: str = LEAD
) -> Compacted:
    """Compact a conversation that is on `model`.

    `shrink` scales down what the summariser is sent, for when an earlier try overflowed. `focus` is what
    the user wants the summary to dwell on.
    """
    start = _tail_start(history)
    old = history.messages[:start]
    kept = lasting(history.messages[task_start(history.messages) : start])
    if all(message in kept or (isinstance(message, User) and message.kind == "note") for message in old):
        return "nothing to sum up"
    before, transcript = history.tokens, [_line(message) for message in old]
    summariser = await _summariser(task, model, history.to_tokens(sum(map(len, transcript))))
    instruction = (
        f"{_INSTRUCTION}\nThe user asks you to keep this above all: {focus}"
        if focus.strip()
        else _INSTRUCTION
    )
    summary = partial(_summary, task, agent, transcript, instruction, shrink)
    cheaper = summariser.handle != model.handle  # a saving and not a need, so its failure ends nothing
    try:
        reply = await summary(summariser)
        failed = reply is not None and reply.outcome == "refusal"
    except ProviderError as error:
        if not cheaper:
            raise
        task.emit(Notice(str(error), "warning", agent=agent))
        reply, failed = None, True
    if cheaper and failed:
        summariser, reply = model, await summary(model)
    if reply is None:
        return "failed"
    head = (User(f"[Summary of the conversation so far]\n{reply.text.strip()}", "summary"), *kept)
    if reply.outcome != "end" or not reply.text.strip() or sum(map(size, head)) >= sum(map(size, old)):
        return "failed"
    first_kept = history.numbers[start] if start < len(history.numbers) else history.numbers[-1] + 1
    history.append(Checkpoint("compaction", start=first_kept, head=head))
    notice = _("Compacted the conversation from {before} to {after} tokens, on {model} via compaction.")
    task.emit(
        Notice(
            notice.format(before=count(before), after=count(history.tokens), model=summariser.handle),
            agent=agent,
        )
    )
    return "shorter"


async def _summary(
    task: Task, agent: str, transcript: list[str], instruction: str, shrink: float, model: Model
) -> Reply | None:
    """A model's summary of as much of the transcript as it has room for. None if that still overflows."""
    window = model.context_window
    most, limit = sum(map(len, transcript)), _SUMMARY_TOKENS
    if window:
        most, limit = min(most, room(window) * CHARS_PER_TOKEN * 3 // 4), min(limit, window // 8)
    prompt = "\n".join([*_fitted(transcript, int(most * shrink)), "", instruction])
    try:
        return (await task.ask(Gear(model), prompt, "compaction", limit, agent)).reply
    except ProviderError as error:
        if error.fault != "overflow":
            raise
        return None


def _tail_start(history: History) -> int:
    """Where the turns that stay word for word begin."""
    start, left = len(history.messages), sum(map(size, history.messages)) // _TAIL_SHARE
    for turn in reversed(history.turns[1:][-KEPT_TURNS:]):
        left -= sum(map(size, history.messages[turn:start]))
        if left < 0:
            break
        start = turn
    return start


async def _summariser(task: Task, model: Model, tokens: int) -> Model:
    """The cheap tier of the same provider, if it needs no approval and has room; else the model itself."""
    try:
        cheap = await tier_model(task.registry, "fast-cheap", model)
    except HandleError:
        return model
    if not cheap or (cheap.provider, cheap.local) != (model.provider, model.local):
        return model
    fits = not cheap.context_window or tokens <= room(cheap.context_window) * 3 // 4
    free = not needs_approval(task.registry, cheap, Gear(model))
    return cheap if fits and free and task.may_call(cheap) else model


def _line(message: Message) -> str:
    if isinstance(message, Assistant):
        calls = (f"\n-> {call.name} {msgspec.json.encode(call.args).decode()}" for call in message.calls)
        return f"AGENT: {message.text}{''.join(calls)}"
    if isinstance(message, ToolResult):
        name = f" (output:{message.output})" if message.output else ""
        return f"RESULT{name}: {message.text}"
    return f"USER: {message.text}"


def _fitted(lines: list[str], most: int) -> list[str]:
    """The lines within `most` characters in all: the longest are cut first, and equally."""
    share = fair_length([len(line) for line in lines], most)
    return [line if len(line) <= share else line[: max(0, share - 1)] + "…" for line in lines]
