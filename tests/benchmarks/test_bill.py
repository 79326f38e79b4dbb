import json
import os
from decimal import Decimal
from pathlib import Path
from xml.etree import ElementTree

import msgspec
import pytest

from benchmarks import bill, scenarios, workloads
from benchmarks.baselines import codex_bill, pi_bill
from benchmarks.replay import replay
from benchmarks.stage import OPUS, PRICES, BenchmarkError
from benchmarks.workloads import Call, Turn
from gearshift.simulator import Prices

RECORDED = os.environ.get("GEARSHIFT_WORKLOADS")
LONG_READ = [
    Turn(user=50, t=400, calls=(Call("read", 20, 30_000),)),
    *[Turn(calls=(Call("write", 40, 30),))] * 18,
    Turn(),
]


async def test_each_saving_pays_at_every_price_sheet_and_the_results_fill_the_page():
    replays = await bill.replay_all({"one": [*workloads.invent(1, 3), *LONG_READ]})
    assert not bill.losses(replays)
    [warm], [paused] = replays["0.1", False], replays["0.1", True]
    assert warm.gearshift < warm.without
    assert warm.gearshift < paused.gearshift < paused.without

    ways = {"A job": [Decimal(2), Decimal(3), Decimal(9), Decimal(1)]}
    jobs = bill.Jobs(ways, {"A gear": (Decimal(1), Decimal(2))})
    page = (Path(__file__).parents[2] / "docs" / "benchmarks.md").read_text("utf-8")
    assert "| $3.000 (1.50, a loss) |" in bill.filled(page, bill.tables(replays, jobs))
    assert "4.50" in ElementTree.fromstring(bill.chart(replays, jobs)).itertext()

    dearer = msgspec.structs.replace(warm, gearshift=warm.pi * Decimal("1.06"))
    [loss] = bill.losses({("0.1", False): [dearer, *[warm] * 20]})
    assert "1.060 of pi's" in loss
    wasteful = msgspec.structs.replace(paused, without=paused.gearshift * Decimal("0.99"))
    [loss] = bill.losses({("0.1", True): [wasteful]})
    assert "Keep-alive loses" in loss


async def test_what_was_pruned_and_is_needed_again_is_read_back_and_paid_for():
    early = [
        Turn(user=50, calls=(Call("read", 20, 60_000), Call("write", 5000, 30), Call("shell", 900, 900)))
    ]
    later = [Turn(calls=(Call("shell", 40, 40),))] * 20
    needy = Turn(needs=(("o0.0",), ("a0.1",), ("a0.2",), ("o0.2",)))
    plain = await replay([*early, *later, Turn()], OPUS)
    recalled = await replay([*early, *later, needy], OPUS)
    assert (plain.recalls, recalled.recalls, len(recalled.calls)) == (0, 1, 23)
    assert recalled.calls[-1].cache_write > 6800 // 4


@pytest.mark.parametrize(
    ("pauses", "usd"), [(False, 10_200 + 2 * 10_200 + 230 + 1000 * 30), (True, 10_200 + 10_430 + 1000 * 30)]
)
def test_a_baseline_rereads_its_history_from_the_cache_unless_that_has_lapsed(pauses, usd):
    turns = [Turn(user=40, t=0, text=40, calls=(Call("read", 40, 840),)), Turn(t=400, text=40)]
    prices = Prices(0, 1000 * 10**6, 2 * 10**6, 10**6)
    assert codex_bill(turns, prices, pauses=pauses) == usd


@pytest.mark.parametrize(
    ("prompt", "idle", "minutes", "refreshes", "stays_warm"),
    [
        (50_000, False, 4, 0, True),
        (50_000, False, 11, 2, True),
        (50_000, False, 90, 13, False),
        (5_000, False, 11, 0, False),
        (50_000, True, 11, 0, False),
        (200_000, True, 11, 2, True),
        (200_000, True, 40, 6, False),
    ],
)
def test_pi_keeps_its_cache_warm_where_it_expects_to_save_five_cents(
    prompt, idle, minutes, refreshes, stays_warm
):
    first = Turn(user=(prompt - 1144) * 4, t=0, calls=() if idle else (Call("shell", 0, 0),))
    micro_usd = pi_bill([first, Turn(t=minutes * 60)], PRICES[OPUS], pauses=True) * 10**6
    assert micro_usd == prompt * (6.25 + (0.5 if stays_warm else 6.25)) + refreshes * (prompt * 0.5 + 25)


def test_pi_does_not_pay_for_what_it_cuts():
    def pi(size):
        return pi_bill([Turn(user=4, calls=(Call("shell", 4, size),)), Turn()], PRICES[OPUS], pauses=False)

    assert pi(50_000) < pi(51_200) == pi(900_000)


async def test_pauses_inside_a_task_and_between_tasks_are_bridged_by_real_refreshes():
    turns = [Turn(user=40_000, t=0, calls=(Call("read", 20, 100),)), Turn(t=600), Turn(user=40, t=1000)]
    warm = await replay(turns, OPUS, pauses=True)
    lapsing = await replay(turns, OPUS, pauses=True, settings="routing.keep_alive = false")
    assert [call.via == "keep-alive" for call in warm.calls] == [False, True, True, False, True, False]
    assert [call.cache_read for call in lapsing.calls] == [0, 0, 0]
    assert lapsing.left_open == 0 < warm.left_open < lapsing.calls[-1].cost_usd / 2
    assert warm.cost(PRICES[OPUS]) < lapsing.cost(PRICES[OPUS]) / 2


@pytest.mark.parametrize(("kind", "size"), [("shell", 9_000), ("search", 25_000), ("read", 50_000)])
async def test_a_long_output_that_is_needed_costs_no_more_than_it_does_pi(kind, size):
    needy = Turn(text=100, calls=(Call("write", 200, 30),), needs=(("o0.0",),))
    turns = [Turn(user=200, calls=(Call(kind, 60, size),)), *[needy] * 6, Turn(text=300)]
    replayed = await replay(turns, OPUS)
    assert replayed.recalls == 0
    assert replayed.cost(PRICES[OPUS]) <= pi_bill(turns, PRICES[OPUS], pauses=False) * bill.MOST_OF_PI


async def test_digesting_a_log_by_reference_costs_at_most_a_tenth_of_retyping_it():
    retyped, by_reference = [await scenarios.cost(scenarios.digest(), way) for way in (2, 3)]
    assert by_reference <= retyped / 10


async def test_a_relay_loses_on_a_job_with_nothing_left_to_hand_over():
    alone, relayed = [await scenarios.cost(scenarios.migration(1), way) for way in (0, 4)]
    assert alone < relayed


async def test_a_shift_costs_more_than_knowing_beforehand():
    direct, shifted = await scenarios.shift(f"{OPUS}@xhigh")
    assert direct < shifted < 2 * direct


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
    replayed = await replay(turns, OPUS)
    assert replayed.cost(PRICES[OPUS]) < pi_bill(turns, PRICES[OPUS], pauses=False)
