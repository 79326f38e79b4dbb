"""Chat Completions, with the dialects of the hosts that speak it."""

import re
from collections.abc import Iterator
from itertools import pairwise

from gearshift.simulator.answer import ComposedCall, ComposedReply
from gearshift.simulator.request import Block, Json
from gearshift.simulator.wire import blocks
from gearshift.simulator.wire.base import Rejected, sse
from gearshift.simulator.wire.openai import CREATED, OpenAIWire

OPENAI_CALL_ID = re.compile(r".{1,40}")
MISTRAL_CALL_ID = re.compile(r"[a-zA-Z0-9]{9}")
STOPS = {"end": "stop", "tool_calls": "tool_calls", "length": "length", "refusal": "content_filter"}
REASONING_FIELDS = dict.fromkeys(("OPENROUTER", "GROQ", "CEREBRAS"), "reasoning") | {
    "MISTRAL": None,
    "COPILOT": "reasoning_text",
    "OPENAI": None,
}
UNANSWERED = (
    "An assistant message with 'tool_calls' must be followed by tool messages responding to each "
    "'tool_call_id'. The following tool_call_ids did not have response messages: {}"
)


class ChatWire(OpenAIWire):
    """`POST /chat/completions`."""

    protocol = "openai_chat"
    endpoint = "/chat/completions"

    def read(self) -> Iterator[Block]:
        yield from (self.function(tool["function"]) for tool in self.body.get("tools") or [])
        if not self.body["messages"]:
            raise Rejected("Invalid 'messages': empty array.", code="empty_array")
        calls: list[Json] = []
        for message in self.body["messages"]:
            if message["role"] == "tool":
                content = self.content("user", message["content"], "text", image_type="")
                yield from blocks.result(message["tool_call_id"], content)
            elif calls:
                raise Rejected(UNANSWERED.format(", ".join(call["id"] for call in calls)))
            elif message["role"] == "assistant":
                yield from self._assistant(message)
            else:
                yield from self.content(self.role(message), message["content"], "text", "image_url")
            calls = message.get("tool_calls") or []

    def _assistant(self, message: Json) -> Iterator[Block]:
        calls, reasoning = message.get("tool_calls"), message.get("reasoning_content")
        if calls == []:
            raise Rejected("Invalid 'tool_calls': empty array.", code="empty_array")
        if not calls and not message.get("content"):
            raise Rejected("Invalid assistant message: content or tool_calls must be set")
        if self._thinks():
            # DeepSeek takes an empty string; Moonshot is reported not to (charmbracelet/crush#2696).
            if self.provider == "DEEPSEEK" and self.body.get("tools") and reasoning is None:
                raise Rejected("The `reasoning_content` in the thinking mode must be passed back to the API.")
            if self.provider == "MOONSHOT" and calls and not reasoning:
                raise Rejected(
                    "thinking is enabled but reasoning_content is missing in assistant tool call message"
                )
        if reasoning is not None and self.provider in ("GROQ", "CEREBRAS", "MISTRAL"):
            raise Rejected("messages: property 'reasoning_content' is unsupported")
        if reasoning:
            yield blocks.thinking(reasoning)
        for detail in message.get("reasoning_details") or []:
            if detail.get("signature") != blocks.seal(self.provider, self.model, detail.get("text")):
                raise Rejected("Invalid `signature` in `reasoning_details`")
            yield blocks.thinking(detail["text"], detail["signature"])
        yield from self.content("assistant", message.get("content") or None, "text", "image_url")
        for call in calls or []:
            if self.provider == "OPENAI":
                blocks.matching(call["id"], OPENAI_CALL_ID, "tool_calls.id")
            if self.provider == "MISTRAL":
                blocks.matching(call["id"], MISTRAL_CALL_ID, "tool_calls.id")
            name = blocks.matching(call["function"]["name"], blocks.NAME, "tool_calls.function.name")
            yield blocks.text_call(call["id"], name, call["function"]["arguments"])

    def _thinks(self) -> bool:
        return (self.body.get("thinking") or {}).get("type") != "disabled"

    def check(self) -> None:
        body, effort = self.body, self.body.get("reasoning_effort")
        self.check_settings(effort)
        blocks.check_pairs(
            self.request.blocks,
            UNANSWERED,
            "A message with role 'tool' must be a response to a preceding message with 'tool_calls': {}",
        )
        if self.provider in self.setup.strict_templates:
            blocks.check_template([message["role"] for message in body["messages"]])
        roles = [message["role"] for message in body["messages"]]
        if self.provider == "MISTRAL" and ("tool", "user") in pairwise(roles):
            raise Rejected("Unexpected role 'user' after role 'tool'")
        if body.get("tools") == []:
            raise Rejected("Invalid 'tools': empty array.", code="empty_array")
        if body.get("stream_options") and not self.streamed:
            raise Rejected("The 'stream_options' parameter is only allowed when 'stream' is enabled.")
        if self.provider == "COPILOT" and "max_tokens" in body:
            raise Rejected("Bad Request")
        if self.provider == "OPENROUTER" and self.traits.since("gemini", 3):
            self._check_signatures()
        if self.provider == "OPENAI" and self.traits.since("gpt", 5) and "max_tokens" in body:
            raise Rejected("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        if (
            self.provider == "OPENAI"
            and self.traits.since("gpt", 5, 6)
            and body.get("tools")
            and effort != "none"
            and self.provider not in self.setup.chat_only  # such a gateway translates the request
        ):
            raise Rejected(
                f"Function tools with reasoning_effort are not supported for {self.model} in "
                "/v1/chat/completions. Please use /v1/responses instead."
            )
        if (
            self.provider == "DEEPSEEK"
            and self._thinks()
            and body.get("tool_choice") not in (None, "auto", "none")
        ):
            raise Rejected("Thinking mode does not support this tool_choice")
        if self.traits.claude and not body.get("tools") and self.request.results:
            raise Rejected("Anthropic doesn't support tool calling without `tools=` param specified.")

    def _check_signatures(self) -> None:
        """Each step since the user last spoke must bring its signature back."""
        for message in reversed(self.body["messages"]):
            if message["role"] == "user":
                return
            if message.get("tool_calls") and not message.get("reasoning_details"):
                raise Rejected("Function call is missing a thought_signature in functionCall parts.")

    def output_limit(self) -> int | None:
        return self.body.get("max_completion_tokens") or self.body.get("max_tokens")

    def call_id(self, name: str, serial: str) -> str:
        return f"functions.{name}:{int(serial)}" if self.provider == "MOONSHOT" else f"call_{serial}"

    def _reasoning(self, text: str) -> Json:
        field = REASONING_FIELDS.get(self.provider, "reasoning_content")
        return {field: text} if field and text else {}

    def _reasoning_details(self, answer: ComposedReply) -> Json:
        gemini = self.traits.since("gemini", 3)
        if self.provider != "OPENROUTER" or not (answer.thinking or (gemini and answer.calls)):
            return {}
        signature = blocks.seal(self.provider, self.model, answer.thinking)
        detail = {"type": "reasoning.text", "text": answer.thinking, "signature": signature, "index": 0}
        return {"reasoning_details": [detail | {"format": "google-gemini-v1"} if gemini else detail]}

    def _call(self, call: ComposedCall, arguments: str) -> Json:
        return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}}

    def _finish_reason(self, answer: ComposedReply) -> str:
        usual = "sensitive" if (self.provider, answer.stop) == ("ZAI", "refusal") else STOPS[answer.stop]
        return answer.reply.stop or ("stop" if self.refusal_text(answer) else usual)

    def _usage(self, answer: ComposedReply) -> Json:
        usage = answer.usage
        counts = {
            "prompt_tokens": usage.prompt,
            # xAI leaves reasoning out of this count.
            "completion_tokens": usage.output - (answer.reasoning if self.provider == "XAI" else 0),
            "total_tokens": usage.prompt + usage.output,
            "prompt_tokens_details": {
                "cached_tokens": usage.cache_read,
                "cache_write_tokens": usage.cache_write,
            },
            "completion_tokens_details": {"reasoning_tokens": answer.reasoning},
            **self.reported_cost(answer),
        }
        if self.provider == "DEEPSEEK":
            counts |= {"prompt_cache_hit_tokens": usage.cache_read, "prompt_cache_miss_tokens": usage.input}
        if self.provider == "MOONSHOT":
            del counts["prompt_tokens_details"]
            counts["cached_tokens"] = usage.cache_read
        return counts

    def _head(self, answer: ComposedReply, kind: str) -> Json:
        return {
            "id": f"chatcmpl-{answer.number:04}",
            "object": kind,
            "created": CREATED,
            "model": answer.model,
            "service_tier": answer.reply.tier or "default",
        }

    def whole(self, answer: ComposedReply) -> Json:
        message = {"role": "assistant", "content": answer.text or None, "refusal": self.refusal_text(answer)}
        whole: Json = message | self._reasoning(answer.thinking) | self._reasoning_details(answer)
        if answer.calls:
            whole["tool_calls"] = [self._call(call, call.arguments) for call in answer.calls]
        choice = {"index": 0, "message": whole, "finish_reason": self._finish_reason(answer)}
        return self._head(answer, "chat.completion") | {"choices": [choice], "usage": self._usage(answer)}

    def _chunk(self, answer: ComposedReply, delta: Json, **choice: object) -> bytes:
        choices = [{"index": 0, "delta": delta, "finish_reason": None, **choice}]
        return sse(self._head(answer, "chat.completion.chunk") | {"choices": choices})

    def _deltas(self, answer: ComposedReply) -> Iterator[Json]:
        yield from map(self._reasoning, answer.pieces(answer.thinking))
        yield self._reasoning_details(answer)
        yield from ({"content": piece} for piece in answer.pieces(answer.text))
        yield from ({"refusal": piece} for piece in answer.pieces(self.refusal_text(answer) or ""))
        for index, call in enumerate(answer.calls):
            yield {"tool_calls": [{"index": index, **self._call(call, "")}]}
            for piece in answer.pieces(call.arguments):
                yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}

    def stream(self, answer: ComposedReply) -> Iterator[bytes]:
        yield self._chunk(answer, {"role": "assistant", "content": ""})
        yield from (self._chunk(answer, delta) for delta in self._deltas(answer) if delta)

    def ending(self, answer: ComposedReply) -> Iterator[bytes]:
        reason, usage = self._finish_reason(answer), self._usage(answer)
        if self.provider == "MOONSHOT":
            yield self._chunk(answer, {}, finish_reason=reason, usage=usage)
        else:
            yield self._chunk(answer, {}, finish_reason=reason)
            asked = (self.body.get("stream_options") or {}).get("include_usage")
            if asked or self.provider in ("OPENROUTER", "DEEPSEEK", "ZAI"):
                yield sse(self._head(answer, "chat.completion.chunk") | {"choices": [], "usage": usage})
        yield b"data: [DONE]\n\n"
