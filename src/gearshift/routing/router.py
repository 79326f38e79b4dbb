"""Keeps one conversation's route through a task: switches, shifts, skill hints, refusals and outages."""

import time
from collections.abc import AsyncIterator, Callable

from msgspec.structs import replace

from gearshift.catalog.model import Model
from gearshift.errors import HandleError, ProviderError, RefusedError
from gearshift.events import Emit, Notice
from gearshift.i18n import _
from gearshift.messages import Effort, Refusal
from gearshift.models.gear import Gear
from gearshift.models.handles.resolver import resolve_gear
from gearshift.models.registry import Registry
from gearshift.routing.fallbacks import siblings_below
from gearshift.routing.route import Cooldowns, Outage, Route, Routes, decide

STICKS_FROM = 3
_CHOSEN = ("use", "skill")
_OUTAGE_FAULTS = ("transient", "quota", "auth", "not_entitled")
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
    """The route of one agent, for one task. Dropping it drops the override, the hints and any shift.

    `cooldowns` are shared with the process's other agents. `usable` says whether a fallback may take this
    conversation; with None, there are no fallbacks.
    """

    def __init__(
        self,
        registry: Registry,
        base: Route,
        cooldowns: Cooldowns,
        emit: Emit,
        usable: Callable[[Model], bool] | None,
    ) -> None:
        self.routes = Routes(base)
        self._registry = registry
        self._settings = registry.settings.routing
        self._cooldowns = cooldowns
        self._emit = emit
        self._usable = usable
        self._effort: Effort | None = None  # a skill's, which beats that of any gear
        self._overridden: list[Route] = []  # earlier overrides, to return to if a later one fails
        self._refusals = 0
        self._cause = ""  # of the latest refusal
        self._refused_by: dict[str, Model] = {}  # this turn
        self._down: set[str] = set()  # this turn
        self._now = time.monotonic()

    @property
    def route(self) -> Route:
        """The route that the next call would take."""
        return self._with_effort(decide(self.routes, self._now))

    @property
    def standing(self) -> Route:
        """The route that the next call would take if no fallback were in force."""
        return self._with_effort(self.routes.standing)

    def begin_turn(self) -> None:
        """Drop the last turn's fallback. Cooldowns end only here, so a slow turn cannot go in circles."""
        self._now = time.monotonic()
        outages = {
            handle: outage
            for handle, outage in self._cooldowns.items()
            if self._now < outage.until and self._usable and self._usable(outage.stand_in.model)
        }
        self.routes = replace(self.routes, this_turn=None, outages=outages)
        self._refused_by, self._down = {}, set()

    def use(self, gear: Gear) -> None:
        """Route the rest of the task to this gear, even if its model is in a cooldown."""
        standing = self.routes.standing
        at_home = standing == self.routes.base and gear.handle == standing.gear.handle
        self._override(standing if at_home else Route(gear, "use"))
        self._end_cooldowns([gear.model.handle])
        self.routes = replace(self.routes, this_turn=None)

    def hint(self, gear: Gear, skill: str) -> None:
        """Prefer a skill's gear for the rest of the task, below any override."""
        self.routes = replace(self.routes, hint=Route(gear, "skill", skill))

    def hint_effort(self, effort: Effort) -> None:
        """Work at a skill's effort for the rest of the task."""
        self._effort = effort

    def shift(self, route: Route) -> None:
        """Follow the policy for the rest of the task. Its route replaces the override and a skill's hints."""
        self.routes = Routes(self.routes.base, shifted=route, outages=self.routes.outages)
        self._effort, self._overridden = None, []

    def rebase(self, base: Route) -> None:
        """Replace the session's own route."""
        self.routes = replace(self.routes, base=base)

    def reset(self) -> None:
        """Put the next turn on the session's gear. A shift up stays, since it holds until the task ends."""
        shifted = self.routes.shifted
        self._end_cooldowns(list(self.routes.outages))
        self.routes = Routes(self.routes.base, shifted=shifted if shifted and shifted.cause else None)
        self._effort, self._overridden = None, []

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

    def with_hinted_effort(self, gear: Gear) -> Gear:
        """A gear as it would serve now: a skill's effort replaces its own."""
        return Gear(gear.model, self._effort) if self._effort else gear

    def _with_effort(self, route: Route) -> Route:
        return replace(route, gear=self.with_hinted_effort(route.gear)) if self._effort else route

    def _end_cooldowns(self, handles: list[str]) -> None:
        for handle in handles:
            self._cooldowns.pop(handle, None)
        outages = {handle: outage for handle, outage in self.routes.outages.items() if handle not in handles}
        self.routes = replace(self.routes, outages=outages)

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
        is_worker = routes.base.via == "task"  # its policy climbs on, rather than back down
        self._end_cooldowns(
            [handle for handle, outage in routes.outages.items() if not works(outage.stand_in)]
        )
        self._overridden = [route for route in (*self._overridden, routes.override) if route and works(route)]
        self.routes = replace(
            self.routes,
            shifted=routes.shifted if is_worker or works(routes.shifted) else None,
            hint=routes.hint if works(routes.hint) else None,
            override=self._overridden.pop() if self._overridden else None,
            this_turn=routes.this_turn if works(routes.this_turn) else None,
        )

    async def _resend(self, refusal: Refusal) -> None:
        """Route this turn, or from the third refusal the rest of the task, to the next refusal fallback."""
        async for gear in self._refusal_targets(refusal):
            if self._can_serve(gear.model):
                route = Route(gear, "refusal fallback", refusal.category or "")
                self.routes = replace(self.routes, this_turn=route)
                if self._refusals >= STICKS_FROM:
                    self._stick(route)
                return
        mode = self._settings.refusal_fallback.lower()
        nowhere_to_go = mode == "off" or (mode == "auto" and len(self._refused_by) == 1)
        if not nowhere_to_go or self._refusals >= STICKS_FROM:
            advice = _("No fallback is left. Reword the task, or continue it with another model.")
            raise RefusedError(f"{self._cause} {advice}")
        again = Route(self.route.gear, "refusal fallback", _("sent again"))
        self.routes = replace(self.routes, this_turn=again)

    def _stick(self, route: Route) -> None:
        self._override(route)
        notice = _("{count} refusals in this task: staying on {model} until `model reset` or the next task.")
        self._emit(Notice(notice.format(count=self._refusals, model=route.model.handle), "warning"))

    async def _refusal_targets(self, refusal: Refusal) -> AsyncIterator[Gear]:
        """A sibling works at the effort of the gear that it stands in for."""
        effort = self.standing.gear.effort
        named, first = self._settings.refusal_fallback, next(iter(self._refused_by.values()))
        if named.lower() == "auto":
            wish = refusal.recommended_model
            if wish and (recommended := await self._registry.served(first.provider, wish)):
                yield Gear(recommended, effort)
            for sibling in await siblings_below(self._registry, first):
                yield Gear(sibling, effort)
        elif named.lower() != "off":
            try:
                yield await resolve_gear(self._registry, named, self.routes.base.gear)
            except HandleError as error:
                raise RefusedError(f"{self._cause} routing.refusal_fallback: {error}") from None

    async def _stand_in(self, failed: Route) -> bool:
        """Put the next `outage_fallback` in place of a model, for the length of the cooldown."""
        for handle in self._settings.outage_fallback if self._usable else ():
            try:
                gear = await resolve_gear(self._registry, handle, self.routes.base.gear)
            except HandleError as error:
                self._emit(Notice(f"routing.outage_fallback: {error}", "warning"))
                continue
            if self._can_serve(gear.model):
                reason = _("{model} is unavailable").format(model=failed.model.handle)
                until = time.monotonic() + self._settings.outage_cooldown_seconds
                outage = self._cooldowns[failed.model.handle] = Outage(
                    Route(gear, "outage fallback", reason), until
                )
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
