"""The turns that the hand-off makes for one model, and that each wire adapter encodes."""

from collections.abc import Callable

from msgspec import Raw, Struct

from gearshift.messages import (
    Effort,
    Image,
    Json,
    ToolResult,
)

CAPTION = "The images from the tool results above:"


class TextPart(Struct, frozen=True, gc=False):
    """Text of a reply, never blank. `extra` is what its own provider attached to it."""

    text: str
    extra: Json


class CallPart(Struct, frozen=True, gc=False):
    """A call, with a name that every protocol accepts and an id that is unique in the request."""

    id: str
    name: str
    args: Json
    extra: Json


class OpaquePart(Struct, frozen=True, gc=False):
    """A block, such as signed reasoning, that is sent back unread to the provider that made it."""

    block: Json


ReplyPart = TextPart | CallPart | OpaquePart


class ModelTurn(Struct, frozen=True, gc=False):
    """A reply with text or calls. `own` says that the target model itself made it."""

    parts: list[ReplyPart]
    own: bool = False
    stale: bool = False
    anchor: bool = False
    encoded: list[Raw] = []


class UserTurn(Struct, frozen=True, gc=False):
    """One result for each call of the reply before it, in order, and then any messages.

    `images` are the user's, and those of results that were turned into text. `effort` is the level that
    applies from this turn on, where the model takes such a change inside the conversation.
    """

    results: list[ToolResult]
    texts: list[str]
    images: tuple[Image, ...] = ()
    effort: Effort | None = None
    encoded: list[Raw] = []

    def all_images(self) -> tuple[Image, ...]:
        """Every image of the turn, for protocols in which only a user message can hold one."""
        return (*(image for result in self.results for image in result.images), *self.images)

    def caption(self) -> list[str]:
        """The words that must lead `all_images` to say where they came from, if any."""
        return [CAPTION] if any(result.images for result in self.results) else []


WireTurn = UserTurn | ModelTurn
"""A turn is made for one model. The adapter keeps the turn's JSON in `encoded`, to reuse it."""


class EncodedHistory:
    """The JSON of a hand-off's turns, kept so that each request encodes only the turns that are new.

    `reasoning_ids` is for a protocol that may send each piece of reasoning only once, and `had_reasoning` for
    one that must send some with every reply after the first that has any.
    """

    def __init__(self) -> None:
        self.reasoning_ids: set[str] = set()
        self.had_reasoning = False
        self._messages: list[Raw] = []
        self._ends: list[int] = []
        self._last: WireTurn | None = None

    def messages(self, turns: list[WireTurn], encode: Callable[[int], list[Raw]]) -> list[object]:
        """A new list of all that `encode` makes of these turns, given the index of each."""
        # A hand-off keeps a turn only while it keeps all those before it. The final turn is always new.
        if (kept := len(self._ends)) and (kept >= len(turns) or turns[kept - 1] is not self._last):
            self._messages, self._ends, self.had_reasoning = [], [], False
            self.reasoning_ids.clear()
        for index in range(len(self._ends), len(turns) - 1):
            self._messages += encode(index)
            self._ends.append(len(self._messages))
            self._last = turns[index]
        return [*self._messages, *encode(len(turns) - 1)]

    def last_message_of(self, index: int) -> int:
        """Where a turn's last message is in the list that `messages` gave last."""
        return self._ends[index] - 1 if index < len(self._ends) else -1
