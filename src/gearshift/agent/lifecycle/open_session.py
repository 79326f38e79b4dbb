"""What a session holds from opening to closing, and how it equips each task."""

from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from gearshift.agent.context import prompt
from gearshift.agent.context.history import History
from gearshift.agent.instructions.loading import Instructions
from gearshift.agent.runtime import Runtime
from gearshift.agent.session_gear import SessionGear, not_denied, opening_gear
from gearshift.agent.skills.finding import find_skills
from gearshift.agent.skills.skill import Skill
from gearshift.agent.task import Equipment, Task, TurnLimit
from gearshift.agent.tracing.setup import open_tracing
from gearshift.errors import HandleError, StoreError, UsageError
from gearshift.events import Approve, Emit, Notice
from gearshift.i18n import _
from gearshift.metering.gateway import Gateway
from gearshift.models.notice import default_notice
from gearshift.routing.announcer import RouteAnnouncer
from gearshift.settings.schema import Settings
from gearshift.store.activity import record_resume
from gearshift.store.log import SessionLog
from gearshift.store.outputs import Outputs
from gearshift.store.seen import StoredSeenFiles
from gearshift.store.sessions import SessionInfo, expire, find_session, folder_name, list_sessions
from gearshift.tools.base import Tool, ToolContext
from gearshift.tools.outputs import OutputKeeper
from gearshift.workspace.permissions.permissions import Permissions
from gearshift.workspace.permissions.rulebook import Rulebook
from gearshift.workspace.worktree import Worktree

if TYPE_CHECKING:
    from gearshift.tools.mcp.servers import McpServers


class OpenSession:
    """The log, history, gear and worktree of a session. `stack` closes them."""

    def __init__(
        self, stack: AsyncExitStack, runtime: Runtime, rulebook: Rulebook, log: SessionLog, start: SessionGear
    ) -> None:
        self.runtime, self.rulebook, self.log, self.start = runtime, rulebook, log, start
        self.settings = settings = rulebook.settings
        self.history = History(log)
        outputs = Outputs(runtime.store, log.id)
        self.worktree = Worktree(settings, runtime.store, outputs, runtime.providers.secrets())
        stack.push_async_callback(self.worktree.aclose)
        self.outputs = OutputKeeper(outputs, self.worktree)
        self.announcer = RouteAnnouncer()
        self.warnings = list(settings.warnings)
        self.trace = open_tracing(stack, settings.env, self.warnings.append)
        self._seen = StoredSeenFiles(runtime.store, log.id)
        self._stack = stack
        self._warned: set[str] = set()

    def set_gear(self, start: SessionGear) -> None:
        """Make a gear the session's, also after a resume."""
        self.log.set_gear(start.gear.model.handle, start.gear.effort, named=start.named)
        self.start = start

    def skills(self) -> dict[str, Skill]:
        """The skills as they are on disk now."""
        return find_skills(self.rulebook, self.warnings.append)

    def gateway(self, start: SessionGear, emit: Emit, approve: Approve | None) -> Gateway:
        """The door for the calls of the latest task."""
        return Gateway(
            settings=self.settings,
            registry=self.runtime.registry,
            ledger=self.runtime.ledger,
            session=self.log.id,
            task=self.log.task,
            session_model=start.gear.model,
            emit=emit,
            approve=approve,
        )

    async def equip(
        self, start: SessionGear, permissions: Permissions, own_tools: Sequence[Tool[Any]], emit: Emit
    ) -> Task:
        """Everything that the task which has just begun needs. Pending warnings are given, each once."""
        self.worktree.masker.learn(self.runtime.providers.secrets())
        await self.worktree.sandbox.begin_task(emit)
        self.worktree.snapshots.begin_task(self.log.task)
        skills, tools = self.skills(), list(own_tools)
        files = Instructions(self.rulebook, self.warnings.append)
        shared = prompt.instructions(self.settings, skills.values(), files.standing)
        instructions = self.worktree.masker.text(shared)
        if self.settings.mcp_servers and permissions.mode != "ask":
            offer = await self.mcp_servers.offer(self.warnings.append)
            tools += offer.tools
            instructions += offer.instructions
        for warning in self.warnings:
            if warning not in self._warned:
                self._warned.add(warning)
                emit(Notice(warning, "warning"))
        self.warnings.clear()
        return Task(
            session=self.log.id,
            runtime=self.runtime,
            start=start,
            context=ToolContext(self.worktree, permissions, self.outputs, self._seen),
            equipment=Equipment(instructions, files, skills, tools),
            gateway=self.gateway(start, emit, permissions.approve),
            turn_limit=TurnLimit(self.settings.max_turns),
            announcer=self.announcer,
            emit=emit,
            keep_gear=self.set_gear,
        )

    @cached_property
    def mcp_servers(self) -> "McpServers":
        """The session's MCP servers. Nothing of MCP is loaded before this is first used."""
        from gearshift.tools.mcp.servers import McpServers

        servers = McpServers(self.settings, self.runtime.providers.secrets(), self.worktree.masker)
        self._stack.push_async_callback(servers.aclose)
        return servers


async def open_session(
    stack: AsyncExitStack,
    runtime: Runtime,
    settings: Settings,
    handle: str | None,
    resume: str | bool | None,
    standby: str | None = None,
) -> OpenSession:
    """Open a new or stored session. A stored one keeps its gear unless `handle` names another."""
    registry, store = runtime.registry, await runtime.open_store()
    if resume:
        await store.flush()
    stored = _stored(runtime, settings, resume) if resume else None
    rulebook, usable, warnings = Rulebook(settings, store), not_denied(settings), list[str]()
    on_standby = False
    try:
        start = await opening_gear(registry, handle, stored, usable, warnings.append)
    except HandleError:
        if not standby:
            raise
        start, on_standby = await opening_gear(registry, standby, None, usable, warnings.append), True
        Permissions(rulebook, approve=None).check_model(start.gear.model.handle)
    log = await SessionLog.resume(store, stored.id) if stored else SessionLog.create(store, settings.folder)
    stack.push_async_callback(_close, runtime, log, settings)
    session = OpenSession(stack, runtime, rulebook, log, start)
    if not (stored and on_standby):
        session.set_gear(start)
    if start.is_default and (notice := default_notice(registry, start.gear)):
        warnings.append(notice)
    if stored:
        record_resume(store, log.id, log.task)
        if stored.folder != folder_name(settings.folder):
            warning = _("This session began in {old}; it goes on in {new}.")
            warnings.append(warning.format(old=stored.folder, new=settings.folder))
    if session.history.damaged:
        warning = _("{count} damaged entries of this session were skipped; the rest is loaded.")
        warnings.append(warning.format(count=session.history.damaged))
    session.warnings += warnings
    return session


def _stored(runtime: Runtime, settings: Settings, resume: str | bool) -> SessionInfo:
    if isinstance(resume, str):
        return find_session(runtime.store, resume)
    if latest := list_sessions(runtime.store, settings.folder, 1, conversations=True):
        return latest[0]
    message = _("There is no session to continue in {folder}. Start one, or name one with --resume.")
    raise UsageError(message.format(folder=settings.folder))


async def _close(runtime: Runtime, log: SessionLog, settings: Settings) -> None:
    """Tidy up. That can wait for the next session if the store is failing, and must not hide why it is."""
    try:
        with suppress(StoreError):
            log.forget_if_unused()
            expire(runtime.store, settings.keep_days)
        await runtime.store.hand_over()
    finally:
        log.close()
