"""What an open session holds, from opening to closing, and how it equips a task."""

from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress

from gearshift.agent.context import prompt
from gearshift.agent.context.history import History
from gearshift.agent.context.skills import Skill, find_skills
from gearshift.agent.task import Task, TurnLimit
from gearshift.agent.tracing.setup import open_tracing
from gearshift.catalog.model import Model
from gearshift.errors import HandleError, StoreError, UsageError
from gearshift.events import Emit, Notice
from gearshift.i18n import _
from gearshift.metering.budget import Budget
from gearshift.metering.gateway import Gateway
from gearshift.metering.ledger import Ledger, Scope
from gearshift.models.handles import session_model
from gearshift.models.registry import Registry
from gearshift.providers.client import Providers
from gearshift.settings.schema import Settings
from gearshift.store.activity import record_resume
from gearshift.store.database import Store
from gearshift.store.log import SessionLog
from gearshift.store.outputs import Outputs
from gearshift.store.sessions import (
    SessionInfo,
    expire,
    find_session,
    folder_name,
    list_sessions,
)
from gearshift.store.snapshots import Snapshots
from gearshift.tools.base import Tool
from gearshift.tools.toolbox import builtin_tools
from gearshift.tools.workspace import Workspace
from gearshift.workspace.permissions.permissions import Permissions


class State:
    """The store, history, providers and workspace of one open session. `stack` closes them."""

    def __init__(
        self,
        stack: AsyncExitStack,
        registry: Registry,
        store: Store,
        log: SessionLog,
        model: Model,
        permissions: Permissions,
    ) -> None:
        self.registry, self.store, self.log, self.model = registry, store, log, model
        self.settings = settings = registry.settings
        self.ledger = Ledger(store)
        self.history = History(log)
        self.snapshots = Snapshots(store, log.id)
        secrets = registry.providers.secrets()
        self.workspace = Workspace(settings, permissions, Outputs(store, log.id), self.snapshots, secrets)
        self.warnings = list(settings.warnings)
        self.trace = open_tracing(stack, settings.env, self.warnings.append)
        self.closing = False
        self._stack = stack
        self._warned: set[str] = set()
        self._mcp_tools: list[Tool] | None = None
        stack.push_async_callback(self.workspace.aclose)

    def skills(self) -> dict[str, Skill]:
        """The skills as they are on disk now."""
        return find_skills(self.settings, self.warnings.append)

    async def equip(self, model: Model, own_tools: Sequence[Tool], emit: Emit) -> Task:
        """Everything that the task which has just begun needs. Pending warnings are given, each once."""
        scope, permissions = Scope(self.log.id, self.log.task), self.workspace.permissions
        self.workspace.begin_task(self.log.task)
        self.ledger.settle(own=self.log.id)  # a full disk may have kept an earlier task from closing a call
        skills, more_tools = self.skills(), [*own_tools, *await self._server_tools()]
        for warning in self.warnings:
            if warning not in self._warned:
                self._warned.add(warning)
                emit(Notice(warning, "warning"))
        self.warnings.clear()
        budget = Budget(self.settings, self.ledger, scope, emit, permissions.approve)
        return Task(
            session=self.log.id,
            model=model,
            settings=self.settings,
            registry=self.registry,
            gateway=Gateway(self.registry, budget, self.log.id, self.log.task, model, emit),
            turn_limit=TurnLimit(self.settings.max_turns),
            workspace=self.workspace,
            tools=lambda workspace: [*builtin_tools(workspace), *more_tools],
            instructions=self.workspace.mask(prompt.instructions(self.settings, skills.values())),
            skills=skills,
            emit=emit,
        )

    async def _server_tools(self) -> list[Tool]:
        if self.settings.mcp_servers and self._mcp_tools is None:
            from gearshift.tools.mcp.client import McpTools

            servers = McpTools(self.workspace)
            self._stack.push_async_callback(servers.aclose)
            self._mcp_tools, warnings = await servers.open()
            self.warnings += warnings
        return self._mcp_tools or []


async def open_state(
    stack: AsyncExitStack,
    settings: Settings,
    handle: str | None,
    resume: str | bool | None,
    *,
    yes: bool,
    standby: str | None = None,
) -> State:
    """Open a new or stored session. A stored one keeps its model unless `handle` names another."""
    providers = Providers(settings)
    stack.push_async_callback(providers.aclose)
    registry, store = Registry(settings, providers), Store(settings.paths.data)
    stack.callback(store.close)
    stored = _stored(store, settings, resume) if resume else None
    permissions = Permissions(settings, store, approve=None, yes=yes)
    try:
        model = await session_model(registry, handle or (stored.model if stored else None))
        own = model.handle
    except HandleError:
        if not standby:
            raise
        model = await session_model(registry, standby)
        permissions.check_model(model.handle)
        own = stored.model if stored else model.handle
    log = SessionLog(store, stored.id) if stored else SessionLog.create(store, settings.folder)
    stack.callback(_close, store, log, settings)
    log.set_gear(own, None, named=True)
    state = State(stack, registry, store, log, model, permissions)
    if stored:
        state.ledger.settle(own=log.id)
        record_resume(store, log.id, log.task)
        if stored.folder != folder_name(settings.folder):
            warning = _("This session began in {old}; it goes on in {new}.")
            state.warnings.append(warning.format(old=stored.folder, new=settings.folder))
    if state.history.damaged:
        warning = _("{count} damaged entries of this session were skipped; the rest is loaded.")
        state.warnings.append(warning.format(count=state.history.damaged))
    return state


def _stored(store: Store, settings: Settings, resume: str | bool) -> SessionInfo:
    if isinstance(resume, str):
        return find_session(store, resume)
    if latest := list_sessions(store, settings.folder, 1, conversations=True):
        return latest[0]
    message = _("There is no session to continue in {folder}. Start one, or name one with --resume.")
    raise UsageError(message.format(folder=settings.folder))


def _close(store: Store, log: SessionLog, settings: Settings) -> None:
    """Tidy up. It can wait for the next session if the store is failing, and must not hide why it is."""
    with suppress(StoreError):
        log.forget_if_unused()
        Ledger(store).settle()
        expire(store, settings.keep_days)
    log.close()
