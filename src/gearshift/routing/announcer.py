"""Turns changes of route into events, so that no routing is hidden and no front end has to work it out."""

from gearshift.events import LEAD, Routed
from gearshift.routing.route import Route


class RouteAnnouncer:
    """Remembers the route that each agent of a session was last shown to be on."""

    def __init__(self) -> None:
        self._shown: dict[str, tuple[str, str] | None] = {}

    def begin_task(self, base: Route) -> None:
        """Forget the last task's workers. A session's first route needs no event: `Started` names it."""
        self._shown = {LEAD: self._shown.get(LEAD, _key(base))}

    def reset(self) -> None:
        """Start afresh, after the user has changed the session's gear."""
        self._shown = {}

    def announcement(self, agent: str, route: Route) -> Routed | None:
        """The event to emit before an agent's call on this route, unless the user knows of it already."""
        if self._shown.get(agent) == _key(route):
            return None
        self._shown[LEAD] = None  # after any other agent's route, the lead's is shown again
        self._shown[agent] = _key(route)
        return Routed(route.model.handle, route.via, route.reason, route.cause, route.gear.effort)


def _key(route: Route) -> tuple[str, str]:
    return route.gear.handle, route.via
