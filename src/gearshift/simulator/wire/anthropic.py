"""Anthropic Messages."""

import re
from collections.abc import Iterator
from decimal import Decimal

from msgspec.structs import replace

from gearshift.simulator.answer import ComposedReply
from gearshift.simulator.billing import Usage
from gearshift.simulator.models import traits
from gearshift.simulator.request import Block, Json, Role
from gearshift.simulator.script import Error, Reply
from gearshift.simulator.wire import blocks
from gearshift.simulator.wire.base import Rejected, sse
from gearshift.simulator.wire.claude import ClaudeWire, lifetime

TOOL_NAME = re.compile(r"[a-zA-Z0-9_-]{1,128}")
STOPS = {"end": "end_turn", "tool_calls": "tool_use", "length": "max_tokens", "refusal": "refusal"}
ERRORS = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
    529: "overloaded_error",
}
# Refusals that are charged even before any output (platform.claude.com, "Refusals and fallback").
CHARGED_REFUSALS = ("bio", "frontier_llm", "reasoning_extraction")
EFFORT_BETA = "mid-conversation-output-config-2026-07-01"
CREDIT_BETA = "fallback-credit-2026-07-01"
CREDIT_TOKEN = re.compile(r"credit\.(\d+)\.(\d+)\.(\w+)")  # tokens read, expiry, seal of the request
CREDIT_SECONDS = 300
FIELDS = {
    kind: frozenset({"type", "cache_control", *names.split()})
    for kind, names in {
        "text": "text citations",
        "image": "source transformations",
        "thinking": "thinking signature",
        "tool_use": "id name input caller toolset_name",
        "tool_result": "tool_use_id content is_error status toolset_name",
    }.items()
}


def _event(kind: str, **fields: object) -> bytes:
    return sse({"type": kind, **fields}, kind)


class AnthropicWire(ClaudeWire):
    """`POST /v1/messages` and `GET /v1/models`."""

    protocol = "anthropic"
    endpoint = "/v1/messages"
    ping = _event("ping")
    tiers = {"fast": "2"}  # noqa: RUF012

    def key(self) -> str:
        # Copilot takes only a bearer token.
        return (self.provider != "COPILOT" and self.headers.get("x-api-key")) or super().key()

    def authenticate(self) -> None:
        super().authenticate()
        if "anthropic-version" not in self.headers:
            raise Rejected("anthropic-version: header is required")
        workspace = self.setup.workspaces.get(self.provider)
        if workspace and self.headers.get("anthropic-workspace-id") != workspace:
            raise Rejected(
                "anthropic-workspace-id is required when authenticating with an identity-linked API key"
            )
        if "anthropic-beta" in self.headers and self.provider in self.setup.old_gateways:
            raise Rejected("invalid beta flag")

    def options(self) -> Json:
        return self.body | {"anthropic_beta": self.headers.get("anthropic-beta", "")}

    def read(self) -> Iterator[Block]:
        for tool in self.body.get("tools") or []:
            name, schema = blocks.matching(tool["name"], TOOL_NAME, "tools.custom.name"), tool["input_schema"]
            if "eager_input_streaming" in tool and self.provider in self.setup.old_gateways:
                raise Rejected("tools.0.custom.eager_input_streaming: Extra inputs are not permitted")
            block = blocks.tool(name, tool.get("description"), schema)
            block.marker = lifetime(tool.get("cache_control"))
            yield block
        yield from self._content("system", self.body.get("system") or None)
        if not self.body["messages"]:
            raise Rejected("messages: at least one message is required")
        for index, message in enumerate(self.body["messages"]):
            if message["role"] == "system" and message.get("output_config") and not message["content"]:
                yield self._effort_change(index, message["output_config"])
                continue
            if message["role"] not in ("user", "assistant"):
                raise Rejected(f'messages.{index}: Unexpected role "{message["role"]}"')
            if not message["content"]:
                raise Rejected(f"messages.{index}: all messages must have non-empty content")
            yield from self._content(message["role"], message["content"])

    def _has_beta(self, name: str) -> bool:
        return name in self.headers.get("anthropic-beta", "")

    def _effort_change(self, index: int, config: Json) -> Block:
        if not self._has_beta(EFFORT_BETA):
            raise Rejected(f"messages.{index}.output_config: Extra inputs are not permitted")
        since = self.traits.since
        if not (since("claude", 5, 5) or since("opus", 5) or since("fable", 5, 1) or since("mythos", 5, 1)):
            raise Rejected("output_config.effort requires a model that supports per-turn effort")
        return blocks.effort(config["effort"])

    def _content(self, role: Role, content: object) -> Iterator[Block]:
        for part in blocks.parts_of(content):
            match part["type"], role:
                case "text", _:
                    if not part["text"].strip():
                        raise Rejected("messages: text content blocks must contain non-whitespace text")
                    made = [blocks.text(role, part["text"])]
                case "tool_use", "assistant":
                    id_ = blocks.matching(part["id"], blocks.NAME, "tool_use.id")
                    name = blocks.matching(part["name"], TOOL_NAME, "tool_use.name")
                    made = [blocks.call(id_, name, part["input"])]
                case "tool_result", "user":
                    inner = list(self._content(role, part.get("content") or None))
                    if part.get("is_error") and {block.kind for block in inner} != {"text"}:
                        raise Rejected(
                            "tool_result: content must be text, and not empty, if `is_error` is true"
                        )
                    made = list(blocks.result(part["tool_use_id"], inner))
                case "thinking", "assistant":
                    made = [blocks.thinking(part["thinking"], part["signature"])]
                case "image", "user":
                    made = [blocks.image(role, part["source"])]
                case kind, _:
                    raise Rejected(f"messages: a '{kind}' block is not expected in a {role} message")
            blocks.only(part, FIELDS[part["type"]], f"messages.content.{part['type']}.")
            if "cache_control" in part:
                made[-1].marker = lifetime(part["cache_control"])
            yield from made

    def check(self) -> None:
        if self.body["max_tokens"] < 0:
            raise Rejected("max_tokens: Input should be greater than or equal to 0")
        if self.body["max_tokens"] == 0:
            self._check_keep_alive()
        self._credit = self._redeem()
        if len(set(self.request.tools)) != len(self.request.tools):
            raise Rejected("tools: Tool names must be unique.")
        last = self.request.blocks[-1]
        last.marker = last.marker or lifetime(self.body.get("cache_control"))
        blocks.check_pairs(
            self.request.blocks,
            "`tool_use` ids were found without `tool_result` blocks immediately after: {}",
            "unexpected `tool_use_id` found in `tool_result` blocks: {}",
        )
        self.check_claude()

    def _check_keep_alive(self) -> None:
        forced = (self.body.get("tool_choice") or {}).get("type") in ("any", "tool")
        if self.streamed or forced or self._manual_thinking() or not self.traits.claude:
            raise Rejected("max_tokens: 0 cannot be combined with stream, enabled thinking or a forced tool")
        self.request.keep_alive = True

    def _seal(self) -> str:
        """What a retry must share with the refused request to get its credit."""
        betas = set(self.headers.get("anthropic-beta", "").split(",")) - {CREDIT_BETA}
        return blocks.seal(self.provider, self.request.digests[-1], self.body.get("thinking"), sorted(betas))

    def _redeem(self) -> int | None:
        """The tokens that the request's fallback credit covers, or None when it has none that applies."""
        if (credit := self.body.get("fallback_credit_token")) is None:
            return None
        if not self._has_beta(CREDIT_BETA):
            raise Rejected("fallback_credit_token: Extra inputs are not permitted")
        credit = {"token": credit} if isinstance(credit, str) else credit
        if not (token := CREDIT_TOKEN.fullmatch(credit["token"])):
            raise Rejected("fallback_credit_token: the token is malformed")
        if token[3] == self._seal() and self.setup.now < int(token[2]):
            return int(token[1])
        if credit.get("mode") != "best_effort":
            raise Rejected("fallback_credit_token: the token has expired, or the request does not match")
        return None

    def credited(self, usage: Usage) -> Usage:
        moved = min(usage.cache_write, max(0, (self._credit or 0) - usage.cache_read))
        written = usage.cache_write - moved
        return replace(
            usage,
            cache_read=usage.cache_read + moved,
            cache_write=written,
            cache_write_1h=min(usage.cache_write_1h, written),
        )

    def factor(self, reply: Reply) -> Decimal:
        return super().factor(reply) * Decimal("1.1" if reply.geo == "us" else 1)

    def bad_key(self) -> Rejected:
        return Rejected("invalid x-api-key" if self.key() else "x-api-key header is required", 401)

    def unknown_model(self, name: str) -> Rejected:
        return Rejected(f"model: {name}", 404)

    def overflow(self, size: int, window: int) -> Rejected:
        if self.provider == "MINIMAX":
            return Rejected("invalid params, context window exceeds limit")
        return Rejected(f"prompt is too long: {size} tokens > {window} maximum")

    def call_id(self, name: str, serial: str) -> str:
        return f"toolu_{serial}"

    def charges(self, answer: ComposedReply) -> bool:
        refusal = answer.reply.refusal
        return not refusal or answer.output > 0 or refusal.category in CHARGED_REFUSALS

    def whole(self, answer: ComposedReply) -> Json:
        content: list[Json] = []
        if self.thinks(answer):
            signature = self.signature(answer.thinking)
            content.append({"type": "thinking", "thinking": answer.thinking, "signature": signature})
        if answer.text:
            content.append({"type": "text", "text": answer.text})
        content += [
            {"type": "tool_use", "id": call.id, "name": call.name, "input": call.parsed or {}}
            for call in answer.calls
        ]
        return {
            "id": f"msg_{answer.number:04}",
            "type": "message",
            "role": "assistant",
            "model": answer.model,
            "content": content,
            **self._stop(answer),
            "usage": self._usage(answer),
        }

    def _stop(self, answer: ComposedReply) -> Json:
        details: Json | None = None
        if refusal := answer.reply.refusal:
            details = {"type": "refusal", "category": refusal.category, "explanation": refusal.explanation}
            if refusal.recommended_model:
                details["recommended_model"] = refusal.recommended_model
            if self._has_beta(CREDIT_BETA) and (read := answer.usage.cache_read):
                expiry = int(self.setup.now) + CREDIT_SECONDS
                details["fallback_credit_token"] = f"credit.{read}.{expiry}.{self._seal()}"
        reason = answer.reply.stop or STOPS[answer.stop]
        return {"stop_reason": reason, "stop_sequence": None, "stop_details": details}

    def _usage(self, answer: ComposedReply) -> Json:
        usage = answer.usage
        return {
            "input_tokens": usage.input,
            "cache_read_input_tokens": usage.cache_read,
            "cache_creation_input_tokens": usage.cache_write,
            "cache_creation": {
                "ephemeral_5m_input_tokens": usage.cache_write - usage.cache_write_1h,
                "ephemeral_1h_input_tokens": usage.cache_write_1h,
            },
            "output_tokens": usage.output,
            "service_tier": "priority" if answer.reply.tier == "priority" else "standard",
            "speed": "fast" if answer.reply.tier == "fast" else "standard",
            "inference_geo": answer.reply.geo or "global",
        }

    def stream(self, answer: ComposedReply) -> Iterator[bytes]:
        message = self.whole(answer)
        usage = message["usage"] | {"output_tokens": min(1, answer.usage.output)}
        opening = {"content": [], "stop_reason": None, "stop_details": None, "usage": usage}
        yield _event("message_start", message=message | opening)
        calls = iter(answer.calls)
        for index, block in enumerate(message["content"]):
            kind = block["type"]
            if kind == "tool_use":
                empty: Json = {"input": {}}
                pieces = answer.pieces(next(calls).arguments)
                deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
            else:
                empty = {kind: ""}
                deltas = [{"type": f"{kind}_delta", kind: piece} for piece in answer.pieces(block[kind])]
            if kind == "thinking":
                empty["signature"] = ""
                deltas.append({"type": "signature_delta", "signature": block["signature"]})
            yield _event("content_block_start", index=index, content_block=block | empty)
            yield from (_event("content_block_delta", index=index, delta=delta) for delta in deltas)
            yield _event("content_block_stop", index=index)

    def ending(self, answer: ComposedReply) -> Iterator[bytes]:
        usage = self._usage(answer)
        del usage["cache_creation"]
        yield _event("message_delta", delta=self._stop(answer), usage=usage)
        yield _event("message_stop")

    def error_body(self, error: Error) -> Json:
        usual = "api_error" if error.status >= 500 else "invalid_request_error"
        kind = error.code or ERRORS.get(error.status, usual)
        return {"type": "error", "error": {"type": kind, "message": error.message}, "request_id": "req_0"}

    def error_frame(self, error: Error) -> bytes:
        return sse(self.error_body(error), "error")

    def look_up(self) -> Json:
        if self.path != "/v1/models":
            return super().look_up()
        models, more = self.page(self.served, self.query.get("after_id"), self.query.get("limit", 20), 1000)
        rows = [
            {
                "type": "model",
                "id": model,
                "display_name": model,
                "lifecycle": "active",
                "created_at": "2026-01-01T00:00:00Z",
                "max_input_tokens": self.setup.window(model),
                "max_tokens": traits(model).max_output if traits(model).claude else None,
            }
            for model in models
        ]
        first, last = (models[0], models[-1]) if models else (None, None)
        return {"data": rows, "has_more": more is not None, "first_id": first, "last_id": last}
