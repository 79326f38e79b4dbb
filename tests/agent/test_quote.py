import re
from decimal import Decimal
from itertools import count

import pytest
import time_machine
from workbench import FABLE, GEMINI, GPT, HAIKU, OPUS, OPUS_5_5, SONNET, use, words

from gearshift.catalog.caching import caching
from gearshift.catalog.model import Caching
from gearshift.simulator import Reply, call

NOVA = "BEDROCK:amazon.nova-pro-v1:0"


class Trip:
    """Conversations of `before` turns that each read `size` characters, and go on at that pace."""

    def __init__(self, bench, clock, home, before, size, seconds=1, prune=True):
        self.bench, self.clock, self.home, self.before, self.seconds = bench, clock, home, before, seconds
        self.flags = {"routing": {"prune": prune}}
        self.size, self.files = size, count()
        bench.env |= bench.sim.env_for("BEDROCK")

    def read(self):
        name = f"f{next(self.files):05}"
        self.bench.file(name, words(self.size, name))
        return call("read", path=name)

    async def bill(self, target, turns):
        """What `use` said, and the costs of some turns on the target and of one more at home."""
        away = [self.read() for _ in range(turns)]
        away[-1] = Reply(calls=[*away[-1].calls, ("model", {"cmd": "reset"})])
        steps = [*(self.read() for _ in range(self.before)), use(target), *away, "Done."]
        sim, start = self.bench.sim, len(self.bench.requests)

        def answer(_request):
            sim.advance(self.seconds)
            self.clock.shift(self.seconds)
            return steps.pop(0)

        sim.advance(10_000)  # nothing stays cached from the last conversation
        sim.script(then=answer)
        assert (await self.bench.run(model=self.home, flags=self.flags)).status == "done"
        after = self.bench.requests[start + self.before + 1 :]
        return after[0].last, [request.cost for request in after]

    async def saves(self, target, turns, staying):
        return turns > 0 and sum((await self.bill(target, turns))[1]) < sum(staying[: turns + 1])


@pytest.fixture
def clock():
    with time_machine.travel(1_799_000_000, tick=False) as traveller:
        yield traveller


@pytest.mark.parametrize(
    ("home", "target", "before", "size", "more"),
    [
        (OPUS, HAIKU, 3, 2000, {}),
        (OPUS, HAIKU, 8, 12_000, {}),
        (SONNET, HAIKU, 14, 2000, {}),
        # Below Haiku's minimum, every turn is billed in full. No prompt of this size lands just at that step.
        (SONNET, HAIKU, 3, 1700, {"prune": False}),
        (SONNET, HAIKU, 8, 4000, {}),
        (SONNET, HAIKU, 20, 4000, {"prune": False}),
        (OPUS, SONNET, 24, 4000, {}),  # the switch is a free moment to prune
        (OPUS, SONNET, 8, 4000, {"seconds": 100}),  # the session model's cache lapses meanwhile
        (OPUS, SONNET, 6, 4000, {"seconds": 400}),  # every turn is cold
        (FABLE, SONNET, 8, 8000, {}),
        (OPUS_5_5, HAIKU, 14, 3000, {}),
        (OPUS, GPT, 8, 4000, {}),
        (SONNET, GEMINI, 3, 1500, {}),
        (GPT, GEMINI, 8, 6000, {"seconds": 200}),
        (OPUS, NOVA, 6, 4000, {}),  # no cache at all
    ],
)
async def test_the_payback_is_within_one_turn_of_the_bill(bench, clock, home, target, before, size, more):
    trip = Trip(bench, clock, home, before, size, **more)
    said, _costs = await trip.bill(target, 1)
    payback = int(re.search(r"pays back after (\d+) turn", said)[1])
    _said, staying = await trip.bill(home, payback + 2)
    assert not await trip.saves(target, payback - 2, staying)
    assert await trip.saves(target, payback + 1, staying) or await trip.saves(target, payback, staying)


@pytest.mark.parametrize(("home", "target"), [(SONNET, OPUS), ("claude-sonnet-5-5", NOVA)])
async def test_a_switch_that_never_pays_is_quoted_so(bench, clock, home, target):
    trip = Trip(bench, clock, home, 8, 4000)
    said, leaving = await trip.bill(target, 12)
    assert "pays back after" not in said
    assert ("never pays back" in said) == (target != OPUS), "an upgrade is not described by its payback"
    assert sum(leaving) > sum((await trip.bill(home, 12))[1])


@pytest.mark.parametrize(("target", "before"), [(HAIKU, 2), (HAIKU, 8), (SONNET, 24), (NOVA, 8)])
async def test_the_next_prompt_costs_what_was_quoted(bench, clock, target, before):
    said, costs = await Trip(bench, clock, OPUS, before, 4000).bill(target, 1)
    quoted = Decimal(re.search(r"costs \$([\d.]+) there", said)[1])
    assert quoted == pytest.approx(costs[0], rel=Decimal("0.1"))


@pytest.mark.parametrize(
    ("id", "protocol", "cache"),
    [
        (HAIKU, "anthropic", Caching(4096, None)),
        ("anthropic/claude-haiku-4.5", "openai_chat", Caching(4096, None)),
        ("global.anthropic.claude-sonnet-5", "bedrock", Caching(1024, None)),
        ("claude-haiku-5-5", "anthropic", Caching(512, None)),
        (OPUS, "anthropic", Caching(512, None)),
        ("amazon.nova-pro-v1:0", "bedrock", None),
        (GPT, "openai_responses", Caching(1024, 1800)),
        ("gpt-4o-mini", "openai_responses", Caching(1024, 300)),
        (GEMINI, "gemini", Caching(4096, 300)),
        ("gemini-2.5-pro", "gemini", Caching(2048, 300)),
    ],
)
def test_each_model_has_its_own_cache_on_any_host(id, protocol, cache):
    assert caching(id, protocol) == cache
