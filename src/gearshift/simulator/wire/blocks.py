"""Making the blocks of a prompt, and the rules about them that several protocols share."""

import re
from collections.abc import Iterable, Iterator
from hashlib import sha256
from itertools import pairwise
from typing import Any

from msgspec.structs import replace

from gearshift.simulator.answer import compact, content_size, json_object
from gearshift.simulator.request import CHARS_PER_TOKEN, IMAGE_TOKENS, Block, Json, Role, text_size
from gearshift.simulator.wire.base import Rejected

NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")


def seal(*parts: object) -> str:
    """An opaque token that only these parts give. It is also valid base64, as some SDKs demand."""
    return sha256(repr(parts).encode()).hexdigest()[:16]


def matching(value: str, pattern: re.Pattern[str], field: str) -> str:
    """The value, if the vendor's pattern for that field allows it."""
    if not pattern.fullmatch(value):
        raise Rejected(f"{field}: String should match pattern '^{pattern.pattern}$', got {value!r}")
    return value


def only(fields: Json, allowed: frozenset[str], where: str) -> None:
    """Refuse fields that the vendor does not know."""
    if not allowed.issuperset(fields):
        raise Rejected(f"{where}{min(fields.keys() - allowed)}: Extra inputs are not permitted")


def parts_of(content: Any) -> list[Json]:
    """Content that may be a plain string, as a list of parts."""
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def text(role: Role, value: str) -> Block:
    """A piece of text."""
    if not isinstance(value, str):
        raise Rejected("text: Input should be a valid string")
    return Block(role, "text", value, text_size(value))


def image(role: Role, source: Any) -> Block:
    """An image, which counts the same whatever its size. Its source is in any protocol's form."""
    data = source
    while isinstance(data, dict):
        data = next((data[key] for key in ("data", "bytes", "url", "inlineData") if key in data), "")
    data = "" if data.startswith(("http:", "https:")) else data.rpartition(",")[2]
    return Block(role, "image", "", IMAGE_TOKENS * CHARS_PER_TOKEN, seal(source), source=data)


def thinking(value: str, signature: str = "") -> Block:
    """Reasoning that is sent back."""
    return Block("assistant", "thinking", value, text_size(value), signature)


def effort(level: str) -> Block:
    """A change of effort inside the conversation, which takes no tokens."""
    if level not in ("low", "medium", "high", "xhigh", "max"):
        raise Rejected(f"effort: Input should be 'low', 'medium', 'high', 'xhigh' or 'max', got {level!r}")
    return Block("user", "effort", level, 0)


def tool(name: str, description: str | None, schema: Json | None) -> Block:
    """A tool's definition."""
    if schema is not None and str(schema.get("type")).lower() != "object":
        raise Rejected(f"Invalid schema for tool '{name}': its type should be 'object'")
    words = f"{name} {description or ''}"
    size = text_size(words) + content_size(schema)
    source = "" if schema is None else compact(schema)
    return Block("system", "tool", f"{words} {source}", size, name=name, source=source)


def call(id_: str, name: str, arguments: Json) -> Block:
    """A tool call whose arguments travel as an object."""
    if not isinstance(arguments, dict):
        raise Rejected(f"The arguments of the call to '{name}' should be a valid dictionary")
    return Block("assistant", "call", compact(arguments), len(name) + content_size(arguments), id_, name)


def text_call(id_: str, name: str, arguments: str) -> Block:
    """A tool call whose arguments travel as JSON text."""
    parsed = json_object(arguments)
    if parsed is None:
        raise Rejected(f"The arguments of the call to '{name}' are not a valid JSON object")
    return Block("assistant", "call", arguments, len(name) + content_size(parsed), id_, name)


def result(id_: str, content: Iterable[Block]) -> Iterator[Block]:
    """A tool result, followed by the images in it."""
    inner = list(content)
    words = "\n".join(block.text for block in inner if block.kind == "text")
    marker = max((block.marker for block in inner), default=0)
    yield Block("user", "result", words, text_size(words), id_, marker=marker)
    yield from (replace(block, name=id_, marker=0) for block in inner if block.kind == "image")


def check_pairs(blocks: list[Block], unanswered: str, unasked: str) -> None:
    """Each call has its own id, and its result before anything else. The messages have `{}` for the ids."""
    seen: set[str] = set()
    waiting: dict[str, None] = {}
    answering = False
    for block in blocks:
        if block.kind == "result":
            if block.id not in waiting:
                raise Rejected(unasked.format(block.id))
            del waiting[block.id]
            answering = bool(waiting)
        elif waiting and (answering or block.role != "assistant"):
            if block.kind != "image" or not block.name:  # An image with a name is inside a result.
                break
        elif block.kind == "call":
            if block.id in seen:
                raise Rejected(f"Tool call ids must be unique: {block.id} is repeated")
            seen.add(block.id)
            waiting[block.id] = None
    if waiting:
        raise Rejected(unanswered.format(", ".join(waiting)))


def check_template(roles: list[str]) -> None:
    """What the strict chat templates of open models raise."""
    if "system" in roles[1:]:
        raise Rejected("System message must be at the beginning.")
    if any(role == following == "user" for role, following in pairwise(roles)):
        raise Rejected("Conversation roles must alternate user/assistant/user/assistant/...")
