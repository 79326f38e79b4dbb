"""Tasks on every HTTP protocol, with a fifth of the calls faulty."""

import asyncio
import itertools
import json
import socket
from collections import Counter

import pytest
from msgspec.structs import replace
from workbench import GEMINI, GPT, SONNET

from gearshift import events
from gearshift.messages import ToolResult
from gearshift.simulator import Reply, error, refusal

MODELS = [
    f"CLAUDEAI:{SONNET}",
    f"OPENAI:{GPT}",
    f"GOOGLEAI:{GEMINI}",
    "OPENROUTER:openai/gpt-5.6-terra",
    "BEDROCK:global.anthropic.claude-sonnet-5",
    "OLLAMA:qwen2.5:14b",
    "STACKSPOT:agent",
]
STATUSES = {("done", 0), ("failed", 1), ("refused", 3)}


class Provider:
    """Calls `mark` with a new number in two replies of three, and spoils a fifth of all replies."""

    def __init__(self, dice):
        self.dice, self.numbers = dice, itertools.count()
        self.faults = Counter()
        self.forbidden, self.promised = set(), set()

    def __call__(self, request):
        number, dice = next(self.numbers), self.dice
        calls = [("mark", {"number": number})] * (dice.random() < 2 / 3)
        reply = Reply(f"Ação {number}, 日本 🙂.", calls, chunk=dice.choice([None, 3]))
        if request.protocol == "stackspot" and calls:
            reply = Reply(f"<tool_call name=\"mark\" args='{json.dumps(calls[0][1])}' />")
        if dice.random() >= 1 / 5:
            self.promised |= {number} if calls else set()
            return reply
        byte = dice.randrange(-900, 900)
        faults = {
            "429": error(429, "Slow down", retry_after=0),
            "529": error(529, "Overloaded"),
            "silence": replace(reply, delay=60),
            "stall": replace(reply, stall=byte),
            "cut": replace(reply, drop=byte),
            "error in a 200": replace(reply, error=error(529, "Overloaded")),
            "refusal": refusal("cyber", text=reply.text, calls=reply.calls),
            "malformed call": Reply(calls=[("mark", f'{{"number": {number}')]),
        }
        if request.protocol in ("ollama", "stackspot"):  # they have no refusal
            del faults["refusal"]
        if request.protocol == "stackspot":
            faults["malformed call"] = Reply(f'<tool_call name="mark" args=\'{{"number": {number}\' />')
        name = dice.choice(list(faults))
        self.faults[name] += 1
        if name not in ("stall", "cut"):  # those two may come after the reply is whole
            self.forbidden.add(number)
        return faults[name]


async def test_every_task_ends_in_a_stated_status_and_every_call_is_booked(bench, size, dice, report):
    bench.env |= bench.sim.env_for("OPENROUTER", "BEDROCK", "STACKSPOT")
    bench.config("stall_seconds = 0.1\n[routing]\nprune = false")
    bench.script(then=(provider := Provider(dice)))
    ran, results, tasks = [], [], size(42, 1000)

    async def mark(number: int) -> str:
        """Note a number."""
        ran.append(number)
        return f"Marked {number}."

    for model in itertools.islice(itertools.cycle(MODELS), -(-tasks // 6)):
        before = len(ran)
        async with bench.session(model, tools=[mark]) as session:
            for _ in range(min(6, tasks - len(results))):
                results.append(await asyncio.wait_for(bench.follow(session.stream("Work.")), 60))
            told = [m.text for m in session.messages if isinstance(m, ToolResult) and not m.is_error]
        assert told == [f"Marked {number}." for number in ran[before:]]

    assert {(result.status, result.exit_status) for result in results} <= STATUSES
    assert all(bool(result.error) == (result.status != "done") for result in results)
    assert sum(result.status == "done" for result in results) > tasks * 0.8
    assert len(ran) == len(set(ran)) > tasks / 2
    assert not provider.forbidden & set(ran)
    assert (
        len(provider.promised - set(ran)) <= tasks / 10
    )  # a busy machine can make a sound reply look stalled

    ledger = bench.ledger()
    rows = ledger["calls"]
    assert [row["cost_usd"] for row in rows] == [call.cost_usd for r in results for call in r.calls]
    billed = Counter((request.provider, request.cost) for request in bench.requests if request.cost)
    exact = Counter(
        (row["model"].split(":")[0], row["cost_usd"])
        for row in rows
        if row["cost_usd"] and not row["estimated"]
    )
    estimates = [row for row in rows if row["estimated"] and row["cost_usd"]]
    assert not exact - billed, "a row that is not marked as an estimate differs from the bill"
    unmatched = Counter(name for name, _cost in (billed - exact).elements())
    assert not unmatched - Counter(row["model"].split(":")[0] for row in estimates), (
        "a billed call reads as free"
    )
    report(
        f"{len(results)} tasks {dict(Counter(result.status for result in results))}; {len(bench.requests)} calls, "
        f"{provider.faults.total()} faulty {dict(provider.faults)}; {len(ran)} tool runs; "
        f"{exact.total()} exact rows and {len(estimates)} estimates; "
        f"ledger ${ledger['total_usd']:.4f}, bill ${bench.sim.bill:.4f}"
    )


async def test_a_request_that_met_only_silence_is_booked_as_an_estimate(bench):
    bench.config("stall_seconds = 0.1\nretries = 0")
    bench.script(Reply("Late.", delay=60))
    (call,) = (await bench.run()).calls
    assert (call.outcome, call.estimated) == ("error", True)
    assert call.cost_usd > 0


@pytest.mark.parametrize("listening", [False, True], ids=["never connected", "dropped before any header"])
async def test_a_lost_connection_is_free_only_if_nothing_was_sent(bench, listening):
    async def hang_up(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.close()

    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        bench.env["ANTHROPIC_BASE_URL"] = f"http://127.0.0.1:{port.getsockname()[1]}"
        bench.config("retries = 0")
        async with await asyncio.start_server(hang_up, sock=port, start_serving=listening):
            result = await bench.run()
    (call,) = bench.seen(events.Call)
    assert (result.status, call.estimated, call.cost_usd > 0) == ("failed", listening, listening)


@pytest.mark.parametrize("setting", ["", "tools = true"])
async def test_a_server_that_always_says_it_has_no_tools_is_asked_twice_at_most(bench, setting):
    bench.config(f'[models."WORK:big"]\n{setting}')
    bench.script(then=error(400, "big does not support tools"))
    assert (await bench.run(model="WORK:big", timeout=5)).status == "failed"
    assert len(bench.requests) <= 2
