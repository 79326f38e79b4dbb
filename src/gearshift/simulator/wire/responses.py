"""OpenAI Responses."""

import re
from collections.abc import Iterator
from itertools import pairwise

from msgspec.structs import replace

from gearshift.simulator.answer import ComposedCall, ComposedReply
from gearshift.simulator.cache import CacheRules
from gearshift.simulator.request import Block, Json, Role, text_size
from gearshift.simulator.script import Error
from gearshift.simulator.wire import blocks
from gearshift.simulator.wire.base import Rejected, sse
from gearshift.simulator.wire.openai import CREATED, OpenAIWire

CALL_ID = re.compile(r".{1,64}")
ITEM_IDS = {
    kind: re.compile(prefix + r"[a-zA-Z0-9_-]{1,62}")
    for kind, prefix in {
        "function_call": "fc",
        "custom_tool_call": "ctc",
        "message": "msg",
        "reasoning": "rs",
    }.items()
}
# The id of an item that came after reasoning holds that reasoning's number, so no state is needed.
AFTER_REASONING = re.compile(r"(?:fc|ctc|msg)_(\d+)r\d*")


class ResponsesWire(OpenAIWire):
    """`POST /responses`, without stored responses."""

    protocol = "openai_responses"
    endpoint = "/responses"
    _sequence = 0

    def authenticate(self) -> None:
        if self.path == self.endpoint and self.provider in self.setup.chat_only:
            raise Rejected("Not Found", 404)
        super().authenticate()

    def read(self) -> Iterator[Block]:
        yield from map(self._tool, self.body.get("tools") or [])
        instructions = [blocks.text("system", text) for text in [self.body.get("instructions")] if text]
        if self._instructions_come_last():
            yield from (*self._input(), *instructions)
        else:
            yield from (*instructions, *self._input())

    def _takes_updates(self) -> bool:
        return self.traits.since("gpt", 6) and self.provider not in self.setup.old_gateways

    def _instructions_come_last(self) -> bool:
        return bool(self.body.get("instructions")) and self.traits.since("gpt", 6, 2)

    def caching(self) -> CacheRules:
        return replace(super().caching(), uncached_end=int(self._instructions_come_last()))

    def _tool(self, definition: Json) -> Block:
        if definition.get("type") != "custom":
            return self.function(definition)
        if not self.traits.since("gpt", 5) or self.provider in self.setup.old_gateways:
            raise Rejected("Invalid value: 'custom'. This model does not support custom tools.")
        name = blocks.matching(definition["name"], blocks.NAME, "tools.name")
        return blocks.tool(name, definition.get("description"), None)

    def _input(self) -> Iterator[Block]:
        for item in self._items():
            match item.get("type", "message"):
                case "message":
                    yield from self._content(self.role(item), item["content"])
                case "function_call":
                    name = blocks.matching(item["name"], blocks.NAME, "input.name")
                    if self.provider != "COPILOT":
                        blocks.matching(item["call_id"], CALL_ID, "input.call_id")
                    yield blocks.text_call(item["call_id"], name, item["arguments"])
                case "custom_tool_call":
                    yield blocks.call(item["call_id"], item["name"], {"input": item["input"]})
                case "configuration_update" if self._takes_updates():
                    yield blocks.effort(item["reasoning"]["effort"])
                case "function_call_output" | "custom_tool_call_output":
                    yield from blocks.result(item["call_id"], self._content("user", item["output"]))
                case "reasoning":
                    yield self._reasoning(item)
                case kind:
                    raise Rejected(f"Invalid value for the type of an input item: '{kind}'")

    def _items(self) -> list[Json]:
        items = self.body["input"]
        if not items:
            raise Rejected("Missing required parameter: 'input'.", code="missing_required_parameter")
        return [{"role": "user", "content": items}] if isinstance(items, str) else items

    def _content(self, role: Role, content: object) -> Iterator[Block]:
        return self.content(
            role, content, "output_text" if role == "assistant" else "input_text", "input_image"
        )

    def _encrypt(self, id_: str, size: object) -> str:
        return f"{blocks.seal(self.provider, id_)}{size}"

    def _reasoning(self, item: Json) -> Block:
        secret, prefix = item.get("encrypted_content") or "", self._encrypt(item["id"], "")
        size = secret.removeprefix(prefix)
        if not secret.startswith(prefix) or not size.isdecimal():
            message = f"The encrypted content for item {item['id']} could not be verified."
            raise Rejected(message, code="invalid_encrypted_content")
        summary = "".join(part["text"] for part in item["summary"])
        return Block("assistant", "thinking", summary, int(size), secret)

    def check(self) -> None:
        if self.body.get("previous_response_id"):
            raise Rejected("Previous response not found.", code="previous_response_not_found")
        if (limit := self.output_limit()) is not None and limit < 16:
            raise Rejected(f"Invalid 'max_output_tokens': expected a value >= 16, but got {limit} instead.")
        self.check_settings((self.body.get("reasoning") or {}).get("effort"))
        blocks.check_pairs(
            self.request.blocks,
            "No tool output found for function call {}.",
            "No tool call found for function call output with call_id {}.",
        )
        items, reasoning = self._items(), None
        kinds = [item.get("type") for item in items]
        if ("configuration_update",) * 2 in pairwise(kinds):
            raise Rejected("Consecutive 'configuration_update' items are not allowed.")
        if kinds.count("custom_tool_call") != kinds.count("custom_tool_call_output"):
            raise Rejected("No tool output found for a custom tool call.")
        for item, following in zip(items, [*items[1:], {}], strict=True):
            kind, id_ = item.get("type", "message"), item.get("id")
            if not id_ or kind not in ITEM_IDS:
                continue
            blocks.matching(id_, ITEM_IDS[kind], "input.id")
            if kind == "reasoning":
                reasoning = id_
                if not following.get("type", "").endswith("_call") and following.get("role") != "assistant":
                    raise Rejected(
                        f"Item '{id_}' of type 'reasoning' was provided without its required following item."
                    )
            elif (tied := AFTER_REASONING.fullmatch(id_)) and reasoning != f"rs_{tied[1]}":
                raise Rejected(
                    f"Item '{id_}' of type '{kind}' was provided without its required 'reasoning' item: "
                    f"'rs_{tied[1]}'."
                )

    def output_limit(self) -> int | None:
        return self.body.get("max_output_tokens")

    def _output(self, answer: ComposedReply) -> list[Json]:
        items: list[Json] = []
        serial = f"{answer.number:04}"
        if answer.thinking:
            id_ = f"rs_{serial}"
            summary = [{"type": "summary_text", "text": answer.thinking}]
            secret = self._encrypt(id_, text_size(answer.thinking))
            items.append({"type": "reasoning", "id": id_, "summary": summary, "encrypted_content": secret})
            serial += "r"
        parts: list[Json] = []
        if answer.text:
            parts.append({"type": "output_text", "text": answer.text, "annotations": []})
        if words := self.refusal_text(answer):
            parts.append({"type": "refusal", "refusal": words})
        if parts:
            message = {"type": "message", "id": f"msg_{serial}", "role": "assistant", "content": parts}
            items.append(message | {"status": "completed"})
        return items + [self._call(answer, call, f"{serial}{n}") for n, call in enumerate(answer.calls)]

    def _call(self, answer: ComposedReply, call: ComposedCall, serial: str) -> Json:
        """A call to a custom tool carries the scripted argument `input` as plain text."""
        cut = answer.stop == "length" and call.parsed is None
        item = {"call_id": call.id, "name": call.name, "status": "incomplete" if cut else "completed"}
        custom = [tool["name"] for tool in self.body.get("tools") or [] if tool.get("type") == "custom"]
        if call.name in custom:
            text = call.arguments if call.parsed is None else call.parsed.get("input", "")
            return {"type": "custom_tool_call", "id": f"ctc_{serial}", **item, "input": text}
        return {"type": "function_call", "id": f"fc_{serial}", **item, "arguments": call.arguments}

    def whole(self, answer: ComposedReply) -> Json:
        reason = {"length": "max_output_tokens", "refusal": "content_filter"}.get(answer.stop)
        reason = answer.reply.stop or (None if self.refusal_text(answer) else reason)
        usage = answer.usage
        return {
            "id": f"resp_{answer.number:04}",
            "object": "response",
            "created_at": CREATED,
            "model": answer.model,
            "status": "incomplete" if reason else "completed",
            "service_tier": answer.reply.tier or "default",
            "error": None,
            "incomplete_details": {"reason": reason} if reason else None,
            "output": self._output(answer),
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": {
                "input_tokens": usage.prompt,
                "input_tokens_details": {
                    "cached_tokens": usage.cache_read,
                    "cache_write_tokens": usage.cache_write,
                },
                "output_tokens": usage.output,
                "output_tokens_details": {"reasoning_tokens": answer.reasoning},
                "total_tokens": usage.prompt + usage.output,
                **self.reported_cost(answer),
            },
        }

    def _event(self, kind: str, **fields: object) -> bytes:
        self._sequence += 1
        return sse({"type": kind, **fields, "sequence_number": self._sequence - 1}, kind)

    def stream(self, answer: ComposedReply) -> Iterator[bytes]:
        response = self.whole(answer)
        self._opening: Json = response | {"output": [], "incomplete_details": None, "usage": None}
        yield self._event("response.created", response=self._opening | {"status": "in_progress"})
        for index, item in enumerate(response["output"]):
            empty: dict[str, Json] = {
                "reasoning": {"summary": [], "encrypted_content": None},
                "message": {"content": [], "status": "in_progress"},
                "function_call": {"arguments": "", "status": "in_progress"},
                "custom_tool_call": {"input": "", "status": "in_progress"},
            }
            yield self._event(
                "response.output_item.added", output_index=index, item=item | empty[item["type"]]
            )
            at = {"output_index": index, "item_id": item["id"]}
            if item["type"] == "function_call":
                yield from self._deltas(answer, "function_call_arguments", "arguments", item, at)
            if item["type"] == "custom_tool_call":
                yield from self._deltas(answer, "custom_tool_call_input", "input", item, at)
            for part in item.get("summary", ()):
                place = at | {"summary_index": 0}
                yield from self._part(answer, "reasoning_summary_part", "reasoning_summary_text", part, place)
            for number, part in enumerate(item.get("content", ())):
                yield from self._part(
                    answer, "content_part", part["type"], part, at | {"content_index": number}
                )
            yield self._event("response.output_item.done", output_index=index, item=item)

    def _part(self, answer: ComposedReply, holder: str, kind: str, part: Json, at: Json) -> Iterator[bytes]:
        field = "refusal" if kind == "refusal" else "text"
        yield self._event(f"response.{holder}.added", **at, part=part | {field: ""})
        yield from self._deltas(
            answer, kind, field, part, at | {"logprobs": []} if kind == "output_text" else at
        )
        yield self._event(f"response.{holder}.done", **at, part=part)

    def _deltas(
        self, answer: ComposedReply, kind: str, field: str, source: Json, at: Json
    ) -> Iterator[bytes]:
        for piece in answer.pieces(source[field]):
            yield self._event(f"response.{kind}.delta", **at, delta=piece)
        yield self._event(f"response.{kind}.done", **at, **{field: source[field]})

    def ending(self, answer: ComposedReply) -> Iterator[bytes]:
        response = self.whole(answer)
        yield self._event(f"response.{response['status']}", response=response)

    def error_frame(self, error: Error) -> bytes:
        failure = {"code": self.error_code(error) or "invalid_request_error", "message": error.message}
        return self._event("response.failed", response=self._opening | {"status": "failed", "error": failure})
