"""One connection to an MCP server, from its handshake to its end. Importing this loads the slow SDK."""

import asyncio
import shlex
from collections.abc import Callable
from contextlib import AsyncExitStack
from typing import Any, Literal

import httpx2
from mcp import Client, types
from mcp.client import oauth
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError

from gearshift import __version__
from gearshift.concurrency import in_daemon_thread
from gearshift.errors import SettingsError
from gearshift.i18n import _
from gearshift.messages import Json
from gearshift.providers.network import is_loopback, proxy_for, ssl_context
from gearshift.providers.transport import is_header, is_url
from gearshift.settings.schema import McpServer, Settings
from gearshift.text import one_line, printable, well_formed
from gearshift.tools.mcp.http import Delivery, WatchedTransport, delivery
from gearshift.tools.mcp.leniency import ORIGINAL, accept_sloppy
from gearshift.tools.mcp.oauth import user_auth
from gearshift.tools.mcp.program import LONGEST_MESSAGE, ServerProgram
from gearshift.tools.mcp.results import compact_json
from gearshift.tools.mcp.status import McpServerError
from gearshift.tools.mcp.stdio import StdioTransport
from gearshift.workspace.mask import Masker

_NOT_STREAMABLE = (400, 404, 405)  # how a server of the older SSE transport answers a POST to its address


class Connection:
    """A task of its own holds the connection, because the SDK must be entered and left in the same task.

    `config` has its variables expanded, and `start` gives a run of a stdio server's program.
    """

    def __init__(
        self,
        name: str,
        config: McpServer,
        settings: Settings,
        masker: Masker,
        start: Callable[[], ServerProgram],
    ) -> None:
        self._name, self._config, self._settings = name, config, settings
        self._masker, self._start = masker, start
        self.transport: Literal["stdio", "http", "sse"] = (
            (config.transport or "http") if config.url else "stdio"
        )
        self.instructions = ""
        self.tools_changed = False
        self._client: Client | None = None
        self._program: ServerProgram | None = None
        self._http: WatchedTransport | None = None
        self._task: asyncio.Task[None] | None = None
        self._ended = asyncio.Event()

    @property
    def is_open(self) -> bool:
        """Whether the server is still there, as far as can be told without asking it."""
        return self._client is not None and not self._ended.is_set()

    @property
    def outside(self) -> bool:
        """Whether its program runs in an empty folder, because the working folder is not trusted."""
        return self._program is not None and self._program.outside

    async def open(self) -> None:
        """Start or reach the server and shake hands, or raise `McpServerError`. Call `aclose` either way."""
        # The handshake comes first: older servers crash on the newer protocol's probe, or ignore it.
        failure = await self._attempt("legacy")
        refused = isinstance(failure, MCPError) and not isinstance(failure, ConnectionClosedError)
        if refused and self.transport != "sse":
            failure = failure if await self._attempt("auto") else None
        if failure and refused and not self._config.transport and self._status in _NOT_STREAMABLE:
            self.transport = "sse"
            if (failure := await self._attempt("legacy")) is not None:
                self.transport = "http"
        if failure:
            raise self._explain(failure)

    async def aclose(self) -> None:
        """End the connection, and the server's program."""
        self._ended.set()
        if self._task:
            if self._client is None and not self._task.cancelling():
                self._task.cancel()
            await asyncio.wait([self._task])

    async def list_tools(self) -> list[Json]:
        """The server's tools, as it describes them."""
        assert self._client
        self.tools_changed = False
        tools: dict[str, Json] = {}
        cursors: list[str | None] = [None]
        try:
            while True:
                page = await self._client.list_tools(cursor=cursors[-1])
                tools |= {tool.name: (tool.meta or {})[ORIGINAL] for tool in page.tools}
                if page.next_cursor in cursors:
                    return list(tools.values())
                cursors.append(page.next_cursor)
        except Exception as error:  # the SDK and its transports share no base class of errors
            if isinstance(error, MCPError) and error.code == types.METHOD_NOT_FOUND:
                return []
            raise self._explain(error) from None

    async def call(self, tool: str, args: Json) -> Json | None:
        """A tool's result as the server sent it, or None if the server is gone and surely did not run it."""
        if self._client is None or not self.is_open:
            return None
        record = Delivery(taken=self.transport == "stdio")
        token = delivery.set(record)
        try:
            result = await self._client.call_tool(tool, args)
        except Exception as error:
            if record.lost and not record.taken:
                self._ended.set()
                return None
            if record.taken and (isinstance(error, ConnectionClosedError) or self._status >= 500):
                problem = self._explain(error).problem
                advice = "The call may or may not have taken effect. Check before you repeat it."
                raise McpServerError(problem, advice) from None
            failure = self._explain(error)
            raise (McpServerError(failure.problem) if record.taken else failure) from None
        finally:
            delivery.reset(token)
        original: Json = result.structured_content[ORIGINAL]
        return original

    @property
    def _status(self) -> int:
        return self._http.status if self._http else 0

    async def _attempt(self, mode: str) -> Exception | None:
        """Connect in one way, and return what went wrong, if anything did."""
        self._ended = ended = asyncio.Event()
        ready: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        failures: list[Exception] = []

        async def hold() -> None:
            try:
                async with AsyncExitStack() as stack:
                    client = await stack.enter_async_context(await self._new_client(stack, mode))
                    self._client, self.instructions = client, well_formed(client.instructions or "").strip()
                    ready.set_result(None)
                    await ended.wait()
            except Exception as error:
                failures.append(_innermost(error))
            finally:
                ended.set()

        self._task = asyncio.create_task(hold())
        await asyncio.wait([ready, self._task], return_when=asyncio.FIRST_COMPLETED)
        if ready.done():
            return None
        return failures[0] if failures else McpServerError(_("it was stopped while it started"))

    async def _new_client(self, stack: AsyncExitStack, mode: str) -> Client:
        config = self._config
        if config.url:
            transport = await self._http_transport(stack, config.url)
        else:
            self._program = self._start()
            stack.push_async_callback(self._program.aclose)
            transport = StdioTransport(self._program, self._ended.set).open()
        is_local = not config.url or is_loopback(config.url)  # a folder's path means nothing elsewhere
        return Client(
            transport,
            mode=mode,
            client_info=types.Implementation(name="gearshift", version=__version__),
            list_roots_callback=self._roots if is_local else None,
            message_handler=self._notice,
            middleware=[accept_sloppy],
            validate_tool_results=False,
        )

    async def _http_transport(self, stack: AsyncExitStack, url: str) -> Any:
        if not is_url(url):
            raise McpServerError(_("its url is not an address"), _("Start it with https:// or http://."))
        env, headers, sse = self._settings.env, self._headers(), self.transport == "sse"
        proxy_for(url, env)  # a wrong proxy is reported by its name, and not as a failed request
        authorities = await in_daemon_thread(ssl_context, env)
        self._http = WatchedTransport(env, authorities, self._ended.set, sse=sse)
        has_key = "authorization" in headers or bool(httpx2.URL(url).userinfo)
        auth = None if has_key else user_auth(self._config, self._settings, authorities, self._masker.learn)
        http = httpx2.AsyncClient(
            transport=self._http, headers=headers, auth=auth, timeout=None, trust_env=False
        )
        if sse:
            return sse_client(
                url, httpx_client_factory=lambda *_, **__: http, max_sse_event_size=LONGEST_MESSAGE
            )
        await stack.enter_async_context(http)
        return streamable_http_client(
            url, http_client=http, keep_open_on_network_error=True, max_sse_event_size=LONGEST_MESSAGE
        )

    def _headers(self) -> dict[str, str]:
        headers = {name.lower(): value for name, value in self._config.headers.items() if value}
        if variable := self._config.token_env:
            if not (token := self._settings.env.get(variable, "").strip()):
                problem = _("{variable} is not set").format(variable=variable)
                raise McpServerError(problem, _("Set it to the server's token."))
            headers["authorization"] = f"Bearer {token}"
        for name, value in headers.items():
            if not is_header(name, value):
                problem = _("its header {name} holds characters that no header can").format(name=name)
                raise McpServerError(problem, _("Remove line breaks and accents from it."))
        return headers

    async def _roots(self, context: Any) -> types.ListRootsResult:
        folder = self._settings.folder
        return types.ListRootsResult.model_validate(
            {"roots": [{"uri": folder.as_uri(), "name": well_formed(folder.name)}]}
        )

    async def _notice(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self.tools_changed = True

    def _explain(self, error: Exception) -> McpServerError:
        """A failure in words that name its cause and its fix."""
        if isinstance(error, McpServerError):
            return error
        cause = error.__cause__ if isinstance(error, ConnectionClosedError) and error.__cause__ else error
        if isinstance(cause, oauth.AuthorizationRequiredError):
            wanted = cause.challenge.scopes if cause.challenge and cause.challenge.insufficient_scope else ()
            line = ["gearshift", "login", f"mcp:{self._name}", *(f"--scope={scope}" for scope in wanted)]
            fix = _("Run `{command}`.").format(command=printable(shlex.join(line)))
            if self._config.headers:
                fix += " " + _("If its headers hold a key, check that first.")
            return McpServerError(_("it needs you to sign in"), fix, "needs_login")
        problem, fix = self._stdio_failure(cause) if self.transport == "stdio" else self._http_failure(cause)
        return McpServerError(one_line(well_formed(self._masker.text(problem)), 1000), fix)

    def _stdio_failure(self, error: BaseException) -> tuple[str, str]:
        problem = _words(error)
        if isinstance(error, ConnectionClosedError):
            said = self._program.last_words if self._program else ""
            problem = _("it exited, saying: {words}").format(words=said) if said else _("it exited")
        fix = _("Run its command yourself to see why.")
        if self.outside:
            fix += " " + _("If it must start in this folder, run `gearshift trust`.")
        return problem, fix

    def _http_failure(self, error: BaseException) -> tuple[str, str]:
        said = _words(error)
        if isinstance(error, SettingsError):
            return said, ""
        if isinstance(error, oauth.OAuthError):
            return _("its sign-in could not be renewed: {cause}").format(cause=said), _("Try again later.")
        if isinstance(error, httpx2.RequestError):
            fix = _("Check that it is running, and its url.")
            if "certificate" in said.lower():
                fix = _(
                    "To trust a private authority or this server, "
                    "set SSL_CERT_FILE to a file with its certificate."
                )
            return _("the connection failed: {cause}").format(cause=said), fix
        if self._status < 400:
            return said, _("Check that its url is that of an MCP server.")
        problem = _("it answered HTTP {status}").format(status=self._status)
        if isinstance(error, MCPError):  # the others quote the address, which may hold a key
            problem += f" ({said})"
        if self._status in (401, 403):
            return problem, _("Check {source}.").format(source=self._config.token_env or _("its headers"))
        return problem, _("Try again later.") if self._status >= 429 else _("Check its url.")


def _words(error: BaseException) -> str:
    """What an error says. Servers often put the reason in `data`, under a message like "Invalid params"."""
    if isinstance(error, MCPError) and error.data:
        return f"{error}: {compact_json(error.data)}"
    return str(error) or type(error).__name__


def _innermost(error: Exception) -> Exception:
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    return error
