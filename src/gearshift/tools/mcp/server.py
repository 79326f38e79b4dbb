"""A configured MCP server, which is reached again whenever it has gone away."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING

from gearshift.concurrency import in_daemon_thread
from gearshift.errors import SettingsError, ToolError
from gearshift.i18n import _
from gearshift.messages import Json
from gearshift.settings.mcp_variables import expanded
from gearshift.settings.schema import Settings
from gearshift.tools.mcp.program import ServerProgram
from gearshift.tools.mcp.status import McpServerError, McpStatus, McpToolStatus
from gearshift.workspace.mask import Masker

if TYPE_CHECKING:
    from gearshift.tools.mcp.connection import Connection

_START_SECONDS = 30.0
_PROBE_SECONDS = 5.0


class Server:
    """`tools` and `instructions` are the latest that it gave, and `failure` says why it cannot be used now.

    `connections` counts the times that it has been reached.
    """

    def __init__(self, name: str, settings: Settings, masker: Masker, inherited: Mapping[str, str]) -> None:
        self.name, self.config = name, settings.mcp_servers[name]
        self.tools: list[Json] = []
        self.instructions = ""
        self.failure: McpServerError | None = None
        self.connections = 0
        self._settings, self._masker, self._inherited = settings, masker, inherited
        self._connection: Connection | None = None
        self._started_early: ServerProgram | None = None
        self._connecting = asyncio.Lock()
        self._may_be_stuck = False
        self._timed_out = False
        self._calls = 0
        self._closed = False

    @property
    def is_worth_trying(self) -> bool:
        """Whether a task should wait for it to start. Only an address that failed at once is tried again."""
        if self.connections or not self.config.enabled:
            return False
        return self.failure is None or (bool(self.config.url) and not self._timed_out)

    async def connect(self) -> None:
        """Reach the server, unless it is there already. A failure is kept in `failure`."""
        with suppress(McpServerError):
            await self._connected()

    async def refresh(self) -> None:
        """List the tools again if the server has said that they changed."""
        connection = self._connection
        if connection and connection.is_open and connection.tools_changed:
            await self._relist(connection)

    async def call(self, tool: str, args: Json) -> Json:
        """A tool's result. A call is sent again only when the server surely did not take it."""
        seconds = self.config.timeout_seconds
        try:
            for _attempt in range(2):
                connection = await self._connected()
                self._calls += 1
                try:
                    async with asyncio.timeout(seconds):
                        result = await connection.call(tool, args)
                finally:
                    self._calls -= 1
                if result is not None:
                    return result
        except TimeoutError:
            self._may_be_stuck = True
            raise ToolError(
                f"The MCP server {self.name} did not answer in {seconds:g} s. The call may still take effect."
            ) from None
        except McpServerError as error:
            raise ToolError(f"The MCP server {self.name} failed: {error}") from None
        raise ToolError(f"The MCP server {self.name} keeps dropping the session. The call was not run.")

    def status(self, tools: tuple[McpToolStatus, ...]) -> McpStatus:
        """Its state, with these as its tools."""
        config, connection, failure = self.config, self._connection, self.failure
        transport = (config.transport or "http") if config.url else "stdio"
        if not config.enabled:
            return McpStatus(self.name, "disabled", transport)
        if failure:
            return McpStatus(self.name, failure.state, transport, tools, failure.problem, failure.fix)
        assert connection
        return McpStatus(self.name, "connected", connection.transport, tools, outside=connection.outside)

    async def check(self) -> None:
        """Find out whether the server answers now, and reach it again if it does not."""
        self._may_be_stuck = True
        await self.connect()

    async def aclose(self) -> None:
        """End the connection, and the server's program."""
        self._closed = True
        await self._disconnect()

    async def _disconnect(self) -> None:
        if self._connection:
            await self._connection.aclose()
        if self._started_early:
            unused, self._started_early = self._started_early, None
            await unused.aclose()

    async def _connected(self) -> "Connection":
        async with self._connecting:
            connection = self._connection
            if connection and connection.is_open and await self._is_answering(connection):
                return connection
            await self._disconnect()
            try:
                connection = await self._start()
            except BaseException as error:
                self.failure = error if isinstance(error, McpServerError) else self.failure
                await self._disconnect()
                raise
            self.failure, self._may_be_stuck = None, False
            self.connections += 1
            return connection

    async def _is_answering(self, connection: "Connection") -> bool:
        """A server that is busy with a call may be silent, and must not be ended for that."""
        if self._may_be_stuck and not self._calls:
            self._may_be_stuck = not await self._relist(connection)
            return not self._may_be_stuck
        return True

    async def _start(self) -> "Connection":
        try:
            config = expanded(self.config, self._settings)
        except SettingsError as error:
            raise McpServerError(
                str(error), _("Set it, or give it a default, as in ${NAME:-default}.")
            ) from None

        def start() -> ServerProgram:
            early, self._started_early = self._started_early, None
            return early or ServerProgram(config, self._settings, self._masker, self._inherited)

        if not (config.url or self._closed):  # it gets ready while the SDK is imported, which is slow
            self._started_early = program = start()
            await program.wait_for_start()
        await in_daemon_thread(import_module, "gearshift.tools.mcp.connection")
        from gearshift.tools.mcp.connection import Connection

        if self._closed:
            raise McpServerError(_("it was stopped while it started"))
        self._connection = connection = Connection(self.name, config, self._settings, self._masker, start)
        seconds = min(_START_SECONDS, config.timeout_seconds)
        try:
            async with asyncio.timeout(seconds):
                await connection.open()
                self.tools, self.instructions = await connection.list_tools(), connection.instructions
        except TimeoutError:
            self._timed_out = True
            fix = (
                _("Check that it is running, and its url.")
                if config.url
                else _("Run its command yourself to see why.")
            )
            raise McpServerError(_("no answer in {seconds:g} s").format(seconds=seconds), fix) from None
        return connection

    async def _relist(self, connection: "Connection") -> bool:
        """List the tools again, and return whether the server answered."""
        try:
            async with asyncio.timeout(min(_PROBE_SECONDS, self.config.timeout_seconds)):
                self.tools = await connection.list_tools()
        except (TimeoutError, McpServerError):
            return False
        return True
