"""Scores each gear against the first, and recommends one if the evidence is strong enough."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Literal

from msgspec import Struct

from gearshift.store.trials import Trial
from gearshift.tune.intervals import Estimate, Paired, solve_rate

MARGIN = 0.15
"""A cheaper gear is good enough once it is shown to solve less than this share of tasks fewer."""
FEWEST_TASKS = 10
"""Nothing is recommended on fewer tasks than this."""
MOST_COST_SHARE = Decimal("0.9")
"""A gear counts as cheaper at this share of the reference's cost. A smaller saving is mostly noise."""
_MOST_TASKS = 1000

Finding = Literal["reference", "good enough", "undecided", "worse", "better", "not cheaper"]


class Score(Struct, frozen=True, kw_only=True):
    """One gear's results on the compared tasks. `cost_usd` and `seconds` are totals.

    `difference` is its solve rate minus the reference's. For an undecided gear, `more_tasks` is how many
    more would show it to be good enough at the rates so far, or None if no likely number would.
    """

    gear: str
    trials: int
    solved: int
    cost_usd: Decimal
    seconds: float
    rate: Estimate | None
    difference: Estimate | None
    finding: Finding
    more_tasks: int | None

    @property
    def usd_per_task(self) -> Decimal | None:
        """The mean cost of a trial."""
        return self.cost_usd / self.trials if self.trials else None

    @property
    def usd_per_solved(self) -> Decimal | None:
        """The cost of all trials, divided by those that solved their task."""
        return self.cost_usd / self.solved if self.solved else None


def score_gears(trials: Mapping[str, Sequence[Trial]]) -> list[Score]:
    """Score gears whose trials are on the same tasks, in the same order. The first gear is the reference."""
    first, reference = next(iter(trials.items()))
    return [_score(gear, own, None if gear == first else reference) for gear, own in trials.items()]


def recommend(scores: Sequence[Score]) -> Score | None:
    """The cheapest gear that is good enough; else the reference, once every cheaper gear is shown worse."""
    if good := [score for score in scores if score.finding == "good enough"]:
        return min(good, key=lambda score: score.cost_usd)
    findings = {score.finding for score in scores}
    return scores[0] if "worse" in findings and not findings & {"undecided", "better"} else None


def _score(gear: str, own: Sequence[Trial], reference: Sequence[Trial] | None) -> Score:
    finding: Finding = "reference" if reference is None else "undecided"
    difference = more_tasks = None
    if reference:
        paired = Paired.of([trial.solved for trial in own], [trial.solved for trial in reference])
        difference = paired.difference()
        # Where the reference solves little, a gear that solves next to nothing would be within the margin.
        keeps_up = _solved(own) > 0 and 2 * _solved(own) >= _solved(reference)
        needed = _tasks_needed(paired) if keeps_up else None
        is_enough = len(own) >= FEWEST_TASKS
        if not _cost(reference) or _cost(own) > MOST_COST_SHARE * _cost(reference):
            finding = "better" if is_enough and difference.low > 0 else "not cheaper"
        elif needed == len(own):
            finding = "good enough"
        elif needed:
            more_tasks = needed - len(own)
        elif is_enough and difference.high < 0:
            finding = "worse"
    return Score(
        gear=gear,
        trials=len(own),
        solved=_solved(own),
        cost_usd=_cost(own),
        seconds=sum(trial.seconds for trial in own),
        rate=solve_rate(_solved(own), len(own)) if own else None,
        difference=difference,
        finding=finding,
        more_tasks=more_tasks,
    )


def _tasks_needed(paired: Paired) -> int | None:
    """The fewest tasks, counting those done, on which these rates would be shown to be within the margin."""
    if paired.won - paired.lost <= -MARGIN * paired.tasks:
        return None
    start = max(FEWEST_TASKS, int(paired.tasks))
    counts = range(start, start + _MOST_TASKS)
    return next((count for count in counts if paired.scaled_to(count).is_above(-MARGIN)), None)


def _solved(trials: Sequence[Trial]) -> int:
    return sum(trial.solved for trial in trials)


def _cost(trials: Sequence[Trial]) -> Decimal:
    return sum((trial.cost_usd for trial in trials), Decimal(0))
