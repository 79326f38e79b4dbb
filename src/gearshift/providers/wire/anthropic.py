"""Anthropic Messages."""

from decimal import Decimal

from msgspec.structs import replace

from gearshift.catalog.model import Listed
from gearshift.errors import ProviderError
from gearshift.i18n import _
from gearshift.messages import Image, Json, Refusal, Reply, ToolResult, Usage
from gearshift.providers.codec import joined, tokens, word
from gearshift.providers.decoder import Decoder, PartDraft, Stop, Stream
from gearshift.providers.family import effort_level, generation, is_claude, output_limit
from gearshift.providers.handoff import has_text, request_ends
from gearshift.providers.turns import CallPart, ModelTurn, ReplyPart, TextPart, UserTurn, WireTurn
from gearshift.providers.wire.base import (
    HttpAdapter,
    PreparedRequest,
    abnormal_stop,
    capabilities,
    encoded,
    failure,
    timestamp,
)
from gearshift.providers.wire.claude import cache_marker, thinking
from gearshift.providers.wire.tiers import claude_factor

EFFORT_BETA = "mid-conversation-output-config-2026-07-01"
CREDIT_BETA = "fallback-credit-2026-07-01"
_STOPS: dict[str, Stop] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "pause_turn": "length",
    "refusal": "refusal",
    "sensitive": "refusal",
}
# Free when they come before any output. See
# platform.claude.com/docs/en/build-with-claude/refusals-and-fallback
_FREE_REFUSALS = (None, "cyber", "cryptanalysis", "general_harms")


class AnthropicDecoder(Decoder):
    """Reads a stream of message events, or one whole message."""

    def __init__(self, stream: Stream) -> None:
        super().__init__(stream)
        self._open: dict[int, PartDraft] = {}
        self._counts: Json = {}
        self._ending: Json = {}

    def feed(self, event: Json) -> None:
        """Take one event, or a whole message."""
        match event.get("type"):
            case "content_block_delta":
                self._delta(self._open[event["index"]], event["delta"])
            case "content_block_start":
                self._open[event["index"]] = self._start(event["content_block"])
            case "message_start":
                self._message(event["message"])
            case "message_delta":
                self._ending |= {key: value for key, value in event["delta"].items() if value}
                self._usage(event.get("usage"))
            case "message_stop":
                self._finish()
            case _ if event.get("error"):
                raise failure(event)
            case "message" | None if "content" in event:
                self._message(event)
                self._ending = event
                self._finish()

    def block(self, thought: PartDraft) -> Json | None:
        """Thinking that was cut off before its signature would be rejected."""
        if thought.extra.get("type") != "thinking":
            return thought.extra
        signature = thought.extra["signature"]
        return (
            {"type": "thinking", "thinking": joined(thought.pieces), "signature": signature}
            if signature
            else None
        )

    def _message(self, message: Json) -> None:
        self.named(message.get("model"))
        self._usage(message.get("usage"))
        for block in message.get("content") or ():
            self._start(block)

    def _start(self, block: Json) -> PartDraft:
        match block["type"]:
            case "text":
                self.add(part := self.open("text"), block.get("text"))
            case "tool_use":
                part = self.call(block.get("id"), block["name"], block.get("input") or None)
            case "thinking":
                part = self.open("thought", {"type": "thinking", "signature": block.get("signature") or ""})
                self.add(part, block.get("thinking"))
            case "redacted_thinking" | "fallback":
                part = self.open("thought", block)
            case _:
                part = self.open("thought")
        return part

    def _delta(self, part: PartDraft, delta: Json) -> None:
        if signature := delta.get("signature"):
            self.hold(len(signature))
            part.extra["signature"] = part.extra.get("signature", "") + signature
        elif part.kind == "call":
            self.add(part, delta.get("partial_json"))
        else:
            self.add(part, delta.get("text") or delta.get("thinking"))

    def _usage(self, usage: Json | None) -> None:
        """Counts are running totals, so a later one replaces an earlier one."""
        if not usage:
            return
        counts = self._counts = self._counts | {
            key: value for key, value in usage.items() if value is not None
        }
        self.stream.price_factor = claude_factor(counts)
        written = tokens(counts.get("cache_creation_input_tokens"))
        split = counts.get("cache_creation")
        hour = tokens(split.get("ephemeral_1h_input_tokens")) if split else written * self.for_an_hour
        self.stream.usage = Usage(
            input=tokens(counts.get("input_tokens")),
            cache_read=tokens(counts.get("cache_read_input_tokens")),
            cache_write=written,
            output=tokens(counts.get("output_tokens")),
            cache_write_1h=min(written, hour),
        )

    def _finish(self) -> None:
        reason = self._ending.get("stop_reason")
        if reason == "schema_enforcement_failed":
            raise abnormal_stop(reason)
        output = any(part.kind != "text" or part.pieces for part in self.parts)
        if reason == "model_context_window_exceeded" and not output:
            raise ProviderError(
                _("The prompt fills the model's window."), "overflow", status=200, code=reason
            )
        if reason == "refusal":
            details = self._ending.get("stop_details") or {}
            fields = ("category", "explanation", "recommended_model", "fallback_credit_token")
            self.refusal = Refusal(*(word(details.get(field)) for field in fields))
            if not output and self.refusal.category in _FREE_REFUSALS:
                self.cost = Decimal(0)
        self.stop, self.done = _STOPS.get(str(reason), "end"), True


class AnthropicAdapter(HttpAdapter):
    """The Messages API, on any host."""

    protocol = "anthropic"
    decoder = AnthropicDecoder
    key_header = "x-api-key"
    fixed_headers = {"anthropic-version": "2023-06-01"}  # noqa: RUF012

    async def send(self, prepared: PreparedRequest) -> Reply:
        """Make one attempt. A keep-alive stops at its limit of no tokens, which cuts nothing off."""
        reply = await super().send(prepared)
        kept_alive = prepared.request.max_tokens == 0 and reply.outcome == "length"
        return replace(reply, outcome="end") if kept_alive else reply

    def request_headers(self, prepared: PreparedRequest, usual: dict[str, str]) -> dict[str, str]:
        """The headers of a model call, with its betas added to the user's own."""
        headers = super().request_headers(prepared, usual)
        betas = [beta.strip() for beta in headers.get("anthropic-beta", "").split(",")]
        if self._has_credits(prepared):
            betas.append(CREDIT_BETA)
        if prepared.changes_effort and any(
            isinstance(turn, UserTurn) and turn.effort for turn in prepared.turns
        ):
            betas.append(EFFORT_BETA)
        named = ",".join(dict.fromkeys(filter(None, betas)))
        return headers | {"anthropic-beta": named} if named else headers

    def render(self, prepared: PreparedRequest) -> tuple[str, Json]:
        """The path and the body of a request."""
        request = prepared.request
        # Otherwise Claude holds an argument back until it is whole, which looks like a stall.
        eager = {"eager_input_streaming": True} if _takes_extras(prepared) else {}
        tools: list[Json] = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters, **eager}
            for tool in request.tools
        ]
        system: list[Json] = [{"type": "text", "text": request.system}] if has_text(request.system) else []
        messages = prepared.messages(lambda turn: encoded(turn, _message))
        if request.cache:
            marked = [system or tools]
            for index in request_ends(prepared.turns):
                messages[index] = message = _message(prepared.turns[index])
                marked.append(message["content"])
            for blocks in marked:
                if blocks:
                    blocks[-1]["cache_control"] = cache_marker(request.cache)
        for index in range(len(messages) - 1, -1, -2) if prepared.changes_effort else ():
            # Placed right after a turn with new input, a change applies to the reply to that turn.
            if isinstance(turn := prepared.turns[index], UserTurn) and turn.effort:
                config = {"effort": effort_level(prepared.model, turn.effort)}
                messages.insert(index + 1, {"role": "system", "content": [], "output_config": config})
        body: Json = {"model": prepared.model_id, "max_tokens": output_limit(prepared.model, request)}
        if body["max_tokens"]:  # a keep-alive may not be streamed
            body["stream"] = True
        if request.credit_token and self._has_credits(prepared):
            body["fallback_credit_token"] = {"token": request.credit_token, "mode": "best_effort"}
        minimax = generation(prepared.model.id, "minimax")
        body |= _minimax_thinking(prepared, minimax) if any(minimax) else thinking(prepared)
        if tools:
            body["tools"] = tools
        if system:
            body["system"] = system
        return self._path("/messages"), body | {"messages": messages}

    async def list_models(self) -> list[Listed]:
        """Every page of `/v1/models`."""
        pages = self.pages(await self.url(self._path("/models?limit=1000")), "after_id", "last_id")
        return [
            _listed(row) async for page in pages for row in page["data"] if row.get("lifecycle") != "retired"
        ]

    def _has_credits(self, prepared: PreparedRequest) -> bool:
        """Whether a refusal may bring a fallback credit, or this request redeems one."""
        eligible = bool(prepared.request.credit_token) or generation(prepared.model.id, "claude") >= (5, 0)
        return eligible and _takes_extras(prepared) and self.provider.like == "CLAUDEAI"

    def _path(self, path: str) -> str:
        return path if self.provider.base_url.partition("?")[0].endswith("/v1") else f"/v1{path}"


def _takes_extras(prepared: PreparedRequest) -> bool:
    """Whether Anthropic's optional fields may be sent. Other makers copy only the core of the protocol."""
    return is_claude(prepared.model.id) and not prepared.plain


def _minimax_thinking(prepared: PreparedRequest, version: tuple[int, int]) -> Json:
    """MiniMax takes no budget. M2 always thinks, M3 has a switch, and later models have levels.

    See platform.minimax.io/docs/api-reference/text-anthropic-api
    """
    level = effort_level(prepared.model, prepared.request.effort)
    if level and version > (3, 0):
        return {"thinking": {"type": "adaptive"}, "output_config": {"effort": level}}
    return {"thinking": {"type": "adaptive"}} if version == (3, 0) and level not in (None, "low") else {}


def _message(turn: WireTurn) -> Json:
    if isinstance(turn, ModelTurn):
        return {"role": "assistant", "content": [_block(part) for part in turn.parts]}
    content = [_result(result) for result in turn.results]
    content += map(_image, turn.images)
    for text in turn.texts:
        content.append({"type": "text", "text": text})
    return {"role": "user", "content": content}


def _block(part: ReplyPart) -> Json:
    if isinstance(part, CallPart):
        return {"type": "tool_use", "id": part.id, "name": part.name, "input": part.args}
    return {"type": "text", "text": part.text} if isinstance(part, TextPart) else part.block


def _result(result: ToolResult) -> Json:
    block: Json = {"type": "tool_result", "tool_use_id": result.call_id, "content": result.text}
    if result.is_error:
        block["is_error"] = True
    if result.images:
        block["content"] = [{"type": "text", "text": result.text}, *map(_image, result.images)]
    return block


def _image(image: Image) -> Json:
    return {"type": "image", "source": {"type": "base64", "media_type": image.media_type, "data": image.data}}


def _listed(row: Json) -> Listed:
    def supports(*path: str) -> bool:
        node = row["capabilities"]
        for key in path:
            node = node.get(key) or {}
        return bool(node.get("supported"))

    return Listed(
        id=row["id"],
        context_window=tokens(row.get("max_input_tokens")) or None,
        max_output=tokens(row.get("max_tokens")) or None,
        created=timestamp(row.get("created_at")),
        capabilities=capabilities(
            vision=supports("image_input"),
            json_mode=supports("structured_outputs"),
            tools=True,
            reasoning=supports("thinking"),
            adaptive_thinking=supports("thinking", "types", "adaptive"),
            prompt_cache=True,
        )
        if isinstance(row.get("capabilities"), dict)
        else None,
    )
