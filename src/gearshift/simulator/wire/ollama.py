"""Ollama's native API."""

from collections.abc import Iterator

import msgspec

from gearshift.simulator.answer import ComposedReply
from gearshift.simulator.request import Block, Json, Role
from gearshift.simulator.script import Error
from gearshift.simulator.wire import blocks
from gearshift.simulator.wire.base import Rejected, Wire

CAPABILITIES = ["completion", "tools"]
TRAINED_WINDOW = 32_768
DEFAULT_CONTEXT = 4096
MODIFIED = "2026-01-01T00:00:00Z"
DETAILS = {"format": "gguf", "family": "llama", "parameter_size": "8B", "quantization_level": "Q4_K_M"}
ROLES: dict[str, Role] = {"system": "system", "user": "user", "assistant": "assistant", "tool": "user"}


def _line(value: Json) -> bytes:
    return msgspec.json.encode(value) + b"\n"


class OllamaWire(Wire):
    """`POST /api/chat`, `POST /api/show`, `GET /api/tags` and `GET /api/version`."""

    protocol = "ollama"
    endpoint = "/api/chat"
    stream_type = "application/x-ndjson"
    ping = _line({"message": {"role": "assistant", "content": ""}, "done": False})
    streams_by_default = True

    def read(self) -> Iterator[Block]:
        for tool in self.body.get("tools") or []:
            function = tool["function"]
            yield blocks.tool(function["name"], function.get("description"), function.get("parameters"))
        for message in self.body["messages"]:
            role = ROLES[message["role"]]
            content = [blocks.text(role, message["content"])] if message.get("content") else []
            content += [blocks.image(role, image) for image in message.get("images") or []]
            if message.get("thinking"):
                yield blocks.thinking(message["thinking"])
            yield from (
                blocks.result(message.get("tool_call_id", ""), content)
                if message["role"] == "tool"
                else content
            )
            for call in message.get("tool_calls") or []:
                yield blocks.call(call.get("id", ""), call["function"]["name"], call["function"]["arguments"])

    def check(self) -> None:
        if self.body.get("think") and not self.can("thinking"):
            raise Rejected(f'"{self.model}" does not support thinking')
        if self.effort() and self.provider in self.setup.old_gateways and "gpt-oss" not in self.model:
            raise Rejected(f'think value "{self.effort()}" is not supported for this model')
        if self.provider in self.setup.strict_templates:
            blocks.check_template([message["role"] for message in self.body["messages"]])

    def effort(self) -> str | None:
        think = self.body.get("think")
        return think if isinstance(think, str) else None

    def can(self, capability: str) -> bool:
        return capability in self.setup.capabilities.get(self.model, CAPABILITIES)

    def _option(self, name: str) -> int:
        return max(0, (self.body.get("options") or {}).get(name) or 0)

    def window(self) -> int:
        return min(
            self._option("num_ctx") or DEFAULT_CONTEXT, self.setup.windows.get(self.model, TRAINED_WINDOW)
        )

    def prompt_tokens(self) -> int:
        """Ollama cuts a prompt to its window without a word, unless `truncate` is false."""
        size = super().prompt_tokens()
        return size if self.body.get("truncate") is False else min(size, self.window())

    def bad_key(self) -> Rejected:
        return Rejected("unauthorized", 401)

    def unknown_model(self, name: str) -> Rejected:
        return Rejected(f"model '{name}' not found", 404)

    def overflow(self, size: int, window: int) -> Rejected:
        return Rejected("the input length exceeds the context length")

    def output_limit(self) -> int | None:
        return self._option("num_predict") or None

    def _calls(self, answer: ComposedReply) -> Json:
        calls = [
            {
                "id": call.id,
                "function": {
                    "index": index,
                    "name": call.name,
                    "arguments": call.arguments if call.parsed is None else call.parsed,
                },
            }
            for index, call in enumerate(answer.calls)
            if call.parsed is not None or answer.stop != "length"
        ]
        return {"tool_calls": calls} if calls else {}

    def _chunk(self, answer: ComposedReply, message: Json, done: bool) -> Json:
        message = {"role": "assistant", "content": "", **message}
        chunk: Json = {"model": answer.model, "created_at": MODIFIED, "message": message, "done": done}
        if done:
            chunk |= {
                "done_reason": answer.reply.stop or ("length" if answer.stop == "length" else "stop"),
                "prompt_eval_count": answer.usage.prompt,
                "prompt_eval_cached_count": answer.usage.cache_read,
                "eval_count": answer.usage.output,
            }
        return chunk

    def whole(self, answer: ComposedReply) -> Json:
        thinking = {"thinking": answer.thinking} if answer.thinking else {}
        return self._chunk(answer, {"content": answer.text, **thinking, **self._calls(answer)}, done=True)

    def stream(self, answer: ComposedReply) -> Iterator[bytes]:
        messages = [
            *({"thinking": piece} for piece in answer.pieces(answer.thinking)),
            *({"content": piece} for piece in answer.pieces(answer.text)),
            self._calls(answer),
        ]
        return (_line(self._chunk(answer, message, done=False)) for message in messages if message)

    def ending(self, answer: ComposedReply) -> Iterator[bytes]:
        yield _line(self._chunk(answer, {}, done=True))

    def error_body(self, error: Error) -> Json:
        return {"error": error.message}

    def error_frame(self, error: Error) -> bytes:
        return _line(self.error_body(error))

    def look_up(self) -> Json:
        if self.path in ("/", "/api/version"):
            return {"version": "0.24.0"}
        if self.path == "/api/tags":
            row = {"modified_at": MODIFIED, "size": 1, "details": DETAILS}
            return {"models": [{"name": m, "model": m, "digest": blocks.seal(m), **row} for m in self.served]}
        if self.path != "/api/show":
            return super().look_up()
        model = self.resolve(self.decode().get("model", ""))
        window = self.setup.windows.get(model, TRAINED_WINDOW)
        return {
            "capabilities": self.setup.capabilities.get(model, CAPABILITIES),
            "details": DETAILS,
            "model_info": {"general.architecture": "llama", "llama.context_length": window},
            "modified_at": MODIFIED,
        }
