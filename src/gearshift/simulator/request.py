"""A model call, read into terms that all protocols share."""

from bisect import bisect_right
from collections.abc import Mapping
from decimal import Decimal
from functools import cached_property
from hashlib import sha256
from itertools import accumulate
from typing import Any, Literal

from msgspec import Struct

from gearshift.simulator.billing import Charge, Usage

CHARS_PER_TOKEN = 4
IMAGE_TOKENS = 1000
_SIZE_BY_UTF8_LENGTH = {1: 1, 2: 2, 3: 4, 4: 8}

Json = dict[str, Any]
Role = Literal["system", "user", "assistant"]
Kind = Literal["tool", "text", "image", "thinking", "call", "result", "effort"]


def tokens(characters: int) -> int:
    """The tokens that this many characters of ASCII take."""
    return -(-characters // CHARS_PER_TOKEN)


def text_size(text: str) -> int:
    """How many characters of ASCII would take as many tokens as this text.

    A character takes half a token in Cyrillic, Greek or Arabic, one in Japanese or Thai, and two as an emoji.
    """
    if text.isascii():
        return len(text)
    return sum(_SIZE_BY_UTF8_LENGTH[len(character.encode(errors="replace"))] for character in text)


def cut_to(text: str, size: int) -> str:
    """The longest start of a text whose `text_size` is at most `size`."""
    return text[: bisect_right(list(accumulate(map(text_size, text[: max(0, size)]))), size)]


class Block(Struct, gc=False):
    """One piece of a prompt. Tool definitions have the role `system`, and results the role `user`."""

    role: Role
    kind: Kind
    text: str
    size: int
    """The `text_size` of its content."""
    id: str = ""
    """A call's id, on the call and its result; a thinking block's signature; an image's digest."""
    name: str = ""
    marker: int = 0
    """The lifetime in seconds of a cache marker on this block."""
    source: str = ""
    """A tool's schema as JSON, or an image's data in base64."""


class Request:
    """One accepted model call. `usage` and `cost` are filled in once the script has answered it.

    `effort` is the effort in force: the latest change that applies in the conversation, else the request's.
    """

    def __init__(
        self,
        provider: str,
        protocol: str,
        model: str,
        body: Json,
        headers: Mapping[str, str],
        blocks: list[Block],
    ) -> None:
        self.provider = provider
        self.protocol = protocol
        self.model = model
        self.body = body
        self.headers = headers
        self.blocks = blocks
        self.effort: str | None = None
        self.keep_alive = False
        """Whether the call only refreshes the cache. It takes no step of the script."""
        self.charge = Charge(Usage())

    def __repr__(self) -> str:
        return f"<Request {self.provider}:{self.model}, {len(self.blocks)} blocks, {self.usage}>"

    @property
    def system(self) -> str:
        """The system prompt."""
        return "\n".join(b.text for b in self.blocks if b.role == "system" and b.kind == "text")

    @property
    def tools(self) -> list[str]:
        """The names of the tools on offer."""
        return [b.name for b in self.blocks if b.kind == "tool"]

    @property
    def text(self) -> str:
        """All the text: tool definitions, system prompt, messages, arguments and results."""
        return "\n".join(b.text for b in self.blocks if b.kind != "effort")

    @property
    def results(self) -> list[str]:
        """The text of each tool result, oldest first."""
        return [b.text for b in self.blocks if b.kind == "result"]

    @property
    def last(self) -> str:
        """The newest tool result, or an empty string."""
        return next((b.text for b in reversed(self.blocks) if b.kind == "result"), "")

    @property
    def usage(self) -> Usage:
        """The token counts of this call."""
        return self.charge.usage

    @property
    def cost(self) -> Decimal | None:
        """What this call cost in USD, or None when its model has no known price."""
        return self.charge.cost

    def extends(self, earlier: "Request") -> bool:
        """Whether `earlier`'s prompt is an exact prefix of this one, apart from cache markers."""
        return self.digests[len(earlier.blocks) : len(earlier.blocks) + 1] == earlier.digests[-1:]

    @cached_property
    def digests(self) -> list[bytes]:
        """At index n, a fingerprint of the first n blocks."""
        running = sha256()
        digests = [running.digest()]
        for b in self.blocks:
            running.update(f"{b.role} {b.kind} {b.id} {b.name} {len(b.text)} {b.text}".encode())
            digests.append(running.digest())
        return digests

    @cached_property
    def lengths(self) -> list[int]:
        """At index n, the tokens in the first n blocks."""
        return [tokens(size) for size in accumulate((b.size for b in self.blocks), initial=0)]
