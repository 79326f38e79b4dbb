"""The tools of the user's MCP servers. The SDK is slow to import, so it loads only when one is configured."""

import asyncio
import base64
import logging
import os
import re
import zlib
from collections import Counter
from contextlib import AsyncExitStack, suppress
from typing import TYPE_CHECKING

import msgspec

from gearshift import images
from gearshift.errors import ToolError
from gearshift.i18n import _
from gearshift.messages import Image, Json, ToolSpec
from gearshift.settings.schema import McpServer
from gearshift.text import one_line
from gearshift.tools.base import Effect, Tool
from gearshift.tools.outputs import Output
from gearshift.workspace.permissions.access import Access, McpAccess
from gearshift.workspace.worktree import Worktree

if TYPE_CHECKING:
    from mcp import Client, types

_START_SECONDS = 30.0
_LONGEST_NAME = 64
_KEPT_ERRORS = 4096


class McpTools:
    """The connections to all configured servers. `open` and `aclose` may be called from different tasks."""

    def __init__(self, worktree: Worktree) -> None:
        self._worktree = worktree
        configured = sorted(worktree.settings.mcp_servers.items())
        self._servers = [_Server(name, config, worktree) for name, config in configured]

    async def open(self) -> tuple[list[Tool[Json]], list[str]]:
        """Start the servers together. Gives their tools, sorted, and a warning for each that failed."""
        if not self._servers:
            return [], []
        for name in ("mcp", "client"):  # with no handler, what the SDK logs would reach the terminal
            if not logging.getLogger(name).handlers:
                logging.getLogger(name).addHandler(logging.NullHandler())
        await asyncio.gather(*(server.start() for server in self._servers))
        found = {(s.name, tool.name): (s, tool) for s in self._servers for tool in s.tools}
        names = _legal_names(list(found))
        tools = [_McpTool(name, *pair) for name, pair in zip(names, found.values(), strict=True)]
        warning = _("The MCP server {name} did not start, so its tools are left out: {cause}")
        warnings = [warning.format(name=s.name, cause=s.failure) for s in self._servers if s.failure]
        return sorted(tools, key=lambda tool: tool.spec.name), warnings

    async def aclose(self) -> None:
        """End the connections, and the servers that were started."""
        await asyncio.gather(*(server.stop() for server in self._servers))


class _Server:
    """One connection. A task of its own holds it, as the SDK must be entered and left in the same task."""

    def __init__(self, name: str, config: McpServer, worktree: Worktree) -> None:
        self.name = name
        self.tools: list[types.Tool] = []
        self.failure = ""
        self._config = config
        self._worktree = worktree
        self._client: Client | None = None
        self._task: asyncio.Task[None] | None = None
        self._errors = b""
        self._ready = asyncio.Event()
        self._stopping = asyncio.Event()

    async def start(self) -> None:
        self._task = asyncio.create_task(self._hold())
        await self._ready.wait()

    async def stop(self) -> None:
        self._stopping.set()
        if self._task:
            if not self._ready.is_set():
                self._task.cancel()
            await asyncio.wait((self._task,))

    async def call(self, tool: str, args: Json) -> "types.CallToolResult":
        if self._client is None:
            raise ToolError(f"The MCP server {self.name} has stopped. {self.failure}".strip())
        try:
            async with asyncio.timeout(self._config.timeout_seconds):
                return await self._client.call_tool(tool, args)
        except TimeoutError:
            seconds = self._config.timeout_seconds
            raise ToolError(f"The MCP server {self.name} did not answer in {seconds:g} s.") from None
        except Exception as error:  # the SDK and its transports share no base class of errors
            raise ToolError(f"The MCP server {self.name} failed: {self._cause(error)}") from None

    async def _hold(self) -> None:
        seconds = min(_START_SECONDS, self._config.timeout_seconds)
        try:
            import mcp  # noqa: F401 (before the clock starts)

            async with asyncio.timeout(seconds) as starting, AsyncExitStack() as stack:
                client = await self._connect(stack)
                page = await client.list_tools()
                tools = list(page.tools)
                while page.next_cursor:
                    page = await client.list_tools(cursor=page.next_cursor)
                    tools += page.tools
                starting.reschedule(None)
                self.tools, self._client = tools, client
                self._ready.set()
                await self._stopping.wait()
        except TimeoutError:
            self.failure = _("no answer in {seconds:g} s").format(seconds=seconds)
        except Exception as error:
            self.failure = self._cause(error)
        finally:
            self._client = None
            self._ready.set()

    async def _connect(self, stack: AsyncExitStack) -> "Client":
        import httpx2
        from mcp import Client
        from mcp.client.stdio import StdioServerParameters, stdio_client
        from mcp.client.streamable_http import streamable_http_client

        config, settings = self._config, self._worktree.settings
        if config.url:
            token = settings.env.get(config.token_env or "", "").strip()
            if config.token_env and not token:
                raise ToolError(_("{variable} is not set").format(variable=config.token_env))
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            http = await stack.enter_async_context(httpx2.AsyncClient(headers=headers, timeout=None))
            transport = streamable_http_client(config.url, http_client=http, keep_open_on_network_error=True)
        else:
            keyless = self._worktree.commands.keyless_env.items()
            env = {
                name: value for name, value in keyless if self._worktree.masker.text(value) == value
            } | config.env
            program, *args = config.command
            parameters = StdioServerParameters(command=program, args=args, env=env, cwd=settings.folder)
            transport = stdio_client(parameters, stack.enter_context(os.fdopen(self._error_pipe(stack), "w")))
        return await stack.enter_async_context(Client(transport))

    def _error_pipe(self, stack: AsyncExitStack) -> int:
        """A descriptor for the server's stderr, of which the end is kept to explain a failure."""
        ours, theirs = os.pipe()
        os.set_blocking(ours, False)

        def read() -> None:
            with suppress(BlockingIOError):
                masked = self._worktree.masker.data(self._errors + os.read(ours, 1 << 16))
                self._errors = masked[-_KEPT_ERRORS:]

        loop = asyncio.get_running_loop()
        loop.add_reader(ours, read)
        stack.callback(os.close, ours)
        stack.callback(read)
        stack.callback(loop.remove_reader, ours)
        return theirs

    def _cause(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        cause = str(error) or type(error).__name__
        if self._errors.strip() and "closed" in cause.lower():
            cause += f" ({self._errors.strip().splitlines()[-1].decode(errors='replace')})"
        return one_line(self._worktree.masker.text(cause), 400)


class _McpTool(Tool[Json]):
    in_read_only_mode = False  # a server's own hints about its tools are not to be trusted, says the protocol

    def __init__(self, name: str, server: _Server, tool: "types.Tool") -> None:
        parameters = {
            key: value for key, value in tool.input_schema.items() if key not in ("$schema", "title")
        }
        self.spec = ToolSpec(
            name, tool.description or tool.name, {"type": "object", "properties": {}} | parameters
        )
        self._server = server
        self._name = tool.name

    def effect(self, args: Json) -> Effect:
        return "write"

    def parse(self, args: Json) -> Json:
        return args

    def access(self, args: Json) -> list[Access]:
        return [McpAccess(self.spec.name, msgspec.json.encode(args).decode())]

    async def run(self, args: Json) -> Output:
        result = await self._server.call(self._name, args)
        parts = [_part(block) for block in result.content]
        texts = [part for part in parts if isinstance(part, str)]
        if not texts and result.structured_content is not None:
            texts = [msgspec.json.encode(result.structured_content).decode()]
        pictures = tuple(part for part in parts if isinstance(part, Image))
        text = "\n".join(texts) or ("(image)" if pictures else "(no output)")
        return Output(text, is_error=bool(result.is_error), images=pictures)


def _part(block: "types.ContentBlock") -> str | Image:
    if block.type == "text":
        return block.text
    if block.type == "resource":
        return str(getattr(block.resource, "text", f"[binary resource {block.resource.uri}]"))
    if block.type == "resource_link":
        return f"[{block.name}]({block.uri})"
    if block.type == "image":
        with suppress(ValueError, ToolError):
            data = base64.b64decode(block.data)
            images.check(data, len(data), "The image")
            if kind := images.media_type(data):
                return Image(kind, data)
    return f"[{block.type} that cannot be shown]"


def _legal_names(tools: list[tuple[str, str]]) -> list[str]:
    """`server__tool` in characters that all providers accept, with a checksum where that is not unique."""
    plain = [re.sub(r"^(?=[\d-])|[^A-Za-z0-9_-]", "_", f"{server}__{tool}") for server, tool in tools]
    counts = Counter(name.lower() for name in plain)
    return [
        name
        if counts[name.lower()] == 1 and len(name) <= _LONGEST_NAME
        else f"{name[: _LONGEST_NAME - 9]}_{zlib.crc32(repr(tool).encode()):08x}"
        for name, tool in zip(plain, tools, strict=True)
    ]
