"""The door to the providers: who is configured, one attempt at a call, and the live listings."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
from msgspec.structs import replace

from gearshift.catalog.model import Listed, Model
from gearshift.errors import HandleError, ProviderError
from gearshift.i18n import _
from gearshift.messages import Reply, Request, ToolResult
from gearshift.providers import credentials
from gearshift.providers.codec import reading
from gearshift.providers.decoder import Stream
from gearshift.providers.family import output_limit
from gearshift.providers.handoff import BLIND, HandOff, Turn
from gearshift.providers.table import RETIRED, Provider, canonical, load_providers, retirement
from gearshift.providers.text_tools import send_with_tools
from gearshift.providers.transport import Transport
from gearshift.providers.wire.base import Adapter, HttpAdapter, Job, stalled
from gearshift.settings.schema import Settings
from gearshift.text import one_line, printable, well_formed

__all__ = ["Providers", "Stream", "output_limit"]

KEPT_HAND_OFFS = 8
LISTING_SECONDS = 30
KEY_CHECK_SECONDS = 5
MAX_MESSAGE = 600
MIN_SECRET = 8
"""A shorter value is a placeholder, and masking it would garble ordinary words."""

_ADAPTERS = {
    "anthropic": "Anthropic",
    "openai_responses": "Responses",
    "openai_chat": "Chat",
    "gemini": "Gemini",
    "bedrock": "Bedrock",
    "ollama": "Ollama",
    "stackspot": "StackSpot",
    "devin": "Devin",
}


class Providers:
    """Every provider that these settings know, over one pool of connections."""

    def __init__(self, settings: Settings) -> None:
        self.all = load_providers(settings)
        self._settings = settings
        self._transport = Transport(settings.env)
        self._adapters: dict[tuple[str, str], Adapter] = {}
        self._hand_offs: dict[tuple[object, ...], HandOff] = {}  # the one used longest ago is first
        self._detected: dict[str, str] = {}
        self._detection: asyncio.Task[None] | None = None

    def find(self, name: str) -> Provider | None:
        """The provider with this name or alias, in any case."""
        if canonical(name) == RETIRED:
            raise HandleError(retirement())
        return self.all.get(canonical(name))

    def configured(self, provider: Provider) -> bool:
        """Whether the provider has what it needs to be called. This never uses the network."""
        if credentials.needs_credential(provider):
            return self.credential_source(provider) is not None
        return provider.named or provider.name in self._detected

    def credential_source(self, provider: Provider) -> str | None:
        """Where the provider's credential comes from; never its value."""
        return credentials.source(provider, self._settings.env) or self._detected.get(provider.name) or None

    def how_to_configure(self, provider: Provider) -> str:
        """What a person must do to use this provider, as a clause."""
        return credentials.how_to_configure(provider)

    def secrets(self) -> dict[str, str]:
        """Every credential that Gearshift is given, by the variable or the setting that holds it."""
        return credentials.secrets(self.all.values(), self._settings)

    def can_keep_alive(self, model: Model) -> bool:
        """Whether a request with `max_tokens=0` refreshes this model's prompt cache."""
        return False

    def keeps_cache_across_efforts(self, model: Model) -> bool:
        """Whether this model takes an `EffortChange` in the conversation, and so keeps its prompt cache."""
        return False

    async def detect(self) -> None:
        """Run the slow probes, once: Ollama's default port and the AWS credential chain."""
        if self._detection is None:
            self._detection = asyncio.create_task(self._probe())
        await asyncio.shield(self._detection)

    async def send(self, model: Model, request: Request, stream: Stream) -> Reply:
        """Make one attempt at a call. A refusal is a reply, and a failure a `ProviderError`."""
        provider = self.all[model.provider]
        by_prefix = (
            protocol for prefix, protocol in provider.protocol_by_prefix if model.id.startswith(prefix)
        )
        protocol = model.protocol or next(by_prefix, provider.protocol)
        with self._explained(provider):
            job = Job(model, request, self._turns(provider, protocol, model, request), stream, stream.emit)
            reply = await send_with_tools(self._adapter(provider, protocol), job)
        if reply.refusal and reply.refusal.explanation:
            return replace(
                reply, refusal=replace(reply.refusal, explanation=self._safe(reply.refusal.explanation))
            )
        if reply.native and reply.native.blocks and _had_stand_ins(model, request):
            return replace(reply, native=replace(reply.native, blocks=[BLIND, *reply.native.blocks]))
        return reply

    async def list_models(self, provider: Provider) -> list[Listed] | None:
        """The models that the provider serves now, or None when it has no listing."""
        with self._explained(provider):
            try:
                async with asyncio.timeout(LISTING_SECONDS):
                    adapter = self._adapter(provider, provider.protocol)
                    with reading():
                        models = await adapter.list_models()
                        return msgspec.json.decode(msgspec.json.encode(models), type=list[Listed] | None)
            except TimeoutError:
                raise stalled(LISTING_SECONDS) from None
            except ProviderError as error:
                if error.status in (404, 405, 501):
                    return None
                raise

    async def check_key(self, provider: Provider) -> bool:
        """Whether the key of a provider that has given its listing is proven. A bad key raises."""
        adapter = self._adapter(provider, provider.protocol)
        if provider.key_path is None or not isinstance(adapter, HttpAdapter):
            return True  # the listing needed it
        try:
            with self._explained(provider), reading():
                await asyncio.wait_for(adapter.fetch(provider.url(provider.key_path)), KEY_CHECK_SECONDS)
        except TimeoutError:
            return False
        except ProviderError as error:
            if error.fault in ("auth", "quota"):
                raise
            return False  # a gateway in between may not pass the path on
        return True

    async def aclose(self) -> None:
        """End a running probe and close every connection."""
        if self._detection and self._detection.cancel():
            await asyncio.wait([self._detection])
            self._detection = None
        await self._transport.aclose()

    def _turns(self, provider: Provider, protocol: str, model: Model, request: Request) -> list[Turn]:
        key = (request.cache_key, model.handle, protocol, model.capabilities)
        known = self._hand_offs.pop(key, None)
        hand_off = self._hand_offs[key] = known or HandOff(provider, protocol, model)
        if len(self._hand_offs) > KEPT_HAND_OFFS:
            del self._hand_offs[next(iter(self._hand_offs))]
        return hand_off.turns(request.messages)

    def _adapter(self, provider: Provider, protocol: str) -> Adapter:
        if (adapter := self._adapters.get((provider.name, protocol))) is None:
            name = _ADAPTERS[protocol]
            module = __import__(f"gearshift.providers.wire.{protocol}", fromlist=[name])
            adapter = getattr(module, name)(provider, self._settings, self._transport)
            self._adapters[provider.name, protocol] = adapter
        return adapter

    async def _probe(self) -> None:
        async def probe(provider: Provider) -> None:
            if (source := await self._adapter(provider, provider.protocol).probe()) is not None:
                self._detected[provider.name] = source

        findable = (p for p in self.all.values() if p.name == "OLLAMA" or credentials.can_sign(p))
        await asyncio.gather(*(probe(provider) for provider in findable if not self.configured(provider)))

    @contextmanager
    def _explained(self, provider: Provider) -> Iterator[None]:
        """Make a failure fit to show: say whose it is and how to fix it, and hide any key that it echoes."""
        try:
            yield
        except ProviderError as error:
            status = f" (HTTP {error.status})" if error.status and error.status != 200 else ""
            message = f"{provider.name}{status}: {self._safe(str(error))}"
            fix = None
            if error.fault == "auth":
                source = self.credential_source(provider)
                fix = _("check {source}").format(source=source) if source else self.how_to_configure(provider)
            elif error.fault == "overflow":
                fix = _("shorten the input, or use a model with a larger window")
            elif error.status == 404:
                fix = _("check the model's id and the provider's base URL")
            if fix:
                message = _("{problem}. To fix it, {fix}.").format(problem=message.rstrip("."), fix=fix)
            error.args = (message,)
            error.code = error.code and self._safe(error.code)
            raise

    def _safe(self, text: str) -> str:
        hidden = [
            *self.secrets().values(),
            *(s for adapter in self._adapters.values() for s in adapter.secrets()),
        ]
        hidden += (value.rpartition(" ")[2] for p in self.all.values() for value in p.headers.values())
        for secret in sorted(hidden, key=len, reverse=True):
            if len(secret) >= MIN_SECRET:
                text = text.replace(secret, "***")
        return printable(one_line(well_formed(text), MAX_MESSAGE))


def _had_stand_ins(model: Model, request: Request) -> bool:
    if "vision" in model.capabilities:
        return False
    return any(isinstance(message, ToolResult) and message.images for message in request.messages)
