"""What everything that happens within one task shares."""

from collections.abc import Callable

from msgspec import Struct

from gearshift.agent.context.skills import Skill
from gearshift.catalog.model import Model
from gearshift.errors import HandleError, LimitError, PolicyError, ToolError
from gearshift.events import Emit, Refused
from gearshift.i18n import _
from gearshift.messages import Refusal, Request, User, Via
from gearshift.metering.gateway import Gateway, Order, Served
from gearshift.models.handles import needs_approval
from gearshift.models.listing import price_label
from gearshift.models.registry import Registry
from gearshift.routing.router import refusal_cause
from gearshift.settings.schema import Settings
from gearshift.text import estimated_tokens
from gearshift.tools.base import Tool
from gearshift.tools.workspace import Workspace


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


class Task(Struct, frozen=True, kw_only=True):
    """One task's surroundings. `tools` makes every tool but `model` and `skill` for a workspace."""

    session: str
    model: Model
    settings: Settings
    registry: Registry
    gateway: Gateway
    turn_limit: TurnLimit
    workspace: Workspace
    tools: Callable[[Workspace], list[Tool]]
    instructions: str
    skills: dict[str, Skill]
    emit: Emit

    @property
    def lists_skills(self) -> bool:
        """Whether the prompt lists any skill, so that the `skill` tool is needed."""
        return any(skill.listed for skill in self.skills.values())

    async def permit(self, model: Model, detail: str = "") -> None:
        """Raise unless a model that the user did not pick may be called; ask where the defaults say to."""
        self.gateway.check(model)
        free = not needs_approval(self.registry, model, self.model)
        prices = f"{model.handle}: {price_label(model)}\n{self.model.handle}: {price_label(self.model)}"
        detail = f"{prices}\n{detail}".strip()
        await self.workspace.permissions.require_model(model.handle, free=free, detail=detail)

    def may_call(self, model: Model) -> bool:
        """Whether `routing.allow`, the budget and the deny rules let Gearshift itself pick this model."""
        try:
            self.gateway.check(model)
            self.workspace.permissions.check_model(model.handle)
        except (HandleError, ToolError):
            return False
        return True

    async def call(self, order: Order) -> Served:
        """Make a call. Any refusal is shown, and one by policy ends the task."""
        served = await self.gateway.call(order)
        if served.reply.outcome in ("refusal", "guardrail"):
            refusal = served.reply.refusal or Refusal()
            self.emit(Refused(served.call.model, refusal.category, refusal.explanation))
            if served.reply.outcome == "guardrail":
                raise PolicyError(refusal_cause(order.model, refusal, policy=True))
        return served

    async def ask(self, model: Model, prompt: str, via: Via, max_tokens: int | None = None) -> Served:
        """One call that holds only this prompt, and pays for no cache write."""
        request = Request(messages=(User(prompt),), max_tokens=max_tokens)
        return await self.call(Order(model, via, request, estimated_tokens(len(prompt))))
