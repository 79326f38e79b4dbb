"""Gets one turn's reply, through refusals, outages and a full window."""

from gearshift.agent.context.compaction import compact
from gearshift.agent.context.history import History, room
from gearshift.agent.context.pruning import Pruner
from gearshift.agent.task import Task
from gearshift.agent.watch import CacheMisses
from gearshift.catalog.model import Model
from gearshift.errors import ProviderError, TaskError
from gearshift.events import Notice
from gearshift.i18n import _
from gearshift.messages import Assistant, Refusal, Request
from gearshift.metering.gateway import Order, Served
from gearshift.providers.family import is_claude
from gearshift.routing.route import Route, Routes
from gearshift.routing.router import Router
from gearshift.store.entries import Checkpoint
from gearshift.text import count

_REFUSAL_NOTE = (
    "The provider stopped your last reply, and nothing was executed. Continue from the current step."
)
_OVERFLOW_TRIES = 2
_ENOUGH_TO_PRUNE = 0.2  # of a prompt that is too long; less would only put off the compaction


class Turns:
    """Sends one conversation to whichever model its router names.

    `key` names the conversation to providers' caches. Only the `lead` is streamed to the user, and only
    where `fallbacks` is set does a refused or failed turn go to another model.
    """

    def __init__(
        self,
        task: Task,
        history: History,
        routes: Routes,
        key: str,
        *,
        lead: bool = False,
        fallbacks: bool = True,
        shown: Route | None = None,
    ) -> None:
        self.task, self.history, self.lead = task, history, lead
        self.router = Router(task.registry, routes, task.emit, self._usable if fallbacks else None, shown)
        self._key = key
        self._ttl = task.settings.cache_ttl
        self.pruner = Pruner(history, task.workspace.outputs, self._ttl)
        self._cache_misses = CacheMisses()
        self._failed_compactions = 0

    async def next(self) -> Served:
        """The next reply that was not refused."""
        self.router.begin_turn()
        overflows, dropped_reasoning = 0, False
        while True:
            route = self.router.take()
            await self._prepare(route)
            order = self._order(route)
            try:
                served = await self.task.call(order)
            except ProviderError as error:
                if error.fault == "stale_reasoning" and not dropped_reasoning:
                    dropped_reasoning = True
                    self.history.append(Checkpoint("reasoning"))
                    continue
                if error.fault == "overflow" and overflows < _OVERFLOW_TRIES:
                    overflows += 1
                    if await self._make_room(route.model):
                        continue
                if note := await self.router.failed(route, error):
                    self.history.note(note)
                continue
            if served.reply.outcome == "refusal":
                self.history.note(_REFUSAL_NOTE)
                await self.router.refused(route, served.reply.refusal or Refusal())
                continue
            if warning := self._cache_misses.warning(order, served, self._caches(route.model)):
                self.task.emit(Notice(warning, "warning"))
            return served

    async def _prepare(self, route: Route) -> None:
        """Prune if that pays, and make room if the window is nearly full."""
        history, model = self.history, route.model
        if self._may_prune(route) and self.pruner.pays(model, self.router.routes.base.model):
            self._prune()
        if model.context_window and not history.fits(model):
            await self._make_room(model)
            if history.tokens > model.context_window * 1.25:  # too far over for the estimate to be wrong
                message = _(
                    "The conversation is about {tokens} tokens, and {model} has room for {room}. "
                    "Shorten the input, or continue on a model with a larger window."
                )
                sizes = {"tokens": count(history.tokens), "room": count(room(model.context_window))}
                raise TaskError(message.format(model=model.handle, **sizes))

    def _may_prune(self, route: Route) -> bool:
        """Never for a model that may serve only this turn, nor where it would switch thinking off."""
        history, model, settings = self.history, route.model, self.task.settings
        new_stand_in = route.via == "outage fallback" and history.last_model != model.handle
        if not settings.routing.prune or self.router.routes.this_turn or new_stand_in:
            return False
        # A Claude with a thinking budget cannot think in a tool loop whose first thought was dropped.
        budgeted = is_claude(model.id) and "adaptive_thinking" not in model.capabilities
        thinks = budgeted and (self.router.effort or settings.effort) not in (None, "low")
        reply = history.messages[history.turns[-1]] if history.turns else None
        return not (thinks and isinstance(reply, Assistant) and reply.calls)

    async def _make_room(self, model: Model) -> bool:
        """Shorten the conversation, by pruning if that is enough. Returns whether it is shorter."""
        if (
            self.task.settings.routing.prune
            and self.pruner.backlog().saving > self.history.tokens * _ENOUGH_TO_PRUNE
        ):
            self._prune()
            if self.history.fits(model):
                return True
        while self._failed_compactions < _OVERFLOW_TRIES:
            outcome = await compact(self.task, self.history, model, shrink=0.5**self._failed_compactions)
            if outcome != "failed":
                return outcome == "shorter"
            self._failed_compactions += 1
        return False

    def _prune(self) -> None:
        notice = _("Pruned {tokens} tokens of old output; it can still be read by name.")
        self.task.emit(Notice(notice.format(tokens=count(self.pruner.prune()))))

    def _order(self, route: Route) -> Order:
        history, ttl, home = self.history, self._ttl, self.task.model.handle
        request = Request(
            system="\n\n".join(filter(None, (history.prefix.instructions, history.prefix.routes))),
            tools=history.prefix.tools,
            messages=tuple(history.messages),
            effort=self.router.effort or self.task.settings.effort,
            cache=ttl,
            cache_key=self._key,
        )
        away = self.lead and (route.model.handle != home or history.last_model not in (home, None))
        warm_alone = history.warm(self.task.model, ttl, alone=True) if away else None
        warm, counted = history.warm(route.model, ttl), history.counted(route.model)
        return Order(route.model, route.via, request, history.tokens, warm, warm_alone, self.lead, counted)

    def _caches(self, model: Model) -> bool:
        protocol = model.protocol or self.task.registry.providers.all[model.provider].protocol
        return protocol == "anthropic" or "prompt_cache" in model.capabilities

    def _usable(self, model: Model) -> bool:
        return self.history.fits(model) and self.task.may_call(model)
