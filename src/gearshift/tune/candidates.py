"""The gears that a run compares, each with any settings that it changes, and what they should cost."""

import tomllib
from collections.abc import Collection, Sequence
from decimal import Decimal
from operator import attrgetter
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from gearshift.agent.runtime import Runtime
from gearshift.catalog.model import FREE, Price
from gearshift.catalog.results import measured_as, results
from gearshift.errors import HandleError, UsageError
from gearshift.events import to_json
from gearshift.i18n import _
from gearshift.messages import Json, Usage
from gearshift.models.gear import Gear
from gearshift.models.overview import gear_overview
from gearshift.models.start import starting_gear
from gearshift.settings.load import dotted, load_settings
from gearshift.settings.schema import Settings
from gearshift.store.trials import Trial
from gearshift.tune.plan import fingerprint
from gearshift.workspace.permissions.rulebook import Rulebook

VARIABLE_SETTINGS = ("routing.prune", "routing.keep_alive", "cache_ttl", "max_turns")
"""The settings that bear on a trial. It ignores the others, or has them set for it."""
_TYPICAL_TASK = Usage(input=2000, cache_read=900_000, cache_write=50_000, output=20_000)


class Candidate(Struct, frozen=True):
    """A gear under some settings. `changes` are those that the user gave with it, by their dotted keys."""

    gear: Gear
    settings: Settings
    changes: Json = {}

    @property
    def name(self) -> str:
        """The gear as it can be given to `--gear`."""
        return ",".join(
            [self.gear.handle, *(f"{key}={to_json(value)}" for key, value in self.changes.items())]
        )

    def fingerprint(self, seconds: float) -> str:
        """What its trials are stored under, given their time limit."""
        values = [attrgetter(key)(self.settings) for key in VARIABLE_SETTINGS]
        return fingerprint(self.gear.handle, values, float(seconds))


class TrialQuote(Struct, frozen=True):
    """How many trials a gear still needs, and a guess at what each costs, with what the guess rests on."""

    gear: str
    trials: int
    usd_per_trial: Decimal
    basis: Literal["measured", "published", "prices"]

    @property
    def usd(self) -> Decimal:
        """The guess for all of them."""
        return self.trials * self.usd_per_trial


async def named_candidates(runtime: Runtime, names: Sequence[str]) -> list[Candidate]:
    """The candidates for what was given to `--gear`, such as `opus@high,routing.prune=false`."""
    candidates: dict[str, Candidate] = {}
    for name in names:
        handle, _comma, assignments = name.partition(",")
        if not handle.strip():
            raise UsageError(_("--gear is empty. Name a gear, as in --gear opus@high."))
        gear = await starting_gear(runtime.registry, handle)
        require_usable(runtime, gear)
        candidate = _changed(Candidate(gear, runtime.settings), assignments)
        if candidates.setdefault(candidate.fingerprint(0), candidate) is not candidate:
            message = _("--gear {gear} is the same as one before it. Give each gear once.")
            raise UsageError(message.format(gear=name))
    return list(candidates.values())


async def default_candidates(runtime: Runtime) -> list[Candidate]:
    """The gear that sessions start in, and then the catalog's gears for the configured providers."""
    overview = await gear_overview(runtime.registry)
    gears = [overview.start, *(row.gear for row in overview.rows if row.origin != "tier")]
    usable = {gear.handle: gear for gear in gears if gear and not _objection(runtime, gear)}
    return [Candidate(gear, runtime.settings) for gear in usable.values()]


def require_usable(runtime: Runtime, gear: Gear) -> None:
    """Raise HandleError for a gear that is denied, or that no budget can cover."""
    if objection := _objection(runtime, gear):
        raise HandleError(objection.format(model=gear.model.handle))


def quote(candidate: Candidate, trials: int, earlier: Collection[Trial]) -> TrialQuote:
    """Guess from this repository's earlier trials; else from published results; else from list prices."""
    model = candidate.gear.model
    if earlier:
        mean = sum((trial.cost_usd for trial in earlier), Decimal(0)) / len(earlier)
        return TrialQuote(candidate.name, trials, mean, "measured")
    if not model.local and (pick := measured_as(model.id, candidate.gear.effort)):
        least = min(
            row.usd_per_task for row in results(pick)
        )  # the boards' tasks are larger than most commits
        return TrialQuote(candidate.name, trials, Decimal(str(least)), "published")
    base = Price(model.price.base) if model.price else FREE  # no single prompt is as long as the sum of them
    return TrialQuote(candidate.name, trials, base.cost(_TYPICAL_TASK), "prices")


def _objection(runtime: Runtime, gear: Gear) -> str | None:
    if Rulebook(runtime.settings, runtime.store).deny.has_name("model", gear.model.handle):
        return _("A deny rule forbids {model}. Remove the rule, or name another gear.")
    if gear.model.price is None:
        return _(
            "The price of {model} is unknown, so its cost can be neither capped nor compared. Set "
            'input_usd_per_1m and output_usd_per_1m under [models."{model}"] in config.toml.'
        )
    return None


def _changed(candidate: Candidate, assignments: str) -> Candidate:
    try:
        table = tomllib.loads(f"changes = {{{assignments}}}")["changes"]
    except tomllib.TOMLDecodeError:
        message = _("Cannot read the settings in --gear: {text}. Write them as in {example}")
        example = """--gear 'opus,routing.prune=false,cache_ttl="1h"'"""
        raise UsageError(message.format(text=assignments, example=example)) from None
    if unknown := [key for key in dotted(table) if key not in VARIABLE_SETTINGS]:
        message = _("--gear cannot vary {key}. The settings that it can vary are {keys}.")
        raise UsageError(message.format(key=unknown[0], keys=", ".join(VARIABLE_SETTINGS)))
    if not table:
        return candidate
    base = candidate.settings
    loaded = load_settings(base.folder, env=base.env, config=base.named_file, flags=table)
    settings = replace(base, **{key: getattr(loaded, key) for key in table})
    return Candidate(candidate.gear, settings, dotted(table))
