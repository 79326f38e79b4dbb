"""Serves the tools on stdio."""

import asyncio
import resource
import signal
from contextlib import aclosing, suppress
from functools import partial

from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from gearshift import __version__
from gearshift.agent.lifecycle.event_stream import failure
from gearshift.agent.runtime import Runtime
from gearshift.agent.session import Events, Session
from gearshift.agent.session_gear import not_denied
from gearshift.errors import GearshiftError, HandleError
from gearshift.i18n import _
from gearshift.mcp import reports, tools
from gearshift.mcp.follower import JobFollower, Outcome
from gearshift.mcp.jobs import AT_ONCE, JobRequest, Jobs, session_named
from gearshift.mcp.questions import can_ask
from gearshift.metering.totals import Scope, first_of_last
from gearshift.models.handles.tiers import known_tiers
from gearshift.models.start import starting_gear
from gearshift.settings.schema import Settings
from gearshift.tools.arguments import parse_args

_FILES_PER_JOB = 32


class Handlers:
    """Answers requests. `model` is the session model of new sessions, and `yes` approves everything."""

    def __init__(self, runtime: Runtime, model: str | None, *, yes: bool) -> None:
        self.jobs = Jobs(runtime, model, yes=yes)
        self._runtime, self._model = runtime, model
        self._follower = JobFollower()

    async def list_tools(self, _context: ServerRequestContext, _params: object) -> types.ListToolsResult:
        """`tools/list`."""
        return types.ListToolsResult(tools=tools.definitions())

    async def call_tool(self, context: ServerRequestContext, params: types.CallToolRequestParams) -> Outcome:
        """`tools/call`. A mistake in the arguments is a tool error, so that the calling model sees it."""
        offer = tools.OFFERS.get(params.name)
        if offer is None:
            message = f"Unknown tool {params.name}. The tools are: {', '.join(tools.OFFERS)}."
            raise MCPError(code=types.INVALID_PARAMS, message=message)
        try:
            if params.request_state is not None:
                return await self._follower.resume(context, params)
            args = parse_args(params.arguments or {}, offer.arguments)
            if isinstance(args, tools.ListProviders):
                return await self._list_providers(args)
            if isinstance(args, tools.Cost):
                return await self._cost(args)
            handle = self._handle(args)
            asks = can_ask(context.session.client_capabilities)
            order = JobRequest(partial(_start, args, handle), args.session.strip(), handle, asks)
            return await self._follower.follow(context, self.jobs.start(order))
        except GearshiftError as error:
            if offer.report is reports.TaskReport:
                return reports.task_result(failure(error))
            return reports.error_result(str(error))

    def _handle(self, args: tools.Work) -> str | None:
        """A call's `provider` and `model` as one handle, for the resolver."""
        model = args.model.strip() or ("fast-cheap" if isinstance(args, tools.Delegate) else "")
        if not args.provider.strip():
            return model or None
        provider = self._runtime.registry.named(args.provider)
        prefix, colon, rest = model.partition(":")
        named = self._runtime.providers.find(prefix.strip()) if colon else None
        if named and named.name != provider.name:
            message = _("provider is {provider}, but {model} is on {other}. Leave provider out.")
            raise HandleError(message.format(provider=provider.name, model=model, other=named.name))
        return f"{provider.name}:{rest if named else model}"

    async def _list_providers(self, args: tools.ListProviders) -> types.CallToolResult:
        registry, only = self._runtime.registry, args.provider.strip()
        listings, warnings = await registry.listing(only), []
        try:
            default = (await starting_gear(registry, self._model, not_denied(registry.settings))).model
        except HandleError as error:
            default, warnings = None, [str(error)]
        tiers = known_tiers(registry, default) if default else {}
        return reports.providers_result(listings, default, tiers, warnings, capped=not only)

    async def _cost(self, args: tools.Cost) -> types.CallToolResult:
        store, since = await self._runtime.open_store(), first_of_last(args.days) if args.days else None
        session = session_named(store, args.session) if args.session.strip() else None
        return reports.cost_result(
            self._runtime.reports.totals(Scope(session, since=since), args.by), args.by
        )


async def serve(settings: Settings, model: str | None = None, *, yes: bool = False) -> None:
    """Serve until stdin closes or a signal comes. Tasks that are still running are stopped and booked."""
    runtime = Runtime(settings)
    handlers = Handlers(runtime, model, yes=yes)
    server: Server = Server(
        "gearshift",
        version=__version__,
        instructions=tools.INSTRUCTIONS,
        on_list_tools=handlers.list_tools,
        on_call_tool=handlers.call_tool,
    )
    _allow_open_files(AT_ONCE * _FILES_PER_JOB)
    watcher = asyncio.create_task(_end_on_signal(handlers.jobs))
    try:
        async with runtime, aclosing(handlers.jobs), stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())
    except* BrokenPipeError:
        pass  # the client has gone
    finally:
        watcher.cancel()


def _start(args: tools.Ask | tools.RunTask | tools.Delegate, handle: str | None, session: Session) -> Events:
    if isinstance(args, tools.Ask):
        return session.stream(args.prompt, mode="ask", model=handle)
    if isinstance(args, tools.RunTask):
        return session.stream(args.task, model=handle)
    return session.delegate(
        args.prompt,
        handle or "fast-cheap",
        inputs=args.inputs,
        each=args.each,
        output=args.output or None,
        max_tokens=args.max_tokens or None,
    )


async def _end_on_signal(jobs: Jobs) -> None:
    """The SDK reads stdin on a thread that cannot be stopped, so the signal itself has to end the process."""
    caught: asyncio.Queue[int] = asyncio.Queue()
    for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(each) is not signal.SIG_IGN:
            asyncio.get_running_loop().add_signal_handler(each, caught.put_nowait, each)
    number = await caught.get()
    await jobs.aclose()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


def _allow_open_files(wanted: int) -> None:
    """macOS starts a process with 256, which a few dozen open sessions use up."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        with suppress(ValueError, OSError):  # the hard limit is lower
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
