"""Keeps one conversation's route through a task: switches, skill hints, refusals and outages."""

import time
from collections.abc import AsyncIterator, Callable

from msgspec.structs import replace

from gearshift.catalog.model import Model
from gearshift.errors import HandleError, ProviderError, RefusedError
from gearshift.events import Emit, Notice, Routed
from gearshift.i18n import _
from gearshift.messages import Effort, Refusal
from gearshift.models.handles import resolve
from gearshift.models.registry import Registry
from gearshift.routing.fallbacks import siblings_below
from gearshift.routing.route import Outage, Route, Routes, decide

STICKS_FROM = 3
_CHOSEN = ("use", "skill")
_OUTAGE_FAULTS = ("transient", "quota", "auth")
_REFUSED_FOR_THE_PROMPT = "reasoning_extraction"


def refusal_cause(model: Model, refusal: Refusal, *, policy: bool = False) -> str:
    """One sentence on who refused and why."""
    who = _("An operator's or account's policy stopped {model}") if policy else _("{model} refused the turn")
    cause = who.format(model=model.handle)
    cause += f" ({refusal.category})" if refusal.category else ""
    cause += f": {refusal.explanation.rstrip('. ')}." if refusal.explanation else "."
    if refusal.category == _REFUSED_FOR_THE_PROMPT:
        cause += " " + _(
            "The prompt asks for the model's internal reasoning as text: remove that instruction."
        )
    return cause


class Router:
    """The route of one conversation, for one task. Dropping it drops the override and the hint.

    `usable` says whether a fallback may take the conversation; with None, there are no fallbacks.
    `shown` is the route that the user last saw.
    """

    def __init__(
        self,
        registry: Registry,
        routes: Routes,
        emit: Emit,
        usable: Callable[[Model], bool] | None,
        shown: Route | None = None,
    ) -> None:
        self.routes = routes
        self.shown = shown
        self.effort: Effort | None = None
        self._registry = registry
        self._settings = registry.settings.routing
        self._emit = emit
        self._usable = usable
        self._overridden: list[Route] = []  # earlier overrides, to return to if a later one fails
        self._refusals = 0
        self._cause = ""  # of the latest refusal
        self._refused_by: dict[str, Model] = {}  # this turn
        self._down: set[str] = set()  # this turn
        self._now = time.monotonic()

    @property
    def route(self) -> Route:
        """The route that the next call would take."""
        return decide(self.routes, self._now)

    def take(self) -> Route:
        """The route for a call that is about to be made. A change is announced."""
        route, shown = self.route, self.shown
        if not shown or (route.model.handle, route.via) != (shown.model.handle, shown.via):
            self._emit(Routed(route.model.handle, route.via, route.reason))
        self.shown = route
        return route

    def begin_turn(self) -> None:
        """Drop the last turn's fallback. Cooldowns end only here, so a slow turn cannot go in circles."""
        self._now = time.monotonic()
        outages = {handle: o for handle, o in self.routes.outages.items() if self._now < o.until}
        self.routes = replace(self.routes, this_turn=None, outages=outages)
        self._refused_by, self._down = {}, set()

    def use(self, model: Model) -> None:
        """Route the rest of the task to this model, even if it is in a cooldown."""
        standing = self.routes.override or self.routes.hint or self.routes.base
        at_home = standing == self.routes.base and model.handle == standing.model.handle
        self._override(standing if at_home else Route(model, "use"))
        outages = {handle: o for handle, o in self.routes.outages.items() if handle != model.handle}
        self.routes = replace(self.routes, this_turn=None, outages=outages)

    def hint(self, model: Model, skill: str) -> None:
        """Prefer a skill's model for the rest of the task, below any override."""
        self.routes = replace(self.routes, hint=Route(model, "skill", skill))

    def reset(self) -> None:
        """Put the next turn on the session model."""
        self.routes, self.effort, self._overridden = Routes(self.routes.base), None, []

    async def refused(self, route: Route, refusal: Refusal) -> None:
        """Choose who is sent a refused turn again, or raise RefusedError."""
        self._refusals += 1
        self._refused_by[route.model.handle] = route.model
        self._cause = refusal_cause(route.model, refusal)
        auto = self._settings.refusal_fallback.lower() == "auto"
        if not self._usable or (auto and refusal.category == _REFUSED_FOR_THE_PROMPT):
            raise RefusedError(self._cause)
        await self._resend(refusal)

    async def failed(self, route: Route, error: ProviderError) -> str | None:
        """Move the turn off a model that failed, or raise the error. Returns a note for the model, if any.

        No turn goes back to a model that has failed it, so a turn always ends.
        """
        self._down.add(route.model.handle)
        chosen = route.via in _CHOSEN
        outage = error.fault == "transient" if chosen else error.fault in _OUTAGE_FAULTS
        if (outage or route.via == "outage fallback") and await self._stand_in(route):
            self._emit(Notice(str(error), "warning"))
            return None
        before = self.routes.override or self.routes.hint
        self._drop_dead_ends()
        if self.route.model.handle in self._down:
            raise error
        self._emit(Notice(str(error), "warning"))
        if self.route.model.handle in self._refused_by:
            await self._resend(Refusal())
        if before in (self.routes.override, self.routes.hint) or not before or before.via not in _CHOSEN:
            return None
        return f"{before.model.handle} failed, so the task is back on {self.route.model.handle}: {error}"

    def _override(self, route: Route) -> None:
        if self.routes.override:
            self._overridden.append(self.routes.override)
        self.routes = replace(self.routes, override=route)

    def _drop_dead_ends(self) -> None:
        """Forget all that leads to a model which failed this turn. A cooldown that does so ends early."""

        def works(route: Route | None) -> bool:
            alone = Routes(route, outages=self.routes.outages) if route else None
            return alone is not None and decide(alone, self._now).model.handle not in self._down

        routes = self.routes
        outages = {handle: outage for handle, outage in routes.outages.items() if works(outage.stand_in)}
        self.routes = replace(routes, outages=outages)
        self._overridden = [route for route in (*self._overridden, routes.override) if route and works(route)]
        self.routes = replace(
            self.routes,
            hint=routes.hint if works(routes.hint) else None,
            override=self._overridden.pop() if self._overridden else None,
            this_turn=routes.this_turn if works(routes.this_turn) else None,
        )

    async def _resend(self, refusal: Refusal) -> None:
        """Route this turn, or from the third refusal the rest of the task, to the next refusal fallback."""
        async for model in self._refusal_targets(refusal):
            if self._can_serve(model):
                route = Route(model, "refusal fallback", refusal.category or "")
                self.routes = replace(self.routes, this_turn=route)
                if self._refusals >= STICKS_FROM:
                    self._stick(route)
                return
        mode = self._settings.refusal_fallback.lower()
        nowhere_to_go = mode == "off" or (mode == "auto" and len(self._refused_by) == 1)
        if not nowhere_to_go or self._refusals >= STICKS_FROM:
            advice = _("No fallback is left. Reword the task, or continue it with another model.")
            raise RefusedError(f"{self._cause} {advice}")
        again = Route(self.route.model, "refusal fallback", _("sent again"))
        self.routes = replace(self.routes, this_turn=again)

    def _stick(self, route: Route) -> None:
        self._override(route)
        notice = _("{count} refusals in this task: staying on {model} until `model reset` or the next task.")
        self._emit(Notice(notice.format(count=self._refusals, model=route.model.handle), "warning"))

    async def _refusal_targets(self, refusal: Refusal) -> AsyncIterator[Model]:
        named, first = self._settings.refusal_fallback, next(iter(self._refused_by.values()))
        if named.lower() == "auto":
            wish = refusal.recommended_model
            if wish and (recommended := await self._registry.served(first.provider, wish)):
                yield recommended
            for sibling in await siblings_below(self._registry, first):
                yield sibling
        elif named.lower() != "off":
            try:
                yield await resolve(self._registry, named, self.routes.base.model)
            except HandleError as error:
                raise RefusedError(f"{self._cause} routing.refusal_fallback: {error}") from None

    async def _stand_in(self, failed: Route) -> bool:
        """Put the next `outage_fallback` in place of a model, for the length of the cooldown."""
        for handle in self._settings.outage_fallback if self._usable else ():
            try:
                model = await resolve(self._registry, handle, self.routes.base.model)
            except HandleError as error:
                self._emit(Notice(f"routing.outage_fallback: {error}", "warning"))
                continue
            if self._can_serve(model):
                reason = _("{model} is unavailable").format(model=failed.model.handle)
                until = time.monotonic() + self._settings.outage_cooldown_seconds
                outage = Outage(Route(model, "outage fallback", reason), until)
                self.routes = replace(
                    self.routes, outages=self.routes.outages | {failed.model.handle: outage}
                )
                return True
        return False

    def _can_serve(self, model: Model) -> bool:
        """A model in a cooldown cannot: the turn would go to its stand-in, which may have refused it."""
        if any(model.handle in tried for tried in (self._down, self._refused_by, self.routes.outages)):
            return False
        return self._usable is not None and self._usable(model)
