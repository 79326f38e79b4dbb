"""Models, tools and small drivers that the provider tests share."""

import asyncio
import base64
import json
from contextlib import asynccontextmanager

from msgspec.structs import replace

from gearshift.catalog.model import Model
from gearshift.messages import Assistant, Image, Request, ToolSpec, User
from gearshift.providers.client import Stream
from gearshift.simulator import Reply

HOSTED = [
    *("CLAUDEAI", "OPENAI", "GOOGLEAI", "BEDROCK", "OPENROUTER", "XAI", "ZAI", "MOONSHOT"),
    *("MINIMAX", "DEEPSEEK", "COPILOT", "OLLAMA", "STACKSPOT"),
]
ABLE = ("tools", "vision", "reasoning")
ADAPTIVE = (*ABLE, "adaptive_thinking")


def model(handle, capabilities=ABLE, **facts):
    provider, _, id = handle.partition(":")
    return Model(provider=provider, id=id, capabilities=capabilities, **facts)


NATIVE = {
    "anthropic": model("CLAUDEAI:claude-sonnet-5-6", ADAPTIVE),
    "openai_responses": model("OPENAI:gpt-5.6-terra"),
    "openai_chat": model("WORK:big"),
    "gemini": model("GOOGLEAI:gemini-3.8-flash"),
    "bedrock": model("BEDROCK:global.anthropic.claude-sonnet-5-6", ADAPTIVE),
    "ollama": model("OLLAMA:qwen2.5:14b"),
}
TEXT_ONLY = {"text": model("WORK:small", ()), "stackspot": model("STACKSPOT:agent", ())}
CLAUDE, GPT, CHAT, GEMINI, BEDROCK, OLLAMA = NATIVE.values()

PATH = {"type": "object", "properties": {"path": {"type": "string"}, "limit": {"type": "integer"}}}
TOOLS = tuple(ToolSpec(name, f"The {name} tool.", PATH) for name in ("read", "write", "model"))
PNG = Image(
    "image/png",
    base64.b64decode(
        "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
    ),
)


def request(*messages, **fields):
    usual = {"system": "Be brief.", "tools": TOOLS, "cache": "5m", "cache_key": "session-1"}
    return Request(messages=messages or (User("Go."),), **usual | fields)


def stored(reply):
    return Assistant(reply.text, reply.calls, reply.native)


def sse(*events):
    return "".join(f"data: {e if isinstance(e, str) else json.dumps(e)}\n\n" for e in events).encode()


def raw(body, content_type="text/event-stream", status=200, headers=None, **delivery):
    if not isinstance(body, bytes):
        body, content_type = json.dumps(body).encode(), "application/json"
    return Reply(raw=(status, content_type, body, headers), **delivery)


def chat(*deltas, finish="stop", **delivery):
    chunks = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    return raw(sse(*chunks, {"choices": [{"delta": {}, "finish_reason": finish}]}, "[DONE]"), **delivery)


class Caller:
    """Sends one request, which the simulator answers with one step."""

    def __init__(self, sim, providers):
        self.sim, self.providers = sim, providers

    async def ask(self, target, step="Done.", *messages, **fields):
        self.sim.script(step)
        self.events = []
        self.stream = Stream(self.events.append)
        return await self.providers.send(target, request(*messages, **fields), self.stream)

    @property
    def body(self):
        return self.sim.requests[-1].body

    def shown(self, kind):
        return "".join(event.text for event in self.events if isinstance(event, kind))


def dig(body, path):
    for key in path.split("."):
        body = body.get(key) if body else None
    return body


def without(target, capability):
    return replace(target, capabilities=tuple(c for c in target.capabilities if c != capability))


@asynccontextmanager
async def serving(answer, *, tls=None, once=False):
    """A bare HTTP server. `answer(target)` gives status, headers and the body's chunks.

    Yields its address and the requests so far, each as (connection, target, headers). With `once`, it closes
    each connection after one answer, and gives no warning.
    """
    seen, writers = [], []

    async def serve(reader, writer):
        writers.append(writer)
        try:
            while head := (await reader.readuntil(b"\r\n\r\n")).decode():
                first, *lines = head.strip().split("\r\n")
                headers = {name.lower(): value for name, value in (line.split(": ", 1) for line in lines)}
                await reader.readexactly(int(headers.get("content-length", 0)))
                seen.append((writers.index(writer), first.split()[1], headers))
                status, extra, chunks = answer(first.split()[1])
                fields = "".join(f"{name}: {value}\r\n" for name, value in extra.items())
                body = b"".join(b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in chunks if chunk)
                start = f"HTTP/1.1 {status} X\r\n{fields}Transfer-Encoding: chunked\r\n\r\n"
                writer.write(start.encode() + body + b"0\r\n\r\n")
                if once:
                    writer.close()
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0, ssl=tls) as server:
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.sockets[0].getsockname()[1]}", seen
        finally:
            for writer in writers:
                writer.close()
            await asyncio.sleep(0.01)


def document(value):
    return 200, {"Content-Type": "application/json"}, [json.dumps(value).encode()]


def custom(url, protocol="openai_chat", **table):
    return {"X": {"protocol": protocol, "base_url": url, **table}}
