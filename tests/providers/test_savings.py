"""Money that the providers offer: keep-alives, changes of effort, fallback credits and service tiers."""

import random
from contextlib import suppress
from decimal import Decimal

import pytest
from providers.support import (
    ADAPTIVE,
    BEDROCK,
    CHAT,
    CLAUDE,
    GEMINI,
    GPT,
    document,
    model,
    request,
    serving,
    stored,
)

from gearshift.errors import ProviderError
from gearshift.messages import EffortChange, ToolResult, User
from gearshift.providers.client import Stream
from gearshift.simulator import Prices, Reply, call, dropped_reasoning, refusal

OPUS = model("CLAUDEAI:claude-opus-5-6", ADAPTIVE)
SOL = model("OPENAI:gpt-6.2-sol")
LONG = User("Consider the quince. " * 1000)
ANSWERED = {"type": "message", "content": [{"type": "text", "text": "Hi."}], "stop_reason": "end_turn"}
READ = Reply(thinking="Hm.", calls=[("read", {"path": "a"})])


def answered(reply):
    return [stored(reply), *(ToolResult(made.id, made.name, "ok") for made in reply.calls)]


def change(target, before, after):
    return User("Effort changed.", "note", effort_change=EffortChange(target.handle, before, after))


async def test_a_keep_alive_refreshes_the_cache_and_takes_no_scripted_reply(caller, sim):
    assert caller.providers.can_keep_alive(CLAUDE)
    await caller.ask(CLAUDE, "Hi.", LONG, effort="high")
    sim.script("Next.")
    sim.advance(280)
    kept = await caller.providers.send(CLAUDE, request(LONG, effort="high", max_tokens=0), Stream())
    assert (kept.outcome, kept.text, kept.usage.output, kept.usage.cache_write) == ("end", "", 0, 0)
    sim.advance(280)
    later = await caller.providers.send(CLAUDE, request(LONG, effort="high"), Stream())
    assert (later.text, later.usage.cache_write) == ("Next.", 0)
    assert later.usage.cache_read == kept.usage.cache_read > 5000
    assert [sent.keep_alive for sent in sim.requests] == [False, True, False]


@pytest.mark.parametrize(
    "target",
    [GPT, GEMINI, BEDROCK, model("CLAUDEAI:claude-haiku-4-5"), model("COPILOT:claude-sonnet-5", ADAPTIVE)],
)
async def test_no_keep_alive_is_sent_where_it_would_be_an_ordinary_call(caller, sim, target):
    assert not caller.providers.can_keep_alive(target)
    with pytest.raises(ProviderError, match="kept alive"):
        await caller.ask(target, max_tokens=0)
    assert sim.requests == []


@pytest.mark.parametrize(
    ("target", "keeps"),
    [(OPUS, True), (SOL, True), (model("CLAUDEAI:claude-sonnet-5", ADAPTIVE), False), (GPT, False)],
)
async def test_a_change_of_effort_keeps_the_cache_where_the_model_can(caller, sim, target, keeps):
    assert caller.providers.keeps_cache_across_efforts(target) is keeps
    history, before = [LONG], "medium"
    history += answered(await caller.ask(target, READ, *history, effort=before))
    for effort in ("xhigh", "low"):
        history.append(change(target, before, before := effort))
        reply = await caller.ask(target, READ, *history, effort=effort)
        history += answered(reply)
        assert sim.requests[-1].effort == effort
        assert reply.usage.cache_read == (sim.requests[-2].usage.prompt if keeps else 0)
    await caller.ask(target, "Done.", *history, effort="low")
    assert sim.requests[-1].effort == "low"
    assert sim.requests[-1].extends(sim.requests[-2])


async def test_changes_that_do_not_lead_to_the_effort_asked_for_are_left_out(caller, sim):
    history = [LONG, change(OPUS, "low", "max")]
    history += answered(await caller.ask(OPUS, READ, *history, effort="max"))
    await caller.ask(OPUS, "Done.", *history, effort="medium")
    assert sim.requests[-1].effort == "medium"


@pytest.mark.parametrize("seed", range(6))
async def test_any_mix_of_models_and_efforts_is_accepted_and_served_at_the_effort_asked(caller, sim, seed):
    dice, history, last = random.Random(seed), [User("Go.")], {}
    for _ in range(14):
        target = dice.choice([OPUS, OPUS, CLAUDE, SOL, model("CLAUDEAI:claude-sonnet-5", ADAPTIVE)])
        effort = dice.choice([None, "low", "high", "high"])
        before, earlier = last.get(target.handle, (effort, None))
        if before != effort:
            history.append(change(target, before, effort))
        history += answered(await caller.ask(target, READ, *history, effort=effort))
        assert sim.requests[-1].effort == effort
        if earlier and (effort or before == effort):
            assert sim.requests[-1].extends(earlier)
        last[target.handle] = effort, sim.requests[-1]


@pytest.mark.parametrize(("note", "credited"), [((), True), ((User("Try again.", "note"),), False)])
async def test_a_refusals_credit_turns_the_fallbacks_cache_writes_into_reads(caller, note, credited):
    history = [LONG]
    history += answered(await caller.ask(OPUS, READ, *history))
    refused = await caller.ask(OPUS, refusal("cyber"), *history)
    fallback = model("CLAUDEAI:claude-opus-5", ADAPTIVE)
    reply = await caller.ask(fallback, "Done.", *history, *note, credit_token=refused.refusal.credit_token)
    assert refused.usage.cache_read > 5000
    assert reply.usage.cache_read == (refused.usage.cache_read if credited else 0)


async def test_a_credit_is_not_sent_to_another_provider(caller):
    await caller.ask(model("MINIMAX:MiniMax-M3"), credit_token="secret-credit")
    assert "secret-credit" not in str(caller.body)


async def test_gpt_6_2_caches_its_system_prompt(caller):
    await caller.ask(SOL, "Hi.", User("One."), system=LONG.text)
    assert (await caller.ask(SOL, "Hi.", User("Two."), system=LONG.text)).usage.cache_read > 5000


@pytest.mark.parametrize(
    ("target", "fields", "factor"),
    [
        (CLAUDE, {}, "1"),
        (CLAUDE, {"geo": "us"}, "1.1"),
        (CLAUDE, {"tier": "fast", "geo": "us"}, "2.2"),
        (GPT, {"tier": "priority"}, "2"),
        (GPT, {"tier": "flex"}, "0.5"),
        (CHAT, {"tier": "priority"}, "2"),
        (GEMINI, {"tier": "priority"}, "1.8"),
        (BEDROCK, {"tier": "priority"}, "1.75"),
    ],
)
async def test_the_price_factor_is_the_one_that_is_billed(caller, sim, target, fields, factor):
    sim.prices[target.id] = prices = Prices(2, 10)
    reply = await caller.ask(target, Reply("Hi.", **fields))
    assert reply.price_factor == Decimal(factor)
    assert sim.bill == prices.cost(sim.requests[-1].usage) * reply.price_factor


@pytest.mark.parametrize(("target", "fields"), [(CLAUDE, {"geo": "us"}), (GPT, {"tier": "priority"})])
async def test_the_price_factor_of_a_dropped_stream_is_known(caller, target, fields):
    with pytest.raises(ProviderError):
        await caller.ask(target, Reply("Hello there. " * 200, chunk=20, drop=3000, **fields))
    assert caller.stream.price_factor > 1


@pytest.mark.parametrize(("limit", "billed"), [(None, 3000), (100, 100)])
async def test_unseen_reasoning_is_billed_though_the_stream_drops(caller, sim, limit, billed):
    with pytest.raises(ProviderError):
        await caller.ask(CLAUDE, dropped_reasoning(0.01, 300_000), max_tokens=limit)
    assert (caller.stream.accepted, caller.stream.chars, sim.requests[-1].usage.output) == (True, 0, billed)


@pytest.mark.parametrize(("text", "tokens"), [("a", 100), ("я", 200), ("語", 400), ("😀", 800)])
async def test_the_simulator_counts_each_script_at_its_own_rate(caller, text, tokens):
    reply = await caller.ask(CLAUDE, text * 400, User(text * 400), system="", tools=())
    assert (reply.usage.prompt, reply.usage.output) == (tokens, tokens)
    assert (await caller.ask(CLAUDE, text * 400, max_tokens=tokens // 2)).text == text * 200


async def test_openrouter_is_told_the_conversation(caller, sim):
    await caller.ask(model("OPENROUTER:anthropic/claude-sonnet-5"), call("read", path="a"))
    assert sim.requests[-1].headers["x-session-id"] == "session-1"


@pytest.mark.parametrize("answer", [(400, {}, [b"max_tokens must be positive"]), document(ANSWERED)])
async def test_keep_alives_stop_at_a_gateway_that_does_not_know_them(connect, answer):
    async with serving(lambda _: answer) as (url, seen):
        providers = connect({"ANTHROPIC_API_KEY": "key", "ANTHROPIC_BASE_URL": url})
        with suppress(ProviderError):
            await providers.send(CLAUDE, request(max_tokens=0), Stream())
    assert (len(seen), providers.can_keep_alive(CLAUDE)) == (1, False)


async def test_a_bedrock_application_profile_is_cached_and_takes_effort_like_its_model(caller, sim):
    arn = "arn:aws:bedrock:us-east-1:000000000000:application-inference-profile/a1b2c3"
    sim.profiles[arn] = BEDROCK.id
    listed = await caller.providers.list_models(caller.providers.all["BEDROCK"])
    assert [(row.id, row.base_id) for row in listed if row.base_id] == [(arn, BEDROCK.id)]
    target = model(f"BEDROCK:{arn}", ADAPTIVE, base_id=BEDROCK.id)
    history = [LONG, *answered(await caller.ask(target, READ, LONG, effort="xhigh"))]
    assert (await caller.ask(target, "Done.", *history, effort="xhigh")).usage.cache_read > 5000
    assert (sim.requests[-1].model, sim.requests[-1].effort) == (arn, "xhigh")
