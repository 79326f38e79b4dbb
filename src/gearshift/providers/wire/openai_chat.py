"""Chat Completions, and the dialects of the many servers that copy it."""

from msgspec import Raw
from msgspec.structs import replace

from gearshift.messages import CacheTtl, Json, Refusal, Reply, ToolSpec
from gearshift.providers.codec import dumps, joined, loads, word
from gearshift.providers.decoder import Decoder, PartDraft, Stop, Stream
from gearshift.providers.family import MIN_THINKING, effort_level, generation, is_claude, stated_limit
from gearshift.providers.handoff import CONTINUE, flagged, has_text, request_ends
from gearshift.providers.turns import CallPart, ModelTurn, OpaquePart, TextPart, UserTurn, WireTurn
from gearshift.providers.wire.base import PreparedRequest, abnormal_stop, encoded, failure
from gearshift.providers.wire.claude import cache_marker
from gearshift.providers.wire.inline_thinking import InlineThinking
from gearshift.providers.wire.openai_common import OpenAiAdapter, data_url, read_usage, reported_cost
from gearshift.providers.wire.tiers import tier_factor

_STOPS: dict[str, Stop] = {
    "length": "length",
    "max_tokens": "length",
    "model_length": "length",
    "model_context_window_exceeded": "length",
    "content_filter": "refusal",
    "refusal": "refusal",
    "sensitive": "refusal",  # Z.AI
}
_FAULTS = ("error", "network_error", "insufficient_system_resource", "abort")
_REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_text")
_STREAMED_DETAILS = ("text", "summary")


class ChatDecoder(Decoder):
    """Reads completion chunks, or one whole completion."""

    def __init__(self, stream: Stream) -> None:
        super().__init__(stream)
        self._text = InlineThinking(self)
        self._refusal: list[str] = []
        self._calls: dict[object, PartDraft] = {}
        self._thought = self.open("thought")
        self._field = ""
        self._tier: object = None
        self._names_every_piece = False
        self._details: list[tuple[Json, list[str]]] = []

    def feed(self, event: Json) -> None:
        """Take one chunk, or a whole completion."""
        self.named(event.get("model"))
        if (tier := event.get("service_tier")) and tier != self._tier:
            self._tier, self.stream.price_factor = tier, tier_factor(tier, self.stream.model)
        choice: Json = next((choice for choice in event.get("choices") or () if not choice.get("index")), {})
        if usage := event.get("usage") or choice.get("usage") or (event.get("x_groq") or {}).get("usage"):
            self.stream.usage = read_usage(usage, "prompt_tokens", "completion_tokens") or self.stream.usage
            if (cost := reported_cost(usage)) is not None:
                self.cost = cost
        if event.get("error") or choice.get("error") or event.get("object") == "error":
            raise failure(choice if choice.get("error") else event)
        if (status := event.get("base_resp")) and status.get("status_code"):  # MiniMax
            raise failure({"code": status["status_code"], "message": status.get("status_msg")})
        whole = "delta" not in choice and "message" in choice
        self._delta(choice["message"] if whole else choice.get("delta") or {}, whole)
        if reason := choice.get("finish_reason") or (whole and "stop"):
            self._finish(reason, choice.get("native_finish_reason"))

    def end(self) -> None:
        """Some servers name no finish reason. Their reply is whole if they have counted its output."""
        super().end()
        if self.stop is None and self.stream.usage and self.stream.usage.output:
            self._finish("stop", None)

    def block(self, thought: PartDraft) -> Json | None:
        """The reasoning fields to echo. OpenRouter's details say all that its plain text does."""
        if self._details:
            details = []
            for detail, pieces in self._details:
                field = next((field for field in _STREAMED_DETAILS if field in detail), None)
                details.append(detail | {field: joined(pieces)} if field else detail)
            return thought.extra | {"reasoning_details": details}
        return thought.extra | ({self._field: joined(thought.pieces)} if self._field else {})

    def _delta(self, delta: Json, whole: bool) -> None:
        for field in _REASONING_FIELDS:
            if isinstance(reasoning := delta.get(field), str) and (reasoning or field == "reasoning_content"):
                self._field = field if reasoning else self._field or field
                self.add(self._thought, reasoning)
                if reasoning:
                    break
        for detail in delta.get("reasoning_details") or ():
            self._detail(detail, whole)
        if opaque := delta.get("reasoning_opaque"):  # Copilot
            self._thought.extra["reasoning_opaque"] = opaque
        if isinstance(content := delta.get("content"), list):
            for part in content:
                if isinstance(thought := part.get("thinking"), list):  # Mistral
                    self.add(self._thought, _text_of(thought))
            content = _text_of(content)
        if content:
            self._text.add(content)
        if refusal := delta.get("refusal"):
            self._refusal.append(refusal)
            self.arrived("call", refusal)  # counted, but shown only as the refusal's explanation
        for position, call in enumerate(delta.get("tool_calls") or ()):
            self._call(call, position if whole else call.get("index"), whole)

    def _detail(self, detail: Json, whole: bool) -> None:
        """OpenRouter streams one detail in fragments, which must go back joined."""
        self.hold(1 + len(detail.get("data") or ""))
        piece = detail.get("text") or detail.get("summary") or ""
        last = self._details[-1][0] if self._details else {}
        same = all(last.get(key) == detail.get(key) for key in ("type", "index"))
        if last and same and not whole and "data" not in detail and not last.get("signature"):
            last.update({key: value for key, value in detail.items() if value})
            self._details[-1][1].append(piece)
        else:
            self._details.append((dict(detail), [piece]))

    def _call(self, call: Json, index: object, whole: bool) -> None:
        """Local servers reuse an index for a new call, repeat the id on every piece, or give neither."""
        function = call.get("function") or {}
        id, name, args = call.get("id"), function.get("name"), function.get("arguments")
        part = self._calls.get(index)
        if (
            part is None
            or whole
            or (id and part.id and id != part.id)
            or (name and self._restarts(part, args))
        ):
            part = self._calls[index] = self.call(id, name)
        part.id, part.name = part.id or id, part.name or name
        if extra := call.get("extra_content"):  # Google's endpoint keeps its signature here
            part.extra["extra_content"] = extra
        self.arguments(part, args)

    def _restarts(self, part: PartDraft, args: object) -> bool:
        """Whether a piece that names its tool opens another call, because the one before it is complete."""
        if part.args is not None:
            return True
        opens = isinstance(args, dict) or str(args or "{").startswith("{")
        if not (opens and part.pieces and part.pieces[-1].rstrip().endswith("}")) or self._names_every_piece:
            return False
        try:
            loads("".join(part.pieces))
        except ValueError:
            self._names_every_piece = True  # parsing again at each brace would take quadratic time
        return not self._names_every_piece

    def _finish(self, reason: str, native: object) -> None:
        if reason in _FAULTS:
            raise abnormal_stop(reason)
        self._text.close()
        stop = _STOPS.get(reason) or _STOPS.get(str(native).lower(), "end")
        if self._refusal or stop == "refusal":
            stop = "refusal"
            self.refusal = Refusal(reason if reason in _STOPS else None, word(joined(self._refusal)))
        if self.stop in (None, "end"):
            self.stop = stop


class ChatAdapter(OpenAiAdapter):
    """Chat Completions, on any host."""

    protocol = "openai_chat"
    decoder = ChatDecoder

    async def send(self, prepared: PreparedRequest) -> Reply:
        """Make one attempt. This protocol does not say how long a cache write lives, but the request did."""
        reply = await super().send(prepared)
        if reply.usage and prepared.request.cache == "1h" and is_claude(prepared.model.id):
            return replace(reply, usage=replace(reply.usage, cache_write_1h=reply.usage.cache_write))
        return reply

    def render(self, prepared: PreparedRequest) -> tuple[str, Json]:
        """The path and the body of a request."""
        model, request, provider = prepared.model, prepared.request, self.provider
        body: Json = {"model": prepared.model_id, "stream": True, "stream_options": {"include_usage": True}}
        body |= self.cache_fields(prepared)
        if limit := stated_limit(model, request):
            renamed = generation(model.id, "gpt") >= (5, 0)  # it rejects the old name, on Azure too
            body["max_completion_tokens" if renamed else provider.max_tokens_field] = limit
        # For an older Claude, a gateway turns effort into a thinking budget, which must be under the limit.
        budgeted = is_claude(model.id) and "adaptive_thinking" not in model.capabilities
        cramped = budgeted and limit is not None and limit <= MIN_THINKING
        if not cramped and (level := effort_level(model, request.effort)):
            body |= (
                {"reasoning": {"effort": level}} if provider.nested_effort else {"reasoning_effort": level}
            )
        if request.tools:
            body["tools"] = [function_tool(tool) for tool in request.tools]
            if provider.tool_stream:
                body["tool_stream"] = True
        return "/chat/completions", body | {"messages": self._messages(prepared)}

    def _messages(self, prepared: PreparedRequest) -> list[object]:
        """One leading system message, and never two user messages in a row: strict templates demand both."""
        system, turns, history = prepared.request.system, prepared.turns, prepared.history
        # Claude behind a gateway caches only at markers, and only a content part can carry one.
        ttl = prepared.request.cache if is_claude(prepared.model.id) else None
        is_strict = self.provider.no_user_after_tool
        signs = generation(prepared.model.id, "gemini") >= (3, 0)

        def encode(index: int) -> list[Raw]:
            if isinstance(turn := turns[index], ModelTurn):
                placeholder = self.provider.reasoning_placeholder
                if placeholder is None and history.had_reasoning:
                    placeholder = " "  # this server will want it on all
                history.had_reasoning |= _has_reasoning_content(turn)
                return encoded(turn, self._assistant, placeholder)
            messages = encoded(turn, _bridged if is_strict else _user_parts if ttl else _user_messages)
            if signs and _ends_foreign_calls(turns, index):
                return [*messages, Raw(dumps({"role": "user", "content": CONTINUE}))]
            return messages

        messages = history.messages(turns, encode)
        for index in request_ends(turns) if ttl and not is_strict else ():
            if ttl and isinstance(turn := turns[index], UserTurn):
                messages[history.last_message_of(index)] = _marked(_user_messages(turn), ttl)[-1]
        if has_text(system):
            head: list[Json] = [{"role": "system", "content": system}]
            messages[:0] = _marked(head, ttl) if ttl else head
        return messages

    def _assistant(self, turn: ModelTurn, placeholder: str | None) -> Json:
        message: Json = {"role": "assistant", "content": None}
        for part in turn.parts:
            if isinstance(part, CallPart):
                function = {"name": part.name, "arguments": dumps(part.args).decode()}
                call = {"id": part.id, "type": "function", "function": function, **part.extra}
                message.setdefault("tool_calls", []).append(call)
            elif isinstance(part, TextPart):
                message["content"] = (message["content"] or "") + part.text
            else:
                message |= self._demanded(part.block) if turn.stale else part.block
        if placeholder is not None:
            message.setdefault("reasoning_content", placeholder)
        return message

    def _demanded(self, block: Json) -> Json:
        """What is left of reasoning after a checkpoint: only what a server would reject the call without."""
        kept = {key: block[key] for key in ("reasoning_opaque", "reasoning_content") if key in block}
        if self.provider.reasoning_placeholder is not None:
            kept.pop("reasoning_content", None)
        details = [item for item in block.get("reasoning_details", ()) if "gemini" in str(item.get("format"))]
        return kept | ({"reasoning_details": details} if details else {})


def function_tool(tool: ToolSpec) -> Json:
    """A tool's definition."""
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return {"type": "function", "function": function}


def _ends_foreign_calls(turns: list[WireTurn], index: int) -> bool:
    """Whether this turn is only the results of another model's calls, and the target speaks next.

    Gemini demands its own signature on every call since the user last spoke, and hosts of this protocol
    share no way to waive that. See ai.google.dev/gemini-api/docs/thought-signatures
    """
    turn = turns[index]
    if not isinstance(turn, UserTurn) or turn.texts or turn.all_images():
        return False
    own = [reply.own for reply in turns[index - 1 : index + 2] if isinstance(reply, ModelTurn)]
    return own in ([False], [False, True])


def _text_of(parts: list[Json]) -> str:
    return "".join(part.get("text") or "" for part in parts if part.get("type") == "text")


def _has_reasoning_content(turn: ModelTurn) -> bool:
    return any(isinstance(part, OpaquePart) and "reasoning_content" in part.block for part in turn.parts)


def _marked(messages: list[Json], ttl: CacheTtl) -> list[Json]:
    messages = _in_parts(messages)
    messages[-1]["content"][-1]["cache_control"] = cache_marker(ttl)
    return messages


def _in_parts(messages: list[Json]) -> list[Json]:
    return [
        m | {"content": [{"type": "text", "text": m["content"]}]} if isinstance(m["content"], str) else m
        for m in messages
    ]


def _bridged(turn: UserTurn) -> list[Json]:
    """A turn for Mistral, which wants the assistant to speak between tool results and the user."""
    messages, results = _user_messages(turn), len(turn.results)
    if 0 < results < len(messages):
        messages.insert(results, {"role": "assistant", "content": "I have the results."})
    return messages


def _user_parts(turn: UserTurn) -> list[Json]:
    return _in_parts(_user_messages(turn))


def _user_messages(turn: UserTurn) -> list[Json]:
    messages: list[Json] = [
        {"role": "tool", "tool_call_id": result.call_id, "content": flagged(result)}
        for result in turn.results
    ]
    if images := turn.all_images():
        parts: list[Json] = [{"type": "text", "text": text} for text in turn.caption()]
        parts += ({"type": "image_url", "image_url": {"url": data_url(image)}} for image in images)
        parts += ({"type": "text", "text": text} for text in turn.texts)
        messages.append({"role": "user", "content": parts})
    elif turn.texts:
        messages.append({"role": "user", "content": "\n\n".join(turn.texts)})
    return messages
