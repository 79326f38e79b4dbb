"""What a run found, and how its recommendation is saved."""

from decimal import Decimal
from pathlib import Path

from msgspec import Struct
from msgspec.structs import asdict

from gearshift.errors import GearshiftError
from gearshift.i18n import _
from gearshift.messages import Json
from gearshift.models.handles.measured import save_measured_gear
from gearshift.store.trials import Trial
from gearshift.text import dollars
from gearshift.tune.candidates import Candidate, TrialQuote
from gearshift.tune.scores import Score, recommend
from gearshift.tune.tasks import CommitTask, FoundTasks


class TuneReport(Struct, frozen=True, kw_only=True):
    """The scores on the tasks that every gear finished, and quotes for the trials that are left.

    `trials` holds each finished trial, by its commit and its gear's name. `spent_usd` is what this run cost,
    and `stopped` is why it did not finish.
    """

    found: FoundTasks
    candidates: list[Candidate]
    trials: dict[str, dict[str, Trial]]
    scores: list[Score]
    quotes: list[TrialQuote]
    is_dry_run: bool
    spent_usd: Decimal
    stopped: GearshiftError | None

    @property
    def recommended(self) -> Score | None:
        """The score of the gear to use, if the evidence supports one."""
        return recommend(self.scores)

    def save(self) -> Path | None:
        """Make the recommended gear this repository's `first`, and return the file that holds it.

        Nothing is saved without a recommendation, or for one that rests on changed settings.
        """
        best = self.recommended
        if best is None or (candidate := self.candidates[self.scores.index(best)]).changes:
            return None
        evidence = [
            _("{gear} solved {solved} of {tasks} tasks for {cost} each.").format(
                gear=score.gear, solved=score.solved, tasks=score.trials, cost=dollars(score.usd_per_task)
            )
            for score in dict.fromkeys((best, self.scores[0]))
        ]
        return save_measured_gear(candidate.settings, candidate.gear.handle, " ".join(evidence))

    def as_json(self) -> Json:
        """The report as `--json` prints it."""
        return {
            "tasks": [self._task_json(task) for task in self.found.tasks],
            "dropped": dict(self.found.dropped),
            "gears": [_gear_json(*pair) for pair in zip(self.scores, self.quotes, strict=True)],
            "recommended": self.recommended and self.recommended.gear,
            "spent_usd": self.spent_usd,
            "stopped": self.stopped and str(self.stopped),
        }

    def _task_json(self, task: CommitTask) -> Json:
        return {
            "commit": task.commit.hash,
            "subject": task.brief.subject,
            "check": task.check,
            "brief": task.brief.text,
            "model_written": task.brief.is_model_written,
            "trials": self.trials[task.commit.hash],
        }


def _gear_json(score: Score, quote: TrialQuote) -> Json:
    costs = {"usd_per_task": score.usd_per_task, "usd_per_solved": score.usd_per_solved}
    left = {"trials": quote.trials, "usd": round(quote.usd, 4), "basis": quote.basis}
    return asdict(score) | {name: usd and round(usd, 6) for name, usd in costs.items()} | {"quote": left}
