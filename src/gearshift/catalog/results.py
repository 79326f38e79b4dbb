"""The published results behind the catalog's gears. None of them was measured with Gearshift.

Only the figures that a gear rests on are quoted, with those of the nearest alternatives. Scores compare only
within one board, and their intervals are about three points wide on each side, or wider.
"""

from statistics import mean

from msgspec import Struct

from gearshift.catalog import names
from gearshift.catalog.lineups import Pick
from gearshift.messages import Effort
from gearshift.text import gear_name


class Board(Struct, frozen=True):
    """A public leaderboard as it stood on a date. `rows` gives each gear's score and its USD per task."""

    name: str
    date: str
    source: str
    rows: dict[str, tuple[float, float]]
    is_solve_rate: bool = True


class BoardRow(Struct, frozen=True):
    """One gear's row on one board."""

    board: Board
    gear: str
    score: float
    usd_per_task: float


class Comparison(Struct, frozen=True):
    """One gear against another, as means over the boards that list both."""

    points: float
    cost_share: float
    boards: tuple[str, ...]


BOARDS = (
    Board(
        "FrontierCode 2.0",
        "2026-11-26",
        "https://cognition.com/data/frontier-code-2.0/data.json",
        {
            "claude-fable-5-2@high": (50.5, 8.40),
            "claude-opus-5-5@xhigh": (48.8, 5.18),
            "claude-opus-5-5@high": (39.9, 2.42),
            "claude-opus-5@high": (31.4, 8.36),
            "claude-opus-5@medium": (27.6, 5.22),
            "claude-opus-5@low": (21.7, 3.28),
            "claude-sonnet-5-5@high": (25.5, 1.07),
            "claude-haiku-5-5@xhigh": (25.5, 0.23),
            "gpt-6.2-astra@high": (47.7, 3.95),
            "gpt-6.2-sol@max": (48.2, 1.29),
            "gpt-6.2-sol@high": (43.9, 0.88),
            "gpt-6.2-sol@low": (36.6, 0.40),
            "gpt-6.1-sol@max": (43.0, 1.03),
            "gpt-6.1-sol@high": (38.3, 0.65),
            "gpt-6.1-sol@low": (28.5, 0.34),
            "gemini-4-carbon@high": (46.9, 5.06),
            "gemini-4-neon@high": (50.8, 4.38),
            "gemini-4-hydrogen@high": (42.2, 2.40),
            "gemini-4-hydrogen@medium": (31.6, 0.90),
            "grok-4.7@xhigh": (32.3, 14.36),
            "grok-4.7@medium": (29.4, 8.03),
            "grok-4.7@low": (23.6, 3.87),
            "glm-5.3@max": (22.7, 7.52),
            "glm-5.3-flash@max": (16.7, 0.79),
            "glm-5.3-flash@high": (14.7, 0.58),
            "kimi-k3.1-pro@max": (22.0, 3.03),
            "kimi-k3.1-pro@high": (19.4, 2.36),
            "deepseek-flash@max": (23.0, 0.38),
            "deepseek-flash@low": (19.7, 0.21),
        },
    ),
    Board(
        "CursorBench 4.1",
        "2026-11-20",
        "https://cursor.com/cursorbench",
        {
            "claude-fable-5-2@high": (56.5, 10.51),
            "claude-opus-5-5@xhigh": (56.7, 6.54),
            "claude-opus-5-5@high": (54.5, 3.87),
            "claude-sonnet-5-5@high": (43.8, 1.41),
            "claude-haiku-5-5@xhigh": (45.2, 0.56),
            "gemini-4-carbon@high": (61.5, 8.52),
            "gemini-4-neon@high": (63.7, 6.54),
            "grok-4.7@xhigh": (48.6, 10.19),
            "grok-4.7@medium": (42.5, 5.52),
            "grok-4.7@low": (31.5, 2.73),
        },
    ),
    Board(
        "CursorBench 4.0",
        "2026-11-10",
        "https://cursor.com/cursorbench",
        {
            "glm-5.3@max": (42.6, 5.05),
            "glm-5.3-flash@max": (36.8, 0.39),
            "glm-5.3-flash@high": (31.1, 0.25),
            "deepseek-flash@max": (47.7, 0.98),
            "deepseek-flash@low": (44.9, 0.60),
        },
    ),
    Board(
        "AA Coding Agent Index v2.1",
        "2026-11-26",
        "https://artificialanalysis.ai/agents/coding-agents",
        {
            "gpt-6.2-astra@high": (52.3, 2.37),
            "gpt-6.2-sol@max": (48.6, 1.22),
            "gpt-6.2-sol@high": (47.5, 0.76),
            "gpt-6.2-sol@low": (37.2, 0.33),
        },
        is_solve_rate=False,
    ),
    Board(
        "FrontierCode-AA 2.0",
        "2026-11-16",
        "https://artificialanalysis.ai/evaluations/frontiercode-2-0",
        {"MiniMax-M3": (21.9, 1.29), "MiniMax-M3.1-Flash": (20.8, 0.47)},
        is_solve_rate=False,
    ),
)


def results(pick: Pick) -> list[BoardRow]:
    """A gear's row on each board that lists it."""
    gear = gear_name(pick.id, pick.effort)
    return [BoardRow(board, gear, *board.rows[gear]) for board in BOARDS if gear in board.rows]


def measured_as(id: str, effort: Effort | None) -> Pick | None:
    """The gear whose results stand for this one: itself on any host, else its latest listed predecessor."""
    listed = {Pick(gear.partition("@")[0], effort) for board in BOARDS for gear in board.rows}
    line = [pick for pick in listed if names.core(pick.id) == names.core(id) or pick.is_heir(id)]
    latest = max(line, key=lambda pick: names.version(pick.id), default=None)
    return latest if latest and results(latest) else None


def compare(gear: Pick, reference: Pick) -> Comparison | None:
    """The points that a gear gains on another, and its share of the cost. None if no board lists both."""
    theirs = {result.board.name: result for result in results(reference)}
    pairs = [(ours, theirs[ours.board.name]) for ours in results(gear) if ours.board.name in theirs]
    if not pairs:
        return None
    return Comparison(
        points=mean(ours.score - other.score for ours, other in pairs),
        cost_share=mean(ours.usd_per_task / other.usd_per_task for ours, other in pairs),
        boards=tuple(ours.board.name for ours, _other in pairs),
    )
