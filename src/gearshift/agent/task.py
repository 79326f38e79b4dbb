"""What the agents of one task share."""

from collections import Counter, deque
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from msgspec import Struct, field

from gearshift.agent.instructions.loading import Instructions
from gearshift.agent.runtime import Runtime
from gearshift.agent.session_gear import SessionGear
from gearshift.agent.skills.skill import Skill
from gearshift.catalog.model import Model
from gearshift.errors import HandleError, LimitError, PolicyError, ToolError
from gearshift.events import LEAD, Emit, Refused
from gearshift.i18n import _
from gearshift.messages import Refusal, Request, User, Via
from gearshift.metering.gateway import Gateway
from gearshift.metering.order import Order, Served
from gearshift.models.approval import needs_approval
from gearshift.models.gear import Gear
from gearshift.models.handles.resolver import known_gear, resolve_gear
from gearshift.models.listing import price_label
from gearshift.models.registry import Registry
from gearshift.routing.announcer import RouteAnnouncer
from gearshift.routing.ranking import is_below
from gearshift.routing.router import refusal_cause
from gearshift.settings.schema import Settings
from gearshift.text import estimated_tokens
from gearshift.tools.base import Tool, ToolContext
from gearshift.workspace.permissions.access import ModelAccess


class TurnLimit:
    """The turns that a task may take, its workers' included."""

    def __init__(self, most: int, error: type[LimitError] = LimitError) -> None:
        self._most = self._left = most
        self._error = error

    def take(self) -> None:
        """Count a turn, or raise if none is left."""
        if not self._left:
            message = _("Stopped at the limit of {count} turns. Raise it with --max-turns.")
            raise self._error(message.format(count=self._most), "turns")
        self._left -= 1


class Equipment(Struct, frozen=True):
    """What the user's set-up gives each agent: instructions, skills, and tools beyond the built-in ones."""

    instructions: str
    instruction_files: Instructions
    skills: dict[str, Skill]
    tools: Sequence[Tool[Any]]


class Task(Struct, kw_only=True):
    """The work on one user message.

    `context` holds the worktree, the permissions and the kept outputs, as the lead's tools see them. `inbox`
    holds what the user has typed since the task began. `keep_gear` makes a gear the session's from now on.
    `tell_check` tells the user's check, if there is one, whether the next edits are a cheaper gear's.
    """

    session: str
    runtime: Runtime
    start: SessionGear
    context: ToolContext
    equipment: Equipment
    gateway: Gateway
    turn_limit: TurnLimit
    announcer: RouteAnnouncer
    emit: Emit
    keep_gear: Callable[[SessionGear], None]
    inbox: deque[str] = field(default_factory=deque)
    tell_check: Callable[[bool], Awaitable[None]] | None = None
    _agents: Counter[str] = field(default_factory=Counter)

    @property
    def gear(self) -> Gear:
        """The session's gear, or the one that stands in for it in this task."""
        return self.start.gear

    @property
    def settings(self) -> Settings:
        """The session's settings."""
        return self.context.worktree.settings

    @property
    def registry(self) -> Registry:
        """Every model that can be called."""
        return self.runtime.registry

    def mask(self, text: str) -> str:
        """The text with no credential in it."""
        return self.context.worktree.masker.text(text)

    def new_agent_id(self, kind: str) -> str:
        """The next id for an agent of this kind, such as `worker-2`."""
        self._agents[kind] += 1
        return f"{kind}-{self._agents[kind]}"

    async def resolve(self, handle: str, active: Model | None = None, *, loop: bool = True) -> Gear:
        """The gear that a handle means in this task. A single call with no history is not a `loop`."""
        return await resolve_gear(self.registry, handle, self.gear, active, loop=loop)

    def is_cheaper(self, gear: Gear) -> bool:
        """Whether a gear is below the session's. `top` is never below it, whatever it costs."""
        if not is_below(gear, self.gear):
            return False
        top = known_gear(self.registry, "top", self.gear.model)
        return top is None or top.handle != gear.handle

    async def before_edits(self, gear: Gear) -> None:
        """Tell the user's check that the next edits are a worker's or delegate's, in this gear."""
        if self.tell_check:
            await self.tell_check(self.is_cheaper(gear))

    def access_to(self, model: Model, detail: str = "") -> ModelAccess:
        """The access needed to call a model that the user did not pick. Raises if none would do."""
        self.gateway.check(model)
        own = self.gear.model
        prices = f"{model.handle}: {price_label(model)}\n{own.handle}: {price_label(own)}"
        free = not needs_approval(self.registry, model, self.gear)
        return ModelAccess(model.handle, free, f"{prices}\n{detail}".strip())

    async def permit(self, model: Model, detail: str = "") -> None:
        """Raise unless a model that the user did not pick may be called. The user is asked if need be."""
        await self.context.permissions.require(self.access_to(model, detail))

    def may_call(self, model: Model) -> bool:
        """Whether `routing.allow`, the budget and the deny rules let Gearshift itself pick this model."""
        try:
            self.gateway.check(model)
            self.context.permissions.check_model(model.handle)
        except (HandleError, ToolError):
            return False
        return True

    async def call(self, order: Order) -> Served:
        """Make a call. Any refusal is shown, and one by policy ends the task."""
        served = await self.gateway.call(order)
        if served.reply.outcome in ("refusal", "guardrail"):
            refusal = served.reply.refusal or Refusal()
            self.emit(Refused(served.call.model, refusal.category, refusal.explanation, agent=order.agent))
            if served.reply.outcome == "guardrail":
                raise PolicyError(refusal_cause(order.model, refusal, policy=True))
        return served

    async def ask(
        self, gear: Gear, prompt: str, via: Via, max_tokens: int | None = None, agent: str = LEAD
    ) -> Served:
        """One call that holds only this prompt, and pays for no cache write."""
        request = Request(messages=(User(prompt),), max_tokens=max_tokens, effort=gear.effort)
        return await self.call(Order(gear.model, via, request, estimated_tokens(len(prompt)), agent=agent))
