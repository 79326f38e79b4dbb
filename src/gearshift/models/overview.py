"""Every configured provider's gears with the evidence behind them, as `gearshift gears` shows them."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from gearshift.catalog.lineups import Pick
from gearshift.catalog.results import Comparison, compare, measured_as
from gearshift.errors import HandleError
from gearshift.models.gear import Gear
from gearshift.models.handles.measured import MeasuredGear, measured_gear
from gearshift.models.handles.resolver import catalog_gear, find_measured, provider_gear
from gearshift.models.registry import Registry
from gearshift.models.start import Usable, starting_gear
from gearshift.providers.table import Provider
from gearshift.settings.schema import ROLES, Role

NOISE_POINTS = 3.0
"""Scores this close cannot be told apart on the public boards."""
_CLEARLY_CHEAPER = 0.8

Origin = Literal["catalog", "tier", "settings", "measured"]


class Alternative(Struct, frozen=True):
    """A gear on another provider that costs less for about the same score, or scores more for no more."""

    kind: Literal["cheaper", "better"]
    gear: Gear
    comparison: Comparison


class GearRow(Struct, frozen=True):
    """The gear in one role. `published` is the gear whose results stand for it, maybe a predecessor."""

    role: Role
    gear: Gear
    origin: Origin
    published: Pick | None
    measured: MeasuredGear | None = None
    alternatives: tuple[Alternative, ...] = ()

    @property
    def provider(self) -> str:
        """The name of the provider that serves the gear."""
        return self.gear.model.provider

    @property
    def is_inherited(self) -> bool:
        """Whether the results are those of an earlier model in the same line."""
        return self.published is not None and self.published.is_heir(self.gear.model.id)


class GearOverview(Struct, frozen=True):
    """The rows by provider, the gear that a new session starts in, and what is wrong with `[gears]`."""

    rows: list[GearRow]
    start: Gear | None
    problems: list[str]


async def gear_overview(registry: Registry, usable: Usable = lambda model: True) -> GearOverview:
    """Each provider's three gears. One of the user's own takes the place of the catalog's on its provider."""
    await registry.update_all()
    own, problems = await _own_rows(registry)
    rows: list[GearRow] = []
    for provider in registry.configured():
        for role in ROLES:
            users = [row for row in own if (row.provider, row.role) == (provider.name, role)]
            rows += users or _catalog_rows(registry, provider, role)
    try:
        start = await starting_gear(registry, None, usable)
    except HandleError as error:
        start = None
        problems.append(str(error))
    return GearOverview(
        [replace(row, alternatives=_alternatives(row, rows)) for row in rows], start, problems
    )


async def _own_rows(registry: Registry) -> tuple[list[GearRow], list[str]]:
    rows, problems = [], []
    for role in registry.settings.gears:
        try:
            rows.append(_row(role, await starting_gear(registry, role), "settings"))
        except HandleError as error:
            problems.append(f"gears.{role}: {error}")
    if gear := await find_measured(registry, None):
        rows.append(replace(_row("first", gear, "measured"), measured=measured_gear(registry.settings)))
    return rows, problems


def _catalog_rows(registry: Registry, provider: Provider, role: Role) -> list[GearRow]:
    gear = provider_gear(registry, role, provider, None)
    if gear is None:
        return []
    is_curated = catalog_gear(registry, role, gear.model) == gear
    return [_row(role, gear, "catalog" if is_curated else "tier")]


def _row(role: Role, gear: Gear, origin: Origin) -> GearRow:
    published = None if gear.model.local else measured_as(gear.model.id, gear.effort)
    return GearRow(role, gear, origin, published)


def _alternatives(row: GearRow, rows: list[GearRow]) -> tuple[Alternative, ...]:
    """The cheapest gear elsewhere that scores about as well, and the best one that costs no more."""
    rivals: list[tuple[Gear, Comparison]] = []
    for other in rows:
        if row.published and other.published and other.provider != row.provider:
            comparison = compare(other.published, row.published)
            rivals += [(other.gear, comparison)] if comparison else []
    cheaper = [
        Alternative("cheaper", gear, against)
        for gear, against in rivals
        if against.points >= -NOISE_POINTS and against.cost_share <= _CLEARLY_CHEAPER
    ]
    better = [
        Alternative("better", gear, against)
        for gear, against in rivals
        if against.points > NOISE_POINTS and against.cost_share <= 1
    ]
    cheapest = min(cheaper, key=lambda each: each.comparison.cost_share, default=None)
    best = max(better, key=lambda each: each.comparison.points, default=None)
    if cheapest and best and cheapest.gear == best.gear:
        return (best,)
    return tuple(each for each in (cheapest, best) if each)
