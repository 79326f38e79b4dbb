"""The neutral conversation: what is stored, what a request holds and what a reply says."""

from decimal import Decimal
from typing import Any, Literal

from msgspec import Struct

Json = dict[str, Any]
Via = Literal[
    "session",
    "use",
    "skill",
    "refusal fallback",
    "outage fallback",
    "delegate",
    "task",
    "panel",
    "compaction",
    "shift",
    "relay",
    "retry",
    "keep-alive",
    "tune",
    "doctor",
]
Outcome = Literal["end", "tool_calls", "length", "refusal", "guardrail", "error", "interrupted"]
Effort = Literal["low", "medium", "high", "xhigh", "max"]
CacheTtl = Literal["5m", "1h"]
Topic = Literal["day", "model", "mode"]


class Usage(Struct, frozen=True):
    """Token counts of one call. The first four do not overlap; `cache_write_1h` is part of `cache_write`."""

    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0
    cache_write_1h: int = 0

    @property
    def prompt(self) -> int:
        """All the tokens that the model read."""
        return self.input + self.cache_read + self.cache_write


class ToolSpec(Struct, frozen=True, omit_defaults=True):
    """A tool as the model sees it. `parameters` is a JSON Schema, which is fitted to each provider.

    A tool with `only_for="gpt"` is offered only to the GPT models that were trained on `apply_patch`. Its
    calls may stay in the history whichever model reads it.
    """

    name: str
    description: str
    parameters: Json
    only_for: Literal["gpt"] | None = None


class ToolCall(Struct, frozen=True, omit_defaults=True):
    """A call in a reply, with an id that is unique in that reply.

    When its arguments could not be read, `args` is empty, `error` says why, and the call is never run.
    """

    id: str
    name: str
    args: Json
    error: str | None = None


class Image(Struct, frozen=True):
    """A picture that a tool returned or the user attached."""

    media_type: str
    data: bytes


class Native(Struct, frozen=True):
    """A reply's opaque provider data (reasoning, signatures, item ids), replayed only to its origin."""

    provider: str
    protocol: str
    model: str
    blocks: list[Json]


class EffortChange(Struct, frozen=True):
    """Marks where the effort asked of the model with this handle changes. None is its own effort."""

    model: str
    before: Effort | None
    after: Effort | None


class User(Struct, frozen=True, tag="user", omit_defaults=True):
    """Text in the user's role.

    A `task` starts a task and a `message` joins one. A `note` is from Gearshift, a `skill` is a skill's
    body, and a `summary` stands for compacted history. A note that `states` a topic's value holds until the
    next one on that topic. A note with an `effort_change` lets some models keep their cache.
    """

    text: str
    kind: Literal["task", "message", "note", "skill", "summary"] = "task"
    states: tuple[Topic, str] | None = None
    images: tuple[Image, ...] = ()
    effort_change: EffortChange | None = None


class Assistant(Struct, frozen=True, tag="assistant", omit_defaults=True):
    """A complete reply.

    `stale` is set on the way to a provider when a checkpoint has since rewritten the prefix. The text and
    the arguments may then have been pruned, and reasoning that was bound to the old prefix is left out.
    `anchor` is set on a reply before which a pruning ended. Later ones leave all that precedes it as it is,
    so that much is worth keeping cached.
    """

    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    native: Native | None = None
    stale: bool = False
    anchor: bool = False


class ToolResult(Struct, frozen=True, tag="result", omit_defaults=True):
    """The answer to a call of the latest reply. `output` numbers the whole output in the store."""

    call_id: str
    name: str
    text: str
    is_error: bool = False
    output: int | None = None
    images: tuple[Image, ...] = ()


Message = User | Assistant | ToolResult


class Request(Struct, frozen=True, kw_only=True):
    """One call, before it is rendered for a protocol.

    `max_tokens` of None means the model's usual limit, and 0 only keeps the prompt's cache alive. `cache` of
    None marks a one-shot call, which must not pay for cache writes. `cache_key` names the conversation, and
    is the same for all its requests. `credit_token` comes from a refusal of this same request.
    """

    system: str = ""
    tools: tuple[ToolSpec, ...] = ()
    messages: tuple[Message, ...]
    max_tokens: int | None = None
    effort: Effort | None = None
    cache: CacheTtl | None = None
    cache_key: str | None = None
    credit_token: str | None = None


class Refusal(Struct, frozen=True):
    """Why a provider stopped a reply.

    With `credit_token`, the same request sent to a fallback model has its cache writes billed as reads.
    """

    category: str | None = None
    explanation: str | None = None
    recommended_model: str | None = None
    credit_token: str | None = None


class Reply(Struct, frozen=True, kw_only=True):
    """What a provider answered.

    `model` is the id that the reply names. `usage` is None when the provider reported none.
    `reported_cost` is the provider's own figure, zero for a refusal that it does not charge for.
    `price_factor` multiplies the list price, for a service tier, speed or region that has its own rates. It
    does not apply to `reported_cost`.
    """

    outcome: Literal["end", "tool_calls", "length", "refusal", "guardrail"]
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    native: Native | None = None
    model: str | None = None
    usage: Usage | None = None
    reported_cost: Decimal | None = None
    price_factor: Decimal = Decimal(1)
    refusal: Refusal | None = None
