"""Gemini generateContent."""

from urllib.parse import quote

from gearshift.catalog.model import Listed
from gearshift.messages import Json, Refusal, Usage
from gearshift.providers.codec import tokens, word
from gearshift.providers.decoder import Decoder, Stop
from gearshift.providers.family import effort_level, generation, stated_limit, thinking_budget
from gearshift.providers.handoff import has_text
from gearshift.providers.turns import CallPart, ModelTurn, TextPart, UserTurn
from gearshift.providers.wire.base import HttpAdapter, PreparedRequest, abnormal_stop, encoded, failure
from gearshift.providers.wire.tiers import tier_factor

# "skip_thought_signature_validator", for calls made elsewhere. See
# ai.google.dev/gemini-api/docs/thought-signatures
NO_SIGNATURE = "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I="
_SIGNATURE = "thoughtSignature"
MIN_BUDGET = 512  # Flash-Lite's
_STOPS: dict[str, Stop] = {
    "STOP": "end",
    "MAX_TOKENS": "length",
    "CONTINUATION": "length",  # the limit of one request
    "SAFETY": "refusal",
    "PROHIBITED_CONTENT": "refusal",
    "BLOCKLIST": "refusal",
    "SPII": "refusal",
    "RECITATION": "refusal",
    "MODEL_ARMOR": "refusal",
    "LANGUAGE": "refusal",
    "ESCALATION": "refusal",
    "PUP_LIMITED_DISABLED": "guardrail",  # the account is suspended
}


class GeminiDecoder(Decoder):
    """Reads responses; a stream is a series of them."""

    def feed(self, event: Json) -> None:
        """Take one response."""
        if event.get("error"):
            raise failure(event)
        self.named(event.get("modelVersion"))
        if (usage := event.get("usageMetadata")) and "promptTokenCount" in usage:
            self.stream.usage = _usage(usage)
            if tier := usage.get("serviceTier") or usage.get("trafficType"):
                self.stream.price_factor = tier_factor(tier, "gemini")
        feedback = event.get("promptFeedback") or {}
        if blocked := word(feedback.get("blockReason")):
            self.stop, self.refusal = "refusal", Refusal(blocked, word(feedback.get("blockReasonMessage")))
        for candidate in (event.get("candidates") or ())[:1]:
            for part in (candidate.get("content") or {}).get("parts") or ():
                self._part(part)
            if reason := word(candidate.get("finishReason")):
                self._finish(reason, word(candidate.get("finishMessage")))

    def _part(self, part: Json) -> None:
        """A signature goes back on the part that it came with, even an empty one."""
        signed = {_SIGNATURE: part[_SIGNATURE]} if part.get(_SIGNATURE) else {}
        text = part.get("text") or ""
        if call := part.get("functionCall"):
            self.call(call.get("id"), call["name"], call.get("args"), signed)
        elif part.get("thought"):
            if signed:
                self.open("thought", part)
            if text:
                self.arrived("thought", text)
        elif signed and not text:
            self.open("thought", {"text": "", **signed})
        elif text:
            draft = self.latest("text")
            draft = self.open("text") if signed and draft.extra else draft
            draft.extra |= signed
            self.add(draft, text)

    def _finish(self, reason: str, explanation: str | None) -> None:
        if stop := _STOPS.get(reason.removeprefix("IMAGE_")):
            self.stop = stop
            if stop in ("refusal", "guardrail"):
                self.refusal = Refusal(reason, explanation)
        elif reason != "FINISH_REASON_UNSPECIFIED":
            raise abnormal_stop(reason)


class GeminiAdapter(HttpAdapter):
    """The Gemini API, on any host."""

    protocol = "gemini"
    decoder = GeminiDecoder
    key_header = "x-goog-api-key"

    def render(self, prepared: PreparedRequest) -> tuple[str, Json]:
        """The path and the body of a request."""
        model, request = prepared.model, prepared.request
        old = (0, 0) < generation(model.id, "gemini") < (3, 0)  # no call ids, and thinking by the token
        config: Json = {}
        if limit := stated_limit(model, request):
            config["maxOutputTokens"] = limit
        thinking: Json = (
            {"includeThoughts": True} if request.tools and "reasoning" in model.capabilities else {}
        )
        if (level := effort_level(model, request.effort)) and request.effort:
            thinking |= (
                {"thinkingBudget": max(MIN_BUDGET, thinking_budget(model, request, request.effort))}
                if old
                else {"thinkingLevel": level.upper()}
            )
        if thinking:
            config["thinkingConfig"] = thinking
        body: Json = {"generationConfig": config} if config else {}
        if has_text(request.system):
            body["systemInstruction"] = {"parts": [{"text": request.system}]}
        if request.tools:
            declarations = [
                {"name": tool.name, "description": tool.description, "parametersJsonSchema": tool.parameters}
                for tool in request.tools
            ]
            body["tools"] = [{"functionDeclarations": declarations}]
        contents = prepared.messages(
            lambda turn: encoded(turn, _model if isinstance(turn, ModelTurn) else _user, old)
        )
        name = quote(prepared.model_id.removeprefix("models/"), safe="", errors="replace")
        return self._path(f"/models/{name}:streamGenerateContent?alt=sse"), body | {"contents": contents}

    async def list_models(self) -> list[Listed]:
        """Every page of `/models`, without those that cannot hold a conversation."""
        pages = self.pages(await self.url(self._path("/models?pageSize=1000")), "pageToken", "nextPageToken")
        return [
            Listed(
                id=row["name"].removeprefix("models/"),
                context_window=tokens(row.get("inputTokenLimit")) or None,
                max_output=tokens(row.get("outputTokenLimit")) or None,
            )
            async for page in pages
            for row in page.get("models") or ()
            if "generateContent" in row.get("supportedGenerationMethods", ["generateContent"])
        ]

    def _path(self, path: str) -> str:
        versioned = self.provider.base_url.partition("?")[0].endswith(
            ("/v1beta", "/v1", "/publishers/google")
        )
        return path if versioned else f"/v1beta{path}"


def _usage(usage: Json) -> Usage:
    def total(*fields: str) -> int:
        return sum(tokens(usage.get(f"{field}TokenCount")) for field in fields)

    cached = total("cachedContent")
    return Usage(
        max(0, total("prompt", "toolUsePrompt") - cached), cached, 0, total("candidates", "thoughts")
    )


def _model(turn: ModelTurn, old: bool) -> Json:
    parts: list[Json] = []
    first = {_SIGNATURE: NO_SIGNATURE}  # only a turn's first call must be signed
    for part in turn.parts:
        if isinstance(part, CallPart):
            call = {"name": part.name, "args": part.args}
            parts.append({"functionCall": call if old else {"id": part.id, **call}, **first, **part.extra})
            first = {}
        else:
            parts.append({"text": part.text, **part.extra} if isinstance(part, TextPart) else part.block)
    return {"role": "model", "parts": parts}


def _user(turn: UserTurn, old: bool) -> list[Json]:
    """Responses get a turn to themselves, which must match the calls part for part."""
    responses: list[Json] = []
    for result in turn.results:
        response = {"name": result.name, "response": {"error" if result.is_error else "output": result.text}}
        responses.append({"functionResponse": response if old else {"id": result.call_id, **response}})
    images: list[Json] = [{"text": text} for text in turn.caption()]
    images += ({"inlineData": {"mimeType": i.media_type, "data": i.data}} for i in turn.all_images())
    groups = (responses, images, *([{"text": text}] for text in turn.texts))
    return [{"role": "user", "parts": parts} for parts in groups if parts]
