"""A chart of cost against solve rate, in plain characters."""

from collections.abc import Sequence
from decimal import Decimal

from gearshift.i18n import _
from gearshift.text import dollars
from gearshift.tune.scores import Score

_ROWS, _COLUMNS = 11, 56


def letter(index: int) -> str:
    """The letter that stands for a gear in the table and the chart."""
    return chr(ord("A") + index % 26)


def chart(scores: Sequence[Score]) -> str:
    """Each gear as its letter, on a bar that spans its interval. Gears on one spot stand side by side."""
    dearest = max(score.usd_per_task or Decimal(0) for score in scores)
    grid = [[" "] * (_COLUMNS + len(scores)) for _row in range(_ROWS)]
    taken: set[int] = set()
    for index, score in enumerate(scores):
        if score.rate is None:
            continue
        column = round((score.usd_per_task or 0) / dearest * (_COLUMNS - 1)) if dearest else 0
        while column in taken:
            column += 1
        taken.add(column)
        for row in range(_row(score.rate.low), _row(score.rate.high) + 1):
            grid[row][column] = ":"
        grid[_row(score.rate.value)][column] = letter(index)
    lines = [_("solved")]
    for row in reversed(range(_ROWS)):
        label = f"{row / (_ROWS - 1):.0%}" if row % 2 == 0 else ""
        lines.append(f"{label:>5} |{''.join(grid[row])}".rstrip())
    lines.append(f"{'':>5} +{'-' * _COLUMNS}")
    lines.append(f"{'':>7}{'$0':<10}{_('cost per task'):^{_COLUMNS - 20}}{dollars(dearest):>10}")
    return "\n".join(lines)


def _row(rate: float) -> int:
    return round(rate * (_ROWS - 1))
