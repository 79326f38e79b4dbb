"""The route of a turn. `decide` is the whole order of precedence."""

from msgspec import Struct

from gearshift.catalog.model import Model
from gearshift.events import Cause
from gearshift.messages import Via
from gearshift.models.gear import Gear


class Route(Struct, frozen=True):
    """The gear that serves a turn, and why. `cause` is set when a setback led to it."""

    gear: Gear
    via: Via
    reason: str = ""
    cause: Cause | None = None

    @property
    def model(self) -> Model:
        """The gear's model."""
        return self.gear.model


class Outage(Struct, frozen=True):
    """What serves in place of a model that is down, until that one is tried again."""

    stand_in: Route
    until: float


Cooldowns = dict[str, Outage]
"""The outages that a process knows of, by the handle of the model that failed."""


class Routes(Struct, frozen=True):
    """Everything that has a say in the next turn's route. `shifted` is the policy's latest choice."""

    base: Route
    shifted: Route | None = None
    hint: Route | None = None
    override: Route | None = None
    this_turn: Route | None = None
    outages: Cooldowns = {}

    @property
    def standing(self) -> Route:
        """The route when no fallback is in force: the override, a skill's hint, the policy's, the base."""
        return self.override or self.hint or self.shifted or self.base


def decide(routes: Routes, now: float) -> Route:
    """A fallback for this turn, else the standing route. A model that is down gives way to its stand-in."""
    route = routes.this_turn or routes.standing
    for _hop in routes.outages:  # a stand-in may be down too
        if (outage := routes.outages.get(route.model.handle)) and now < outage.until:
            route = outage.stand_in
    return route
