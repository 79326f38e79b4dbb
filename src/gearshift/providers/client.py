"""Calls the providers: says which are configured, makes one attempt at a call, and lists their models."""

import asyncio
import re
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
from msgspec.structs import replace

from gearshift.catalog.model import Listed, Model
from gearshift.errors import HandleError, ProviderError
from gearshift.i18n import _
from gearshift.messages import Assistant, Reply, Request
from gearshift.providers import credentials
from gearshift.providers.codec import reading
from gearshift.providers.configured import load_providers
from gearshift.providers.decoder import Stream
from gearshift.providers.family import output_limit
from gearshift.providers.faults import is_about_images
from gearshift.providers.fitting.preparer import RequestPreparer
from gearshift.providers.handoff import BLIND
from gearshift.providers.stall import stall_timeout
from gearshift.providers.table import RETIRED, Provider, canonical, retirement
from gearshift.providers.text_tools.wrapper import send_with_tools
from gearshift.providers.transport import Transport
from gearshift.providers.turns import UserTurn
from gearshift.providers.wire.base import Adapter, HttpAdapter, PreparedRequest, stalled
from gearshift.settings.schema import Settings
from gearshift.text import one_line, printable, well_formed

__all__ = ["Providers", "Stream", "output_limit"]

LISTING_SECONDS = 30
KEY_CHECK_SECONDS = 5
MAX_MESSAGE = 600
MIN_SECRET = 8
"""A shorter value is a placeholder, and masking it would garble ordinary words."""
_TELLING_START = 16

_ADAPTERS = {
    "anthropic": "AnthropicAdapter",
    "openai_responses": "ResponsesAdapter",
    "openai_chat": "ChatAdapter",
    "gemini": "GeminiAdapter",
    "bedrock": "BedrockAdapter",
    "ollama": "OllamaAdapter",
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
        self._preparers: dict[str, RequestPreparer] = {}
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
        return self._preparer(model).can_keep_alive(model)

    def keeps_cache_across_efforts(self, model: Model) -> bool:
        """Whether this model takes an `EffortChange` in the conversation, and so keeps its prompt cache."""
        return self._preparer(model).keeps_cache_across_efforts(model)

    def expect_call(self, model: Model) -> None:
        """Say that a call to this model is coming, so that its connection is ready sooner."""
        if (provider := self.all.get(model.provider)) and provider.protocol != "bedrock":
            self._transport.prepare(provider.base_url)

    async def detect(self) -> None:
        """Run the slow probes, once: Ollama's default port and the AWS credential chain."""
        if self._detection is None:
            self._detection = asyncio.create_task(self._probe())
        await asyncio.shield(self._detection)

    async def send(self, model: Model, request: Request, stream: Stream) -> Reply:
        """Make one attempt at a call. A refusal is a reply, and a failure a `ProviderError`.

        When the provider turns away a part that the request can do without, it is sent again without it.
        """
        provider, preparer = self.all[model.provider], self._preparer(model)
        with self._explained(provider):
            if request.max_tokens == 0 and not preparer.can_keep_alive(model):
                raise ProviderError(_("This model's cache cannot be kept alive."), "invalid")
            reply = await self._send(provider, preparer, model, request, stream)
        if request.max_tokens == 0 and (reply.text or reply.calls):
            preparer.workarounds.keeps_alive = False  # a gateway took the limit of 0 for no limit
        if reply.refusal and reply.refusal.explanation:
            explanation = self._safe(reply.refusal.explanation)
            return replace(reply, refusal=replace(reply.refusal, explanation=explanation))
        if reply.native and reply.native.blocks and _had_stand_ins(model, request):
            return replace(reply, native=replace(reply.native, blocks=[BLIND, *reply.native.blocks]))
        return reply

    async def list_models(self, provider: Provider) -> list[Listed] | None:
        """The models that the provider serves now, or None when it has no listing."""
        if not provider.listing:
            return None
        with self._explained(provider):
            try:
                async with stall_timeout(LISTING_SECONDS):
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
        """Whether the credential is proven, by the listing or at no cost. A bad one raises."""
        adapter = self._adapter(provider, provider.protocol)
        if not isinstance(adapter, HttpAdapter):
            return True  # the listing needed it
        try:
            with self._explained(provider), reading():
                async with asyncio.timeout(KEY_CHECK_SECONDS):
                    await adapter.account.headers(adapter.key_header)  # a token is obtained here
                    if provider.key_path is None:
                        return provider.listing
                    await adapter.fetch(await adapter.url(provider.key_path))
        except TimeoutError:
            return False
        except ProviderError as error:
            if error.fault in ("auth", "quota") or error.status is None:
                raise
            return False  # a gateway in between may not pass the path on
        return True

    async def aclose(self) -> None:
        """End a running probe and close every connection."""
        if self._detection and self._detection.cancel():
            await asyncio.wait([self._detection])
            self._detection = None
        await self._transport.aclose()

    async def _send(
        self, provider: Provider, preparer: RequestPreparer, model: Model, request: Request, stream: Stream
    ) -> Reply:
        while True:
            adapter = self._adapter(provider, preparer.protocol(model))
            prepared, tools = await preparer.prepare(model, request, stream)
            prepared = preparer.workarounds.applied(prepared)
            try:
                return tools.restore(await send_with_tools(adapter, prepared))
            except ProviderError as error:
                if (size := _image_bytes(prepared)) and is_about_images(error, size):
                    error.fault = "image"
                if stream.accepted or not preparer.workarounds.learn(error, adapter.protocol, prepared):
                    raise

    def _preparer(self, model: Model) -> RequestPreparer:
        if model.provider not in self._preparers:
            self._preparers[model.provider] = RequestPreparer(self.all[model.provider])
        return self._preparers[model.provider]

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
        """Rewrite a failure for people: name the provider and the fix, and hide any key that it echoes."""
        try:
            yield
        except ProviderError as error:
            status = f" (HTTP {error.status})" if error.status and error.status != 200 else ""
            message = f"{provider.name}{status}: {self._safe(str(error))}"
            fix = None
            if "anthropic-workspace-id" in message:
                fix = _("set ANTHROPIC_WORKSPACE_ID to a workspace's id, or use a key made for one workspace")
            elif error.fault == "not_entitled":
                fix = _("turn on billing for this key, or choose a model that its plan includes")
            elif error.fault == "auth":
                fix = credentials.how_to_mend(provider, self.credential_source(provider))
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
        keys = [
            *self.secrets().values(),
            *(s for adapter in self._adapters.values() for s in adapter.secrets()),
        ]
        headers = (value.rpartition(" ")[2] for p in self.all.values() for value in p.headers.values())
        for secret in sorted((*keys, *headers), key=len, reverse=True):
            if len(secret) >= MIN_SECRET:
                text = text.replace(secret, "***")
        for start in (key[:_TELLING_START] for key in keys if len(key) > _TELLING_START):
            text = re.sub(rf"{re.escape(start)}[\w-]*", "***", text)  # a message may be cut off inside a key
        return printable(one_line(well_formed(text), MAX_MESSAGE))


def _had_stand_ins(model: Model, request: Request) -> bool:
    if "vision" in model.capabilities:
        return False
    return any(not isinstance(message, Assistant) and message.images for message in request.messages)


def _image_bytes(prepared: PreparedRequest) -> int:
    turns = (turn for turn in prepared.turns if isinstance(turn, UserTurn))
    return sum(len(image.data) for turn in turns for image in turn.all_images())
