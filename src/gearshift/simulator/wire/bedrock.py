"""Bedrock Converse and ConverseStream."""

import re
import struct
from collections.abc import Iterator
from zlib import crc32

import msgspec

from gearshift.simulator.answer import ComposedReply, compact
from gearshift.simulator.request import Block, Json, Role
from gearshift.simulator.script import Error
from gearshift.simulator.wire import blocks
from gearshift.simulator.wire.base import Rejected
from gearshift.simulator.wire.claude import ClaudeWire, lifetime

CALL_ID = re.compile(r"[a-zA-Z0-9_.:-]{1,64}")
SIGV4 = re.compile(
    r"AWS4-HMAC-SHA256 Credential=([^/]+)/\d{8}/[a-z0-9-]+/bedrock/aws4_request, ?"
    r"SignedHeaders=\S*host\S*, ?Signature=[0-9a-f]{64}"
)
PROFILE = re.compile(r"(?:global|us|eu|apac|jp|au)\.")
STOPS = {"end": "end_turn", "tool_calls": "tool_use", "length": "max_tokens", "refusal": "content_filtered"}
ERRORS = {
    400: "ValidationException",
    403: "AccessDeniedException",
    404: "ResourceNotFoundException",
    408: "ModelTimeoutException",
    424: "ModelErrorException",
    429: "ThrottlingException",
    500: "InternalServerException",
}


def _frame(kind: str, payload: Json, message_type: str = "event") -> bytes:
    """One message of AWS's event stream: lengths, checksum, string headers, payload, checksum."""
    fields = {
        f":{message_type}-type": kind,
        ":content-type": "application/json",
        ":message-type": message_type,
    }
    headers = b"".join(
        struct.pack(f">B{len(name)}sBH{len(value)}s", len(name), name.encode(), 7, len(value), value.encode())
        for name, value in fields.items()
    )
    data = msgspec.json.encode(payload)
    prelude = struct.pack(">II", 16 + len(headers) + len(data), len(headers))
    message = prelude + struct.pack(">I", crc32(prelude)) + headers + data
    return message + struct.pack(">I", crc32(message))


class BedrockWire(ClaudeWire):
    """`POST /model/ID/converse` and `converse-stream`, with the listings of the control plane beside them."""

    protocol = "bedrock"
    endpoint = r"/model/(?P<model>.+)/converse(?P<stream>-stream)?"
    stream_type = "application/vnd.amazon.eventstream"
    ping = _frame("contentBlockDelta", {"contentBlockIndex": 0, "delta": {"text": ""}})
    tiers = {"priority": "1.75", "flex": "0.5"}  # noqa: RUF012

    def key(self) -> str:
        """A bearer token, or the access key id of a well-formed signature, which is not verified."""
        signed = SIGV4.fullmatch(self.headers.get("authorization", ""))
        return signed[1] if signed and "x-amz-date" in self.headers else super().key()

    def resolve(self, name: str) -> str:
        return self.setup.profiles.get(name) or super().resolve(name)

    def options(self) -> Json:
        inference = self.body.get("inferenceConfig") or {}
        choice = (self.body.get("toolConfig") or {}).get("toolChoice")
        return {
            "max_tokens": inference.get("maxTokens"),
            "temperature": inference.get("temperature"),
            "top_p": inference.get("topP"),
            "tool_choice": {"type": min(choice)} if choice else None,
            **(self.body.get("additionalModelRequestFields") or {}),
        }

    def read(self) -> Iterator[Block]:
        if "toolConfig" in self.body and not self.body["toolConfig"]["tools"]:
            raise Rejected("toolConfig.tools must have length greater than or equal to 1")
        yield from self._content("system", self.body.get("toolConfig", {}).get("tools", []))
        yield from self._content("system", self.body.get("system") or [])
        if not self.body["messages"]:
            raise Rejected("A conversation must start with a user message.")
        for index, message in enumerate(self.body["messages"]):
            if message["role"] != ("user", "assistant")[index % 2]:
                raise Rejected(
                    "A conversation must start with a user message and alternate between user and "
                    "assistant roles."
                )
            if not message["content"]:
                raise Rejected(f"The content field in the Message object at messages.{index} is empty.")
            yield from self._content(message["role"], message["content"])

    def _content(self, role: Role, parts: list[Json]) -> list[Block]:
        made: list[Block] = []
        for part in parts:
            if len(part) != 1:
                raise Rejected("A ContentBlock object must set exactly one key.")
            ((kind, value),) = part.items()
            match kind, role:
                case "text", _:
                    if not value.strip():
                        raise Rejected("The text field in the ContentBlock object is blank.")
                    made.append(blocks.text(role, value))
                case "json", "user":
                    made.append(blocks.text(role, compact(value)))
                case "toolSpec", "system":
                    name = blocks.matching(value["name"], blocks.NAME, "toolSpec.name")
                    made.append(blocks.tool(name, value.get("description"), value["inputSchema"]["json"]))
                case "toolUse", "assistant":
                    pattern = blocks.NAME if self.traits.claude else CALL_ID
                    id_ = blocks.matching(value["toolUseId"], pattern, "toolUse.toolUseId")
                    name = blocks.matching(value["name"], blocks.NAME, "toolUse.name")
                    made.append(blocks.call(id_, name, value["input"]))
                case "toolResult", "user":
                    made += blocks.result(value["toolUseId"], self._content(role, value["content"]))
                case "reasoningContent", "assistant":
                    reasoning = value["reasoningText"]
                    made.append(blocks.thinking(reasoning["text"], reasoning.get("signature", "")))
                case "image", "user":
                    made.append(blocks.image(role, value["source"]))
                case "cachePoint", _ if made:
                    made[-1].marker = lifetime(value)
                case _:
                    raise Rejected(f"A {kind} block is not expected at this place in a {role} message.")
        return made

    def check(self) -> None:
        if self.request.results and "toolConfig" not in self.body:
            raise Rejected("The toolConfig field must be defined when using toolUse and toolResult blocks.")
        blocks.check_pairs(
            self.request.blocks,
            "Expected toolResult blocks for the following Ids: {}",
            "The number of toolResult blocks exceeds the toolUse blocks of previous turn: {}",
        )
        if self.traits.line == "gpt" and "reasoning_effort" in self.options():
            raise Rejected("The model returned the following errors: Unknown parameter: 'reasoning_effort'.")
        if "meta.llama" in self.model and "toolConfig" in self.body and self.streamed:
            raise Rejected("This model doesn't support tool use in streaming mode.")
        if self.traits.claude:
            self.check_claude()
        elif any(block.kind == "thinking" and block.id for block in self.request.blocks):
            raise Rejected("This model doesn't support the reasoningContent.reasoningText.signature field.")
        elif "nova" not in self.model and any(block.marker for block in self.request.blocks):
            raise Rejected(
                "You invoked an unsupported model or your request did not allow prompt caching.", 403
            )

    def bad_key(self) -> Rejected:
        return Rejected("Authentication failed: Please make sure your API Key is valid.", 403)

    def unknown_model(self, name: str) -> Rejected:
        if name in self._foundation_models():
            return Rejected(
                f"Invocation of model ID {name} with on-demand throughput isn't supported. "
                "Retry your request with the ID or ARN of an inference profile that contains this model."
            )
        return Rejected("The provided model identifier is invalid.")

    def overflow(self, size: int, window: int) -> Rejected:
        return Rejected("The model returned the following errors: Input is too long for requested model.")

    def call_id(self, name: str, serial: str) -> str:
        return f"tooluse_{serial}"

    def _signed(self, answer: ComposedReply) -> Json:
        return {"signature": self.signature(answer.thinking)} if self.traits.claude else {}

    def _stop(self, answer: ComposedReply) -> Json:
        return {"stopReason": answer.reply.stop or STOPS[answer.stop]}

    def _metadata(self, answer: ComposedReply) -> Json:
        usage = answer.usage
        writes = {"1h": usage.cache_write_1h, "5m": usage.cache_write - usage.cache_write_1h}
        counts = {
            "inputTokens": usage.input,
            "cacheReadInputTokens": usage.cache_read,
            "cacheWriteInputTokens": usage.cache_write,
            "cacheDetails": [{"ttl": ttl, "inputTokens": count} for ttl, count in writes.items() if count],
            "outputTokens": usage.output,
            "totalTokens": usage.prompt + usage.output,
        }
        return {
            "usage": counts,
            "metrics": {"latencyMs": 1},
            "serviceTier": {"type": answer.reply.tier or "default"},
        }

    def whole(self, answer: ComposedReply) -> Json:
        content: list[Json] = []
        if self.thinks(answer):
            content.append(
                {"reasoningContent": {"reasoningText": {"text": answer.thinking} | self._signed(answer)}}
            )
        if answer.text:
            content.append({"text": answer.text})
        content += [
            {"toolUse": {"toolUseId": call.id, "name": call.name, "input": call.parsed or {}}}
            for call in answer.calls
        ]
        message = {"role": "assistant", "content": content}
        return {"output": {"message": message}, **self._stop(answer), **self._metadata(answer)}

    def _blocks(self, answer: ComposedReply) -> Iterator[tuple[Json | None, list[Json]]]:
        """Each block's start, which only calls have, and its deltas."""
        if self.thinks(answer):
            deltas = [*({"text": piece} for piece in answer.pieces(answer.thinking)), self._signed(answer)]
            yield None, [{"reasoningContent": delta} for delta in deltas if delta]
        if answer.text:
            yield None, [{"text": piece} for piece in answer.pieces(answer.text)]
        for call in answer.calls:
            start = {"toolUse": {"toolUseId": call.id, "name": call.name}}
            yield start, [{"toolUse": {"input": piece}} for piece in answer.pieces(call.arguments)]

    def stream(self, answer: ComposedReply) -> Iterator[bytes]:
        yield _frame("messageStart", {"role": "assistant"})
        for index, (start, deltas) in enumerate(self._blocks(answer)):
            at = {"contentBlockIndex": index}
            if start:
                yield _frame("contentBlockStart", {**at, "start": start})
            yield from (_frame("contentBlockDelta", {**at, "delta": delta}) for delta in deltas)
            yield _frame("contentBlockStop", at)

    def ending(self, answer: ComposedReply) -> Iterator[bytes]:
        yield _frame("messageStop", self._stop(answer))
        yield _frame("metadata", self._metadata(answer))

    def _error_type(self, error: Error) -> str:
        usual = "ServiceUnavailableException" if error.status >= 500 else ERRORS[400]
        return error.code or ERRORS.get(error.status, usual)

    def error_headers(self, error: Error) -> dict[str, str]:
        return super().error_headers(error) | {"x-amzn-errortype": self._error_type(error)}

    def error_body(self, error: Error) -> Json:
        return {"message": error.message}

    def error_frame(self, error: Error) -> bytes:
        kind = self._error_type(error)
        return _frame(kind[0].lower() + kind[1:], self.error_body(error), "exception")

    def _foundation_models(self) -> list[str]:
        return list(dict.fromkeys(map(_bare, self.served)))

    def look_up(self) -> Json:
        if self.path == "/foundation-models":
            return {"modelSummaries": [self._summary(model) for model in self._foundation_models()]}
        if self.path != "/inference-profiles":
            return super().look_up()
        if self.query.get("type") == "APPLICATION":
            return {"inferenceProfileSummaries": list(map(self._application_profile, self.setup.profiles))}
        profiles = [model for model in self.served if PROFILE.match(model)]
        profiles, more = self.page(
            profiles, self.query.get("nextToken"), self.query.get("maxResults", 100), 1000
        )
        rows = [
            {
                "inferenceProfileId": profile,
                "inferenceProfileName": profile,
                "inferenceProfileArn": f"arn:aws:bedrock:us-east-1:000000000000:inference-profile/{profile}",
                "models": [{"modelArn": self._summary(_bare(profile))["modelArn"]}],
                "status": "ACTIVE",
                "type": "SYSTEM_DEFINED",
            }
            for profile in profiles
        ]
        return {"inferenceProfileSummaries": rows, **({"nextToken": more} if more else {})}

    def _application_profile(self, arn: str) -> Json:
        model = self.setup.profiles[arn]
        region = "" if model.startswith("global.") else "us-east-1"
        return {
            "inferenceProfileId": arn.rpartition("/")[2],
            "inferenceProfileName": "application",
            "inferenceProfileArn": arn,
            "models": [{"modelArn": f"arn:aws:bedrock:{region}::foundation-model/{_bare(model)}"}],
            "status": "ACTIVE",
            "type": "APPLICATION",
        }

    def _summary(self, model: str) -> Json:
        return {
            "modelId": model,
            "modelArn": f"arn:aws:bedrock:us-east-1::foundation-model/{model}",
            "modelName": model,
            "providerName": model.partition(".")[0].title(),
            "inputModalities": ["TEXT", "IMAGE"],
            "outputModalities": ["TEXT"],
            "responseStreamingSupported": True,
            "inferenceTypesSupported": ["ON_DEMAND" if model in self.served else "INFERENCE_PROFILE"],
            "modelLifecycle": {"status": "ACTIVE"},
        }


def _bare(model: str) -> str:
    """The foundation model behind an inference profile."""
    return model.partition(".")[2] if PROFILE.match(model) else model
