"""What every protocol's decoder shares: the parts of a reply as they arrive, and the finished `Reply`."""

import os
from abc import ABC, abstractmethod
from decimal import Decimal
from typing import Any, Literal

from msgspec.structs import replace

from gearshift.errors import ProviderError
from gearshift.events import Emit, Text, Thinking
from gearshift.i18n import _
from gearshift.messages import Json, Native, Refusal, Reply, ToolCall, Usage
from gearshift.providers.codec import dumps, joined, loads, storable, word
from gearshift.providers.handoff import CALL, TEXT
from gearshift.providers.transport import MAX_REPLY, too_large

Stop = Literal["end", "length", "refusal", "guardrail"]
Kind = Literal["text", "call", "thought"]

MAX_DEPTH = 64
CUT_OFF = (
    "Not run: the reply was cut off before its tool calls were complete. "
    "Make the call again, in smaller pieces if it was large."
)


class Stream:
    """What has arrived so far of one attempt. The gateway reads it when the attempt fails or is cancelled.

    `accepted` says that the provider may bill, since it got the request and has not rejected it. `chars`
    counts text, reasoning and arguments. `usage`, `model` and `price_factor` are the latest that the reply
    gave.
    """

    def __init__(self, emit: Emit | None = None) -> None:
        self.emit = emit
        self.accepted = False
        self.chars = 0
        self.usage: Usage | None = None
        self.model: str | None = None
        self.price_factor = Decimal(1)


class PartDraft:
    """One part of a reply while it arrives: text, a call, or a thought (any block that only its maker reads).

    `extra` is what must go back with text or a call; for a thought it is the block itself.
    """

    __slots__ = ("args", "extra", "id", "kind", "name", "pieces")

    def __init__(self, kind: Kind, extra: Json) -> None:
        self.kind = kind
        self.extra = extra
        self.pieces: list[str] = []
        self.id: object = None
        self.name: object = None
        self.args: object = None  # for servers that send arguments whole


class Decoder(ABC):
    """Builds one reply from a protocol's events, or from its whole body.

    `stop` is set once the reply is known to be complete, and `done` once nothing more will come.
    `writing` says that the latest content was text, and not a thought or a call, which can take long unseen.
    `for_an_hour` says how the request asked to be cached, for gateways that do not split writes by lifetime.
    """

    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        self.for_an_hour = False
        self.parts: list[PartDraft] = []
        self.stop: Stop | None = None
        self.done = False
        self.refusal: Refusal | None = None
        self.cost: Decimal | None = None
        self.size = 0
        self.writing = False
        self._unshown: list[tuple[Kind, list[str]]] = []

    @abstractmethod
    def feed(self, event: Json) -> None:
        """Take one event, or a whole reply."""

    def end(self) -> None:
        """Take the mark that ends a stream."""
        self.done = True

    def block(self, thought: PartDraft) -> Json | None:
        """A thought as it must be replayed, or None when it should not be."""
        return thought.extra or None

    def open(self, kind: Kind, extra: Json | None = None) -> PartDraft:
        """Begin the next part."""
        self.hold(64 + (len(dumps(extra)) if extra else 0))
        self.parts.append(part := PartDraft(kind, extra or {}))
        return part

    def latest(self, kind: Kind) -> PartDraft:
        """The part that more of this kind continues."""
        return self.parts[-1] if self.parts and self.parts[-1].kind == kind else self.open(kind)

    def call(self, id: object, name: object, args: object = None, extra: Json | None = None) -> PartDraft:
        """Begin a call."""
        part = self.open("call", extra)
        part.id, part.name = id, name
        self.arguments(part, args)
        return part

    def arguments(self, part: PartDraft, args: object) -> None:
        """Add to a call's arguments: a piece of JSON text, or all of them as a value."""
        if isinstance(args, str):
            self.add(part, args)
        elif args is not None:
            part.args = args
            self.arrived("call", dumps(args).decode())

    def add(self, part: PartDraft, text: str | None) -> None:
        """Add a piece to a part."""
        if text:
            part.pieces.append(text)
            self.arrived(part.kind, text)

    def arrived(self, kind: Kind, text: str) -> None:
        """Count a piece of output, and queue it to be shown."""
        self.stream.chars += len(text)
        self.hold(len(text))
        self.writing = kind == "text"
        if kind != "call":
            if not self._unshown or self._unshown[-1][0] != kind:
                self._unshown.append((kind, []))
            self._unshown[-1][1].append(text)

    def hold(self, size: int) -> None:
        """Count content against the limit. Envelopes are not counted: they can be many times its size."""
        self.size += size
        self.writing = False
        if self.size > MAX_REPLY:
            raise too_large()

    def named(self, model: object) -> None:
        """Note the model that the reply names."""
        if model and model != self.stream.model:
            self.stream.model = word(model)

    def deltas(self) -> list[Text | Thinking]:
        """What has arrived for people to read since the last time, in as few events as possible."""
        queued, self._unshown = self._unshown, []
        return [(Text if kind == "text" else Thinking)(joined(pieces)) for kind, pieces in queued]

    def reply(self, provider: str, protocol: str, model: str) -> Reply:
        """The finished reply. One that never reached its end is a failure, whatever it holds."""
        if self.stop is None:
            raise ProviderError(_("The connection closed before the reply was complete."), "transient")
        reply = Reply(
            outcome=self.stop,
            model=self.stream.model,
            usage=self.stream.usage,
            reported_cost=self.cost,
            price_factor=self.stream.price_factor,
        )
        if self.stop in ("refusal", "guardrail"):
            masked = [
                joined(part.pieces) for part in self.parts if part.kind == "text" and self.stop != "refusal"
            ]
            return replace(reply, text="".join(masked), refusal=self.refusal or Refusal())
        texts: list[str] = []
        calls = CallCollector()
        blocks: list[Json] = []
        for part in self.parts:
            if part.kind == "thought":
                blocks += filter(None, [self.block(part)])
            elif part.kind == "call":
                if calls.add(part.id, part.name, joined(part.pieces) or part.args):
                    blocks.append({CALL: len(calls.made) - 1, **part.extra})
            elif text := joined(part.pieces):
                texts.append(text)
                blocks.append({TEXT: len(text), **part.extra})
        return replace(
            reply,
            outcome="tool_calls" if calls.made and self.stop == "end" else self.stop,
            text="".join(texts),
            calls=calls.finish(cut=self.stop == "length"),
            native=Native(provider, protocol, model, storable(_lean(blocks, len(texts)))),
        )


class CallCollector:
    """Collects a reply's tool calls, with unique ids and no repeats. It never repairs arguments."""

    def __init__(self) -> None:
        self.made: list[ToolCall] = []
        self._seen: set[tuple[str, str, bytes]] = set()
        self._ids: set[str] = set()
        self._cut = False

    def add(self, id: object, name: object, args: object, error: str | None = None) -> bool:
        """Take a call whose arguments are JSON text or a value. False when it only repeats an earlier one."""
        given, tool = word(id), word(name) or ""
        parsed, self._cut = {}, False
        try:
            parsed = _object(args)
        except (ValueError, RecursionError) as cause:
            error = f"Not run: the arguments are not a valid JSON object ({cause}). Make the call again."
            self._cut = _ends_early(cause)
        if given:
            if (key := (given, tool, dumps(dict(sorted(parsed.items()))))) in self._seen:
                return False
            self._seen.add(key)
        unique = given if given and given not in self._ids else f"call_{os.urandom(8).hex()}"
        self._ids.add(unique)
        self.made.append(ToolCall(unique, tool, parsed, error))
        return True

    def finish(self, *, cut: bool) -> tuple[ToolCall, ...]:
        """The calls. None may run if the reply was cut off, which OpenRouter does not always admit."""
        return tuple(replace(call, error=CUT_OFF) if cut or self._cut else call for call in self.made)


def _object(args: Any) -> Json:
    if isinstance(args, str):
        args = loads(args) if args.strip() else None
    if args is None:
        return {}
    if not isinstance(args, dict):
        raise ValueError(f"found a {type(args).__name__}")
    level: list[Any] = [args]
    for _depth in range(MAX_DEPTH):
        inner = (item for value in level for item in (value.values() if isinstance(value, dict) else value))
        if not (level := [item for item in inner if isinstance(item, dict | list)]):
            parsed: Json = storable(args)
            return parsed
    raise ValueError("nested too deeply")


def _ends_early(cause: Exception) -> bool:
    document = getattr(cause, "doc", None)
    if document is None:
        return False
    return str(cause).startswith("Unterminated") or getattr(cause, "pos", 0) >= len(document.rstrip())


def _lean(blocks: list[Json], texts: int) -> list[Json]:
    """Drop needless marks from the end. Text and calls without a mark are replayed last, in that order."""
    end = len(blocks)
    while end and blocks[end - 1].keys() == {CALL}:
        end -= 1
    if end and texts == 1 and blocks[end - 1].keys() == {TEXT}:
        end -= 1
    return blocks[:end]
