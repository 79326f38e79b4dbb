"""How single calls are reserved, booked and retried."""

import asyncio
import sqlite3
from contextlib import AsyncExitStack, aclosing, closing
from decimal import Decimal

import pytest
from workbench import HAIKU, OPUS, SONNET

from gearshift import load_settings
from gearshift.errors import LimitError, ProviderError
from gearshift.events import Call, Notice, Retrying, Text
from gearshift.images import checked_image
from gearshift.messages import Request, User
from gearshift.metering import gateway as gateway_module
from gearshift.metering.gateway import Gateway
from gearshift.metering.ledgers.reports import LocalReports
from gearshift.metering.opening import open_ledger
from gearshift.metering.order import Order
from gearshift.metering.totals import Scope
from gearshift.models.registry import Registry
from gearshift.providers.client import Providers
from gearshift.simulator import Reply, dropped_reasoning, error
from gearshift.store.database import Store


class Desk:
    """A process's registry and ledger, and the gateway of its latest task."""

    def __init__(self, bench, registry, ledger, store):
        self.bench, self.registry, self.ledger, self.store = bench, registry, ledger, store
        self.tasks = 0

    def task(self, cap=None, approve=None, **flags):
        self.tasks += 1
        flags |= {"budget": {"task_usd": cap}} if cap else {}
        self.gateway = Gateway(
            settings=load_settings(self.bench.work, env=self.bench.env, flags=flags),
            registry=self.registry,
            ledger=self.ledger,
            session="s",
            task=self.tasks,
            session_model=self.registry.model("CLAUDEAI", SONNET),
            emit=self.bench.events.append,
            approve=approve,
        )
        return self.gateway

    def order(self, text="Hi.", model=SONNET, provider="CLAUDEAI", images=(), agent="lead", **request):
        request = Request(messages=(User(text, images=images),), **request)
        model = self.registry.model(provider, model)
        return Order(model, "session", request, len(text) // 4, shown=True, agent=agent)

    async def fan_out(self, order, times):
        """How many of these calls were answered. The rest must have been stopped by a limit."""
        ends = await asyncio.gather(*(self.gateway.call(order) for _ in range(times)), return_exceptions=True)
        assert all(isinstance(end, LimitError) for end in ends if isinstance(end, Exception)), ends
        return sum(not isinstance(end, Exception) for end in ends)

    def rows(self):
        return list(LocalReports(self.store).calls(Scope()))


@pytest.fixture
async def desk(bench):
    bench.env |= bench.sim.env_for("XAI")
    settings = load_settings(bench.work, env=bench.env)
    async with AsyncExitStack() as stack:
        providers = await stack.enter_async_context(aclosing(Providers(settings)))
        store = stack.enter_context(closing(Store(settings.paths.data)))
        ledger = await stack.enter_async_context(aclosing(open_ledger(settings, store)))
        yield Desk(bench, Registry(settings, providers), ledger, store)
    assert bench.sim.rejections == []


async def test_an_orders_agent_is_on_its_rows_and_on_every_event(bench, desk):
    bench.script(error(529, "Overloaded"), "Hello.")
    await desk.task().call(desk.order(agent="worker-1", effort="low"))
    assert {type(event) for event in bench.events} == {Call, Retrying, Text}
    assert {event.agent for event in bench.events} == {"worker-1"}
    assert [(row.agent, row.effort) for row in desk.rows()] == [("worker-1", "low")] * 2
    assert [(row.status, row.fault) for row in desk.rows()] == [(529, "transient"), (None, None)]


async def test_reasoning_that_is_never_seen_is_booked_by_its_time_up_to_its_limit(bench, desk):
    bench.script(then=dropped_reasoning(0.2, tokens_per_second=250))
    for limit in (4000, 20):
        with pytest.raises(ProviderError):
            await desk.task(retries=0).call(desk.order(max_tokens=limit))
    long, short = desk.rows()
    assert long.estimated
    assert long.output >= bench.requests[0].usage.output == 50
    assert short.output == 20


async def test_a_guess_at_reasoning_is_not_taken_for_the_size_of_the_conversation(bench, desk):
    body = b'{"choices": [{"message": {"content": "Hello."}, "finish_reason": "stop"}]}'
    bench.script(Reply(raw=(200, "application/json", body, {}), delay=0.1))
    served = await desk.task().call(desk.order(provider="WORK", model="big"))
    assert served.usage.output == 2 < 30 <= served.call.output


async def test_an_open_row_keeps_up_with_the_time_in_case_the_process_is_killed(bench, desk, monkeypatch):
    monkeypatch.setattr(gateway_module, "REVISION_SECONDS", 0.05)
    bench.script(Reply("Late.", delay=60))
    calling = asyncio.create_task(desk.task().call(desk.order()))
    async with asyncio.timeout(20):
        while not desk.rows() or desk.rows()[0].output < 100:
            await asyncio.sleep(0.05)
    calling.cancel()
    await asyncio.wait([calling])
    assert desk.rows()[0].outcome == "interrupted"


async def test_the_pause_counts_each_open_calls_whole_limit(bench, desk):
    bench.script(then=Reply("Long.", usage={"output": 60_000}, delay=0.02))
    desk.task()
    assert await desk.fan_out(desk.order(model=OPUS, max_tokens=64_000), 24) == len(bench.requests)
    assert 10 <= bench.sim.bill < 10 + bench.requests[0].cost


@pytest.mark.parametrize(
    "text", ["日本語の文章です。" * 3000, "Привет, мир. " * 3000, "🙂" * 15_000], ids=["ja", "ru", "emoji"]
)
async def test_parallel_calls_stay_within_a_cap_in_any_script(bench, desk, text):
    bench.script(then=Reply("Done.", delay=0.02))
    desk.task(cap=0.3)
    assert await desk.fan_out(desk.order(text, max_tokens=100), 16) > 3
    assert bench.sim.bill <= Decimal("0.3")


async def test_the_errors_of_parallel_estimates_never_add_up(bench, desk):
    bench.script(then=Reply("Done.", usage={"input": 20_000}, delay=0.02))  # four times the estimate
    desk.task(cap=0.3)
    await desk.fan_out(desk.order("x" * 20_000, max_tokens=100), 24)
    assert Decimal("0.3") < bench.sim.bill < Decimal("0.3") + Decimal("0.03")
    assert "budget of $0.3000 was passed" in bench.notices()


async def test_parallel_calls_with_pictures_stay_within_a_cap(bench, desk):
    picture = checked_image(b"P6 8 8 255 " + bytes(192), "a.ppm")
    bench.script(then=Reply("Seen.", delay=0.02))
    desk.task(cap=0.1)
    assert await desk.fan_out(desk.order(images=(picture,) * 5, max_tokens=100), 16) > 3
    assert bench.sim.bill <= Decimal("0.1")


async def test_a_call_that_no_limit_bounds_needs_its_worst_case(bench, desk):
    order = desk.order(provider="XAI", model="grok-4.7")
    with pytest.raises(LimitError, match="obeys no limit"):
        await desk.task(cap=0.05).call(order)
    assert bench.requests == []
    assert (await desk.task(cap=20).call(order)).reply.text == "Done."


@pytest.mark.parametrize(("extra", "factor"), [({"tier": "priority"}, "2"), ({"geo": "us"}, "1.1")])
async def test_a_dearer_tier_or_region_is_booked_and_then_reserved_at_its_price(bench, desk, extra, factor):
    where = {"provider": "OPENAI", "model": "gpt-5.6-terra"} if "tier" in extra else {}
    bench.script("Hello.", Reply("Hello.", **extra), then=Reply(unseen=10**6, **extra))
    usual, dear = [(await desk.task().call(desk.order(**where))).call.cost_usd for _ in range(2)]
    assert dear == usual * Decimal(factor) == bench.requests[1].cost
    await desk.task(cap=0.1).call(desk.order(**where))
    assert Decimal("0.09") < bench.requests[2].cost <= Decimal("0.1001")


async def test_a_rate_limit_with_no_wait_given_is_retried_for_over_a_minute(bench, desk):
    bench.script(then=error(429, "Rate limit reached"))
    with pytest.raises(ProviderError):
        await desk.task(retry_seconds=0.005).call(desk.order())  # a hundredth of the default
    assert sum(retry.wait for retry in bench.seen(Retrying)) * 100 > 60


async def test_a_call_that_can_be_done_without_never_waits_asks_or_retries(bench, desk):
    async def approve(_question):
        raise AssertionError("Nobody is asked.")

    bench.script(error(529, "Overloaded"), Reply("Dear.", usage={"output": 10**6}), Reply("Slow.", delay=0.3))
    assert await desk.task().try_call(desk.order()) is None
    await desk.task(approve=approve).call(desk.order())
    assert await desk.gateway.try_call(desk.order()) is None  # it is past the pause
    holding = asyncio.create_task(desk.task(cap=0.05).call(desk.order()))
    await asyncio.sleep(0)
    assert await desk.gateway.try_call(desk.order(model=HAIKU)) is None
    await holding
    with closing(sqlite3.connect(desk.store.path)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert await desk.task().try_call(desk.order()) is None
    assert len(bench.requests) == 3


async def test_a_keep_alive_asks_for_no_output_under_a_cap_too(bench, desk):
    served = await desk.task(cap=0.01).try_call(desk.order("word " * 2000, max_tokens=0, cache="5m"))
    assert bench.requests[0].body["max_tokens"] == served.call.output == 0
    assert served.call.cost_usd == bench.sim.bill


async def test_a_custom_server_that_cuts_prompts_draws_a_warning(bench, desk):
    bench.script(then=Reply("Hello.", usage={"input": 4096}))
    await desk.task().call(desk.order("word " * 8000))
    assert bench.seen(Notice) == []
    await desk.gateway.call(desk.order("word " * 8000, provider="WORK", model="big"))
    assert "cutting the prompt" in bench.notices()
