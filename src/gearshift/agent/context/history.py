"""A conversation as the next request will hold it: the log, with its checkpoints applied."""

import time
from bisect import bisect_left
from collections import deque
from itertools import count, pairwise

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from gearshift.catalog.caching import SURELY_CACHED
from gearshift.catalog.model import Model
from gearshift.messages import Assistant, CacheTtl, Message, ToolResult, Topic, User
from gearshift.routing.forecast import Outlook, Reader, middle
from gearshift.store.entries import Checkpoint, Entry, Prefix, Turn
from gearshift.store.log import SessionLog
from gearshift.text import CHARS_PER_TOKEN

_IMAGE_CHARS = 1600 * CHARS_PER_TOKEN
_PACE_TURNS = 10
_USUAL_GROWTH, _USUAL_OUTPUT, _USUAL_SECONDS = 800, 250, 10.0
_MISSES = 3  # turns in a row, after which a cache is taken not to work
_UNKNOWN_OUTCOME = "Interrupted, outcome unknown. It was not run again; check before you repeat it."


def size(message: Message) -> int:
    """A message's size in characters, without its reasoning."""
    if isinstance(message, Assistant):
        return len(message.text) + sum(len(c.name) + len(msgspec.json.encode(c.args)) for c in message.calls)
    return len(message.text) + (_IMAGE_CHARS * len(message.images) if isinstance(message, ToolResult) else 0)


class _Held(Struct, frozen=True):
    """How much of the conversation a model was last sent, when, and under which checkpoint."""

    tokens: int
    time: float
    rewrites: int


class History:
    """The messages of one conversation, their size, and which models have them cached.

    With no log it lives in memory, as a worker's does. `numbers` holds each message's entry number, and
    `turns` the position of each reply. `rewrites` counts checkpoints, and `pruned_turns` is how many of
    the oldest turns have been pruned. A checkpoint touches only what has changed since the one before it, so
    loading takes time in proportion to the log.
    """

    def __init__(self, log: SessionLog | None = None, prefix: Prefix | None = None) -> None:
        self.prefix = Prefix()
        self.messages: list[Message] = []
        self.numbers: list[int] = []
        self.turns: list[int] = []
        self.rewrites = self.pruned_turns = self.damaged = 0
        self.chars = 0
        self._log = log
        self._unlogged = count(1)
        self._tokens_per_char = 1 / CHARS_PER_TOKEN
        self._counted = (0, 0)  # the provider's last count, and the characters that it covered
        self._held: dict[str, _Held] = {}
        self._misses: dict[str, int] = {}
        self._recent: deque[Turn] = deque(maxlen=_PACE_TURNS)
        self._sizes: list[int] = []
        self._fixed = self._settled = self._reasoning = 0  # characters of the prefix, pruned turns, reasoning
        self._stale_turns = 0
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

    def note(self, text: str, states: tuple[Topic, str] | None = None) -> None:
        """Tell the model something, in a message of its own."""
        self.append(User(f"[{text}]", "note", states))

    def told(self, topic: Topic) -> str | None:
        """The value in the latest note on a topic that the model can still see."""
        for message in reversed(self.messages):
            if isinstance(message, User) and message.states and message.states[0] == topic:
                return message.states[1]
        return None

    def answer_open_calls(self) -> None:
        """Give a result to each call of the last reply that a dead process left without one."""
        if not self.turns:
            return
        reply, *rest = self.messages[self.turns[-1] :]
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

    @property
    def settled(self) -> int:
        """How many tokens at the start of the prompt no pruning will change."""
        return self.to_tokens(self._fixed + self._settled)

    def turn(self, n: int) -> list[Message]:
        """A reply, and all that follows it up to the next one."""
        return self.messages[self.turns[n] : self.turns[n + 1] if n + 1 < len(self.turns) else None]

    def warm(self, model: Model, ttl: CacheTtl, *, alone: bool = False) -> int:
        """How many tokens of the next prompt a model should have cached; if `alone`, had it served all."""
        return self._reader(model, self.last_model if alone else model.handle).warm(ttl)

    def counted(self, model: Model) -> int:
        """The size that a model gave its last prompt, if the history has only grown since; otherwise 0."""
        held = self._held.get(model.handle)
        return held.tokens if held and held.rewrites == self.rewrites else 0

    def reader(self, model: Model) -> Reader:
        """A model with what it has cached. One that keeps billing for whole prompts has no cache."""
        if model.unmetered is None and self._misses.get(model.handle, 0) >= _MISSES:
            return Reader(replace(model, cache=None))
        return self._reader(model, model.handle)

    def fits(self, model: Model, more: int = 0) -> bool:
        """Whether a model has room for the conversation, `more` characters and a reply.

        One whose window is unknown is taken to have room.
        """
        return not model.context_window or self.tokens + self.to_tokens(more) <= room(model.context_window)

    def outlook(self, ttl: CacheTtl) -> Outlook:
        """The conversation's size, and the pace of its latest turns."""
        steps = [(a, b) for a, b in pairwise(self._recent) if b.usage.prompt > a.usage.prompt]
        if not steps:
            return Outlook(self.tokens, _USUAL_GROWTH, _USUAL_OUTPUT, _USUAL_SECONDS, ttl)
        growth = middle([b.usage.prompt - a.usage.prompt for a, b in steps])
        output = middle([a.usage.output for a, _b in steps])
        return Outlook(self.tokens, growth, output, middle([b.time - a.time for a, b in steps]), ttl)

    def _reader(self, model: Model, handle: str | None) -> Reader:
        held = self._held.get(handle or "")
        return Reader(model, held.tokens, time.time() - held.time) if held else Reader(model)

    def _apply(self, number: int, entry: Entry) -> None:
        if isinstance(entry, Checkpoint):
            self._rewrite(entry)
            return
        message = entry.reply if isinstance(entry, Turn) else entry
        added = size(message)
        self._sizes.append(added)
        if isinstance(entry, Turn):
            self.turns.append(len(self.messages))
            if entry.usage.prompt and self.chars:
                self._count(entry)
            if entry.reply.native:  # its reasoning is replayed, and only the output count shows how much
                most = len(msgspec.json.encode(entry.reply.native.blocks))
                reasoning = max(0, min(most, round(entry.usage.output / self._tokens_per_char) - added))
                self._reasoning += reasoning
                added += reasoning
        self.messages.append(message)
        self.numbers.append(number)
        self.chars += added

    def _count(self, turn: Turn) -> None:
        """Learn the prompt's size and the state of the cache from what the provider counted."""
        usage, held = turn.usage, self._held.get(turn.model)
        self._counted = (usage.prompt, self.chars)
        self._tokens_per_char = min(1 / 2, max(1 / 5, usage.prompt / self.chars))
        if usage.cache_read:
            self._misses[turn.model] = 0
        elif held and held.tokens >= SURELY_CACHED and not usage.cache_write:
            self._misses[turn.model] = self._misses.get(turn.model, 0) + 1
        self._held[turn.model] = _Held(usage.prompt, turn.time, self.rewrites)
        self._recent.append(turn)

    def _rewrite(self, checkpoint: Checkpoint) -> None:
        # A pruning leaves the settled part cached, for the models that have been sent it as it is now.
        self._held = {
            handle: replace(held, tokens=min(held.tokens, self.settled))
            for handle, held in self._held.items()
            if checkpoint.reason == "pruning" and held.rewrites == self.rewrites
        }
        for number, stub in checkpoint.stubs.items():
            at = bisect_left(self.numbers, number)
            if self.numbers[at : at + 1] == [number] and type(stub) is type(self.messages[at]):
                self.chars += size(stub) - self._sizes[at]
                self.messages[at], self._sizes[at] = _stale(stub), size(stub)
        for at in self.turns[self._stale_turns :]:
            self.messages[at] = _stale(self.messages[at])
        self.chars -= self._reasoning
        if checkpoint.whole_from is not None:
            self._settle(bisect_left(self.turns, bisect_left(self.numbers, checkpoint.whole_from)))
        if checkpoint.start is not None:
            self._replace_start(bisect_left(self.numbers, checkpoint.start), checkpoint.head)
        if prefix := checkpoint.prefix:
            fixed = len(prefix.instructions + prefix.routes) + len(msgspec.json.encode(prefix.tools))
            self.prefix, self._fixed, self.chars = prefix, fixed, self.chars + fixed - self._fixed
        self.rewrites, self._stale_turns = self.rewrites + 1, len(self.turns)
        self._counted, self._reasoning = (0, 0), 0

    def _settle(self, turns: int) -> None:
        """Note that this many turns are pruned for good, and anchor the cache where they end."""
        if self.pruned_turns < turns < len(self.turns):
            start, end = self.turns[self.pruned_turns] if self.pruned_turns else 0, self.turns[turns]
            self._settled += sum(self._sizes[start:end])
            self.pruned_turns = turns
            if isinstance(reply := self.messages[end], Assistant):
                self.messages[end] = replace(reply, anchor=True)

    def _replace_start(self, end: int, head: tuple[User, ...]) -> None:
        self.numbers[:end] = range(-len(head), 0)
        self.messages[:end] = head
        self._sizes[:end] = map(size, head)
        self.turns = [at for at, message in enumerate(self.messages) if isinstance(message, Assistant)]
        self.chars = self._fixed + sum(self._sizes)
        self.pruned_turns = self._settled = 0


def room(window: int) -> int:
    """The largest prompt that leaves space in a window for a reply."""
    return window - min(window // 8, 32_000)


def _stale(message: Message) -> Message:
    return replace(message, stale=True) if isinstance(message, Assistant) and not message.stale else message
