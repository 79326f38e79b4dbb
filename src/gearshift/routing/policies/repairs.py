"""Notices a command that still fails, with no sign of progress, after three rounds of edits.

Nobody has measured this trigger. It is a guess at what a stuck model looks like.
"""

import re

from msgspec import Struct

from gearshift.i18n import _
from gearshift.routing.policies.base import Setback, TurnEnded
from gearshift.text import one_line

ROUNDS = 3
_FAILURE_COUNT = r"(?i)\b(\d+) (?:fail|error|problem)|\b(?:fail(?:ures|ed)?|errors)[:= ] ?(\d+)"
_FAILURE_LINE = r"(?im)^.*?\b(?:fail(?:ed)?|error)\b|^\S+:\d+:\d+: "
_PASS_COUNT = r"(?i)\b(\d+) pass"
_HAS_RUN = r"\[(?:exit code|timed out after) "
_SUMMARY_CHARS = 2000  # test runners and compilers sum up at the end


class _Streak(Struct):
    """A failing command: the best that it has done, and the rounds of edits that have not bettered that."""

    best: tuple[int, int]
    edits_before: int
    rounds: int = 0


class FailedRepairs:
    """Follows each command that fails through the turns of one task."""

    def __init__(self) -> None:
        self._streaks: dict[str, _Streak] = {}
        self._edits = 0

    def setback(self, turn: TurnEnded) -> Setback | None:
        """Add a turn. Returns a setback if a command has now failed after each of three rounds of edits."""
        self._edits += turn.edited
        for result in turn.commands:
            if not result.failed:
                self._streaks.pop(result.command, None)
                continue
            if not re.search(_HAS_RUN, result.output):
                continue  # it was denied or declined, which a stronger gear would be too
            streak, score = self._streaks.get(result.command), _score(result.output)
            if streak is None or score[0] < streak.best[0] or score[1] > streak.best[1]:
                self._streaks[result.command] = _Streak(score, self._edits)
            elif self._edits > streak.edits_before:
                streak.rounds, streak.edits_before = streak.rounds + 1, self._edits
                if streak.rounds >= ROUNDS:
                    del self._streaks[result.command]
                    reason = _("`{command}` still fails after three rounds of edits.")
                    return Setback("no progress", reason.format(command=one_line(result.command, 60)))
        return None


def _score(output: str) -> tuple[int, int]:
    """How many things a command says failed, and how many passed.

    Some give no totals, as `go test` and most compilers do not. Then the lines with a failure count.
    """
    summary = output[-_SUMMARY_CHARS:]
    failures = [before or after for before, after in re.findall(_FAILURE_COUNT, summary)]
    passes = re.findall(_PASS_COUNT, summary)
    return sum(map(int, failures)) or len(re.findall(_FAILURE_LINE, output)), sum(map(int, passes))
