"""Keeps one conversation's route through a task: switches, skill hints, refusals and outages."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable

from msgspec.structs import replace

from gearshift.catalog.model import Model
from gearshift.errors import HandleError, ProviderError, RefusedError
from gearshift.events import Emit, Notice, Routed
from gearshift.i18n import _
from gearshift.messages import Effort, Refusal
from gearshift.routing.handles import resolve
from gearshift.routing.ladders import siblings_below
from gearshift.routing.registry import Registry
from gearshift.routing.route import Outage, Route, Routes, decide

STICKS_FROM = 3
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
        usable: Callable[[Model], Awaitable[bool]] | None,
        shown: Route | None = None,
    ) -> None:
        self.routes = routes
        self.shown = shown
        self.effort: Effort | None = None
        self._registry = registry
        self._settings = registry.settings.routing
        self._emit = emit
        self._usable = usable
        self._before_use: Route | None = None
        self._refusals = 0
        self._refused_by: list[Model] = []  # this turn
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
        self.routes = replace(self.routes, this_turn=None)
        self._refused_by, self._down = [], set()
        self._now = time.monotonic()

    def use(self, model: Model) -> None:
        """Route the rest of the task to this model."""
        self._before_use = self.routes.override
        self.routes = replace(self.routes, override=Route(model, "use"), this_turn=None)

    def hint(self, model: Model, skill: str) -> None:
        """Prefer a skill's model for the rest of the task, below any override."""
        self.routes = replace(self.routes, hint=Route(model, "skill", skill))

    def reset(self) -> None:
        """Put the next turn on the session model."""
        self.routes, self.effort, self._before_use = Routes(self.routes.base), None, None

    async def refused(self, route: Route, refusal: Refusal) -> None:
        """Choose who is sent a refused turn again, or raise RefusedError."""
        self._refusals += 1
        if route.model.handle not in (model.handle for model in self._refused_by):
            self._refused_by.append(route.model)
        cause = refusal_cause(route.model, refusal)
        mode = self._settings.refusal_fallback.lower()
        if not self._usable or (mode == "auto" and refusal.category == _REFUSED_FOR_THE_PROMPT):
            raise RefusedError(cause)
        if await self._fall_back(refusal, cause):
            return
        nowhere_to_go = mode == "off" or (mode == "auto" and len(self._refused_by) == 1)
        if not nowhere_to_go or self._refusals >= STICKS_FROM:
            advice = _("No fallback is left. Reword the task, or continue it with another model.")
            raise RefusedError(f"{cause} {advice}")
        self.routes = replace(self.routes, this_turn=Route(route.model, "refusal fallback", _("sent again")))

    async def failed(self, route: Route, error: ProviderError) -> str | None:
        """Move the turn off a model that failed, or raise the error. Returns a note for the model, if any."""
        self._down.add(route.model.handle)
        chosen = route.via in ("use", "skill")
        outage = error.fault == "transient" if chosen else error.fault in _OUTAGE_FAULTS
        if (outage or route.via == "outage fallback") and await self._stand_in(route):
            self._emit(Notice(str(error), "warning"))
            return None
        if route.via == "refusal fallback" and route.model not in self._refused_by:
            self.routes = replace(self.routes, override=_unless(self.routes.override, route), this_turn=None)
            self._emit(Notice(str(error), "warning"))
            if self._refused_by:
                await self._fall_back(Refusal(), str(error))
            return None
        if not chosen:
            raise error
        if route.via == "use":
            self.routes, self._before_use = replace(self.routes, override=self._before_use), None
        else:
            self.routes = replace(self.routes, hint=None)
        self._emit(Notice(str(error), "warning"))
        return f"{route.model.handle} failed, so the task is back on {self.route.model.handle}: {error}"

    async def _fall_back(self, refusal: Refusal, cause: str) -> bool:
        """Route this turn, or from the third refusal the rest of the task, to the next refusal fallback."""
        async for model in self._refusal_targets(refusal, cause):
            if model.handle in (m.handle for m in self._refused_by) or not await self._can_serve(model):
                continue
            route = Route(model, "refusal fallback", refusal.category or "")
            self.routes = replace(self.routes, this_turn=route)
            if self._refusals >= STICKS_FROM:
                self.routes = replace(self.routes, override=route)
                notice = _(
                    "{count} refusals in this task: staying on {model} until `model reset` or the next task."
                )
                self._emit(Notice(notice.format(count=self._refusals, model=model.handle), "warning"))
            return True
        return False

    async def _refusal_targets(self, refusal: Refusal, cause: str) -> AsyncIterator[Model]:
        named, first = self._settings.refusal_fallback, self._refused_by[0]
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
                raise RefusedError(f"{cause} routing.refusal_fallback: {error}") from None

    async def _stand_in(self, failed: Route) -> bool:
        """Put the next `outage_fallback` in place of a model, for the length of the cooldown."""
        outages = {
            handle: outage for handle, outage in self.routes.outages.items() if self._now < outage.until
        }
        for handle in self._settings.outage_fallback if self._usable else ():
            try:
                model = await resolve(self._registry, handle, self.routes.base.model)
            except HandleError as error:
                self._emit(Notice(f"routing.outage_fallback: {error}", "warning"))
                continue
            if model.handle not in outages and await self._can_serve(model):
                reason = _("{model} is unavailable").format(model=failed.model.handle)
                until = time.monotonic() + self._settings.outage_cooldown_seconds
                outages[failed.model.handle] = Outage(Route(model, "outage fallback", reason), until)
                self.routes = replace(self.routes, outages=outages)
                return True
        return False

    async def _can_serve(self, model: Model) -> bool:
        return model.handle not in self._down and self._usable is not None and await self._usable(model)


def _unless(route: Route | None, unwanted: Route) -> Route | None:
    return None if route == unwanted else route
