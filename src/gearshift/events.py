"""What a session tells its front ends, and the one question it can ask them."""

from collections.abc import Awaitable, Callable
from decimal import Decimal
from typing import Literal

import msgspec
from msgspec import Struct

from gearshift.errors import Fault, Limit
from gearshift.messages import Effort, Json, Outcome, Usage, Via
from gearshift.text import well_formed

Cause = Literal["check", "weakened tests", "loop", "unusable replies", "no progress", "provider"]
Status = Literal["done", "failed", "refused", "limit", "interrupted"]


LEAD = "lead"
"""The id of the agent that holds the session's own conversation."""


class _Event(Struct, frozen=True, tag_field="type", kw_only=True):
    agent: str = LEAD
    """Whose event it is: the lead's, a worker's (`worker-1`) or a panel member's (`panel-2`)."""

    @property
    def type(self) -> str:
        """The event's `type` in JSON, such as `route`."""
        return str(self.__struct_config__.tag)


class Started(_Event, frozen=True, tag="start"):
    """A task began, in this gear. `budget` holds the caps in force, by their names in settings."""

    session: str
    model: str
    budget: dict[str, Decimal] = {}
    effort: Effort | None = None


class Routed(_Event, frozen=True, tag="route"):
    """An agent's route changed. An `effort` of None is the model's own."""

    model: str
    via: Via
    reason: str = ""
    cause: Cause | None = None
    """For a shift, the kind of evidence that `reason` puts into words."""
    effort: Effort | None = None


class Text(_Event, frozen=True, tag="text"):
    """A piece of the reply that is streaming. It counts only once `Replied` follows."""

    text: str


class Thinking(_Event, frozen=True, tag="thinking"):
    """A piece of the model's visible reasoning."""

    text: str


class Replied(_Event, frozen=True, tag="reply"):
    """A reply is complete and in the history. `context` is the conversation's size in tokens."""

    text: str
    context: int
    window: int | None


class ToolStarted(_Event, frozen=True, tag="tool_call"):
    """A tool call began. `by` names the worker or panel member that made it, if the lead did not."""

    id: str
    name: str
    summary: str
    args: Json
    by: str | None = None


class ToolFinished(_Event, frozen=True, tag="tool_result"):
    """A tool call ended. `text` is what the model gets; `diff` is a unified diff, for people."""

    id: str
    name: str
    text: str
    is_error: bool = False
    diff: str = ""
    output: int | None = None
    by: str | None = None


class Progress(_Event, frozen=True, tag="progress"):
    """One part of a fan-out finished."""

    label: str
    done: int
    total: int
    error: str | None = None


class Call(_Event, frozen=True, tag="call", kw_only=True):
    """A row of the ledger. `model` is the handle that the reply names; `time` is when the call began."""

    session: str
    task: int
    time: float
    seconds: float = 0.0
    model: str
    requested: str
    effort: Effort | None = None
    via: Via
    outcome: Outcome
    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0
    cost_usd: Decimal | None
    estimated: bool = False
    status: int | None = None
    """The HTTP status of a call that failed."""
    fault: Fault | None = None
    alone_usd: Decimal | None = None
    """An estimate of what the same tokens would have cost on the session model alone."""

    @property
    def prompt(self) -> int:
        """All the tokens that the model read."""
        return self.usage.prompt

    @property
    def usage(self) -> Usage:
        """The four counts."""
        return Usage(self.input, self.cache_read, self.cache_write, self.output)


class Retrying(_Event, frozen=True, tag="retry"):
    """A call failed and is sent again after `wait` seconds. Any text that it streamed is void."""

    model: str
    attempt: int
    wait: float
    cause: str
    status: int | None = None


class Refused(_Event, frozen=True, tag="refusal"):
    """The provider stopped a reply. Any text that it streamed is void."""

    model: str
    category: str | None
    explanation: str | None


class Checked(_Event, frozen=True, tag="check"):
    """The task's check has run. Its command and output are in the tool events before this one."""

    passed: bool


class Notice(_Event, frozen=True, tag="notice"):
    """Something that the user should know."""

    text: str
    level: Literal["info", "warning"] = "info"


class Total(Struct, frozen=True):
    """Calls added up under one key.

    `cost_usd` leaves out the `unpriced` ones, and is None where zero would pass them off as free.
    """

    key: str
    calls: int = 0
    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0
    cost_usd: Decimal | None = Decimal(0)
    unpriced: int = 0
    estimated: int = 0
    alone_usd: Decimal | None = Decimal(0)

    def __post_init__(self) -> None:
        if self.unpriced and not self.cost_usd:
            msgspec.structs.force_setattr(self, "cost_usd", None)

    @property
    def priced_usd(self) -> Decimal:
        """What the calls of known price cost, for sums and shares."""
        return self.cost_usd or Decimal(0)

    @property
    def prompt(self) -> int:
        """All the tokens that the models read."""
        return self.input + self.cache_read + self.cache_write

    @property
    def cache_hit_rate(self) -> float:
        """The share of prompt tokens that were read from a cache."""
        return self.cache_read / max(1, self.prompt)


class Denial(Struct, frozen=True):
    """A call that needed an approval which nobody could give, and the rules that would grant it."""

    call: str
    rules: tuple[str, ...]


class Result(_Event, frozen=True, tag="result", kw_only=True):
    """How a task ended; always its last event.

    `cost_usd` adds up the calls whose price is known, and is None when none of them has one. `limit` says
    which limit stopped a task whose status is `limit`.
    """

    status: Status
    text: str = ""
    session: str | None = None
    cost_usd: Decimal | None = Decimal(0)
    error: str | None = None
    limit: Limit | None = None
    exit_status: int = 0
    by_model: tuple[Total, ...] = ()
    unpriced_calls: int = 0
    files_changed: tuple[str, ...] = ()
    denied: tuple[Denial, ...] = ()
    calls: tuple[Call, ...] = ()


Event = (
    Started
    | Routed
    | Text
    | Thinking
    | Replied
    | ToolStarted
    | ToolFinished
    | Progress
    | Call
    | Retrying
    | Refused
    | Checked
    | Notice
    | Result
)
Emit = Callable[[Event], None]


class Question(Struct, frozen=True):
    """A request for approval.

    `detail` is the command, the diff or the price, as `kind` says. `rules` is what an answer of `session`
    or `always` would allow from now on; with none, only `once` and `no` make sense.
    """

    kind: Literal["command", "diff", "path", "model", "tool", "web", "spend"]
    title: str
    detail: str = ""
    rules: tuple[str, ...] = ()


Answer = Literal["no", "once", "session", "always"]


class Decision(Struct, frozen=True):
    """An answer that says more than its word.

    With `session` or `always`, `rules` are allowed in place of the question's own. With `no`, `instead`
    tells the model what to do.
    """

    answer: Answer
    rules: tuple[str, ...] | None = None
    instead: str = ""


Approve = Callable[[Question], Awaitable[Answer | Decision]]


def decision(answer: Answer | Decision) -> Decision:
    """Whatever an `Approve` callback returned, as a `Decision`."""
    return answer if isinstance(answer, Decision) else Decision(answer)


_encoder = msgspec.json.Encoder(decimal_format="number")
# Legal inside JSON strings, but some readers end a line at them and some terminals obey them.
_ESCAPES = {code: f"\\u{code:04x}" for code in (*range(0x7F, 0xA0), 0x2028, 0x2029)}


def to_json(value: object) -> str:
    """An event or record as one line of JSON, with money as exact numbers."""
    try:
        line = _encoder.encode(value).decode()
    except UnicodeEncodeError:  # it quotes an argument or a file's name that is not UTF-8
        line = _encoder.encode(encodable(msgspec.to_builtins(value, builtin_types=(Decimal,)))).decode()
    return line if line.isascii() else line.translate(_ESCAPES)


def encodable(value: object) -> object:
    """Plain data with no lone surrogate in it. A file's name that is not UTF-8 has those."""
    if isinstance(value, dict):
        return {encodable(key): encodable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(encodable, value))
    return well_formed(value) if isinstance(value, str) else value
