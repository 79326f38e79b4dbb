"""The stdio transport: a server is a child process that reads and writes one JSON message on each line.

The SDK's own transport does not say when the process has ended, and takes seconds to stop a busy one.
"""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp import types
from mcp.shared.message import SessionMessage

from gearshift.tools.mcp.program import LONGEST_MESSAGE, ServerProgram


class StdioTransport:
    """One run of a server. `ended` is called once it can answer no more."""

    def __init__(self, program: ServerProgram, ended: Callable[[], None]) -> None:
        self._program, self._ended = program, ended

    @asynccontextmanager
    async def open(self) -> AsyncIterator[tuple[Any, Any]]:
        """Give the streams that the SDK talks through. The program ends with the block."""
        stdin, stdout = await self._program.streams()
        deliver, incoming = anyio.create_memory_object_stream[SessionMessage]()
        outgoing, collect = anyio.create_memory_object_stream[SessionMessage]()
        reader = asyncio.create_task(self._read(stdout, deliver))
        writer = asyncio.create_task(self._write(collect, stdin))
        try:
            yield incoming, outgoing
        finally:
            try:
                await self._program.aclose()
            finally:
                reader.cancel()
                writer.cancel()
                await asyncio.wait([reader, writer])
                for stream in (deliver, incoming, outgoing, collect):
                    stream.close()

    async def _read(
        self, stdout: asyncio.StreamReader, deliver: MemoryObjectSendStream[SessionMessage]
    ) -> None:
        with deliver, suppress(anyio.BrokenResourceError):
            try:
                while line := await stdout.readline():
                    if message := _parse(line):
                        await deliver.send(message)
            except ValueError:
                problem = f"error: it sent a message of over {LONGEST_MESSAGE >> 20} MiB"
                self._program.errors = problem.encode()
            self._ended()

    async def _write(
        self, collect: MemoryObjectReceiveStream[SessionMessage], stdin: asyncio.StreamWriter
    ) -> None:
        try:
            async for sent in collect:
                stdin.write(sent.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")
                await stdin.drain()
        except OSError:
            self._ended()


def _parse(line: bytes) -> SessionMessage | None:
    """The message on a line. Many servers also print banners and logs there, which are skipped."""
    try:
        # Unlike stricter parsers, `json` takes the half characters that JavaScript leaves in cut text.
        message = json.loads(text := line.decode("utf-8-sig", "replace"))
    except (ValueError, RecursionError):
        return None
    with suppress(ValueError):
        return SessionMessage(types.jsonrpc_message_adapter.validate_python(message, by_name=False))
    match message:
        case {"jsonrpc": _, "id": int(id) | str(id)} if "method" not in message and not isinstance(id, bool):
            # Skipping a malformed answer would leave its call waiting until the timeout.
            error = types.ErrorData(code=types.PARSE_ERROR, message=f"its answer is malformed: {text}")
            return SessionMessage(types.JSONRPCError(jsonrpc="2.0", id=id, error=error))
    return None
