"""The intervals, and the rule that recommends a gear."""

import csv
import os
import random
from collections import defaultdict
from decimal import Decimal
from pathlib import Path
from statistics import NormalDist, mean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gearshift.store.trials import Trial
from gearshift.tune.intervals import Paired, solve_rate
from gearshift.tune.scores import recommend, score_gears

Z95 = NormalDist().inv_cdf(0.975)


def scores(**gears):
    """Each gear is its cost for a trial, and a `1` or `0` for each task."""
    return score_gears(
        {
            name: [Trial(mark == "1", Decimal(usd), 1) for mark in marks]
            for name, (usd, marks) in gears.items()
        }
    )


def recommended(**gears):
    best = recommend(scores(**gears))
    return best and best.gear


def test_intervals_have_their_textbook_values():
    rate = solve_rate(81, 263, Z95)
    assert (rate.low, rate.high) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    agreeing = Paired(30, 0, 0).difference(Z95)  # with no disagreement, the bound is z² / (n + z²)
    assert (-agreeing.low, agreeing.high) == pytest.approx([Z95**2 / (30 + Z95**2)] * 2, abs=1e-4)
    assert Paired(50, 10, 2).is_above(0, z=2.30)  # against zero it is McNemar's test: 8 / √12 = 2.309
    assert not Paired(50, 10, 2).is_above(0, z=2.32)


@given(st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1, max_size=60))
def test_a_difference_lies_in_its_interval_and_more_tasks_narrow_it(pairs):
    paired = Paired.of(*zip(*pairs, strict=True))
    now, later = paired.difference(), paired.scaled_to(4 * len(pairs)).difference()
    assert -1 <= now.low <= now.value <= now.high <= 1
    assert later.high - later.low < now.high - now.low


def test_the_cheapest_gear_that_is_good_enough_is_recommended():
    good = "1110" * 10
    assert recommended(top=(9, good), mid=(4, good), low=(2, good), junk=(1, "1000" * 10)) == "low"


def test_the_reference_is_recommended_only_once_the_cheaper_gears_are_ruled_out():
    assert recommended(top=(9, "1" * 20), junk=(1, "10" * 10)) == "top"
    assert recommended(top=(9, "1" * 20), junk=(1, "10" * 10), close=(2, "00" + "1" * 18)) is None
    assert recommended(top=(9, "1110" * 10), junk=(1, "0" * 40), best=(12, "1" * 40)) is None


@pytest.mark.parametrize(
    "gears",
    [
        {"top": (9, "111"), "low": (1, "111")},
        {"top": (9, "000"), "low": (1, "111")},
        {"top": (9, "0" * 40), "low": (1, "0" * 40)},
        {"top": (9, "111" + "0" * 97), "low": (1, "1" + "0" * 99)},
        {"top": (100, "1" * 40), "low": (99, "1" * 40)},
        {"top": (0, "1" * 40), "low": (0, "1" * 40)},
        {"top": (9, ""), "low": (1, "")},
    ],
    ids=["few tasks", "few wins", "none solved", "next to none", "no real saving", "both free", "no trials"],
)
def test_weak_evidence_recommends_no_cheaper_gear(gears):
    assert recommended(**gears) != "low"


def test_the_number_of_more_tasks_is_what_it_would_take():
    top, low = "1111111110", "1111111001"
    more = scores(top=(9, top), low=(1, low))[1].more_tasks
    enough = -(-(10 + more) // 10)
    assert recommended(top=(9, top * enough), low=(1, low * enough)) == "low"
    assert recommended(top=(9, top * (enough - 1)), low=(1, low * (enough - 1))) is None


def error_rates(trials, references, draws):
    """How often the rule picks a gear over 15 points worse, and how often it moves when one is within 5."""
    rate = {gear: mean(t.solved for own in tasks.values() for t in own) for gear, tasks in trials.items()}
    cost = {gear: mean(t.cost_usd for own in tasks.values() for t in own) for gear, tasks in trials.items()}
    chance, wrong, moved = random.Random(1), [], []
    for _draw in range(draws):
        reference = chance.choice(references)
        cheaper = chance.sample([gear for gear in trials if cost[gear] < cost[reference]], 3)
        tasks = chance.sample(list(trials[reference]), 40)
        drawn = {
            gear: [chance.choice(trials[gear][task]) for task in tasks] for gear in (reference, *cheaper)
        }
        best = recommend(score_gears(drawn))
        picked = best.gear if best else reference
        wrong.append(rate[picked] < rate[reference] - 0.15)
        if any(rate[gear] >= rate[reference] - 0.05 for gear in cheaper):
            moved.append(picked != reference)
    print(f"wrong: {mean(wrong):.2%} of {draws}; moved: {mean(moved):.1%} of {len(moved)}")
    return mean(wrong), mean(moved)


def test_on_simulated_gears_the_rule_is_rarely_wrong_and_often_decides():
    chance = random.Random(2)
    hardness = [chance.gauss(0, 1) for _task in range(120)]
    skills = {
        "top": 0.8,
        **{f"gear{n}": skill for n, skill in enumerate((0.8, 0.7, 0.5, 0, -0.3, -0.8, -1.5))},
    }
    trials = {
        gear: {
            task: [Trial(chance.gauss(skill, 0.6) > hard, Decimal(9 - rank), 1) for _trial in range(4)]
            for task, hard in enumerate(hardness)
        }
        for rank, (gear, skill) in enumerate(skills.items())
    }
    wrong, moved = error_rates(trials, ["top"], 400)
    assert wrong <= 0.01
    assert moved >= 0.5


@pytest.mark.skipif(not os.environ.get("GEARSHIFT_EVIDENCE"), reason="needs the published trials")
def test_on_published_trials_the_rule_is_rarely_wrong_and_often_decides():
    trials = defaultdict(lambda: defaultdict(list))
    with Path(os.environ["GEARSHIFT_EVIDENCE"], "deepswe-trials.csv").open() as file:
        for row in csv.DictReader(file):
            trials[row["gear"]][row["task"]].append(Trial(row["solved"] == "1", Decimal(row["usd"] or 0), 1))
    wrong, moved = error_rates(trials, ["claude-opus-5@high", "gpt-5.6-sol@high"], 1500)
    assert wrong <= 0.01
    assert moved >= 0.5
