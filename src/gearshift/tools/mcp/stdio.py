"""The stdio transport: a server is a child process that reads and writes one JSON message on each line.

The SDK's own transport does not say when the process has ended, and takes seconds to stop a busy one.
"""

import asyncio
import json
import os
import signal
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp import types
from mcp.shared.message import SessionMessage

from gearshift.tools.mcp.launch import Launch
from gearshift.workspace.mask import Masker

LONGEST_MESSAGE = 64 << 20
_KEPT_ERRORS = 4096
_GRACE_SECONDS = 0.3


class StdioTransport:
    """One run of a server. `ended` is called once it can answer no more."""

    def __init__(self, launch: Launch, masker: Masker, ended: Callable[[], None]) -> None:
        self._launch, self._masker, self._ended = launch, masker, ended
        self._errors = b""

    @property
    def last_words(self) -> str:
        """The line of the server's standard error that best explains a failure."""
        lines = [line for line in self._errors.decode(errors="replace").splitlines() if line.strip()]
        # Node.js ends a crash with a stack and its version, after the line that matters.
        telling = [line for line in lines if "error" in line.lower() and not line[0].isspace()]
        return (telling or lines or [""])[-1].strip()

    @asynccontextmanager
    async def open(self) -> AsyncIterator[tuple[Any, Any]]:
        """Start the process, and give the streams that the SDK talks through."""
        launch, pipe, loop = self._launch, asyncio.subprocess.PIPE, asyncio.get_running_loop()
        child, protocol = await loop.subprocess_exec(
            lambda: _Child(LONGEST_MESSAGE, loop),
            *launch.command,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            cwd=launch.folder,
            env=launch.env,
            start_new_session=True,
        )
        process = asyncio.subprocess.Process(child, protocol, loop)
        assert process.stdin
        assert process.stdout
        assert process.stderr
        deliver, incoming = anyio.create_memory_object_stream[SessionMessage]()
        outgoing, collect = anyio.create_memory_object_stream[SessionMessage]()
        errors = asyncio.create_task(self._keep_errors(process.stderr))
        reader = asyncio.create_task(self._read(process.stdout, deliver))
        writer = asyncio.create_task(self._write(collect, process.stdin))
        # What the server started may hold its pipes open, and would hide that the server itself is gone.
        protocol.exited.add_done_callback(lambda _: _signal(process.pid, signal.SIGTERM))
        try:
            yield incoming, outgoing
        finally:
            try:
                process.stdin.close()
                await asyncio.wait([protocol.exited], timeout=_GRACE_SECONDS)
                _signal(process.pid, signal.SIGTERM)
                await asyncio.wait([protocol.exited, errors], timeout=_GRACE_SECONDS)
            finally:
                _signal(process.pid, signal.SIGKILL)
                for task in (errors, reader, writer):
                    task.cancel()
                await asyncio.wait([protocol.exited, errors, reader, writer], timeout=_GRACE_SECONDS)
                child.close()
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
                self._errors = f"error: it sent a message of over {LONGEST_MESSAGE >> 20} MiB".encode()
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

    async def _keep_errors(self, stderr: asyncio.StreamReader) -> None:
        while chunk := await stderr.read(1 << 16):
            self._errors = self._masker.data(self._errors + chunk)[-_KEPT_ERRORS:]


class _Child(asyncio.subprocess.SubprocessStreamProtocol):
    """Tells when the process exits. `Process.wait` would also wait for its children to close the pipes."""

    def __init__(self, limit: int, loop: asyncio.AbstractEventLoop) -> None:
        super().__init__(limit, loop)
        self.exited: asyncio.Future[None] = loop.create_future()

    def process_exited(self) -> None:
        super().process_exited()
        self.exited.set_result(None)


def _parse(line: bytes) -> SessionMessage | None:
    """The message on a line. Many servers also print banners and logs there, which are skipped."""
    try:
        # Unlike stricter parsers, `json` takes the half characters that JavaScript leaves in cut text.
        message = json.loads(line.decode("utf-8-sig", "replace"))
        return SessionMessage(types.jsonrpc_message_adapter.validate_python(message, by_name=False))
    except (ValueError, RecursionError):
        return None


def _signal(group: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)
