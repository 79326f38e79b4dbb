"""What a script is made of: replies, refusals and errors, in no protocol's terms."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, Literal

from msgspec import Struct

from gearshift.simulator.billing import Usage
from gearshift.simulator.request import Request

Arguments = Mapping[str, Any] | str
ScriptedCall = tuple[str, Arguments] | tuple[str, Arguments, str]
RefusalForm = Literal["stop", "message", "prompt"]


class Error(Struct, frozen=True):
    """A failure. As a step it is an HTTP error; as a reply's `error` it arrives inside a 200."""

    status: int
    message: str
    code: str | None = None
    retry_after: float | None = None
    headers: Mapping[str, str] = {}


class Refusal(Struct, frozen=True):
    """Why a model declined. Each protocol sends as much of it as it has room for."""

    category: str | None = None
    explanation: str | None = None
    recommended_model: str | None = None
    form: RefusalForm = "stop"


class Reply(Struct, frozen=True):
    """One model reply, and how it is delivered."""

    text: str = ""
    calls: Sequence[ScriptedCall] = ()
    """`(name, arguments)` or `(name, arguments, id)`. Arguments given as a string are sent as they are."""
    thinking: str = ""
    cut: bool = False
    """End as if the output limit had been reached."""
    refusal: Refusal | None = None
    stop: str | None = None
    """The stop reason in the vendor's own word, such as `pause_turn`."""
    usage: Usage | Mapping[str, int] | None = None
    """Counts to report and bill in place of the computed ones."""
    model: str | None = None
    """The model that the reply names and is billed under."""
    delay: float = 0
    """Seconds before the first byte."""
    chunk: int | None = None
    """Characters in each streamed delta."""
    split: int | None = None
    """Bytes in each write to the socket."""
    pace: float = 0
    """Seconds between writes."""
    json: bool = False
    """Answer with plain JSON even if a stream was asked for."""
    stall: int | None = None
    """Go silent after this many bytes of the body; negative counts from its end."""
    keep_alive: float | None = None
    """Seconds between keep-alives during a stall."""
    drop: int | None = None
    """Close the connection after this many bytes of the body; negative counts from its end."""
    error: Error | None = None
    """Send this inside the 200, in place of the reply's ending."""
    raw: tuple[int, str, bytes, Mapping[str, str] | None] | None = None
    """Status, content type, body and headers, sent as they are and not billed."""
    unseen: int = 0
    """Tokens of reasoning that come first and are never shown. They are billed even if the stream drops."""
    tier: str | None = None
    """The service tier or speed that the reply names and is billed at: `priority`, `flex` or `fast`."""
    geo: str | None = None
    """Where a Claude says that it ran. `us` costs a tenth more."""


Outcome = Reply | Error | str
Step = Outcome | Callable[[Request], Outcome | Awaitable[Outcome]]


def call(name: str, /, **arguments: Any) -> Reply:
    """A reply that calls one tool."""
    return Reply(calls=[(name, arguments)])


def dropped_reasoning(seconds: float, tokens_per_second: float = 100) -> Reply:
    """A reply that reasons unseen for this long and then drops. Its tokens are billed, and never reported."""
    return Reply(unseen=int(seconds * tokens_per_second), delay=seconds, drop=0)


def error(
    status: int,
    message: str,
    code: str | None = None,
    retry_after: float | None = None,
    headers: Mapping[str, str] | None = None,
) -> Error:
    """An error in the shape of whichever protocol is asked. `code` is the vendor's name for it."""
    return Error(status, message, code, retry_after, headers or {})


def refusal(
    category: str | None = None,
    explanation: str | None = None,
    recommended_model: str | None = None,
    form: RefusalForm = "stop",
    **reply: Any,
) -> Reply:
    """A refusal. Other keywords go to `Reply`: `text` and `calls` are what came out before it.

    `form="message"` is OpenAI's refusal text with an ordinary stop, and `form="prompt"` Gemini's blocked
    prompt; protocols without that form use their stop reason.
    """
    return Reply(refusal=Refusal(category, explanation, recommended_model, form), **reply)
