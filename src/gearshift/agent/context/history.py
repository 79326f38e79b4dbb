"""A conversation as the next request will hold it: the log, with its checkpoints applied."""

import time
from bisect import bisect_left
from collections import deque
from collections.abc import Iterable
from itertools import count, pairwise

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from gearshift.catalog.caching import SURELY_CACHED
from gearshift.catalog.model import Model
from gearshift.messages import Assistant, CacheTtl, Effort, Message, ToolResult, Topic, User
from gearshift.routing.forecast import Outlook, Reader, middle
from gearshift.store.entries import Checkpoint, Entry, Prefix, Turn
from gearshift.store.log import SessionLog
from gearshift.text import CHARS_PER_TOKEN, tool_name

_IMAGE_CHARS = 1600 * CHARS_PER_TOKEN
_PACE_TURNS = 10
_SHORTEST_CACHE_SECONDS = 300
_USUAL_GROWTH, _USUAL_OUTPUT, _USUAL_SECONDS = 800, 250, 10.0
MISSES = 3
"""After this many large turns in a row with no read, a cache is taken not to work."""
_IMAGE_SET_ASIDE = "[The provider rejected an image, so it was left out.]"
_UNKNOWN_OUTCOME = "Interrupted, outcome unknown. It was not run again; check before you repeat it."


def size(message: Message) -> int:
    """A message's size in characters, without its reasoning."""
    if isinstance(message, Assistant):
        return len(message.text) + sum(len(c.name) + len(msgspec.json.encode(c.args)) for c in message.calls)
    return len(message.text) + _IMAGE_CHARS * len(message.images)


class _Held(Struct, frozen=True):
    """How much of the conversation a model was last sent, when, and under which checkpoint."""

    tokens: int
    time: float
    rewrites: int


class _Misses(Struct):
    """How many large turns in a row read nothing from a model's cache, and how many also wrote nothing."""

    unread: int = 0
    uncached: int = 0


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
        self.efforts: dict[str, Effort | None] = {}
        """The effort that each model was last asked for."""
        self._log = log
        self._unlogged = count(1)
        self._tokens_per_char = 1 / CHARS_PER_TOKEN
        self._counted = (0, 0)  # the provider's last count, and the characters that it covered
        self._held: dict[str, _Held] = {}
        self._misses: dict[str, _Misses] = {}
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

    def task_turns(self) -> list[Message]:
        """The messages from the first reply of the current task on."""
        return self.messages[self._first_reply_of_task() :]

    def replace_task_turns(self, brief: str) -> None:
        """Put a brief in place of the current task's turns. The user's messages and the skills stay."""
        at = self._first_reply_of_task()
        tail = (*lasting(self.messages[at:]), User(f"[{brief}]", "note"))
        end = self.numbers[at] if at < len(self.numbers) else self.numbers[-1] + 1
        self.append(Checkpoint("shift", end=end, tail=tail))

    def set_images_aside(self, *, only_new: bool) -> int:
        """Take images out of the conversation: all, or those since the last reply. Returns how many."""
        start = self.turns[-1] if only_new and self.turns else 0
        stubs: dict[int, Message] = {}
        images = 0
        for number, message in zip(self.numbers[start:], self.messages[start:], strict=True):
            if not isinstance(message, Assistant) and message.images:
                stubs[number] = replace(message, text=f"{message.text}\n{_IMAGE_SET_ASIDE}", images=())
                images += len(message.images)
        if stubs:
            self.append(Checkpoint("images", stubs=stubs))
        return images

    def refreshed(self, model: Model, when: float) -> None:
        """Note that a model's cache of this conversation was kept alive."""
        if held := self._held.get(model.handle):
            self._held[model.handle] = replace(held, time=when)

    def unread_turns(self, model: Model) -> int:
        """For how many large turns in a row a model has read nothing from its cache."""
        return self._misses.get(model.handle, _Misses()).unread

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
        if model.unmetered is None and self._misses.get(model.handle, _Misses()).uncached >= MISSES:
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

    def _first_reply_of_task(self) -> int:
        at = bisect_left(self.turns, task_start(self.messages))
        return self.turns[at] if at < len(self.turns) else len(self.messages)

    def _reader(self, model: Model, handle: str | None) -> Reader:
        held = self._held.get(handle or "")
        return Reader(model, held.tokens, time.time() - held.time) if held else Reader(model)

    def _apply(self, number: int, entry: Entry) -> None:
        if isinstance(entry, Checkpoint):
            self._rewrite(number, entry)
            return
        message = entry.reply if isinstance(entry, Turn) else entry
        added = size(message)
        self._sizes.append(added)
        if isinstance(entry, Turn):
            self.turns.append(len(self.messages))
            self.efforts[entry.model] = entry.effort
            if entry.usage.prompt and self.chars:
                self._count(entry)
            if entry.reply.native:  # its reasoning is replayed, and only the output count shows how much
                most = len(msgspec.json.encode(entry.reply.native.blocks))
                reasoning = max(0, min(most, round(entry.usage.output / self._tokens_per_char) - added))
                self._reasoning += reasoning
                added += reasoning
        elif isinstance(entry, User) and entry.effort_change:
            self.efforts[entry.effort_change.model] = entry.effort_change.after
        self.messages.append(message)
        self.numbers.append(number)
        self.chars += added

    def _count(self, turn: Turn) -> None:
        """Learn the prompt's size and the state of the cache from what the provider counted."""
        usage, held = turn.usage, self._held.get(turn.model)
        self._counted = (usage.prompt, self.chars)
        self._tokens_per_char = min(1 / 2, max(1 / 5, usage.prompt / self.chars))
        misses = self._misses.setdefault(turn.model, _Misses())
        was_sent = held is not None and held.tokens >= SURELY_CACHED
        if usage.cache_read:
            misses.unread = misses.uncached = 0
        elif usage.prompt >= SURELY_CACHED or was_sent:
            is_recent = held is not None and was_sent and turn.time - held.time < _SHORTEST_CACHE_SECONDS
            misses.unread = misses.unread + 1 if is_recent else 1
            misses.uncached += was_sent and not usage.cache_write
        self._held[turn.model] = _Held(usage.prompt, turn.time, self.rewrites)
        self._recent.append(turn)

    def _rewrite(self, own_number: int, checkpoint: Checkpoint) -> None:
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
            head = checkpoint.head
            self._splice(slice(bisect_left(self.numbers, checkpoint.start)), head, range(-len(head), 0))
        if checkpoint.end is not None:
            tail = checkpoint.tail
            self._splice(
                slice(bisect_left(self.numbers, checkpoint.end), None), tail, [own_number] * len(tail)
            )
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

    def _splice(self, part: slice, messages: tuple[User, ...], numbers: Iterable[int]) -> None:
        self.numbers[part] = numbers
        self.messages[part] = messages
        self._sizes[part] = map(size, messages)
        self.turns = [at for at, message in enumerate(self.messages) if isinstance(message, Assistant)]
        self.chars = self._fixed + sum(self._sizes)
        self.pruned_turns = self._settled = 0


def task_start(messages: list[Message]) -> int:
    """Where the current task's message is."""
    for at in reversed(range(len(messages))):
        if isinstance(message := messages[at], User) and message.kind == "task":
            return at
    return 0


def lasting(messages: list[Message]) -> tuple[User, ...]:
    """What must outlive a summary or a brief: the user's own messages, and the skills that were loaded."""
    kept: list[User] = []
    for message in messages:
        if isinstance(message, User) and message.kind in ("task", "message", "skill"):
            kept.append(message)
        elif isinstance(message, ToolResult) and tool_name(message.name) == "skill" and not message.is_error:
            kept.append(User(message.text, "skill"))
    return tuple(kept)


def room(window: int) -> int:
    """The largest prompt that leaves space in a window for a reply."""
    return window - min(window // 8, 32_000)


def _stale(message: Message) -> Message:
    return replace(message, stale=True) if isinstance(message, Assistant) and not message.stale else message
