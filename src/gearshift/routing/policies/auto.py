"""The `auto` policy: work in the session's gear, and shift to `top` once if the task goes badly."""

from gearshift.models.gear import Gear
from gearshift.routing.policies.base import Policy, Setback, Situation, TurnEnded
from gearshift.routing.policies.repairs import FailedRepairs
from gearshift.routing.ranking import is_below
from gearshift.routing.route import Route


class Auto(Policy):
    """Shifts up at the first setback. A provider's failure is none: more effort would not mend it."""

    name = "auto"

    def __init__(self, situation: Situation) -> None:
        super().__init__(situation)
        self._repairs = FailedRepairs()
        self._tried = False
        self._home = situation.session

    async def after_turn(self, turn: TurnEnded) -> Route | None:
        setback = self._repairs.setback(turn)
        return await self.after_setback(setback) if setback else None

    async def after_setback(self, setback: Setback) -> Route | None:
        route = await self._shift(setback)
        if route is None and setback.cause == "weakened tests":  # by a gear that `use` or a skill chose
            return Route(self._home, "shift", setback.reason, setback.cause)
        return route

    async def _shift(self, setback: Setback) -> Route | None:
        situation = self.situation
        if self._tried or situation.named or setback.is_hopeless or setback.cause == "provider":
            return None
        self._tried = True
        top = await situation.role("top")
        if top is None or not self._is_up(top) or not await situation.permitted(top):
            return None
        self._home = top
        return Route(top, "shift", setback.reason, setback.cause)

    def _is_up(self, top: Gear) -> bool:
        """Price is no guide to strength, so `top` is above the session's own model whatever each costs."""
        serving, session = self.situation.serving, self.situation.session
        return is_below(serving, top) or serving.model.handle == session.model.handle != top.model.handle
