import json
import os
from decimal import Decimal
from pathlib import Path
from xml.etree import ElementTree

import msgspec
import pytest

from benchmarks import bill, scenarios, workloads
from benchmarks.replay import baseline, replay
from benchmarks.stage import OPUS, PRICES, BenchmarkError
from benchmarks.workloads import Call, Turn
from gearshift.simulator import Prices

RECORDED = os.environ.get("GEARSHIFT_WORKLOADS")
LONG_READ = [
    Turn(user=50, t=900, calls=(Call("read", 20, 30_000),)),
    *[Turn(calls=(Call("write", 40, 30),))] * 14,
    Turn(),
]


async def test_pruning_loses_little_at_any_price_sheet_and_the_results_fill_the_page():
    replays = await bill.replay_all({"one": [*workloads.invent(1, 3), *LONG_READ]})
    assert all(one.pruned <= one.whole * bill.MOST_LOSS for [one] in replays.values())
    [warm], [paused] = replays["0.1", False], replays["0.1", True]
    assert warm.pruned < warm.whole < paused.whole

    jobs = {"A job": [Decimal(2), Decimal(3), Decimal(9), Decimal(1)]}
    page = (Path(__file__).parents[2] / "docs" / "benchmarks.md").read_text("utf-8")
    assert "| $3.000 (1.50, a loss) |" in bill.filled(page, bill.tables(replays, jobs))
    assert "4.50" in ElementTree.fromstring(bill.chart(replays, jobs)).itertext()
    dearer = msgspec.structs.replace(warm, pruned=warm.whole * Decimal("1.11"))
    assert not bill.losses({("0.1", False): [warm]})
    assert bill.losses({("0.1", False): [dearer, *[warm] * 20]})


async def test_what_was_pruned_and_is_needed_again_is_read_back_and_paid_for():
    early = [
        Turn(user=50, calls=(Call("read", 20, 60_000), Call("write", 5000, 30), Call("shell", 900, 900)))
    ]
    later = [Turn(calls=(Call("shell", 40, 40),))] * 20
    needy = Turn(needs=(("o0.0",), ("a0.1",), ("a0.2",), ("o0.2",)))
    plain = await replay([*early, *later, Turn()], OPUS, prune=True, pauses=False)
    recalled = await replay([*early, *later, needy], OPUS, prune=True, pauses=False)
    assert (plain.recalls, recalled.recalls, len(recalled.usages)) == (0, 1, 23)
    assert recalled.usages[-1].cache_write > 6800 // 4


@pytest.mark.parametrize(
    ("pauses", "usd"), [(False, 110 + 2 * 110 + 230 + 1000 * 30), (True, 110 + 340 + 1000 * 30)]
)
def test_a_baseline_rereads_its_history_from_the_cache_unless_that_has_lapsed(pauses, usd):
    turns = [Turn(user=40, t=0, text=40, calls=(Call("read", 40, 840),)), Turn(t=400, text=40)]
    prices = Prices(0, 1000 * 10**6, 2 * 10**6, 10**6)
    assert baseline(turns, 100, prices, pauses=pauses) == usd


async def test_digesting_a_log_by_reference_costs_at_most_a_tenth_of_retyping_it():
    retyped, by_reference = [await scenarios.cost(scenarios.digest(), way) for way in (2, 3)]
    assert by_reference <= retyped / 10


async def test_a_job_that_only_the_session_model_can_do_is_cheapest_on_it():
    alone, *routed = [await scenarios.cost(scenarios.cascade(2), way) for way in range(4)]
    assert alone < min(routed)


async def test_a_script_that_leaves_its_job_undone_gives_no_figure():
    job = msgspec.structs.replace(scenarios.migration(1), check="grep -rq old_api pkg")
    with pytest.raises(BenchmarkError, match="did not finish"):
        await scenarios.cost(job, 0)


@pytest.mark.parametrize(
    "text", ["{", '{"turns": []}', '{"turns": [{"user": -1}]}', '{"turns": [{"text": 5}]}']
)
def test_a_file_that_is_no_conversation_is_named(tmp_path, text):
    (tmp_path / "bad.json").write_text(text)
    with pytest.raises(BenchmarkError, match=r"bad\.json"):
        workloads.load(tmp_path)


def test_a_conversation_is_read_also_with_a_byte_order_mark(tmp_path):
    turns = workloads.invent(1, 5)
    (tmp_path / "a.json").write_text(json.dumps({"turns": msgspec.to_builtins(turns)}), "utf-8-sig")
    assert workloads.load(tmp_path) == {"a": turns}


@pytest.mark.skipif(not RECORDED, reason="GEARSHIFT_WORKLOADS names no folder")
async def test_a_recorded_conversation_costs_less_than_the_leanest_baseline():
    turns = min(workloads.load(Path(RECORDED)).values(), key=lambda turns: abs(len(turns) - 80))
    replayed = await replay(turns, OPUS, prune=True, pauses=False)
    assert replayed.cost(PRICES[OPUS]) < baseline(turns, 1144, PRICES[OPUS], pauses=False)
