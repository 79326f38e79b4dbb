"""`Session`: one stored conversation, and the public way to run tasks on it."""

import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import AsyncExitStack, aclosing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from msgspec.structs import replace

from gearshift.agent import work
from gearshift.agent.context.user_message import ImageSource
from gearshift.agent.keep_alive import KeepAlive
from gearshift.agent.lead import new_lead
from gearshift.agent.lifecycle.open_session import OpenSession, open_session
from gearshift.agent.lifecycle.task_runner import Events, TaskRunner
from gearshift.agent.runtime import Runtime
from gearshift.agent.session_gear import SessionGear
from gearshift.agent.skills.skill import Skill
from gearshift.agent.task import Task
from gearshift.agent.team.delegation import Delegation
from gearshift.catalog.model import Model
from gearshift.errors import UsageError
from gearshift.events import Approve, Emit, Result, Total
from gearshift.i18n import _, speaking
from gearshift.messages import Effort, Json, Message, ToolResult, User, Via
from gearshift.metering.order import Order
from gearshift.metering.totals import Grouping, Scope
from gearshift.models.gear import Gear
from gearshift.models.handles.resolver import resolve_gear
from gearshift.models.registry import Listing
from gearshift.routing.policies.base import Policy
from gearshift.routing.policies.choices import configured_policy, policy_named
from gearshift.routing.refreshes import IDLE_SECONDS
from gearshift.settings.load import load_settings
from gearshift.settings.schema import Settings
from gearshift.store.entries import Turn
from gearshift.text import well_formed
from gearshift.tools.base import Tool
from gearshift.tools.outputs import Output
from gearshift.workspace.permissions.permissions import Mode, Permissions
from gearshift.workspace.sandbox.status import SandboxStatus

if TYPE_CHECKING:
    from gearshift.agent.lifecycle.rewinding import Rewinder
    from gearshift.tools.mcp.status import McpStatus
    from gearshift.workspace.snapshots.undo import Undone

__all__ = ["Events", "Session", "result_of"]

_COMMAND_SECONDS = 600
_STRICTEST_FIRST: tuple[Mode, ...] = ("ask", "agent", "coder")


class Session:
    """A conversation with a coding agent. Use it with `async with`.

    `model` is any handle; without one, the settings choose. `tools` are your own functions. `resume` is a
    session's id, or True for the latest in the folder. `approve` answers questions, and `yes` answers them
    all with yes; with neither, the answer is no. `settings` come from `load_settings`, which is called for
    `folder` if none are given. `standby` is a handle to open on if the session's own model cannot be used;
    a stored session keeps its model all the same. Sessions that are given one `runtime` share its
    connections, listings and cooldowns, unless their settings for providers, models or routing differ.
    """

    def __init__(
        self,
        model: str | None = None,
        *,
        tools: Sequence[Callable[..., Any]] = (),
        folder: Path | str | None = None,
        settings: Settings | None = None,
        resume: str | bool | None = None,
        approve: Approve | None = None,
        yes: bool = False,
        standby: str | None = None,
        runtime: Runtime | None = None,
    ) -> None:
        if settings and folder:
            raise UsageError(_("Give either folder or settings: load_settings(folder) sets the folder."))
        self.settings = settings or (runtime.settings if runtime and not folder else load_settings(folder))
        self.approve = approve
        self._yes = yes
        self._runtime = runtime if runtime and runtime.suits(self.settings) else None
        self._opener = partial(
            open_session, settings=self.settings, handle=model, resume=resume, standby=standby
        )
        self._policy = configured_policy(self.settings.routing)
        self._tools = _function_tools(tools)
        self._stack = AsyncExitStack()
        self._opened: TaskRunner | None = None
        self._last_id: str | None = None
        self._last_asked: work.Asked | None = None
        self._steerable: Task | None = None
        self._last_request: tuple[Order, float] | None = None

    async def __aenter__(self) -> Self:
        try:
            runtime = self._runtime or await self._stack.enter_async_context(Runtime(self.settings))
            with speaking(self.settings.language):
                self._opened = TaskRunner(await self._opener(self._stack, runtime), self._tools)
            self._stack.push_async_callback(self._opened.aclose)
            self._last_id = self._open.log.id
        except BaseException:
            await self._stack.aclose()
            raise
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self._stack.aclose()
        self._opened = None

    @property
    def id(self) -> str:
        """The id to resume this session by. It can still be read after closing."""
        return self._last_id or self._open.log.id

    @property
    def gear(self) -> Gear:
        """The gear that each task starts in. Routing never changes it; `set_model` and `set_effort` do."""
        return self._open.start.gear

    @property
    def model(self) -> Model:
        """The model of the session's gear."""
        return self.gear.model

    @property
    def policy(self) -> str:
        """The name of the policy that routes each task. It can be set."""
        return self._policy.name

    @policy.setter
    def policy(self, name: str) -> None:
        self._policy = policy_named(name)

    @property
    def messages(self) -> tuple[Message, ...]:
        """The conversation as the model now sees it."""
        return tuple(self._open.history.messages)

    @property
    def sandbox(self) -> SandboxStatus:
        """Whether commands run confined and, if not, why. Reading it starts nothing."""
        return self._open.worktree.sandbox.status

    def transcript(self) -> Iterator[Message]:
        """The conversation as it took place, with what has since been pruned or summarised."""
        for _number, entry in self._open.log.entries():
            if isinstance(entry, Turn):
                yield entry.reply
            elif isinstance(entry, User | ToolResult):
                yield entry

    @property
    def context(self) -> int:
        """About how many tokens the conversation holds."""
        return self._open.history.tokens

    def stream(
        self,
        task: str,
        *,
        mode: Mode = "coder",
        model: str | None = None,
        policy: str | None = None,
        skills: Sequence[str] = (),
        attachment: str = "",
        images: Sequence[ImageSource] = (),
        output_schema: Json | None = None,
        check: str | None = None,
        cascade: bool = False,
        stop_background: bool = False,
        timeout: float | None = None,
    ) -> Events:
        """Run a task and yield its events. The last is always a `Result`; a failure is one too.

        `mode` is `coder`, `agent` (asks before each edit) or `ask` (read-only). `model` and `policy` stand in
        for the session's for this task only. `check` is a command that must pass, and `cascade` starts the
        task in a cheap gear if that check can judge it. `images` are bytes or paths. With an
        `output_schema`, the answer is JSON that fits it. `stop_background` ends background commands with the
        task, and not only with the session. Leaving the loop early interrupts the task.
        """
        if cascade and not check:
            raise UsageError(_("A cascade needs a check, to know when to move up. Add --check COMMAND."))
        chosen = policy_named(policy) if policy else self._policy
        options = work.TaskOptions(skills, attachment, images, check, cascade, output_schema, stop_background)
        return self._converse(work.Asked(task, options, mode, timeout), policy=chosen, model=model)

    async def retry(self, *, mode: Mode = "coder") -> Events:
        """Take back the last task, its files and its conversation, and run it again in the `top` gear.

        It runs in the stricter of `mode` and its own, with its other options if this process ran it. This
        raises, and changes nothing, if there is no such task or gear, or if later changes would be lost.
        """
        from gearshift.agent.lifecycle.retrying import take_back_last_task

        with speaking(self.settings.language):
            last = await take_back_last_task(self._open, self.rewinder, self._last_asked)
        for notice in last.notices:
            yield notice
        mode = min(mode, last.asked.mode, key=_STRICTEST_FIRST.index)
        asked = replace(last.asked, mode=mode, options=replace(last.asked.options, cascade=False))
        again = self._converse(asked, policy=Policy, model=last.top.handle, via="retry")
        async with aclosing(again) as events:
            async for event in events:
                yield event

    async def run(self, task: str, **options: Any) -> Result:
        """Run a task to its end. It takes the options of `stream`."""
        return await result_of(self.stream(task, **options))

    def panel(
        self, prompt: str, models: Sequence[str] = (), *, attachment: str = "", timeout: float | None = None
    ) -> Events:
        """Put a prompt to several models, and have the session model merge their answers."""

        async def consult(task: Task) -> str:
            return await work.consult_panel(task, self._open.history, prompt, attachment, models)

        return self._perform(prompt, consult, timeout=timeout)

    def delegate(
        self,
        prompt: str,
        model: str = "fast-cheap",
        *,
        inputs: Sequence[str] = (),
        each: bool = False,
        output: str | None = None,
        max_tokens: int | None = None,
    ) -> Events:
        """Do what the model's own `delegate` does, on a model of your choice. The history is untouched."""
        delegation = Delegation(model, prompt, tuple(inputs), each, output, max_tokens)
        return self._perform(prompt, partial(work.delegate_for_user, delegation=delegation))

    def compact(self, focus: str = "") -> Events:
        """Replace the older part of the conversation with a summary, which dwells on `focus` if given."""
        return self._perform("/compact", lambda task: work.compact_now(task, self._open.history, focus))

    def steer(self, message: str) -> bool:
        """Add a message to the running task, which keeps its route. False if no task can take it."""
        if self._steerable is None or not message.strip():
            return False
        self._steerable.inbox.append(self._steerable.mask(well_formed(message)))
        return True

    def interrupt(self) -> None:
        """End the running task, if any. Its stream ends with an `interrupted` result."""
        if self._opened:
            self._opened.interrupt()

    async def keep_warm(self, emit: Emit) -> None:
        """Keep the last task's prompt cached while the user thinks, for as long as that is expected to pay.

        It returns within 30 minutes. Cancel it before the next task. Its calls are booked to the last task.
        """
        opened, latest, self._last_request = self._open, self._last_request, None
        if latest and latest[0].model.handle == self.model.handle:
            gateway = opened.gateway(opened.start, emit, None)
            keep_alive = KeepAlive(gateway, opened.runtime.providers, opened.history, self.settings, emit)
            await keep_alive.hold(*latest, until=time.time() + IDLE_SECONDS)

    async def set_model(self, handle: str) -> Model:
        """Change the session's gear, from the next task on. Only `first` still lets a task shift up."""
        with speaking(self.settings.language):
            gear = await resolve_gear(self._open.runtime.registry, handle, self.gear)
        self._set_gear(SessionGear(gear, named=handle.strip().lower() != "first"))
        return self.model

    def set_effort(self, effort: Effort | None) -> None:
        """Change only the gear's effort. None is the model's own."""
        self._set_gear(SessionGear(replace(self.gear, effort=effort)))

    async def models(self, provider: str | None = None) -> list[Listing]:
        """The models of every configured provider, or of one."""
        with speaking(self.settings.language):
            return await self._open.runtime.registry.listing(provider)

    def skills(self) -> list[Skill]:
        """The skills that can be loaded."""
        return list(self._open.skills().values())

    async def mcp_servers(self) -> list["McpStatus"]:
        """Each MCP server's state and tools. Those that are not running are started, or tried again."""
        with speaking(self.settings.language):
            return await self._open.mcp_servers.statuses()

    def totals(self, by: Grouping = "model") -> list[Total]:
        """What this session has spent."""
        return self._open.runtime.reports.totals(Scope(self.id), by)

    async def shell(self, command: str) -> Output:
        """Run a command of the user's own, with no question asked. The model sees it in the next task."""
        async with self._runner.turnstile:
            opened = self._open
            output = Output.of_command(await opened.worktree.commands.run(command, _COMMAND_SECONDS))
            opened.history.answer_open_calls()
            said = opened.worktree.masker.text(well_formed(command))
            opened.history.note(f"The user ran `{said}`:\n{opened.outputs.keep(output)[0]}")
            return output

    @property
    def rewinder(self) -> "Rewinder":
        """Undo, redo, rewinds and diffs that do not block the event loop."""
        from gearshift.agent.lifecycle.rewinding import Rewinder

        return Rewinder(self._open, self._runner.turnstile)

    def undo(self, *, skip: bool = False) -> "Undone":
        """Take back the last task's changes, whole or not at all. `skip` leaves out files that conflict."""
        return self.rewinder.undo_blocking(skip=skip)

    def diff(self) -> str:
        """What the last task changed, as a unified diff."""
        return self.rewinder.diff_blocking()

    @property
    def _runner(self) -> TaskRunner:
        if self._opened is None:
            raise UsageError(_("The session is not open. Use it as `async with Session() as session:`."))
        return self._opened

    @property
    def _open(self) -> OpenSession:
        return self._runner.session

    def _set_gear(self, start: SessionGear) -> None:
        self._open.set_gear(start)
        self._open.announcer.reset()

    def _converse(
        self, asked: work.Asked, *, policy: type[Policy], model: str | None, via: Via = "session"
    ) -> Events:
        text, options = asked.text, asked.options

        def begun(number: int) -> None:
            self._last_asked = replace(asked, number=number)

        async def converse(task: Task) -> str:
            history = self._open.history
            lead = new_lead(task, history, policy, check=options.check, via=via)
            self._steerable = None if options.cascade else task
            try:
                return await work.converse(lead, text, options)
            finally:
                self._steerable, self._last_request = None, lead.replies.keep_alive.latest
                for unread in task.inbox:
                    history.append(User(unread, "message"))

        return self._perform(
            text,
            converse,
            mode=asked.mode,
            model=model,
            check=options.check,
            timeout=asked.timeout,
            begun=begun,
        )

    async def _perform(
        self,
        title: str,
        do: Callable[[Task], Awaitable[str]],
        *,
        mode: Mode = "coder",
        model: str | None = None,
        check: str | None = None,
        timeout: float | None = None,
        begun: Callable[[int], None] | None = None,
    ) -> Events:
        rulebook = self._open.rulebook
        permissions = Permissions(
            rulebook,
            approve=self.approve,
            yes=self._yes,
            mode=mode,
            check=check,
            sandbox=self._open.worktree.sandbox,
        )
        events = self._runner.run(title, do, permissions, model=model, timeout=timeout, begun=begun)
        async with aclosing(events):
            async for event in events:
                yield event


async def result_of(events: Events) -> Result:
    """Let a stream of events run to its end, and return its result."""
    async with aclosing(events):
        return [event async for event in events if isinstance(event, Result)][-1]


def _function_tools(functions: Sequence[Callable[..., Any]]) -> list[Tool[Any]]:
    if not functions:
        return []
    from gearshift.tools.function import function_tool

    return [function_tool(function) for function in functions]
