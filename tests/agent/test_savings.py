"""The savings that providers offer: keep-alive, effort changes, fallback credits and price steps."""

import asyncio
from decimal import Decimal

import pytest
from workbench import FABLE, OPUS_5_5, words

from benchmarks.clock import simulated_clock
from gearshift import events
from gearshift.simulator import Reply, call, refusal

LONG_TASK = words(200_000)


@pytest.fixture
def wait(bench):
    """Lets minutes pass for Gearshift and for the simulator."""
    with simulated_clock(bench.sim) as clock:
        yield lambda minutes: clock.wait(minutes * 60)


async def run_with_a_wait(bench, wait, minutes, **flags):
    async def slow() -> str:
        """Takes a while."""
        await wait(minutes)
        return "Built."

    bench.script(call("slow"))
    async with bench.session(OPUS_5_5, tools=[slow], flags=flags) as session:
        return await bench.follow(session.stream(LONG_TASK))


async def test_a_wait_that_outlasts_the_cache_costs_reads_in_place_of_a_rewrite(bench, wait):
    result = await run_with_a_wait(bench, wait, 11)
    assert [row.via for row in result.calls] == ["session", "keep-alive", "keep-alive", "session"]
    assert [row.cache_read for row in result.calls[1:]] == [result.calls[0].cache_write] * 3
    assert result.cost_usd == bench.sim.bill
    assert bench.notices().count("Kept the cache") == 2


async def test_refreshes_never_cost_more_than_half_a_rewrite(bench, wait):
    result = await run_with_a_wait(bench, wait, 70)
    refreshes = sum(row.cost_usd for row in result.calls if row.via == "keep-alive")
    assert (result.calls[-1].cache_read, refreshes > 0) == (0, True)
    assert refreshes <= result.calls[-1].cost_usd / 2


async def test_a_cache_that_lapsed_while_the_machine_slept_is_not_refreshed(bench):
    with simulated_clock(bench.sim) as clock:
        async with bench.session(OPUS_5_5) as session:
            await session.run(LONG_TASK)
            warming = asyncio.create_task(session.keep_warm(print))
            await clock.wait(60)
            clock.jump(600)
            await clock.wait(0)
            assert (warming.done(), len(bench.requests)) == (True, 1)


@pytest.mark.parametrize(("prune", "refreshes"), [(True, 0), (False, 6)])
async def test_what_a_lapse_would_prune_for_free_is_not_worth_keeping_warm(bench, wait, prune, refreshes):
    for n in range(4):
        bench.file(f"big{n}", words(30_000, f"big{n}"))
    big = Reply(calls=[("read", {"path": f"big{n}"}) for n in range(4)])
    bench.script(big, *(call("read", path=f"missing{n}") for n in range(9)))
    async with bench.session(OPUS_5_5, flags={"routing": {"prune": prune}}) as session:
        await session.run("Look around.")
        warming = asyncio.create_task(session.keep_warm(print))
        await wait(31)
        assert warming.done()
    assert sum(request.keep_alive for request in bench.requests) == refreshes


@pytest.mark.parametrize(("minutes", "flags"), [(4, {}), (6, {"routing": {"keep_alive": False}})])
async def test_no_refresh_is_made_for_a_short_wait_or_when_it_is_off(bench, wait, minutes, flags):
    result = await run_with_a_wait(bench, wait, minutes, **flags)
    assert [row.via for row in result.calls] == ["session", "session"]


async def test_an_idle_session_is_kept_warm_for_at_most_half_an_hour(bench, wait):
    seen = []
    async with bench.session(OPUS_5_5) as session:
        await session.run(LONG_TASK)
        warming = asyncio.create_task(session.keep_warm(seen.append))
        await wait(31)
        assert warming.done()
        assert (await session.run("Go on.")).calls[0].cache_read > 40_000
        assert sum(total.cost_usd for total in session.totals()) == bench.sim.bill
    assert [event.via for event in seen if isinstance(event, events.Call)] == ["keep-alive"] * 6


async def test_a_refresh_that_a_budget_has_no_room_for_is_left_out(bench, wait):
    async with bench.session(OPUS_5_5) as session:
        spent = (await session.run(LONG_TASK)).cost_usd
    flags = {"budget": {"task_usd": spent * Decimal("1.5")}}
    async with bench.session(OPUS_5_5, flags=flags) as session:
        await session.run(words(200_000, "other"))
        warming = asyncio.create_task(session.keep_warm(print))
        await wait(6)
        assert warming.done()
        assert [total.key for total in session.totals("via")] == ["session"]


@pytest.mark.parametrize("model", [OPUS_5_5, "gpt-6.2-sol"])
async def test_a_change_of_effort_keeps_the_cache_there_and_back(bench, model):
    bench.config(f'[gears]\nfirst = "{model}@high"\ntop = "{model}@xhigh"')
    del bench.env["GEARSHIFT_MODEL"]
    result = await bench.run(LONG_TASK, check="false")
    later = await bench.run("Go on.", resume=True)
    assert [request.effort for request in bench.requests] == ["high", "high", "xhigh", "xhigh", "high"]
    for row in (*result.calls[1:], *later.calls):
        assert row.cache_read > 0.95 * row.prompt


async def test_a_refusal_with_a_credit_is_resent_unchanged_and_its_cache_write_billed_as_a_read(bench):
    bench.script(Reply(calls=[("read", {"path": "missing"})], thinking="Hm."), refusal("cyber"))
    result = await bench.run(LONG_TASK, FABLE)
    refused, resent = bench.requests[1:]
    assert (resent.model, resent.digests) == (OPUS_5_5, refused.digests)
    assert result.calls[2].cache_read > 40_000
    assert result.cost_usd == bench.sim.bill


async def test_a_conversation_is_compacted_before_a_price_step_where_that_pays(bench):
    def talk(request):
        if not request.tools:
            return "They talked."
        turn = len(bench.requests)
        return Reply(words(24_000, f"t{turn}"), [("read", {"path": f"missing{turn}"})])

    bench.script(*[talk] * 24)
    result = await bench.run(model="claude-haiku-5-5")
    assert [row.via for row in result.calls].count("compaction") == 1
    assert max(row.prompt for row in result.calls) <= 100_000
