"""The catalog's gears against the published results: those that it quotes, and the boards in full."""

import csv
import os
from collections import defaultdict
from pathlib import Path
from statistics import mean

import pytest

from gearshift.catalog import curated, names
from gearshift.catalog.lineups import LINEUPS, Pick
from gearshift.catalog.results import BOARDS, compare, measured_as, results
from gearshift.text import gear_name

EVIDENCE = os.environ.get("GEARSHIFT_EVIDENCE")
needs_evidence = pytest.mark.skipif(not EVIDENCE, reason="GEARSHIFT_EVIDENCE names no folder with gears.csv")


def quoted():
    return {board.name: board.rows for board in BOARDS}


def in_full():
    boards = defaultdict(dict)
    with Path(EVIDENCE, "gears.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            if row["usd_per_task"]:
                gear = gear_name(row["model"], row["effort"].replace("unstated", ""))
                boards[row["benchmark"]][gear] = float(row["solved_pct"]), float(row["usd_per_task"])
    return boards


@pytest.fixture(params=[quoted, pytest.param(in_full, marks=needs_evidence)])
def boards(request):
    return request.param()


def model_of(gear):
    return gear.partition("@")[0]


def shared_rows(boards, gear, other):
    return [(rows[gear], rows[other]) for rows in boards.values() if gear in rows and other in rows]


def dominators(boards, gear):
    """The gears of the same maker that are both cheaper and better on every board that lists the two."""
    rivals = {other for rows in boards.values() for other in rows}
    found = set()
    for other in rivals:
        pairs = shared_rows(boards, gear, other)
        beaten = pairs and all(ours[0] < theirs[0] and ours[1] > theirs[1] for ours, theirs in pairs)
        if beaten and curated.family(model_of(other)) == curated.family(model_of(gear)):
            found.add(other)
    return found


def is_dominated_at_every_effort(boards, id):
    """A model with no figures is judged by its latest predecessor."""
    listed = {gear for rows in boards.values() for gear in rows}
    line = [each for each in map(model_of, listed) if each == id or Pick(each).is_heir(id)]
    judged = max(line, key=names.version)
    return all(dominators(boards, gear) for gear in listed if model_of(gear) == judged)


@pytest.mark.parametrize("maker", LINEUPS)
def test_no_gear_is_both_dearer_and_worse_than_another_of_its_maker(boards, maker):
    current, *older = LINEUPS[maker]
    for pick in current.values():
        assert results(pick), pick
        assert not dominators(boards, gear_name(pick.id, pick.effort)), pick
    for pick in (pick for lineup in older for pick in lineup.values()):  # newer models are not served there
        assert results(pick), pick
        assert pick.id not in map(model_of, dominators(boards, gear_name(pick.id, pick.effort))), pick


@pytest.mark.parametrize("maker", [maker for maker in LINEUPS if curated.preferred(maker, "frontier")])
def test_no_frontier_tier_names_a_dominated_model(boards, maker):
    assert not is_dominated_at_every_effort(boards, curated.preferred(maker, "frontier")[0])


def test_the_check_finds_a_model_that_is_dominated(boards):
    assert is_dominated_at_every_effort(boards, "gemini-4-carbon")


@pytest.mark.parametrize("maker", LINEUPS)
def test_first_is_within_about_six_points_of_top_and_no_dearer(boards, maker):
    for lineup in LINEUPS[maker]:
        first, top = (gear_name(lineup[role].id, lineup[role].effort) for role in ("first", "top"))
        pairs = shared_rows(boards, first, top)
        assert mean(ours[0] - theirs[0] for ours, theirs in pairs) >= -6, first
        assert all(ours[1] <= theirs[1] for ours, theirs in pairs), first


@needs_evidence
def test_each_quoted_figure_is_the_published_one():
    published = {name.partition(" (")[0]: rows for name, rows in in_full().items()}
    for board in BOARDS:
        for gear, (score, usd) in board.rows.items():
            assert score == pytest.approx(published[board.name][gear][0], abs=0.051), gear
            assert usd == pytest.approx(published[board.name][gear][1], abs=0.0051), gear


@pytest.mark.parametrize(
    ("id", "effort", "stands_for"),
    [
        ("eu.anthropic.claude-opus-5-5", "high", "claude-opus-5-5"),
        ("anthropic/claude-opus-5.6", "high", "claude-opus-5-5"),
        ("claude-opus-5", "high", "claude-opus-5"),
        ("claude-opus-5-6", "medium", None),
        ("claude-opus-4-8", "high", None),
        ("claude-opus-5-6-fast", "high", None),
    ],
)
def test_a_model_without_figures_inherits_those_of_its_latest_predecessor(id, effort, stands_for):
    assert measured_as(id, effort) == (stands_for and Pick(stands_for, effort))


def test_gears_compare_only_on_boards_that_list_both():
    assert compare(Pick("MiniMax-M3"), Pick("glm-5.3", "max")) is None
    against = compare(Pick("gpt-6.2-sol", "high"), Pick("claude-opus-5-5", "high"))
    assert against.boards == ("FrontierCode 2.0",)
    assert (against.points, against.cost_share) == pytest.approx((43.9 - 39.9, 0.88 / 2.42))
