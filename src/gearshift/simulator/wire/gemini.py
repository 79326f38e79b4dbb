"""Gemini generateContent."""

import re
from collections.abc import Iterator
from typing import Any

from gearshift.simulator.answer import ComposedReply, compact
from gearshift.simulator.cache import LIFETIMES, CacheRules
from gearshift.simulator.models import traits
from gearshift.simulator.request import Block, Json, Role
from gearshift.simulator.script import Error
from gearshift.simulator.wire import blocks
from gearshift.simulator.wire.base import Rejected, Wire, sse

TOOL_NAME = re.compile(r"[a-zA-Z_][a-zA-Z0-9_.:-]{0,127}")
ROLES: dict[str, Role] = {"user": "user", "model": "assistant"}
# Google's placeholder for calls that it did not make, plain and in base64.
PLACEHOLDERS = ("skip_thought_signature_validator", "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I=")
STOPS = {"end": "STOP", "tool_calls": "STOP", "length": "MAX_TOKENS", "refusal": "SAFETY"}
STATUSES = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    500: "INTERNAL",
    504: "DEADLINE_EXCEEDED",
}
MISCOUNTED = (
    "Please ensure that the number of function response parts is equal to the number of function call "
    "parts of the function call turn."
)


def _field(holder: Json, name: str) -> Any:
    """A field, which Google takes in camel case or snake case."""
    return holder[name] if name in holder else holder.get(re.sub("([A-Z])", r"_\1", name).lower())


class GeminiWire(Wire):
    """`POST /v1beta/models/ID:generateContent`, its streaming twin and `GET /v1beta/models`; also `/v1`."""

    protocol = "gemini"
    endpoint = r"/v1(?:beta)?/models/(?P<model>.+):(?:(?P<stream>streamGenerateContent)|generateContent)"
    tiers = {"priority": "1.8", "flex": "0.5"}  # noqa: RUF012

    def key(self) -> str:
        return self.headers.get("x-goog-api-key") or self.query.get("key", "")

    def read(self) -> Iterator[Block]:
        for tool in self.body.get("tools") or []:
            for declared in _field(tool, "functionDeclarations") or []:
                name = blocks.matching(declared["name"], TOOL_NAME, "function_declarations.name")
                if '"additionalProperties":' in compact(declared.get("parameters")):
                    raise Rejected(
                        "Unknown name \"additionalProperties\" at 'function_declarations.parameters'"
                    )
                schema = _field(declared, "parametersJsonSchema") or declared.get("parameters")
                yield blocks.tool(name, declared.get("description"), schema)
        if system := _field(self.body, "systemInstruction"):
            yield from (blocks.text("system", part["text"]) for part in system["parts"])
        if not self.body["contents"]:
            raise Rejected("GenerateContentRequest.contents: contents is not specified")
        for content in self.body["contents"]:
            role = ROLES.get(content.get("role", "user"))
            if role is None:
                raise Rejected("Please use a valid role: user, model.")
            if not content["parts"]:
                raise Rejected("GenerateContentRequest.contents.parts: contents.parts must not be empty.")
            for part in content["parts"]:
                yield from self._part(role, part)

    def _part(self, role: Role, part: Json) -> Iterator[Block]:
        signature = part.get("thoughtSignature")
        if signature and signature not in (*PLACEHOLDERS, self._signature()):
            raise Rejected("Corrupted thought signature.")
        if call := part.get("functionCall"):
            name = blocks.matching(call["name"], TOOL_NAME, "function_call.name")
            yield blocks.call(call.get("id", ""), name, call.get("args", {}))
        elif answered := part.get("functionResponse"):
            if not isinstance(answered["response"], dict):
                raise Rejected("Invalid value at 'function_response.response': expected an object")
            values = answered["response"].values()
            inner = [
                blocks.text(role, value if isinstance(value, str) else compact(value)) for value in values
            ]
            inner += [blocks.image(role, attached) for attached in answered.get("parts") or []]
            yield from blocks.result(answered.get("id", ""), inner)
        elif part.get("text"):
            yield blocks.thinking(part["text"]) if part.get("thought") else blocks.text(role, part["text"])
        elif data := _field(part, "inlineData"):
            yield blocks.image(role, data)
        elif not signature:
            raise Rejected("contents.parts.data: required oneof field 'data' must have one initialized field")

    def check(self) -> None:
        waiting: list[str] = []
        role, unsigned = "model", None
        for content in self.body["contents"]:
            calls = [part for part in content["parts"] if "functionCall" in part]
            answered = [p["functionResponse"]["name"] for p in content["parts"] if "functionResponse" in p]
            if sorted(answered) != sorted(waiting):
                raise Rejected(MISCOUNTED)
            if calls and role == "model":
                raise Rejected(
                    "Please ensure that function call turn comes immediately after a user turn or after a "
                    "function response turn."
                )
            role, waiting = content.get("role", "user"), [part["functionCall"]["name"] for part in calls]
            if role == "user" and not answered:
                unsigned = None  # Only the current turn is checked.
            elif calls and not calls[0].get("thoughtSignature"):
                unsigned = waiting[0]
        if waiting:
            raise Rejected(MISCOUNTED)
        if unsigned and self.traits.since("gemini", 3):
            raise Rejected(
                f"Function call `{unsigned}` is missing a thought_signature in functionCall parts."
            )
        if self.streamed and self.query.get("alt") != "sse":
            raise Rejected("The simulator streams only with alt=sse.")
        thinking = _field(self._config(), "thinkingConfig") or {}
        if _field(thinking, "thinkingLevel") and self.traits.line and not self.traits.since("gemini", 3):
            raise Rejected("Thinking level is not supported for this model.")
        if self.traits.since("gemini", 4):
            if _field(thinking, "thinkingBudget") is not None:
                raise Rejected("Thinking budget is not supported for this model.")
            if role == "model":
                raise Rejected("Requests ending with a model turn are not supported.")

    def effort(self) -> str | None:
        level = _field(_field(self._config(), "thinkingConfig") or {}, "thinkingLevel")
        return str(level).lower() if level else None

    def _config(self) -> Json:
        return _field(self.body, "generationConfig") or {}

    def _signature(self) -> str:
        return blocks.seal(self.provider)

    def bad_key(self) -> Rejected:
        return Rejected("API key not valid. Please pass a valid API key.", code="API_KEY_INVALID")

    def unknown_model(self, name: str) -> Rejected:
        return Rejected(
            f"models/{name} is not found for API version v1beta, or is not supported for generateContent.",
            404,
        )

    def overflow(self, size: int, window: int) -> Rejected:
        return Rejected(
            f"The input token count ({size}) exceeds the maximum number of tokens allowed ({window})."
        )

    def output_limit(self) -> int | None:
        limit: int | None = _field(self._config(), "maxOutputTokens")
        return limit

    def caching(self) -> CacheRules:
        return CacheRules(self.traits.cache_minimum, LIFETIMES["5m"], bills_writes=False)

    def call_id(self, name: str, serial: str) -> str:
        return f"call_{serial}" if self.traits.since("gemini", 3) else ""

    def _parts(self, answer: ComposedReply) -> list[Json]:
        parts: list[Json] = [{"text": piece, "thought": True} for piece in answer.pieces(answer.thinking)]
        parts += [{"text": piece} for piece in answer.pieces(answer.text)]
        calls: list[Json] = [
            {"functionCall": {"name": call.name, "args": call.parsed} | ({"id": call.id} if call.id else {})}
            for call in answer.calls
            if call.parsed is not None
        ]
        if calls and (answer.thinking or self.traits.since("gemini", 3)):
            calls[0]["thoughtSignature"] = self._signature()
        elif answer.thinking and answer.text:
            parts.append({"text": "", "thoughtSignature": self._signature()})
        return parts + calls

    def _chunk(self, answer: ComposedReply, parts: list[Json], last: bool) -> Json:
        usage, refusal = answer.usage, answer.reply.refusal
        counts = {"promptTokenCount": usage.prompt, "totalTokenCount": usage.prompt}
        candidate: Json = (
            {"content": {"role": "model", "parts": parts}, "index": 0} if parts else {"index": 0}
        )
        chunk: Json = {"candidates": [candidate]}
        if last:
            counts |= {
                "cachedContentTokenCount": usage.cache_read,
                "candidatesTokenCount": usage.output - answer.reasoning,
                "thoughtsTokenCount": answer.reasoning,
                "totalTokenCount": usage.prompt + usage.output,
            }
            malformed = answer.stop == "tool_calls" and any(call.parsed is None for call in answer.calls)
            reason = answer.reply.stop or ("MALFORMED_FUNCTION_CALL" if malformed else STOPS[answer.stop])
            candidate["finishReason"] = reason
            if refusal and refusal.form == "prompt":
                chunk = {"promptFeedback": {"blockReason": reason}}
        return chunk | {
            "usageMetadata": {name: count for name, count in counts.items() if count}
            | {"serviceTier": answer.reply.tier or "standard"},
            "modelVersion": answer.model,
            "responseId": f"response-{answer.number:04}",
        }

    def whole(self, answer: ComposedReply) -> Json:
        return self._chunk(answer, self._parts(answer), last=True)

    def stream(self, answer: ComposedReply) -> Iterator[bytes]:
        # The last part travels with the finish reason.
        parts = self._parts(answer)
        for part in parts if answer.reply.error else parts[:-1]:
            yield sse(self._chunk(answer, [part], last=False))

    def ending(self, answer: ComposedReply) -> Iterator[bytes]:
        yield sse(self._chunk(answer, self._parts(answer)[-1:], last=True))

    def error_headers(self, error: Error) -> dict[str, str]:
        return {}

    def error_body(self, error: Error) -> Json:
        details = []
        if error.code:
            details.append({"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": error.code})
        if error.retry_after is not None:
            delay = f"{error.retry_after:.10g}s"
            details.append({"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay})
        status = STATUSES.get(error.status, "UNAVAILABLE" if error.status >= 500 else "FAILED_PRECONDITION")
        return {
            "error": {"code": error.status, "message": error.message, "status": status, "details": details}
        }

    def look_up(self) -> Json:
        if self.path not in ("/v1beta/models", "/v1/models"):
            return super().look_up()
        models, more = self.page(
            self.served, self.query.get("pageToken"), self.query.get("pageSize", 50), 1000
        )
        rows = [
            {
                "name": f"models/{model}",
                "displayName": model,
                "inputTokenLimit": self.setup.window(model),
                "outputTokenLimit": traits(model).max_output,
                "supportedGenerationMethods": ["generateContent", "countTokens"],
            }
            for model in models
        ]
        return {"models": rows, "nextPageToken": more} if more else {"models": rows}
