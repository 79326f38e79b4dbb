"""What every protocol does with a request, and the parts that each one fills in."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from decimal import Decimal
from math import ceil
from typing import Any, ClassVar

import msgspec
from starlette.requests import Request as HttpRequest

from gearshift.simulator.answer import ComposedReply
from gearshift.simulator.billing import Usage
from gearshift.simulator.cache import CacheRules
from gearshift.simulator.hosts import CUSTOM, HOSTS, Setup, fake_key
from gearshift.simulator.models import traits
from gearshift.simulator.request import Block, Json, Request
from gearshift.simulator.script import Error, Reply
from gearshift.simulator.server import Response
from gearshift.simulator.wire.limits import objections

_OWNERS = {fake_key(provider): provider for provider in HOSTS}


class Rejected(Exception):
    """The real service would refuse this request."""

    def __init__(self, message: str, status: int = 400, code: str | None = None) -> None:
        super().__init__(message)
        self.error = Error(status, message, code)


def sse(data: Json, event: str | None = None) -> bytes:
    """One server-sent event."""
    return (f"event: {event}\n".encode() if event else b"") + b"data: " + msgspec.json.encode(data) + b"\n\n"


def copilot_endpoint(model: str) -> str:
    """The one endpoint on which Copilot serves a model."""
    if model.startswith("claude"):
        return "/v1/messages"
    return "/responses" if model.startswith(("gpt", "grok")) else "/chat/completions"


class Wire(ABC):
    """One HTTP exchange in one protocol. `accept` sets `body`, `model`, `traits` and `request`."""

    protocol: ClassVar[str]
    endpoint: ClassVar[str]
    """The path of a model call, as a pattern. Its groups `model` and `stream` stand in for the body's."""
    stream_type: ClassVar[str] = "text/event-stream"
    ping: ClassVar[bytes] = b": keep-alive\n\n"
    streams_by_default: ClassVar[bool] = False
    tiers: ClassVar[dict[str, str]] = {}
    """What each service tier or speed multiplies the price by."""

    def __init__(self, setup: Setup, provider: str, path: str, http: HttpRequest, data: bytes) -> None:
        self.setup = setup
        self.provider = provider
        self.host = HOSTS.get(provider, CUSTOM)
        self.path = path
        self.query = http.query_params
        self.headers = http.headers
        self.data = data

    # Reading a request.

    def authenticate(self) -> None:
        """Demand the key in `Setup.keys`, or else any key that is not another provider's."""
        key = self.key()
        if self.provider in self.setup.keys:
            valid = key == self.setup.keys[self.provider]
        else:
            valid = not self.host.key_variable or (bool(key) and _OWNERS.get(key) in (None, self.provider))
        if not valid:
            raise self.bad_key()

    def key(self) -> str:
        """The credential that was sent."""
        scheme, _, key = self.headers.get("authorization", "").partition(" ")
        return key if scheme.lower() == "bearer" else ""

    def decode(self) -> Json:
        """The body. Bytes that are not UTF-8 and lone surrogates fail here, as they do at every vendor."""
        try:
            return msgspec.json.decode(self.data, type=dict)
        except ValueError as failure:
            raise Rejected(f"The request body is not valid JSON: {failure}") from None

    def accept(self, endpoint: re.Match[str]) -> Request:
        """Read and check a model call."""
        self.body = self.decode()
        named = self.body | endpoint.groupdict()
        self.streamed = bool(named.get("stream", self.streams_by_default))
        try:
            self.model = self.resolve(named["model"])
            self.traits = traits(self.model)
            blocks = list(self.read())
            self.request = Request(
                self.provider, self.protocol, named["model"], self.body, self.headers, blocks
            )
            self.request.effort = self.effort()
            self.check()
            if not isinstance(self.output_limit(), int | None):
                raise Rejected("The output limit should be a valid integer")
        except KeyError as missing:
            raise Rejected(f"{missing.args[0]}: Field required") from None
        except (AttributeError, IndexError, TypeError) as failure:
            raise Rejected(f"A field of the request has the wrong type or is empty: {failure}") from None
        if self.provider == "COPILOT" and self.path != copilot_endpoint(self.model):
            message = f"model {self.model} is not accessible via the {self.path} endpoint"
            raise Rejected(message, code="unsupported_api_for_model")
        if not self.can("tools") and self.request.tools:
            raise Rejected(f"{self.model} does not support tools")
        if not self.can("vision") and any(block.kind == "image" for block in blocks):
            raise Rejected(f"{self.model} does not support image input")
        for objection in objections(
            self.provider, "claude" if self.traits.claude else self.traits.line, blocks
        ):
            raise Rejected(objection)
        window = self.window()
        if window and self.prompt_tokens() > window:
            raise self.overflow(self.prompt_tokens(), window)
        most = self.setup.tokens_per_minute.get(self.provider)
        if most and (wanted := self.prompt_tokens() + (self.output_limit() or 0)) > most:
            message = f"Request too large on tokens per minute (TPM): Limit {most}, Requested {wanted}."
            raise Rejected(message, 413, "rate_limit_exceeded")
        return self.request

    def resolve(self, name: str) -> str:
        """The served model that a name means: itself, or the one with a date or `:latest` added."""
        if name in self.served:
            return name
        for model in self.served:
            if re.sub(r"(-\d{8}|:latest)$", "", model) == name:
                return model
        raise self.unknown_model(name)

    @property
    def served(self) -> list[str]:
        """This provider's models."""
        return self.setup.served[self.provider]

    def can(self, capability: str) -> bool:
        """Whether the model has a capability; unless told otherwise, it has them all."""
        return capability in self.setup.capabilities.get(self.model, [capability])

    def effort(self) -> str | None:
        """The effort in force."""
        return None

    def window(self) -> int | None:
        """The most prompt tokens that this call may have."""
        return self.setup.window(self.model)

    def prompt_tokens(self) -> int:
        """The tokens that the model reads."""
        return self.request.lengths[-1]

    @abstractmethod
    def read(self) -> Iterator[Block]:
        """The prompt in the order in which it is cached: tools, system prompt, messages."""

    @abstractmethod
    def check(self) -> None:
        """Raise `Rejected` for anything that `read` could not see block by block."""

    @abstractmethod
    def bad_key(self) -> Rejected:
        """The vendor's answer to a missing or wrong key."""

    @abstractmethod
    def unknown_model(self, name: str) -> Rejected:
        """The vendor's answer to a model that it does not serve."""

    @abstractmethod
    def overflow(self, size: int, window: int) -> Rejected:
        """The vendor's answer to a prompt that does not fit."""

    # Answering a model call.

    def output_limit(self) -> int | None:
        """The most output tokens that the request allows."""
        return None

    def caching(self) -> CacheRules | None:
        """How the prompt is cached, if it is."""
        return None

    def call_id(self, name: str, serial: str) -> str:
        """An id in this vendor's style for a call that the script gave none."""
        return f"call_{serial}"

    def charges(self, answer: ComposedReply) -> bool:
        """Whether the vendor charges for this answer."""
        return True

    def factor(self, reply: Reply) -> Decimal:
        """What the reply's service tier and region multiply its price by."""
        return Decimal(self.tiers.get(reply.tier or "", 1))

    def credited(self, usage: Usage) -> Usage:
        """The prompt's counts once any credit that the request carries has been applied."""
        return usage

    def respond(self, answer: ComposedReply) -> Response:
        """The answer, as a stream if one was asked for."""
        reply = answer.reply
        if reply.json or not self.streamed:
            body = self.error_body(reply.error) if reply.error else self.whole(answer)
            return Response(200, "application/json", [msgspec.json.encode(body)], delivery=reply)
        frames = [*self.stream(answer)]
        frames += [self.error_frame(reply.error)] if reply.error else self.ending(answer)
        return Response(200, self.stream_type, frames, delivery=reply, ping=self.ping)

    @abstractmethod
    def whole(self, answer: ComposedReply) -> Json:
        """The answer as one object."""

    def stream(self, answer: ComposedReply) -> Iterator[bytes]:
        """The frames that carry the answer's content."""
        yield from ()

    def ending(self, answer: ComposedReply) -> Iterator[bytes]:
        """The frames that close a stream which went well."""
        yield sse(self.whole(answer))

    # Errors and listings.

    def fail(self, error: Error) -> Response:
        """An HTTP error."""
        headers = self.error_headers(error) | dict(error.headers)
        return Response(
            error.status, "application/json", [msgspec.json.encode(self.error_body(error))], headers
        )

    def error_headers(self, error: Error) -> dict[str, str]:
        """The headers of an HTTP error. `Retry-After` has whole seconds only."""
        wait = error.retry_after
        if wait is None:
            return {}
        return {"retry-after": str(ceil(wait)), "retry-after-ms": str(round(wait * 1000))}

    @abstractmethod
    def error_body(self, error: Error) -> Json:
        """An error in the vendor's shape."""

    def error_frame(self, error: Error) -> bytes:
        """An error in the middle of a stream."""
        return sse(self.error_body(error))

    def look_up(self) -> Json:
        """The answer to anything but a model call."""
        raise Rejected(f"Not found: {self.path}", 404)

    def page(
        self, models: list[str], after: str | None, size: Any, most: int
    ) -> tuple[list[str], str | None]:
        """One page of a listing, and the cursor to the next if there is one."""
        if not str(size).isdecimal() or not 1 <= int(size) <= most:
            raise Rejected(f"The page size must be between 1 and {most}")
        if after and after not in models:
            raise Rejected(f"Invalid page cursor: {after}")
        start = models.index(after) + 1 if after else 0
        end = start + min(int(size), self.setup.page_size)
        return models[start:end], models[end - 1] if end < len(models) else None

    def json(self, body: Json) -> Response:
        """A plain 200."""
        return Response(200, "application/json", [msgspec.json.encode(body)])
