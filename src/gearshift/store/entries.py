"""The records of a session's log. The log is only ever appended to."""

from typing import Literal

from msgspec import Struct

from gearshift.messages import Assistant, Effort, Message, ToolResult, ToolSpec, Usage, User


class Turn(Struct, frozen=True, tag="turn"):
    """A reply, with the gear that was asked, when it was asked, and what it counted."""

    reply: Assistant
    model: str
    time: float
    usage: Usage
    effort: Effort | None = None


class Prefix(Struct, frozen=True):
    """What precedes the messages in every request.

    `routes` names the starting `model` and the tiers. It is kept as first written, since a new price or
    listing is not worth a cold cache.
    """

    instructions: str = ""
    routes: str = ""
    tools: tuple[ToolSpec, ...] = ()
    model: str | None = None


class Checkpoint(Struct, frozen=True, tag="checkpoint", omit_defaults=True):
    """A rewrite of what requests hold from here on. It ends all prefix-bound reasoning.

    `stubs` replaces messages by their entry number, and `whole_from` is the first reply that was too recent
    for one. `head` stands for
    all the messages before `start`, and `tail` for all those from `end` on.
    """

    reason: Literal["prefix", "pruning", "compaction", "reasoning", "shift", "images"]
    prefix: Prefix | None = None
    stubs: dict[int, Message] = {}
    start: int | None = None
    head: tuple[User, ...] = ()
    whole_from: int | None = None
    end: int | None = None
    tail: tuple[User, ...] = ()


Entry = User | Turn | ToolResult | Checkpoint
