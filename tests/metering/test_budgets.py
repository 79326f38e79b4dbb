import itertools
from decimal import Decimal

import pytest
from workbench import HAIKU, SONNET, TIERS, use, words

from gearshift.simulator import Reply, call

numbers = itertools.count()


def step(_request=None):
    n = next(numbers)
    return call("shell", command=f"seq {n} {n + 900}")


def within(bill, cap):
    """Spend may pass a cap only by the error in one prompt's estimate."""
    return Decimal(cap) / 2 < bill <= Decimal(cap) * Decimal("1.02")


async def test_a_task_stops_at_its_cap_after_a_warning_and_can_be_resumed(bench):
    bench.script(then=step)
    result = await bench.run(flags={"budget": {"task_usd": 0.2}})
    assert (result.status, result.exit_status, result.cost_usd) == ("limit", 4, bench.sim.bill)
    assert within(bench.sim.bill, "0.2")
    assert bench.notices().count("80%") == 1
    bench.script("Done.")
    assert (await bench.run(flags={"budget": {"task_usd": 0.2}}, resume=True)).status == "done"


async def test_output_is_capped_to_what_the_money_buys(bench):
    bench.script(then=words(200_000))
    assert (await bench.run(flags={"budget": {"task_usd": 0.05}})).status == "limit"
    assert within(bench.sim.bill, "0.05")


@pytest.mark.parametrize(("cap", "new_session_runs"), [("session_usd", True), ("day_usd", False)])
async def test_session_and_day_caps_outlive_a_task(bench, cap, new_session_runs):
    bench.config(f"[budget]\n{cap} = 0.05")
    bench.script(words(15_000))
    await bench.run()
    assert (await bench.run(resume=True)).status == "limit"
    assert len(bench.requests) == 1
    assert ((await bench.run()).status == "done") == new_session_runs


async def test_parallel_delegates_share_the_cap_and_keep_their_finished_work(bench):
    for n in range(30):
        bench.file(f"in/{n}.txt", str(n))
    fan_out = call(
        "model", cmd="delegate", model=HAIKU, prompt="Go.", inputs=["in/*"], each=True, output="out/{stem}"
    )
    bench.script(fan_out, then=words(4000))
    result = await bench.run(flags={"budget": {"task_usd": 0.05}})
    assert (result.status, result.cost_usd) == ("limit", bench.sim.bill)
    assert within(bench.sim.bill, "0.05")
    assert len(list((bench.work / "out").iterdir())) == bench.models().count(HAIKU) > 3


async def test_a_model_of_unknown_price_cannot_run_under_a_cap(bench):
    flags = {"budget": {"task_usd": 1}}
    result = await bench.run(model="WORK:big", flags=flags)
    assert (result.status, bench.requests) == ("failed", [])
    assert '[models."WORK:big"]' in result.error
    bench.script(use("WORK:big"))
    await bench.run(flags=flags)
    assert bench.models() == [SONNET, SONNET]
    assert "input_usd_per_1m" in bench.requests[1].last


def six_dollars(_request):
    return Reply(calls=[("shell", {"command": f"echo {next(numbers)}"})], usage={"output": 600_000})


async def test_with_no_cap_a_headless_task_stops_at_ten_dollars_even_with_yes(bench):
    bench.script(then=six_dollars)
    result = await bench.run(yes=True)
    assert (result.status, len(bench.requests)) == ("limit", 2)
    assert "--budget" in result.error


async def test_with_no_cap_a_person_is_asked_at_each_ten_dollars(bench):
    answers = ["once", "no"]

    async def approve(question):
        assert question.kind == "spend"
        return answers.pop(0)

    bench.script(then=six_dollars)
    assert (await bench.run(approve=approve)).status == "limit"
    assert (answers, len(bench.requests)) == ([], 4)


async def test_every_kind_of_call_counts_also_after_a_resume(bench):
    bench.config(TIERS)
    bench.script(step(), call("model", cmd="delegate", model=HAIKU, prompt="Hi"), "Hello.", "Done.", "Short.")
    async with bench.session() as session:
        await session.run("Work.")
        await bench.follow(session.compact())
    async with bench.session(resume=True) as session:
        assert {total.key for total in session.totals("via")} == {"session", "delegate", "compaction"}
        assert sum(total.cost_usd for total in session.totals()) == bench.sim.bill
    assert bench.ledger()["total_usd"] == bench.sim.bill


def test_eight_processes_racing_on_one_day_budget_stay_within_it(bench):
    bench.config("[budget]\nday_usd = 0.30")
    bench.script(then=lambda request: Reply(words(3000), calls=step().calls, delay=0.02))
    racers = [bench.start("run", "Work.", "--yes") for _ in range(8)]
    complaints = [racer.communicate(timeout=120)[1] for racer in racers]
    assert [racer.returncode for racer in racers] == [4] * 8, complaints
    assert within(bench.sim.bill, "0.30")
    assert bench.ledger()["total_usd"] == bench.sim.bill
