"""Decides when a conversation is pruned or compacted: when that pays, and when the window is nearly full."""

from gearshift.agent.context.history import History, room
from gearshift.agent.context.pruning import Pruner
from gearshift.agent.task import Task
from gearshift.catalog.model import Model
from gearshift.errors import TaskError
from gearshift.events import Emit, Notice
from gearshift.i18n import _
from gearshift.messages import Assistant
from gearshift.providers.family import is_claude
from gearshift.routing.forecast import KEPT_TURNS
from gearshift.routing.price_steps import compaction_pays
from gearshift.routing.route import Route, Routes
from gearshift.text import count

_COMPACTION_TRIES = 2
_ENOUGH_TO_PRUNE = 0.2  # of a prompt that is too long; less would only put off the compaction


class Shortener:
    """Keeps one agent's history short enough."""

    def __init__(self, task: Task, agent: str, history: History, emit: Emit) -> None:
        self._task, self._agent, self._history, self._emit = task, agent, history, emit
        self.pruner = Pruner(history, task.context.outputs.stored, task.settings.cache_ttl)
        self._failed_compactions = 0
        self._heeds_price_steps = True

    async def prepare(self, route: Route, routes: Routes) -> None:
        """Shorten the history before a call, if that pays or the window is nearly full."""
        history, model = self._history, route.model
        if self._may_rewrite(route, routes):
            if self.pruner.pays(model, routes.base.model):
                self._prune()
            if self._step_is_worth_avoiding(model):
                await self._shorten_for_step(model)
        if model.context_window and not history.fits(model):
            await self.make_room(model)
            if history.tokens > model.context_window * 1.25:  # too far over for the estimate to be wrong
                message = _(
                    "The conversation is about {tokens} tokens, and {model} has room for {room}. "
                    "Shorten the input, or continue on a model with a larger window."
                )
                sizes = {"tokens": count(history.tokens), "room": count(room(model.context_window))}
                raise TaskError(message.format(model=model.handle, **sizes))

    async def make_room(self, model: Model) -> bool:
        """Shorten the conversation, by pruning if that is enough. Returns whether it is shorter."""
        if self._task.settings.routing.prune and self._prune_if_much() and self._history.fits(model):
            return True
        while self._failed_compactions < _COMPACTION_TRIES:
            outcome = await self._compact(model, shrink=0.5**self._failed_compactions)
            if outcome != "failed":
                return outcome == "shorter"
            self._failed_compactions += 1
        return False

    def _may_rewrite(self, route: Route, routes: Routes) -> bool:
        """Never for a model that may serve only this turn, nor where it would switch thinking off."""
        history, model = self._history, route.model
        new_stand_in = route.via == "outage fallback" and history.last_model != model.handle
        if not self._task.settings.routing.prune or routes.this_turn or new_stand_in:
            return False
        # A Claude with a thinking budget cannot think in a tool loop whose first thought was dropped.
        budgeted = is_claude(model.underlying_id) and "adaptive_thinking" not in model.capabilities
        thinks = budgeted and route.gear.effort not in (None, "low")
        reply = history.messages[history.turns[-1]] if history.turns else None
        return not (thinks and isinstance(reply, Assistant) and reply.calls)

    def _step_is_worth_avoiding(self, model: Model) -> bool:
        history = self._history
        if not (self._heeds_price_steps and model.price and model.price.above):
            return False
        outlook = history.outlook(self._task.settings.cache_ttl)
        return len(history.turns) > KEPT_TURNS and compaction_pays(outlook, history.reader(model))

    async def _shorten_for_step(self, model: Model) -> None:
        """Get below a price step. If that does not work, it is not paid for again in this task."""
        if not self._prune_if_much() or self._step_is_worth_avoiding(model):
            await self._compact(model)
        self._heeds_price_steps = not self._step_is_worth_avoiding(model)

    async def _compact(self, model: Model, shrink: float = 1.0) -> str:
        from gearshift.agent.context.compaction import compact

        return await compact(self._task, self._history, model, shrink=shrink, agent=self._agent)

    def _prune_if_much(self) -> bool:
        much = self.pruner.backlog().saving > self._history.tokens * _ENOUGH_TO_PRUNE
        if much:
            self._prune()
        return much

    def _prune(self) -> None:
        notice = _("Pruned {tokens} tokens of old output; it can still be read by name.")
        self._emit(Notice(notice.format(tokens=count(self.pruner.prune()))))
