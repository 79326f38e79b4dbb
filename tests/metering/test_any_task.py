"""Whatever a task does, the simulator's bill passes no cap, nor the pause, by more than docs/reference/costs.md says."""

import os
import random
from decimal import Decimal

import pytest
from workbench import GPT, HAIKU, OPUS, SONNET

from gearshift.simulator import Reply, call, dropped_reasoning, error

SEEDS = range(200 if os.environ.get("GEARSHIFT_ENDURANCE") else 8)
SCRIPTS = [
    "plain words ",
    "日本語の文章です。",
    "Привет, мир! ",
    "مرحبا بالعالم ",
    "ภาษาไทย",
    "🙂🚀",
    "a9/Zq+",
]
MODELS = [f"CLAUDEAI:{HAIKU}", f"CLAUDEAI:{SONNET}", f"CLAUDEAI:{OPUS}", f"OPENAI:{GPT}"]
FILES = 12


class Spender:
    """A model that never finishes. It fans out, starts workers, reads, reasons at length and drops streams."""

    def __init__(self, chance, most_reasoning):
        self.chance, self.most_reasoning, self.turns = chance, most_reasoning, 0

    def __call__(self, request):
        chance, roll = self.chance, self.chance.random()
        self.turns += 1
        if roll < 0.12:
            return dropped_reasoning(0.03, tokens_per_second=chance.randrange(50, 300))
        if roll < 0.16:
            return error(529, "Overloaded")
        lead = "model" in request.tools
        text, calls = chance.choice(SCRIPTS) * chance.randrange(1, 200), ()
        if lead and roll < 0.5:
            limit = chance.choice([2000, 16_000, 64_000])
            options = {"inputs": ["in/*"], "each": True, "max_tokens": limit, "model": chance.choice(MODELS)}
            calls = call("model", cmd="delegate", prompt=f"Expand {self.turns}.", **options).calls
        elif lead and roll < 0.65:
            calls = call("model", cmd="task", model=chance.choice(MODELS), prompt=f"Do {self.turns}.").calls
        elif lead or (request.tools and roll < 0.7):
            calls = call("read", path=f"in/{self.turns % FILES}.txt", limit=self.turns).calls
        unseen = int(self.most_reasoning * chance.random() ** 2)
        return Reply(text, calls, unseen=unseen, delay=chance.random() / 100)


@pytest.mark.parametrize("seed", SEEDS)
async def test_the_bill_stays_within_what_the_docs_allow(bench, seed):
    chance = random.Random(seed)
    for n in range(FILES):
        bench.file(f"in/{n}.txt", (chance.choice(SCRIPTS) * 20 + "\n") * chance.randrange(1, 100))
    name = ["task_usd", "session_usd", "day_usd", None][seed % 4]
    cap = Decimal(chance.choice(["0.2", "0.5", "1.5"])) if name else Decimal(10)
    bench.config(f"retries = 20\n[budget]\n{name} = {cap}" if name else "retries = 20")
    bench.script(then=Spender(chance, most_reasoning=6000 if name else 30_000))
    result = await bench.run(model=chance.choice(MODELS[1:]))
    for _again in range(20):  # replies that were cut short can end a task before its money does
        if result.limit in ("budget", "pause") or name in ("task_usd", None):
            break
        result = await bench.run(resume=True)

    assert result.limit == ("budget" if name else "pause"), result.error
    if name:
        # The error in one prompt's estimate. Here that is the framing of messages, and no more than 2% of it.
        allowance = (
            max(request.usage.prompt for request in bench.requests) * Decimal("0.02") * Decimal("6.25e-6")
        )
    else:
        allowance = max(request.cost for request in bench.requests)
    assert cap / 4 < bench.sim.bill <= cap + allowance
    assert bench.sim.bill <= cap or not name or "was passed" in bench.notices()
