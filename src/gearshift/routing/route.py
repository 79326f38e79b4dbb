"""The route of a turn. `decide` is the whole order of precedence."""

from msgspec import Struct

from gearshift.catalog.model import Model
from gearshift.messages import Via


class Route(Struct, frozen=True):
    """The model that serves a turn, and why."""

    model: Model
    via: Via
    reason: str = ""


class Outage(Struct, frozen=True):
    """What serves in place of a model that is down, until that one is tried again."""

    stand_in: Route
    until: float


class Routes(Struct, frozen=True):
    """Everything that has a say in the next turn's route. `outages` is keyed by the failed model's handle."""

    base: Route
    hint: Route | None = None
    override: Route | None = None
    this_turn: Route | None = None
    outages: dict[str, Outage] = {}


def decide(routes: Routes, now: float) -> Route:
    """Highest first: a fallback for this turn, the override, a skill's hint, the session model."""
    route = routes.this_turn or routes.override or routes.hint or routes.base
    for _hop in routes.outages:  # a stand-in may be down too
        if (outage := routes.outages.get(route.model.handle)) and now < outage.until:
            route = outage.stand_in
    return route
