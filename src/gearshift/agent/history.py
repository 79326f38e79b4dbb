"""A conversation as the next request will hold it: the log, with its checkpoints applied."""

import time
from collections import deque
from itertools import count, pairwise

import msgspec
from msgspec.structs import replace

from gearshift.catalog.model import Model
from gearshift.messages import Assistant, CacheTtl, Message, ToolResult, User
from gearshift.routing.quote import CACHE_SECONDS, Outlook
from gearshift.store.entries import Checkpoint, Entry, Prefix, Turn
from gearshift.store.sessions import SessionLog
from gearshift.text import CHARS_PER_TOKEN

_IMAGE_CHARS = 1600 * CHARS_PER_TOKEN
_PACE_TURNS = 10
_USUAL_GROWTH, _USUAL_OUTPUT, _USUAL_SECONDS = 800, 250, 10.0
_UNKNOWN_OUTCOME = "Interrupted, outcome unknown. It was not run again; check before you repeat it."


def size(message: Message) -> int:
    """A message's size in characters, without its reasoning."""
    if isinstance(message, Assistant):
        return len(message.text) + sum(len(c.name) + len(msgspec.json.encode(c.args)) for c in message.calls)
    return len(message.text) + (_IMAGE_CHARS * len(message.images) if isinstance(message, ToolResult) else 0)


class History:
    """The messages of one conversation, their size, and which models have them cached.

    With no log it lives in memory, as a worker's does. `numbers` holds each message's entry number, and
    `turns` the position of each reply. `rewrites` counts checkpoints, and `settled` the turns that there
    were at the last one.
    """

    def __init__(self, log: SessionLog | None = None, prefix: Prefix | None = None) -> None:
        self.prefix = Prefix()
        self.messages: list[Message] = []
        self.numbers: list[int] = []
        self.turns: list[int] = []
        self.rewrites = self.settled = self.damaged = 0
        self.chars = 0
        self._log = log
        self._unlogged = count(1)
        self._tokens_per_char = 1 / CHARS_PER_TOKEN
        self._counted = (0, 0)  # the provider's last count, and the characters that it covered
        self._cached: dict[str, Turn] = {}
        self._recent: deque[Turn] = deque(maxlen=_PACE_TURNS)
        self._sizes: dict[int, int] = {}
        for number, entry in log.entries() if log else ():
            if entry is None:
                self.damaged += 1
            else:
                self._apply(number, entry)
        if prefix:
            self.append(Checkpoint("prefix", prefix))

    def append(self, entry: Entry) -> None:
        """Commit an entry, then let it take effect."""
        self._apply(self._log.append(entry) if self._log else next(self._unlogged), entry)

    def note(self, text: str) -> None:
        """Tell the model something, in a message of its own."""
        self.append(User(f"[{text}]", "note"))

    def answer_open_calls(self) -> None:
        """Give a result to each call of the last reply that a dead process left without one."""
        reply, *rest = self.messages[self.turns[-1] :] if self.turns else [None]
        answered = {message.call_id for message in rest if isinstance(message, ToolResult)}
        for call in reply.calls if isinstance(reply, Assistant) else ():
            if call.id not in answered:
                self.append(ToolResult(call.id, call.name, _UNKNOWN_OUTCOME, is_error=True))

    @property
    def tokens(self) -> int:
        """An estimate of the next prompt: the provider's last count, and what has been added since."""
        tokens, chars = self._counted
        return max(tokens + self.to_tokens(self.chars - chars), self.to_tokens(self.chars))

    def to_tokens(self, chars: int) -> int:
        """Characters as tokens, at the rate that this conversation has shown."""
        return round(chars * self._tokens_per_char)

    @property
    def last_model(self) -> str | None:
        """The model that served the last turn."""
        return self._recent[-1].model if self._recent else None

    def warm(self, handle: str | None, ttl: CacheTtl) -> int:
        """How many tokens of the next prompt this model is known to have cached."""
        turn = self._cached.get(handle or "")
        return turn.usage.prompt if turn and time.time() - turn.time < CACHE_SECONDS[ttl] else 0

    def fits(self, model: Model, more: int = 0) -> bool:
        """Whether a model has room for the conversation, `more` characters and a reply. Unknown has."""
        return not model.context_window or self.tokens + self.to_tokens(more) <= room(model.context_window)

    def outlook(self, ttl: CacheTtl) -> Outlook:
        """The conversation's size, and the pace of its latest turns."""
        steps = [(a, b) for a, b in pairwise(self._recent) if b.usage.prompt > a.usage.prompt]
        if not steps:
            return Outlook(self.tokens, _USUAL_GROWTH, _USUAL_OUTPUT, _USUAL_SECONDS, ttl)
        growth = _middle([b.usage.prompt - a.usage.prompt for a, b in steps])
        output = _middle([a.usage.output for a, _b in steps])
        return Outlook(
            self.tokens, int(growth), int(output), _middle([b.time - a.time for a, b in steps]), ttl
        )

    def _apply(self, number: int, entry: Entry) -> None:
        if isinstance(entry, Checkpoint):
            self._rewrite(entry)
            return
        message = entry.reply if isinstance(entry, Turn) else entry
        self._sizes[number] = added = size(message)
        if isinstance(entry, Turn):
            self.turns.append(len(self.messages))
            if entry.usage.prompt and self.chars:
                self._counted = (entry.usage.prompt, self.chars)
                self._tokens_per_char = min(1 / 2, max(1 / 5, entry.usage.prompt / self.chars))
                self._cached[entry.model] = entry
                self._recent.append(entry)
            if entry.reply.native:  # its reasoning is replayed, and only the output count shows how much
                most = added + len(msgspec.json.encode(entry.reply.native.blocks))
                added = max(added, min(most, round(entry.usage.output / self._tokens_per_char)))
        self.messages.append(message)
        self.numbers.append(number)
        self.chars += added

    def _rewrite(self, checkpoint: Checkpoint) -> None:
        self.prefix = checkpoint.prefix or self.prefix
        view = dict(zip(self.numbers, self.messages, strict=True))
        fresh: dict[int, Message] = {
            number: stub for number, stub in checkpoint.stubs.items() if number in view
        }
        if checkpoint.start is not None:
            head = dict(enumerate(checkpoint.head, -len(checkpoint.head)))
            view = head | {number: message for number, message in view.items() if number >= checkpoint.start}
            fresh |= head
        self._sizes |= {number: size(message) for number, message in fresh.items()}
        self.numbers, self.messages = list(view), [_stale(m) for m in (view | fresh).values()]
        self.turns = [at for at, message in enumerate(self.messages) if isinstance(message, Assistant)]
        fixed = len(self.prefix.instructions + self.prefix.routes) + len(
            msgspec.json.encode(self.prefix.tools)
        )
        self.chars = fixed + sum(self._sizes[number] for number in self.numbers)
        self.rewrites, self.settled = self.rewrites + 1, len(self.turns)
        self._counted, self._cached = (0, 0), {}


def room(window: int) -> int:
    """The largest prompt that leaves space in a window for a reply."""
    return window - min(window // 8, 32_000)


def _stale(message: Message) -> Message:
    return replace(message, stale=True) if isinstance(message, Assistant) and not message.stale else message


def _middle(values: list[float]) -> float:
    return sorted(values)[len(values) // 2]
