"""An agent: one conversation at work. The lead, workers and panel members are all built here."""

from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from gearshift.agent.context.history import History
from gearshift.agent.hooks.base import Hook
from gearshift.agent.hooks.configured import configured_hooks
from gearshift.agent.hooks.loop_detector import LoopDetector
from gearshift.agent.replies import Replies
from gearshift.agent.task import Task
from gearshift.catalog.model import Model
from gearshift.errors import HandleError, ToolError
from gearshift.events import LEAD, Event, Notice, ToolFinished, ToolStarted
from gearshift.i18n import _
from gearshift.messages import Assistant
from gearshift.models.gear import Gear
from gearshift.routing.policies.base import Policy, Situation
from gearshift.routing.route import Route
from gearshift.routing.router import Router
from gearshift.settings.schema import Role
from gearshift.store.seen import SeenFiles
from gearshift.tools.base import Tool
from gearshift.tools.builtin import BUILTIN_TOOLS
from gearshift.tools.toolbox import Toolbox
from gearshift.workspace.snapshots.snapshots import Mark


class AgentKind(Struct, frozen=True, kw_only=True):
    """How the lead, a worker and a panel member differ.

    `tools` and `hooks` make those that only this kind has. With `only_tools`, it has no other tools than
    those named. Without `fallbacks`, a turn that is refused or fails goes to no other model.
    """

    name: str
    policy: Callable[[Situation], Policy] = Policy
    tools: Callable[["Agent"], Sequence[Tool[Any]]] = lambda agent: ()
    hooks: Callable[["Agent"], Sequence[Hook]] = lambda agent: ()
    only_tools: tuple[str, ...] | None = None
    read_only: bool = False
    fallbacks: bool = True


class Agent:
    """A history, the route that it is sent on, and the tools that its replies may call.

    `id` is on each of its events and ledger rows. `since` is the state of the files that its work is
    compared with; None is the start of the task. `loop.run` sets it to work, and its policy sees it as a
    `Situation`.
    """

    def __init__(
        self, task: Task, kind: AgentKind, route: Route, history: History, since: Mark | None = None
    ) -> None:
        task.runtime.providers.expect_call(route.model)
        self.task, self.history, self.since = task, history, since
        self.id = LEAD if kind.name == LEAD else task.new_agent_id(kind.name)
        self.context = task.context
        if self.id != LEAD:
            permissions = task.context.permissions.read_only() if kind.read_only else task.context.permissions
            self.context = replace(task.context, permissions=permissions, seen=SeenFiles())
        usable = self._can_stand_in if kind.fallbacks else None
        self.router = Router(task.registry, route, task.runtime.cooldowns, self.emit, usable)
        self.replies = Replies(task, self.id, history, self.router, self.emit)
        self.policy = kind.policy(self)
        self.hooks = [LoopDetector(self.context.worktree.commands), *kind.hooks(self)]
        self.hooks += configured_hooks(task, self.id, self.context, history, self.emit)
        tools = [*(make(self.context) for make in BUILTIN_TOOLS), *task.equipment.tools, *kind.tools(self)]
        if kind.only_tools is not None:
            tools = [tool for tool in tools if tool.spec.name in kind.only_tools]
        self.toolbox = Toolbox(tools, self.context, self.emit, self.hooks, self._free_tokens)

    def emit(self, event: Event) -> None:
        """Pass on an event of this agent's."""
        if self.id != LEAD:
            event = replace(event, agent=self.id)
            if isinstance(event, ToolStarted | ToolFinished):
                event = replace(event, by=self.serving.model.handle)
        self.task.emit(event)

    @property
    def session(self) -> Gear:
        """The session's gear."""
        return self.task.gear

    @property
    def named(self) -> bool:
        """Whether the user named the session's gear."""
        return self.task.start.named

    @property
    def serving(self) -> Gear:
        """The gear that the next turn would be sent to, fallbacks aside."""
        return self.router.standing.gear

    @property
    def tokens(self) -> int:
        """About how many tokens the conversation holds."""
        return self.history.tokens

    def is_cheaper(self) -> bool:
        """Whether a gear below the session's is serving."""
        return self.task.is_cheaper(self.serving)

    def fits(self, gear: Gear) -> bool:
        """Whether the conversation fits a gear's window, and the gear can see any images in it."""
        has_images = any(not isinstance(m, Assistant) and m.images for m in self.history.messages)
        return self.history.fits(gear.model) and ("vision" in gear.model.capabilities or not has_images)

    async def role(self, role: Role) -> Gear | None:
        """The `first`, `top` or `cheap` gear, if there is one. The user is told if their own is unusable."""
        try:
            return await self.task.resolve(role)
        except HandleError as error:
            if role in self.task.settings.gears:
                self.emit(Notice(f"gears.{role}: {error}", "warning"))
            return None

    async def permitted(self, gear: Gear) -> bool:
        """Whether a gear may be called. The user is asked if it needs approval, and told if it may not."""
        try:
            await self.task.permit(gear.model)
        except (HandleError, ToolError) as error:
            cause = str(error) if isinstance(error, HandleError) else _("It is not permitted.")
            self.emit(
                Notice(_("Not moved to {gear}. {cause}").format(gear=gear.handle, cause=cause), "warning")
            )
            return False
        return True

    def _free_tokens(self) -> int:
        """How much of the serving model's window is unused. One that is unknown may be small."""
        return (self.serving.model.context_window or 0) - self.tokens

    def _can_stand_in(self, model: Model) -> bool:
        return self.history.fits(model) and self.task.may_call(model)
