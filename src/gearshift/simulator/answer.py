"""Turns a scripted reply into the reply to one request: gives ids, applies the limit and counts tokens."""

from collections.abc import Callable, Iterator
from typing import Any, Literal

import msgspec
from msgspec import Struct

from gearshift.simulator.billing import Charge, Usage
from gearshift.simulator.request import CHARS_PER_TOKEN, Json, cut_to, text_size, tokens
from gearshift.simulator.script import Reply

Stop = Literal["end", "tool_calls", "length", "refusal"]


def compact(value: Any) -> str:
    """A value as JSON text."""
    return msgspec.json.encode(value).decode()


def json_object(text: str) -> Json | None:
    """The object that this text spells, if it spells one."""
    try:
        return msgspec.json.decode(text, type=dict)
    except msgspec.DecodeError:
        return None


def content_size(value: Any) -> int:
    """The `text_size` of a JSON value's keys and values, without its punctuation."""
    if isinstance(value, str):
        return text_size(value)
    if isinstance(value, dict):
        return sum(map(text_size, value)) + sum(map(content_size, value.values()))
    return sum(map(content_size, value)) if isinstance(value, list) else len(str(value))


class ComposedCall(Struct, frozen=True):
    """A tool call. `parsed` is None when `arguments` is not a JSON object."""

    id: str
    name: str
    arguments: str
    parsed: Json | None

    @property
    def size(self) -> int:
        """The `text_size` of its content."""
        return len(self.name) + content_size(self.arguments if self.parsed is None else self.parsed)


class ComposedReply(Struct):
    """A reply with everything decided, for a protocol to render."""

    reply: Reply
    number: int
    """This call's place among all the simulator's calls, from which ids are made."""
    model: str
    thinking: str
    text: str
    calls: list[ComposedCall]
    stop: Stop
    output: int
    charge: Charge = Charge(Usage())

    @property
    def usage(self) -> Usage:
        """The counts to report."""
        return self.charge.usage

    @property
    def reasoning(self) -> int:
        """The part of the output tokens that went on thinking."""
        return min(tokens(text_size(self.thinking)) + self.reply.unseen, self.usage.output)

    def pieces(self, text: str) -> Iterator[str]:
        """A text as the deltas of a stream."""
        size = self.reply.chunk or len(text) or 1
        return (text[start : start + size] for start in range(0, len(text), size))


def compose(
    reply: Reply, number: int, model: str, limit: int | None, call_id: Callable[[str, str], str]
) -> ComposedReply:
    """Produce unseen reasoning, thinking, text and calls, in that order, up to the output limit."""
    calls = []
    for index, scripted in enumerate(reply.calls):
        name, given = scripted[:2]
        arguments = given if isinstance(given, str) else compact(given)
        id_ = scripted[2] if len(scripted) == 3 else call_id(name, f"{number:04}{index}")
        calls.append(ComposedCall(id_, name, arguments, json_object(arguments)))
    thinking, text = reply.thinking, reply.text
    output = reply.unseen + tokens(text_size(thinking) + text_size(text) + sum(call.size for call in calls))
    stop: Stop = "length" if reply.cut else "tool_calls" if calls else "end"
    if limit is not None and output > limit:
        room = (limit - reply.unseen) * CHARS_PER_TOKEN
        thinking = cut_to(thinking, room)
        text = cut_to(text, room - text_size(thinking))
        calls = list(_calls_within(calls, room - text_size(thinking + text)))
        output, stop = limit, "length"
    stop = "refusal" if reply.refusal else stop
    return ComposedReply(reply, number, reply.model or model, thinking, text, calls, stop, output)


def _calls_within(calls: list[ComposedCall], room: int) -> Iterator[ComposedCall]:
    for call in calls:
        if call.size > room:
            if room > len(call.name):
                yield ComposedCall(call.id, call.name, cut_to(call.arguments, room - len(call.name)), None)
            return
        room -= call.size
        yield call
