"""The process of a stdio server. It needs nothing of the SDK, so it can start while that is imported."""

import asyncio
import os
import signal
from collections.abc import Mapping
from contextlib import suppress

from gearshift.concurrency import in_daemon_thread
from gearshift.settings.schema import McpServer, Settings
from gearshift.tools.mcp.launch import plan_launch
from gearshift.workspace.mask import Masker

LONGEST_MESSAGE = 64 << 20
_KEPT_ERRORS = 4096
_GRACE_SECONDS = 0.3


class ServerProgram:
    """One run of a server's command, which starts at once. Call `aclose` whether or not that succeeds.

    `errors` is the end of its standard error. `outside` says that it runs in an empty folder.
    """

    def __init__(self, config: McpServer, settings: Settings, masker: Masker, env: Mapping[str, str]) -> None:
        self.errors = b""
        self.outside = False
        self._masker = masker
        self._running: tuple[asyncio.SubprocessTransport, _Child, asyncio.Task[None]] | None = None
        self._starting = asyncio.create_task(self._start(config, settings, env))

    @property
    def last_words(self) -> str:
        """The line of the server's standard error that best explains a failure."""
        lines = [line for line in self.errors.decode(errors="replace").splitlines() if line.strip()]
        # Node.js ends a crash with a stack and its version, after the line that matters.
        telling = [line for line in lines if "error" in line.lower() and not line[0].isspace()]
        return (telling or lines or [""])[-1].strip()

    async def wait_for_start(self) -> None:
        """Return once it has started, or has failed to."""
        await asyncio.wait([self._starting])

    async def streams(self) -> tuple[asyncio.StreamWriter, asyncio.StreamReader]:
        """Its standard input and output, once it has started. Raises what kept it from starting."""
        protocol = await asyncio.shield(self._starting)
        assert protocol.stdin
        assert protocol.stdout
        return protocol.stdin, protocol.stdout

    async def aclose(self) -> None:
        """End it and all that it started, after a moment in which they can end by themselves."""
        if not self._running:
            self._starting.cancel()
            await asyncio.gather(self._starting, return_exceptions=True)  # it may start all the same
        if not self._running:
            return
        (child, protocol, errors), self._running = self._running, None
        try:
            assert protocol.stdin
            protocol.stdin.close()
            await asyncio.wait([protocol.exited], timeout=_GRACE_SECONDS)
            _signal(child.get_pid(), signal.SIGTERM)
            await asyncio.wait([protocol.exited, errors], timeout=_GRACE_SECONDS)
        finally:
            _signal(child.get_pid(), signal.SIGKILL)
            errors.cancel()
            await asyncio.wait([protocol.exited, errors], timeout=_GRACE_SECONDS)
            child.close()

    async def _start(self, config: McpServer, settings: Settings, env: Mapping[str, str]) -> "_Child":
        launch = await in_daemon_thread(plan_launch, config, settings, env)
        self.outside, pipe, loop = launch.outside, asyncio.subprocess.PIPE, asyncio.get_running_loop()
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
        assert protocol.stderr
        self._running = child, protocol, asyncio.create_task(self._keep_errors(protocol.stderr))
        # What the server started may hold its pipes open, and would hide that the server itself is gone.
        protocol.exited.add_done_callback(lambda _: _signal(child.get_pid(), signal.SIGTERM))
        return protocol

    async def _keep_errors(self, stderr: asyncio.StreamReader) -> None:
        while chunk := await stderr.read(1 << 16):
            self.errors = self._masker.data(self.errors + chunk)[-_KEPT_ERRORS:]


class _Child(asyncio.subprocess.SubprocessStreamProtocol):
    """Tells when the process exits. `Process.wait` would also wait for its children to close the pipes."""

    def __init__(self, limit: int, loop: asyncio.AbstractEventLoop) -> None:
        super().__init__(limit, loop)
        self.exited: asyncio.Future[None] = loop.create_future()

    def process_exited(self) -> None:
        super().process_exited()
        self.exited.set_result(None)


def _signal(group: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)
