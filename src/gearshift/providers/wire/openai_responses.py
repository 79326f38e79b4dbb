"""OpenAI Responses, used statelessly: nothing is stored with the provider."""

from msgspec import Raw
from msgspec.structs import replace

from gearshift.messages import Image, Json, Refusal, Reply, ToolResult, ToolSpec, Usage
from gearshift.providers.codec import dumps, word
from gearshift.providers.decoder import CUT_OFF, Decoder, Kind, Stream
from gearshift.providers.family import effort_level, generation, stated_limit
from gearshift.providers.handoff import flagged, has_text
from gearshift.providers.turns import CallPart, ModelTurn, OpaquePart, TextPart, UserTurn, WireTurn
from gearshift.providers.wire.base import PreparedRequest, abnormal_stop, encoded, failure
from gearshift.providers.wire.openai_common import OpenAiAdapter, data_url, read_usage, reported_cost
from gearshift.providers.wire.tiers import tier_factor

MIN_OUTPUT = 16
_DELTAS: dict[str, Kind] = {
    "response.output_text.delta": "text",
    "response.function_call_arguments.delta": "call",
    "response.custom_tool_call_input.delta": "call",
    "response.refusal.delta": "call",  # counted, but shown only as the refusal's explanation
    "response.reasoning_text.delta": "thought",
    "response.reasoning_summary_text.delta": "thought",
}
_ENDINGS = ("response.completed", "response.incomplete", "response.failed", "response.done")


class ResponsesDecoder(Decoder):
    """Shows deltas as they come, and builds the reply from the finished items."""

    def __init__(self, stream: Stream) -> None:
        super().__init__(stream)
        self._items: list[Json] = []
        self._shown: list[str] = []

    def feed(self, event: Json) -> None:
        """Take one event, or a whole response."""
        kind = event.get("type") or ""
        if kind in _DELTAS:
            if delta := event.get("delta"):  # some gateways send null
                self.arrived(_DELTAS[kind], delta)
                if _DELTAS[kind] == "text":
                    self._shown.append(delta)
        elif kind == "response.output_item.added":
            self.hold(64)  # a sign of life while the model reasons in silence
        elif kind == "response.output_item.done":
            self.hold(64 + len(event["item"].get("encrypted_content") or ""))
            self._items.append(event["item"])
        elif kind in _ENDINGS:
            self._finish(event["response"])
        elif kind == "response.created":
            self._identify(event["response"])
        elif "output" in event and not kind.startswith("response."):
            self._finish(event)
        elif kind == "error" or event.get("error"):
            raise failure(event)

    def _identify(self, response: Json) -> None:
        self.named(response.get("model"))
        self.stream.price_factor = tier_factor(response.get("service_tier"), self.stream.model)

    def _finish(self, response: Json) -> None:
        self._identify(response)
        if usage := response.get("usage"):
            self.stream.usage = read_usage(usage, "input_tokens", "output_tokens")
            self.cost = reported_cost(usage)
        status = response.get("status") or "completed"
        if response.get("error"):
            raise failure({"error": response["error"]})
        if status not in ("completed", "incomplete"):
            raise abnormal_stop(str(status))
        # The items repeat what the deltas said, so it is neither counted nor shown again.
        unshown, streamed, self.size = self._unshown, self.stream.chars, 0
        self._unshown, self.stream.chars = [], 0
        finished = {item.get("id"): item for item in self._items if item.get("encrypted_content")}
        for item in response.get("output") or self._items:
            self._item(finished.get(item.get("id"), item))
        if self._shown and not any(part.kind == "text" for part in self.parts):
            self.open("text").pieces = self._shown
        self.stream.chars = max(streamed, self.stream.chars)
        if streamed:
            self._unshown = unshown + [
                late for late in self._unshown if late[0] == "text" and not self._shown
            ]
        reason = (response.get("incomplete_details") or {}).get("reason")
        if reason == "content_filter":
            self.refusal = self.refusal or Refusal(reason)
        self.stop = "refusal" if self.refusal else "length" if status == "incomplete" else "end"
        self.done = True

    def _item(self, item: Json) -> None:
        extra = {key: item[key] for key in ("id", "phase") if word(item.get(key))}
        match item.get("type"):
            case "function_call":
                self.call(item.get("call_id"), item["name"], item.get("arguments"), extra)
            case "custom_tool_call":
                self.call(item.get("call_id"), item["name"], {"input": item.get("input") or ""}, extra)
            case "message":
                part = self.open("text", extra)
                for content in item.get("content") or ():
                    self.add(part, content.get("text"))
                    if content.get("type") == "refusal":
                        self.refusal = Refusal(explanation=word(content.get("refusal")))
            case "reasoning":
                # With `store: false`, an item that holds nothing but its id cannot be found again.
                block = {key: value for key, value in item.items() if value is not None and key != "status"}
                replayable = item.get("encrypted_content") or item.get("content")
                self.open("thought", {"summary": [], **block} if replayable else None)
                for content in item.get("content") or item.get("summary") or ():
                    self.arrived("thought", content.get("text") or "")


class ResponsesAdapter(OpenAiAdapter):
    """The Responses API, on any host."""

    protocol = "openai_responses"
    decoder = ResponsesDecoder

    async def send(self, prepared: PreparedRequest) -> Reply:
        """Make one attempt. Ollama and llama-server call a reply completed even when they cut it off."""
        reply = await super().send(prepared)
        if reply.outcome in ("end", "tool_calls") and reply.usage and _ran_out(prepared, reply.usage):
            calls = tuple(replace(call, error=CUT_OFF) for call in reply.calls)
            return replace(reply, outcome="length", calls=calls)
        return reply

    def render(self, prepared: PreparedRequest) -> tuple[str, Json]:
        """The path and the body of a request."""
        model, request = prepared.model, prepared.request
        body: Json = {
            "model": prepared.model_id,
            "stream": True,
            "store": False,
            **self.cache_fields(prepared),
        }
        if limit := stated_limit(model, request):
            body["max_output_tokens"] = max(MIN_OUTPUT, limit)
        if level := effort_level(model, request.effort):
            body["reasoning"] = {"effort": level}
        if "reasoning" in model.capabilities:
            body["include"] = ["reasoning.encrypted_content"]  # the default at OpenAI, but not elsewhere
        items: list[object] = []
        if has_text(request.system):
            # From GPT-6.2 on, `instructions` go after the input, where they are never cached.
            if generation(model.id, "gpt") >= (6, 2):
                items.append({"role": "developer", "content": request.system})
            else:
                body["instructions"] = request.system
        if request.tools:
            body["tools"] = [_tool(tool, prepared.freeform) for tool in request.tools]
        seen = prepared.history.reasoning_ids

        def encode(turn: WireTurn) -> list[Raw]:
            if isinstance(turn, UserTurn):
                return encoded(turn, _user_items, prepared)
            if turn.stale:
                return encoded(turn, _reply_items, seen, prepared.freeform)
            # A reply that keeps its reasoning adds to `seen`, and so cannot be skipped.
            return [Raw(dumps(item)) for item in _reply_items(turn, seen, prepared.freeform)]

        items += prepared.messages(encode)
        return "/responses", body | {"input": items}


def _ran_out(prepared: PreparedRequest, usage: Usage) -> bool:
    """Whether a reply used all of its output limit, or all of a local server's window."""
    model, limit = prepared.model, stated_limit(prepared.model, prepared.request)
    if limit and usage.output == max(MIN_OUTPUT, limit):
        return True
    return model.local and usage.prompt + usage.output == model.context_window


def _tool(tool: ToolSpec, freeform: frozenset[str]) -> Json:
    """A custom tool takes plain text, so a patch needs no JSON escapes."""
    named = {"name": tool.name, "description": tool.description}
    if tool.name in freeform:
        return {"type": "custom", **named}
    return {"type": "function", **named, "parameters": tool.parameters, "strict": False}


def _user_items(turn: UserTurn, prepared: PreparedRequest) -> list[Json]:
    items = [_output(result, prepared.freeform) for result in turn.results]
    if level := effort_level(prepared.model, turn.effort):
        items.append({"type": "configuration_update", "reasoning": {"effort": level}})
    return [*items, _user(turn)] if turn.images or turn.texts else items


def _user(turn: UserTurn) -> Json:
    """One message for the whole turn, since strict templates reject two from the user in a row."""
    if not turn.images:
        return {"role": "user", "content": "\n\n".join(turn.texts)}
    texts = ({"type": "input_text", "text": text} for text in turn.texts)
    return {"role": "user", "content": [*map(_image, turn.images), *texts]}


def _reply_items(turn: ModelTurn, seen: set[str], freeform: frozenset[str]) -> list[Json]:
    """A reply's items. Reasoning and the ids of what follows it are checked in pairs: both go, or neither."""
    parts = turn.parts
    while isinstance(parts[-1], OpaquePart):
        parts = parts[:-1]
    paired = any(isinstance(part, OpaquePart) for part in parts)
    if paired:
        ids = [
            id
            for part in parts
            if (id := (part.block if isinstance(part, OpaquePart) else part.extra).get("id"))
        ]
        paired = seen.isdisjoint(ids)  # an item id may appear only once
        seen.update(ids)
    items = []
    for part in parts:
        if isinstance(part, CallPart):
            items.append(_call(part, paired, part.name in freeform))
        elif isinstance(part, TextPart):
            items.append(_said(part, paired))
        elif paired:
            items.append(part.block)
    return items


def _call(part: CallPart, paired: bool, freeform: bool) -> Json:
    named = {"call_id": part.id, "name": part.name}
    if freeform:
        item = {"type": "custom_tool_call", **named, "input": str(part.args.get("input", ""))}
    else:
        item = {"type": "function_call", **named, "arguments": dumps(part.args).decode()}
    if paired and part.extra.get("id", "").startswith("ctc" if freeform else "fc"):
        item |= {"id": part.extra["id"], "status": "completed"}
    return item


def _said(part: TextPart, paired: bool) -> Json:
    if paired and "id" in part.extra:
        content = [{"type": "output_text", "text": part.text, "annotations": []}]
        return {
            "type": "message",
            "role": "assistant",
            "status": "completed",
            "content": content,
            **part.extra,
        }
    item = {"type": "message", "role": "assistant", "content": part.text}  # llama-server needs the type
    return item | {"phase": part.extra["phase"]} if "phase" in part.extra else item


def _output(result: ToolResult, freeform: frozenset[str]) -> Json:
    output: str | list[Json] = flagged(result)
    if result.images:
        output = [{"type": "input_text", "text": output}, *map(_image, result.images)]
    kind = "custom_tool_call_output" if result.name in freeform else "function_call_output"
    return {"type": kind, "call_id": result.call_id, "output": output}


def _image(image: Image) -> Json:
    return {"type": "input_image", "image_url": data_url(image), "detail": "auto"}
