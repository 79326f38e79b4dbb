"""What an adapter is, and the HTTP exchange that most of them share."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractAsyncContextManager, suppress
from decimal import Decimal
from typing import Any, ClassVar

from msgspec import Raw, Struct, field

from gearshift.catalog.model import Listed, Model
from gearshift.errors import ProviderError
from gearshift.events import Emit
from gearshift.i18n import _
from gearshift.messages import Json, Refusal, Reply, Request
from gearshift.providers.auth.account import open_account
from gearshift.providers.codec import dumps, loads, reading
from gearshift.providers.decoder import Decoder, Stream
from gearshift.providers.faults import GUARDRAIL_CODES, REFUSAL_CODES, from_payload, from_response
from gearshift.providers.framing import DONE, framing
from gearshift.providers.stall import StallTimer, stall_timeout
from gearshift.providers.table import Provider
from gearshift.providers.transport import HttpResponse, NotSentError, Transport, is_header
from gearshift.providers.turns import EncodedHistory, UserTurn, WireTurn
from gearshift.settings.schema import Settings

LINGER_SECONDS = 0.1
"""How long a body may take to end after its last event. Reading to the end keeps the connection."""
MAX_PAGES = 100


class PreparedRequest(Struct, frozen=True):
    """One attempt at a call, fitted to its provider and ready to be rendered.

    `model` says what the model is, and `model_id` is what to call it on the wire. `turns` stand for the
    request's messages, and `emit` takes what people see. With `plain`, betas and optional fields are left
    out. `freeform` names the tools whose one argument, `input`, travels as plain text. Unless
    `changes_effort`, no turn does. The body's fields that are `omitted` have been rejected before.
    """

    model: Model
    model_id: str
    request: Request
    turns: list[WireTurn]
    stream: Stream
    emit: Emit | None
    plain: bool = False
    freeform: frozenset[str] = frozenset()
    changes_effort: bool = False
    omitted: frozenset[str] = frozenset()
    history: EncodedHistory = field(default_factory=EncodedHistory)

    def messages(self, encode: Callable[[WireTurn], list[Raw]]) -> list[object]:
        """All that `encode` makes of the turns. It is called only for those that are new."""
        return self.history.messages(self.turns, lambda index: encode(self.turns[index]))


class Adapter(ABC):
    """One provider, spoken to in one protocol."""

    protocol: ClassVar[str]

    def __init__(self, provider: Provider, settings: Settings, transport: Transport) -> None:
        self.provider = provider
        self.settings = settings
        self.transport = transport

    @abstractmethod
    async def send(self, prepared: PreparedRequest) -> Reply:
        """Make one attempt."""

    async def list_models(self) -> list[Listed] | None:
        """The models that are served, or None when the protocol cannot tell."""
        return None

    async def probe(self) -> str | None:
        """Look for a provider that is not configured explicitly.

        Returns where its credential comes from, "" if it needs none, or None if it was not found.
        """
        return None

    def secrets(self) -> list[str]:
        """Credentials that this adapter obtained, which must not be shown."""
        return []


class HttpAdapter(Adapter):
    """An adapter that posts JSON and decodes what comes back."""

    decoder: ClassVar[type[Decoder]]
    key_header: ClassVar[str] = "Authorization"
    fixed_headers: ClassVar[dict[str, str]] = {}

    def __init__(self, provider: Provider, settings: Settings, transport: Transport) -> None:
        super().__init__(provider, settings, transport)
        self.account = open_account(provider, settings, transport)

    @abstractmethod
    def render(self, prepared: PreparedRequest) -> tuple[str, Json]:
        """The path and the body of a request."""

    async def url(self, path: str) -> str:
        """The address of a path."""
        return await self.account.url(path)

    async def authorize(self, method: str, url: str, body: bytes | None) -> dict[str, str]:
        """The headers that carry the credential."""
        return await self.account.headers(self.key_header)

    def secrets(self) -> list[str]:
        """The tokens that the account obtained."""
        return self.account.secrets()

    def request_headers(self, prepared: PreparedRequest, usual: dict[str, str]) -> dict[str, str]:
        """The headers of a model call: the usual ones, and those that depend on the request."""
        headers = usual | self._initiator(prepared)
        name, conversation = self.provider.session_header, prepared.request.cache_key
        if name and conversation and is_header(name, conversation):
            headers.setdefault(name, conversation)  # it keeps the conversation on the host that has its cache
        return headers

    async def send(self, prepared: PreparedRequest) -> Reply:
        """Make one attempt. A token that is turned down, which costs nothing, is renewed once."""
        path, body = self.account.shape(*self.render(prepared))
        for name in prepared.omitted:
            body.pop(name, None)
        url, data = await self.url(path), dumps(body)
        try:
            return await self.post(prepared, url, data)
        except ProviderError as error:
            if not self.account.discard_token(error):
                raise
        return await self.post(prepared, url, data)

    async def post(self, prepared: PreparedRequest, url: str, body: bytes) -> Reply:
        """Send a rendered request, and decode the reply as it arrives."""
        decoder = self.decoder(prepared.stream)
        decoder.for_an_hour = prepared.request.cache == "1h"
        try:
            async with stall_timeout(self._patience(decoder)) as timer:
                headers = self.request_headers(prepared, await self._headers("POST", url, body))
                prepared.stream.accepted = True  # until a failure to connect, or a status, shows otherwise
                async with self._open("POST", url, headers, body) as response:
                    prepared.stream.accepted = response.ok
                    await check(response)
                    await self._receive(prepared, response, decoder, timer)
        except TimeoutError:
            if decoder.stop is None:
                raise stalled(self._patience(decoder)) from None
        except NotSentError:
            prepared.stream.accepted = False
            raise
        except ProviderError as error:
            if verdict := _verdict(error, prepared.stream):
                return verdict
            if decoder.stop is None or error.status or error.fault != "transient":
                raise  # otherwise the connection dropped once the reply was whole
        with reading():
            return decoder.reply(self.provider.name, self.protocol, prepared.model.id)

    async def fetch(self, url: str, body: Json | None = None) -> Any:
        """A JSON document, by GET, or by POST when there is a body."""
        try:
            return await self._fetch(url, body)
        except ProviderError as error:
            if not self.account.discard_token(error):
                raise
        return await self._fetch(url, body)

    async def _fetch(self, url: str, body: Json | None) -> Any:
        method, data = ("GET", None) if body is None else ("POST", dumps(body))
        async with self._open(method, url, await self._headers(method, url, data), data) as response:
            await check(response)
            return loads(await response.read())

    async def pages(self, url: str, parameter: str, cursor: str) -> AsyncIterator[Json]:
        """Each page of a listing. A page's `cursor` field goes into the next request's `parameter`."""
        from urllib.parse import quote

        seen: set[str] = set()
        query = ""
        for _page in range(MAX_PAGES):
            yield (page := await self.fetch(url + query))
            if not (token := page.get(cursor)) or page.get("has_more") is False or token in seen:
                return
            seen.add(token)
            query = f"{'&' if '?' in url else '?'}{parameter}={quote(token, safe='')}"
        raise ProviderError(_("The list of models does not end."), "invalid")

    def _open(
        self, method: str, url: str, headers: dict[str, str], body: bytes | None
    ) -> AbstractAsyncContextManager[HttpResponse]:
        return self.transport.open(method, url, headers, body, aws=self.protocol == "bedrock")

    async def _headers(self, method: str, url: str, body: bytes | None) -> dict[str, str]:
        own = {name.lower(): value for name, value in self.provider.headers.items()}
        content = {} if body is None else {"content-type": "application/json"}
        return content | self.fixed_headers | own | await self.authorize(method, url, body)

    def _initiator(self, prepared: PreparedRequest) -> dict[str, str]:
        """Copilot counts only the requests that a person began, and wants to be told of images."""
        if not self.provider.initiator_header:
            return {}
        last = prepared.request.messages[-1] if prepared.request.messages else None
        headers = {"x-initiator": "user" if getattr(last, "kind", "") in ("task", "message") else "agent"}
        if any(isinstance(turn, UserTurn) and turn.all_images() for turn in prepared.turns):
            headers["copilot-vision-request"] = "true"
        return headers

    def _patience(self, decoder: Decoder) -> float:
        """How long to wait for more. Reasoning is often silent, and some hosts hold a call's arguments back.

        Claude can do that for six minutes: github.com/github/copilot-cli/issues/4286
        """
        return self.settings.stall_seconds * (1 if decoder.writing else 2)

    async def _receive(
        self, prepared: PreparedRequest, response: HttpResponse, decoder: Decoder, timer: StallTimer
    ) -> None:
        frames = framing(response.header("content-type"))
        while not decoder.done:
            chunk, size = await response.chunk(), decoder.size
            _decode(prepared, decoder, frames.close() if chunk is None else frames.feed(chunk))
            if chunk is None:
                return
            if decoder.size > size:
                timer.restart(self._patience(decoder))
        with suppress(ProviderError):
            async with asyncio.timeout(LINGER_SECONDS):
                await response.read()


def encoded(turn: WireTurn, render: Callable[..., Json | list[Json]], *options: object) -> list[Raw]:
    """The messages that `render` makes of a turn, encoded once for all the requests that hold it."""
    if not turn.encoded:
        made = render(turn, *options)
        turn.encoded.extend(Raw(dumps(message)) for message in (made if isinstance(made, list) else [made]))
    return turn.encoded


async def check(response: HttpResponse) -> None:
    """Raise the error that a status other than 2xx stands for."""
    if not response.ok:
        raise from_response(response.status, response.header, await response.read())


def failure(event: Json) -> ProviderError:
    """The error that an event inside a 200 describes."""
    return from_payload(event)


def abnormal_stop(reason: str) -> ProviderError:
    """The error for a stop reason that is a fault of the model or its server."""
    message = _("The reply stopped abnormally ({reason}).").format(reason=reason)
    return ProviderError(message, "transient", status=200, code=reason)


def stalled(seconds: float) -> ProviderError:
    """The error for a provider that has fallen silent."""
    message = _("Nothing arrived for {seconds:g} seconds. If the model is that slow, raise stall_seconds.")
    return ProviderError(message.format(seconds=seconds), "transient")


def timestamp(date: object) -> float | None:
    """A listing's date, given in seconds or in ISO 8601, as seconds."""
    from datetime import datetime

    if isinstance(date, int | float):
        return float(date) if 0 < date < 1e12 else None
    try:
        return datetime.fromisoformat(str(date)).timestamp()
    except (ValueError, OverflowError):
        return None


def capabilities(**has: object) -> tuple[str, ...]:
    """The names of the capabilities that a listing affirms."""
    return tuple(name for name, affirmed in has.items() if affirmed)


def _decode(prepared: PreparedRequest, decoder: Decoder, events: Iterator[Any]) -> None:
    with reading():
        for event in events:
            if event is DONE:
                decoder.end()
            else:
                decoder.feed(event)
            if decoder.done:
                break
        deltas = decoder.deltas()
    if prepared.emit:
        for delta in deltas:
            prepared.emit(delta)


def _verdict(error: ProviderError, stream: Stream) -> Reply | None:
    """The reply for an error that is a refusal or a policy stop. A rejected request is not charged."""
    if error.code not in REFUSAL_CODES + GUARDRAIL_CODES or error.fault == "overflow":
        return None
    return Reply(
        outcome="refusal" if error.code in REFUSAL_CODES else "guardrail",
        model=stream.model,
        usage=stream.usage,
        reported_cost=None if stream.accepted else Decimal(0),
        price_factor=stream.price_factor,
        refusal=Refusal(error.code, str(error)),
    )
