"""Amazon Bedrock Converse."""

import asyncio
import re
from urllib.parse import quote

from gearshift.catalog.model import Listed
from gearshift.errors import ProviderError
from gearshift.i18n import _
from gearshift.messages import Image, Json, Refusal, ToolResult, Usage
from gearshift.providers import credentials
from gearshift.providers.auth.regions import aws_region
from gearshift.providers.codec import joined, tokens, word
from gearshift.providers.decoder import Decoder, PartDraft, Stop, Stream
from gearshift.providers.family import effort_level, generation, is_claude, output_limit, stated_limit
from gearshift.providers.handoff import flagged, has_text, request_ends
from gearshift.providers.table import BUILT_IN, Provider
from gearshift.providers.transport import Transport, is_header
from gearshift.providers.turns import CallPart, ModelTurn, ReplyPart, TextPart, WireTurn
from gearshift.providers.wire.aws import Aws
from gearshift.providers.wire.base import HttpAdapter, PreparedRequest, abnormal_stop, encoded, failure
from gearshift.providers.wire.claude import thinking
from gearshift.providers.wire.tiers import bedrock_factor
from gearshift.settings.schema import Settings

DEFAULT_REGION = "us-east-1"
_STOPS: dict[str, Stop] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "content_filtered": "refusal",
    "refusal": "refusal",
    "guardrail_intervened": "guardrail",
}


class BedrockDecoder(Decoder):
    """Reads ConverseStream events, or one whole Converse response."""

    def __init__(self, stream: Stream) -> None:
        super().__init__(stream)
        self._open: dict[object, PartDraft] = {}

    def feed(self, event: Json) -> None:
        """Take one event, or a whole response."""
        if delta := event.get("contentBlockDelta"):
            self._content(delta.get("contentBlockIndex"), delta["delta"])
        elif start := event.get("contentBlockStart"):
            self._content(start.get("contentBlockIndex"), start["start"])
        elif "messageStop" in event:
            self._finish(event["messageStop"])
        elif "metadata" in event:
            self._metadata(event["metadata"])
        elif "stopReason" in event:
            for index, block in enumerate(
                ((event.get("output") or {}).get("message") or {}).get("content") or ()
            ):
                self._content(index, block)
            self._metadata(event)
            self._finish(event)
        elif event.get("error") or event.get("message"):
            raise failure(event)

    def block(self, thought: PartDraft) -> Json | None:
        """Only signed or redacted reasoning goes back: several models that sign none reject their own."""
        if signature := thought.extra.get("signature"):
            return {
                "reasoningContent": {
                    "reasoningText": {"text": joined(thought.pieces), "signature": signature}
                }
            }
        return {"reasoningContent": thought.extra} if thought.extra else None

    def _content(self, index: object, content: Json) -> None:
        if (use := content.get("toolUse")) is not None:
            if "name" in use:
                self._open[index, "call"] = self.call(use.get("toolUseId"), use["name"])
            self.arguments(self._open[index, "call"], use.get("input"))
        elif (reasoning := content.get("reasoningContent")) is not None:
            reasoning = reasoning.get("reasoningText") or reasoning
            part = self._open.get((index, "thought")) or self._open.setdefault(
                (index, "thought"), self.open("thought")
            )
            self.add(part, reasoning.get("text"))
            for field in ("signature", "redactedContent"):
                if value := reasoning.get(field):
                    self.hold(len(value))
                    part.extra[field] = part.extra.get(field, "") + value
        elif text := content.get("text"):
            part = self._open.get((index, "text")) or self._open.setdefault(
                (index, "text"), self.open("text")
            )
            self.add(part, text)

    def _finish(self, event: Json) -> None:
        reason = word(event.get("stopReason")) or ""
        if reason.startswith("malformed"):
            raise abnormal_stop(reason)
        self.stop = _STOPS.get(reason, "end")
        if self.stop in ("refusal", "guardrail"):
            self.refusal = Refusal(reason)

    def _metadata(self, event: Json) -> None:
        router = (event.get("trace") or {}).get("promptRouter") or {}
        self.named(str(router.get("invokedModelId") or "").rpartition("/")[2])
        self.stream.price_factor = bedrock_factor((event.get("serviceTier") or {}).get("type"))
        if usage := event.get("usage"):
            written = tokens(usage.get("cacheWriteInputTokens"))
            hour = written * self.for_an_hour
            if split := usage.get("cacheDetails"):
                hour = sum(tokens(part.get("inputTokens")) for part in split if part.get("ttl") == "1h")
            self.stream.usage = Usage(
                input=tokens(usage.get("inputTokens")),
                cache_read=tokens(usage.get("cacheReadInputTokens")),
                cache_write=written,
                output=tokens(usage.get("outputTokens")),
                cache_write_1h=min(written, hour),
            )


class BedrockAdapter(HttpAdapter):
    """Converse, with a bearer token or SigV4."""

    protocol = "bedrock"
    decoder = BedrockDecoder

    def __init__(self, provider: Provider, settings: Settings, transport: Transport) -> None:
        super().__init__(provider, settings, transport)
        self._aws = Aws(settings.env)
        self._region: str | None = None

    async def url(self, path: str) -> str:
        """The address of a path. AWS has another host for listings; any other base URL serves both."""
        if self.provider.base_url != BUILT_IN["BEDROCK"].base_url:
            return self.provider.url(path)
        service = "bedrock-runtime" if path.startswith("/model/") else "bedrock"
        return f"https://{service}.{await self.region()}.amazonaws.com{path}"

    async def region(self) -> str:
        """The region that the base URL names, else the environment's, else the profile's."""
        if self._region is None:
            region = await asyncio.to_thread(aws_region, self.provider, self.settings.env) or DEFAULT_REGION
            if not re.fullmatch(r"[a-z]+(-[a-z0-9]+)+", region):
                message = _("{region!r} is not an AWS region. Set AWS_REGION to one, such as us-east-1.")
                raise ProviderError(message.format(region=region), "invalid")
            self._region = region
        return self._region

    async def authorize(self, method: str, url: str, body: bytes | None) -> dict[str, str]:
        """A bearer token if there is one, and otherwise a signature."""
        if (bearer := await super().authorize(method, url, body)) or not credentials.can_sign(self.provider):
            return bearer
        headers = await asyncio.to_thread(self._aws.sign, method, url, body, await self.region())
        if not all(is_header(name, value) for name, value in headers.items()):
            raise ProviderError(_("The key holds characters that no key has."), "auth")
        return headers

    async def probe(self) -> str | None:
        """The link of the AWS credential chain that has credentials."""
        return await asyncio.to_thread(self._aws.source)

    def secrets(self) -> list[str]:
        """The keys that the chain supplied."""
        return self._aws.secrets

    def render(self, prepared: PreparedRequest) -> tuple[str, Json]:
        """The path and the body of a request."""
        model, request = prepared.model, prepared.request
        claude = is_claude(model.id)
        rich = claude or "amazon.nova" in model.id  # the others take no status or image in a result
        system: list[Json] = [{"text": request.system}] if has_text(request.system) else []
        tools: list[Json] = [
            {
                "toolSpec": {
                    "name": t.name,
                    "description": t.description or t.name,
                    "inputSchema": {"json": t.parameters},
                }
            }
            for t in request.tools
        ]
        messages = prepared.messages(lambda turn: encoded(turn, _message, rich))
        if request.cache and claude and not (0, 0) < generation(model.id, "claude") < (3, 7):
            point = (
                {"type": "default"} if request.cache == "5m" else {"type": "default", "ttl": request.cache}
            )
            marked = [system or tools]
            for index in request_ends(prepared.turns):
                messages[index] = message = _message(prepared.turns[index], rich)
                marked.append(message["content"])
            for blocks in marked:
                if blocks:
                    blocks.append({"cachePoint": point})
        body: Json = {}
        if limit := output_limit(model, request) if claude else stated_limit(model, request):
            body["inferenceConfig"] = {"maxTokens": limit}
        # GovCloud rejects `thinking.display`.
        government = "us-gov" in prepared.model_id or "us-gov" in self.settings.env.get("AWS_REGION", "")
        if fields := thinking(prepared, summary=not government) if claude else _effort(prepared):
            body["additionalModelRequestFields"] = fields
        if tools:
            body["toolConfig"] = {"tools": tools}
        if system:
            body["system"] = system
        name = quote(prepared.model_id, safe="", errors="replace")
        return f"/model/{name}/converse-stream", body | {"messages": messages}

    async def list_models(self) -> list[Listed]:
        """The text models that can be called by their own id, and the inference profiles of all of them."""
        rows = (await self.fetch(await self.url("/foundation-models")))["modelSummaries"]
        silent = {row["modelId"] for row in rows if not _chats(row)}
        on_demand = (row for row in rows if "ON_DEMAND" in row.get("inferenceTypesSupported", ["ON_DEMAND"]))
        ids = [row["modelId"] for row in on_demand if row["modelId"] not in silent]
        profiles = (profile["inferenceProfileId"] for profile in await self._profiles("SYSTEM_DEFINED"))
        ids += (id for id in profiles if id.partition(".")[2] not in silent)
        own = {row["inferenceProfileArn"]: _base_id(row) for row in await self._profiles("APPLICATION")}
        listed = [Listed(id=arn, base_id=base) for arn, base in own.items() if base not in silent]
        return [Listed(id=id) for id in ids] + listed

    async def _profiles(self, kind: str) -> list[Json]:
        """The active inference profiles that AWS defines, or those that the account has made."""
        url = await self.url(f"/inference-profiles?maxResults=1000&type={kind}")
        return [
            profile
            async for page in self.pages(url, "nextToken", "nextToken")
            for profile in page.get("inferenceProfileSummaries") or ()
            if profile.get("status", "ACTIVE") == "ACTIVE" and profile.get("type", "SYSTEM_DEFINED") == kind
        ]


def _base_id(profile: Json) -> str | None:
    """The model behind an application profile. One with no region in its ARN is served globally."""
    arns = [model["modelArn"] for model in profile.get("models") or ()]
    prefix = "global." if any(":bedrock:::" in arn for arn in arns) else ""
    return prefix + arns[0].rpartition("/")[2] if arns else None


def _chats(row: Json) -> bool:
    return "TEXT" in row.get("outputModalities", ["TEXT"]) and row.get("responseStreamingSupported", True)


def _effort(prepared: PreparedRequest) -> Json:
    """Effort for the other families. Each has its own field, and rejects the others."""
    id, level = prepared.model.id, effort_level(prepared.model, prepared.request.effort)
    if level is None:
        return {}
    if "openai.gpt-oss" in id or generation(id, "kimi") >= (3, 1) or generation(id, "glm") >= (5, 3):
        return {"reasoning_effort": level}
    if "openai.gpt-" in id or generation(id, "grok") >= (4, 6):
        return {"reasoning": {"effort": "xhigh" if level == "max" else level}}
    if level != "high" and "amazon.nova-2" in id:  # its `high` forbids an output limit
        return {"reasoningConfig": {"type": "enabled", "maxReasoningEffort": level}}
    return {}


def _message(turn: WireTurn, rich: bool) -> Json:
    if isinstance(turn, ModelTurn):
        return {"role": "assistant", "content": [_block(part) for part in turn.parts]}
    content = [_result(result, rich) for result in turn.results]
    content += map(_image, turn.images if rich else turn.all_images())
    content += ({"text": text} for text in turn.texts)
    return {"role": "user", "content": content}


def _block(part: ReplyPart) -> Json:
    if isinstance(part, CallPart):
        return {"toolUse": {"toolUseId": part.id, "name": part.name, "input": part.args}}
    return {"text": part.text} if isinstance(part, TextPart) else part.block


def _result(result: ToolResult, rich: bool) -> Json:
    content = [{"text": result.text}, *map(_image, result.images)] if rich else [{"text": flagged(result)}]
    status = {"status": "error"} if rich and result.is_error else {}
    return {"toolResult": {"toolUseId": result.call_id, "content": content, **status}}


def _image(image: Image) -> Json:
    return {"image": {"format": image.media_type.removeprefix("image/"), "source": {"bytes": image.data}}}
