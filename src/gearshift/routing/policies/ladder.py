"""The policy of a worker: at each setback, climb to the next gear, and at most to the session's."""

from collections import deque
from collections.abc import Callable, Sequence

from gearshift.models.gear import Gear
from gearshift.routing.policies.base import Policy, Setback, Situation
from gearshift.routing.route import Route


class Ladder(Policy):
    """`rungs` are the gears above the worker's first. `climbs` lists the moves that it has made.

    It climbs no further once `recalled` says that the user has spoken.
    """

    name = "ladder"

    def __init__(self, situation: Situation, rungs: Sequence[Gear], recalled: Callable[[], bool]) -> None:
        super().__init__(situation)
        self._rungs = deque(rungs)
        self._recalled = recalled
        self.climbs: list[Route] = []

    async def after_setback(self, setback: Setback) -> Route | None:
        while self._rungs and not (setback.is_hopeless or self._recalled()):
            gear = self._rungs.popleft()
            if await self.situation.permitted(gear):
                self.climbs.append(Route(gear, "task", setback.reason, setback.cause))
                return self.climbs[-1]
        return None
