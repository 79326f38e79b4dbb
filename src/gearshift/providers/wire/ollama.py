"""Ollama's native API, the only one of its three that can set the window."""

import asyncio

from gearshift.catalog.model import Listed
from gearshift.errors import ProviderError
from gearshift.messages import Effort, Json, Reply, Usage
from gearshift.providers.codec import dumps, joined, reading, tokens
from gearshift.providers.decoder import Decoder, PartDraft, Stream
from gearshift.providers.family import effort_level, output_limit
from gearshift.providers.handoff import flagged, has_text
from gearshift.providers.table import Provider
from gearshift.providers.transport import Transport
from gearshift.providers.turns import CallPart, ModelTurn, TextPart, UserTurn
from gearshift.providers.wire.base import (
    HttpAdapter,
    PreparedRequest,
    abnormal_stop,
    capabilities,
    encoded,
    failure,
)
from gearshift.providers.wire.inline_thinking import InlineThinking
from gearshift.providers.wire.openai_chat import function_tool
from gearshift.settings.schema import Settings

MIN_WINDOW = 16_384
OUTPUT_ROOM = 8192
BYTES_PER_TOKEN = 3
TOKENS_PER_IMAGE = 2000
PROBE_SECONDS = 0.5
PARALLEL_LOOKUPS = 8


class OllamaDecoder(Decoder):
    """Reads chat lines; the last one has the counts."""

    def __init__(self, stream: Stream) -> None:
        super().__init__(stream)
        self._thought = self.open("thought")
        self._text = InlineThinking(self)

    def feed(self, event: Json) -> None:
        """Take one line, or a whole reply."""
        if event.get("error"):
            raise failure(event)
        self.named(event.get("model"))
        message = event.get("message") or {}
        self.add(self._thought, message.get("thinking"))
        if content := message.get("content"):
            self._text.add(content)
        for call in message.get("tool_calls") or ():
            self.call(call.get("id"), call["function"]["name"], call["function"].get("arguments"))
        if event.get("done"):
            self._text.close()
            if "eval_count" in event or "prompt_eval_count" in event:
                prompt = tokens(event.get("prompt_eval_count"))
                cached = min(prompt, tokens(event.get("prompt_eval_cached_count")))
                self.stream.usage = Usage(prompt - cached, cached, output=tokens(event.get("eval_count")))
            if (reason := event.get("done_reason")) in ("load", "unload"):
                raise abnormal_stop(reason)
            self.stop, self.done = "length" if reason == "length" else "end", True

    def block(self, thought: PartDraft) -> Json | None:
        """Thinking goes back as it came, and the model's template decides whether it is used."""
        return {"thinking": joined(thought.pieces)} if thought.pieces else None


class OllamaAdapter(HttpAdapter):
    """An Ollama server."""

    protocol = "ollama"
    decoder = OllamaDecoder

    def __init__(self, provider: Provider, settings: Settings, transport: Transport) -> None:
        super().__init__(provider, settings, transport)
        self._windows: dict[str, int] = {}

    async def send(self, prepared: PreparedRequest) -> Reply:
        """Make one attempt, with a window that holds the prompt.

        The server's default is as small as 4k. Memory is set aside for the whole window and a change of it
        reloads the model, so it starts small, doubles when it must and never shrinks.
        """
        model = prepared.model
        path, body = self.render(prepared)
        images = [
            image for turn in prepared.turns if isinstance(turn, UserTurn) for image in turn.all_images()
        ]
        size = len(dumps(body)) - sum(len(image.data) * 4 // 3 for image in images)
        room = len(images) * TOKENS_PER_IMAGE + min(OUTPUT_ROOM, output_limit(model, prepared.request))
        needed = 1 << (size // BYTES_PER_TOKEN + room - 1).bit_length()
        window = self._windows[model.id] = max(self._windows.get(model.id, MIN_WINDOW), needed)
        body["options"]["num_ctx"] = min(window, model.context_window or window)
        try:
            return await self.post(prepared, await self.url(path), dumps(body))
        except ProviderError as error:
            if error.fault == "overflow" and window < min(size + room, model.context_window or size + room):
                self._windows[model.id] = 2 * window  # the text was denser than the estimate
                error.fault = "transient"
            raise

    def render(self, prepared: PreparedRequest) -> tuple[str, Json]:
        """The path and the body of a request, but for its window."""
        model, request = prepared.model, prepared.request
        options = {} if request.max_tokens is None else {"num_predict": output_limit(model, request)}
        body: Json = {
            "model": prepared.model_id,
            "stream": True,
            "truncate": False,
            "shift": False,
            "options": options,
        }
        if level := effort_level(model, request.effort):
            body["think"] = _think(prepared, level)
        if request.tools:
            body["tools"] = [function_tool(tool) for tool in request.tools]
        messages: list[object] = (
            [{"role": "system", "content": request.system}] if has_text(request.system) else []
        )
        messages += prepared.messages(
            lambda turn: encoded(turn, _assistant if isinstance(turn, ModelTurn) else _user)
        )
        return "/api/chat", body | {"messages": messages}

    async def list_models(self) -> list[Listed]:
        """The installed models that can chat, each with what `/api/show` says of it."""
        rows = (await self.fetch(await self.url("/api/tags")))["models"] or ()
        turns = asyncio.Semaphore(PARALLEL_LOOKUPS)

        async def show(name: str) -> Json:
            try:
                async with turns:
                    with reading():
                        return dict(await self.fetch(await self.url("/api/show"), {"model": name}))
            except ProviderError:
                return {}  # one damaged model does not hide the others

        names = [row.get("model") or row["name"] for row in rows]
        shown = await asyncio.gather(*map(show, names))
        facts = [row | more for row, more in zip(rows, shown, strict=True)]
        return [
            _listed(name, row)
            for name, row in zip(names, facts, strict=True)
            if "completion" in (row.get("capabilities") or ["completion"])
        ]

    async def probe(self) -> str | None:
        """Whether Ollama answers at its address."""
        try:
            async with asyncio.timeout(PROBE_SECONDS):
                with reading():
                    return "" if (await self.fetch(await self.url("/api/version")))["version"] else None
        except (ProviderError, TimeoutError):
            return None


def _think(prepared: PreparedRequest, level: Effort) -> str | bool:
    """Ollama's name for an effort. Older servers take a level only for gpt-oss, and otherwise a switch."""
    if "gpt-oss" in prepared.model.id:
        return level
    if prepared.plain:
        return level != "low"
    return "max" if prepared.request.effort in ("xhigh", "max") else level


def _assistant(turn: ModelTurn) -> Json:
    message: Json = {"role": "assistant", "content": ""}
    for part in turn.parts:
        if isinstance(part, CallPart):
            call = {"id": part.id, "function": {"name": part.name, "arguments": part.args}}
            message.setdefault("tool_calls", []).append(call)
        elif isinstance(part, TextPart):
            message["content"] += part.text
        else:
            message |= part.block
    return message


def _user(turn: UserTurn) -> list[Json]:
    messages: list[Json] = [
        {"role": "tool", "content": flagged(result), "tool_name": result.name, "tool_call_id": result.call_id}
        for result in turn.results
    ]
    if images := turn.all_images():
        texts = [*turn.caption(), *turn.texts]
        messages.append({"role": "user", "content": "\n\n".join(texts), "images": [i.data for i in images]})
    elif turn.texts:
        messages.append({"role": "user", "content": "\n\n".join(turn.texts)})
    return messages


def _listed(name: str, row: Json) -> Listed:
    info, has = row.get("model_info") or {}, row.get("capabilities")
    return Listed(
        id=name,
        aliases=(name.removesuffix(":latest"),) if name.endswith(":latest") else (),
        context_window=tokens(info.get(f"{info.get('general.architecture')}.context_length")) or None,
        capabilities=capabilities(vision="vision" in has, tools="tools" in has, reasoning="thinking" in has)
        if has
        else None,
        remote=bool(row.get("remote_host") or row.get("remote_model") or name.endswith((":cloud", "-cloud"))),
    )
