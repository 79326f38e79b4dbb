import asyncio
import itertools

import pytest
from workbench import FABLE, GEMINI, GPT, HAIKU, OPUS, OPUS_5_5, SONNET, TIERS, words

from gearshift import events
from gearshift.simulator import Reply, call, error, refusal

numbers = itertools.count()
OVERLOADED = error(529, "Overloaded", retry_after=0)


def step():
    return call("shell", command=f"echo {next(numbers)}")


def refuse(category="cyber", **details):
    return refusal(category=category, explanation="Flagged.", **details)


@pytest.fixture(autouse=True)
def served(bench):
    bench.sim.served["CLAUDEAI"] = [FABLE, OPUS_5_5, OPUS, SONNET, HAIKU]


async def test_a_refusal_moves_one_turn_and_runs_nothing(bench):
    bench.script(refuse(text="Partial", calls=[("write", {"path": "no", "content": ""})]), step())
    result = await bench.run(model=FABLE)
    assert bench.models() == [FABLE, OPUS_5_5, FABLE]
    assert [(c.via, c.outcome) for c in result.calls] == [
        ("session", "refusal"),
        ("refusal fallback", "tool_calls"),
        ("session", "end"),
    ]
    assert bench.seen(events.Refused) == [events.Refused(f"CLAUDEAI:{FABLE}", "cyber", "Flagged.")]
    assert all("nothing was executed" in r.text and "Partial" not in r.text for r in bench.requests[1:])
    assert not (bench.work / "no").exists()
    assert not bench.seen(events.Retrying)
    assert result.cost_usd == bench.sim.bill


@pytest.mark.parametrize(("category", "charged"), [("cyber", False), ("bio", True)])
async def test_an_empty_refusal_is_booked_as_the_provider_bills_it(bench, category, charged):
    bench.script(refuse(category))
    result = await bench.run(model=FABLE)
    assert (result.calls[0].cost_usd > 0, result.calls[0].cache_write > 0) == (charged, True)
    assert result.cost_usd == bench.sim.bill


async def test_the_recommended_model_comes_before_the_ladder(bench):
    bench.script(refuse(recommended_model=SONNET))
    await bench.run(model=FABLE)
    assert bench.models() == [FABLE, SONNET]


async def test_the_ladder_is_walked_once_over_what_is_served_and_allowed(bench):
    bench.config('[permissions]\ndeny = ["model(*opus-5-5)"]')
    bench.script(then=refuse())
    result = await bench.run(model=FABLE)
    assert bench.models() == [FABLE, OPUS, SONNET]
    assert (result.status, result.exit_status) == ("refused", 3)
    assert "cyber" in result.error


async def test_a_fallback_that_fails_gives_way_to_the_next(bench):
    bench.script(refuse(), error(404, "model: not found", code="not_found_error"))
    assert (await bench.run(model=FABLE)).status == "done"
    assert bench.models() == [FABLE, OPUS_5_5, OPUS]


async def test_the_third_refusal_sticks_until_reset_or_the_next_task(bench):
    three = [reply for _ in range(3) for reply in (refuse(), step())]
    bench.script(*three, step(), call("model", cmd="reset"), refuse(), step(), "One.", "Two.")
    async with bench.session(FABLE) as session:
        await bench.follow(session.stream("Work."))
        assert "staying on" in bench.notices()
        await session.run("Next.")
    assert bench.models() == [FABLE, OPUS_5_5] * 3 + [OPUS_5_5] * 2 + [FABLE, OPUS_5_5, OPUS_5_5, FABLE]


@pytest.mark.parametrize(
    ("model", "setting"), [(FABLE, "off"), (HAIKU, "auto"), (GPT, "auto"), (GEMINI, "OFF")]
)
async def test_with_nowhere_to_go_the_turn_is_resent_twice(bench, model, setting):
    bench.env["CHATCLI_AGENT_REFUSAL_FALLBACK"] = setting
    bench.script(then=refuse("bio"))
    assert (await bench.run(model=model)).status == "refused"
    assert bench.models() == [model] * 3


@pytest.mark.parametrize("model", [GPT, GEMINI, "WORK:big", FABLE])
async def test_a_named_fallback_serves_a_refusal_on_any_protocol_once(bench, model):
    bench.env["GEARSHIFT_REFUSAL_FALLBACK"] = f"CLAUDEAI:{SONNET}"
    bench.script(refuse(), step(), refuse(), refuse())
    assert (await bench.run(model=model)).status == "refused"
    assert bench.models() == [model.removeprefix("WORK:"), SONNET] * 2


async def test_reasoning_extraction_ends_the_task_and_names_the_fix(bench):
    bench.script(then=refuse("reasoning_extraction"))
    assert "remove that instruction" in (await bench.run(model=FABLE)).error
    assert bench.models() == [FABLE]


@pytest.mark.parametrize("by_delegate", [False, True])
async def test_a_policy_stop_is_never_resent_or_rerouted(bench, by_delegate):
    bench.config(f'[routing]\nrefusal_fallback = "{SONNET}"\noutage_fallback = ["{SONNET}"]')
    lead = [call("model", cmd="delegate", model=GPT, prompt="Hi")] * by_delegate
    bench.script(*lead, error(403, "Stopped by policy.", code="misalignment_policy_violation"))
    result = await bench.run(model=GPT)
    assert (result.status, set(bench.models()), result.calls[-1].outcome) == ("refused", {GPT}, "guardrail")
    assert "Stopped by policy" in result.error
    assert len(bench.requests) == 1 + by_delegate


async def test_an_outage_is_retried_visibly_and_never_substituted_unasked(bench):
    bench.config("retries = 2")
    bench.script(then=OVERLOADED)
    result = await bench.run()
    assert (result.status, bench.models()) == ("failed", [SONNET] * 3)
    assert [retry.attempt for retry in bench.seen(events.Retrying)] == [1, 2]
    assert [(c.outcome, c.cost_usd) for c in result.calls] == [("error", 0)] * 3
    bench.script("Back.")
    assert (await bench.run(resume=True)).text == "Back."


async def test_the_providers_own_wait_is_honoured(bench):
    bench.script(error(429, "Slow down", retry_after=1))
    await bench.run()
    assert [retry.wait for retry in bench.seen(events.Retrying)] == [1]


@pytest.mark.parametrize(
    "fault",
    [error(429, "Slow down", retry_after=777_600), error(401, "Bad key")],
    ids=["nine days", "bad key"],
)
async def test_what_a_retry_cannot_mend_falls_back_at_once_and_in_order(bench, fault):
    bench.config(f'[routing]\noutage_fallback = ["XAI:grok-4.3", "{GPT}", "{GEMINI}"]')
    bench.script(fault, error(401, "Bad key"), step())
    result = await bench.run()
    assert bench.models() == [SONNET, GPT, GEMINI, GEMINI]
    assert [c.via for c in result.calls] == ["session"] + ["outage fallback"] * 3


async def test_the_failed_model_is_tried_again_after_the_cooldown(bench):
    bench.config(f'retries = 0\n[routing]\noutage_fallback = ["{GPT}"]\noutage_cooldown_seconds = 0.05')
    bench.script(OVERLOADED, call("shell", command="sleep 0.1"))
    await bench.run()
    assert bench.models() == [SONNET, GPT, SONNET]


async def test_when_every_fallback_is_down_the_task_fails(bench):
    bench.config(
        f'retries = 0\n[routing]\noutage_fallback = ["{GPT}", "{SONNET}"]\noutage_cooldown_seconds = 0.000001'
    )
    bench.script(then=error(503, "Down"))
    assert (await bench.run()).status == "failed"
    assert bench.models() == [SONNET, GPT]


async def test_an_aborted_stream_is_booked_as_an_estimate(bench):
    bench.script(Reply("x" * 4000, chunk=500, stall=3800))
    async with bench.session() as session:
        heard = 0
        async for event in session.stream(words(200_000)):
            heard += len(event.text) if isinstance(event, events.Text) else 0
            if heard >= 2000:
                session.interrupt()
    (booked,) = event.calls
    assert (booked.outcome, booked.estimated) == ("interrupted", True)
    assert booked.cache_write > 48_000
    assert 500 <= booked.output <= 1000


async def test_an_overflow_compacts_on_the_cheap_tier_and_keeps_the_task_word_for_word(bench):
    bench.config(TIERS)
    bench.file("big.txt", words(30_000))
    bench.sim.windows[SONNET] = 6000
    bench.script(call("read", path="big.txt"), "It was a long file.", "Done.")
    async with bench.session() as session:
        result = await session.run("Find the plums, exactly.")
    assert (result.status, bench.models()) == ("done", [SONNET, HAIKU, SONNET])
    assert [c.via for c in result.calls] == ["session", "session", "compaction", "session"]
    assert (bench.requests[1].tools, result.calls[2].cache_write) == ([], 0)
    assert "Find the plums, exactly." in bench.requests[2].text
    assert "It was a long file." in bench.requests[2].text
    bench.sim.rejections.clear()
    await bench.run(resume=True)
    assert bench.requests[-1].extends(bench.requests[2])


async def test_a_summariser_that_never_shrinks_is_tried_twice_and_the_history_stays(bench):
    bench.config('[models."WORK:small"]\ncontext_window = 100000')
    bench.file("big.txt", words(8000))
    bench.sim.windows["small"] = 2500
    bench.script(call("read", path="big.txt"), then=words(9000, "summary"))
    async with bench.session("WORK:small") as session:
        result = await session.run("Work.")
        assert "w line 000100" in session.messages[-1].text
    assert (result.status, [c.via for c in result.calls].count("compaction")) == ("failed", 2)


async def test_a_local_session_sends_nothing_to_a_cloud(bench):
    bench.config(TIERS)
    bench.file("big.txt", words(20_000))
    local = bench.sim.served["OLLAMA"][0]
    bench.script(call("read", path="big.txt"), "Read.", "A summary.", then=OVERLOADED)
    async with bench.session(f"OLLAMA:{local}") as session:
        assert (await session.run("Work.")).cost_usd == 0
        assert (await bench.follow(session.compact())).status == "done"
        assert (await asyncio.wait_for(session.run("More."), 60)).status == "failed"
    assert {request.provider for request in bench.requests} == {"OLLAMA"}


@pytest.mark.parametrize("failure", [error(404, "not_found_error", "No such model."), refusal("cyber")])
async def test_when_the_cheap_tier_cannot_compact_the_model_itself_does(bench, failure):
    bench.config(TIERS)
    bench.file("big.txt", words(12_000))
    bench.script(call("read", path="big.txt"), "Read.", failure, "It was a long file.")
    async with bench.session() as session:
        await session.run("Read it.")
        result = await bench.follow(session.compact())
        assert "It was a long file." in session.messages[0].text
    assert (result.status, bench.models()[2:]) == ("done", [HAIKU, SONNET])
