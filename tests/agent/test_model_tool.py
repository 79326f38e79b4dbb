import re
from decimal import Decimal

import pytest
from workbench import GEMINI, GPT, HAIKU, OPUS, SONNET, TIERS, use, words

from gearshift import events
from gearshift.simulator import Reply, call, error


async def test_use_and_reset_move_the_task_and_each_call_is_booked_to_its_model(bench):
    bench.script(use("haiku"), call("model", cmd="status"), call("model", cmd="reset"))
    bench.sim.served["CLAUDEAI"] = [SONNET, HAIKU]
    result = await bench.run()
    assert [(c.model, c.via) for c in result.calls] == [
        (f"CLAUDEAI:{model}", "use" if model == HAIKU else "session")
        for model in (SONNET, HAIKU, HAIKU, SONNET)
    ]
    assert [(r.model, r.via) for r in bench.seen(events.Routed)] == [
        (f"CLAUDEAI:{HAIKU}", "use"),
        (f"CLAUDEAI:{SONNET}", "session"),
    ]
    assert f"Route override: CLAUDEAI:{HAIKU}" in bench.requests[2].last
    assert result.cost_usd == bench.sim.bill
    assert {total.key for total in result.by_model} == {f"CLAUDEAI:{SONNET}", f"CLAUDEAI:{HAIKU}"}


async def test_a_conversation_crosses_four_protocols_and_comes_back_to_its_own_reasoning(bench):
    bench.file("a.txt", "marmalade")
    first = Reply(thinking="Secret plan.", calls=[("read", {"path": "a.txt"})])
    odd = Reply(calls=[("read", {"path": "a.txt"}, "functions.read:3"), ("model", {"cmd": "reset"})])
    bench.script(first, use(GEMINI), use(GPT), use("WORK:big"), odd)
    await bench.run()
    assert bench.models() == [SONNET, SONNET, GEMINI, GPT, "big", SONNET]
    for request in bench.requests[1:]:
        assert "marmalade" in request.text
        assert ("Secret plan." in str(request.body)) == (request.model == SONNET)
    assert "The provider changes from CLAUDEAI to GOOGLEAI" in bench.requests[2].last
    assert bench.requests[-1].extends(bench.requests[1])


async def test_an_override_ends_with_its_task_and_never_changes_the_session_model(bench):
    bench.script(use(HAIKU), "One.", "Two.", use(HAIKU), "Three.")
    async with bench.session() as session:
        await session.run("First.")
        assert session.model.id == SONNET
        await bench.follow(session.stream("Second."))
        assert [route.via for route in bench.seen(events.Routed)] == ["session"]
        await session.run("Third.")
    await bench.run(resume=True)
    assert bench.models() == [SONNET, HAIKU, SONNET, SONNET, HAIKU, SONNET]


async def test_a_resumed_session_keeps_the_model_that_the_user_gave_it(bench):
    async with bench.session() as session:
        await session.set_model(GPT)
        await session.run("One.")
        await session.run("Two.", model=HAIKU)
    await bench.run(resume=True)
    assert bench.models() == [GPT, HAIKU, GPT]


@pytest.mark.parametrize(
    "args",
    [
        {"cmd": "use", "args": {"model": HAIKU}},
        {"cmd": "USE", "model": HAIKU, "prompt": "", "inputs": [], "each": False, "max_tokens": 0},
    ],
)
async def test_an_envelope_and_empty_arguments_are_accepted(bench, args):
    bench.script(Reply(calls=[("model", args)]))
    await bench.run()
    assert bench.models() == [SONNET, HAIKU]


@pytest.mark.parametrize(
    ("args", "told"),
    [
        ({"cmd": "delegte", "model": HAIKU}, "Unknown cmd"),
        ({"cmd": "use"}, "model"),
        ({"cmd": "use", "model": "CLAUDEAI:claude-sonet-5"}, f"CLAUDEAI:{SONNET}"),
        ({"cmd": "use", "model": "XAI:grok-4.3"}, "not configured (missing API key)"),
        ({"cmd": "delegate", "model": HAIKU, "prompt": "Hi", "input": ["a"]}, "inputs"),
    ],
)
async def test_a_wrong_call_says_how_to_make_it_right_and_the_task_goes_on(bench, args, told):
    bench.script(Reply(calls=[("model", args)]))
    assert (await bench.run()).status == "done"
    assert bench.models() == [SONNET, SONNET]
    assert told in bench.requests[1].last


async def test_use_declines_a_window_too_small_with_both_numbers(bench):
    bench.config('[models."WORK:small"]\ncontext_window = 4000')
    bench.script(use("WORK:small"))
    await bench.run(words(40_000))
    assert bench.models() == [SONNET, SONNET]
    assert re.search(r"about 1\d,\d{3} tokens.*4,000-token window.*cmd=task", bench.requests[1].last)


async def test_a_target_that_fails_for_good_gives_the_route_back(bench):
    bench.script(use(HAIKU), use(GPT), error(401, "Incorrect API key provided"))
    assert (await bench.run()).status == "done"
    assert bench.models() == [SONNET, HAIKU, GPT, HAIKU]
    assert "Incorrect API key provided" in bench.requests[-1].text


async def test_a_dearer_model_or_another_provider_needs_approval(bench):
    bench.script(use(OPUS), use(GEMINI), use(HAIKU))
    result = await bench.run(yes=False)
    assert bench.models() == [SONNET, SONNET, SONNET, HAIKU]
    assert (result.status, result.exit_status) == ("done", 5)
    assert [denial.rules for denial in result.denied] == [
        (f"model(CLAUDEAI:{OPUS})",),
        (f"model(GOOGLEAI:{GEMINI})",),
    ]


async def test_the_question_about_a_switch_shows_its_price(bench):
    asked = []

    async def approve(question):
        asked.append(question)
        return "once"

    bench.script(use(OPUS))
    await bench.run(yes=False, approve=approve)
    assert bench.models() == [SONNET, OPUS]
    assert "$5.00/$25.00" in asked[0].detail
    assert "the next prompt costs" in asked[0].detail
    assert "pays back" not in asked[0].detail


async def test_routing_allow_beats_yes_and_covers_delegates_and_workers(bench):
    bench.config(f'{TIERS}[routing]\nallow = ["CLAUDEAI:{SONNET}", "CLAUDEAI:*haiku*"]')
    bench.script(use(OPUS), *(call("model", cmd=cmd, model=GPT, prompt="Hi") for cmd in ("delegate", "task")))
    await bench.run()
    assert bench.models() == [SONNET] * 4


async def test_with_the_kill_switch_no_request_defines_or_teaches_the_tool(bench):
    bench.script(use(HAIKU), "One.", use(HAIKU))
    await bench.run()
    bench.env["CHATCLI_AGENT_MODEL_TOOL"] = "off"
    await bench.run(resume=True)
    assert bench.models()[2:] == [SONNET, SONNET]
    assert "model" not in bench.requests[2].tools
    assert "fast-cheap" not in bench.requests[2].system
    assert "Unknown tool" in bench.requests[3].last


async def test_a_cheaper_model_that_costs_more_is_quoted_so(bench):
    bench.script(call("search"), use(HAIKU))
    await bench.run(words(600_000))
    there, here = re.search(r"costs \$(\S+) there, \$(\S+) here", bench.requests[2].last).groups()
    assert abs(Decimal(there) - bench.requests[2].cost) < Decimal("0.001")
    assert Decimal(there) > 6 * Decimal(here)
    assert "starts cold" in bench.requests[2].last


async def test_the_model_that_answered_is_the_one_booked(bench):
    bench.script(Reply("Hi.", model=HAIKU))
    (booked,) = (await bench.run()).calls
    assert (booked.requested, booked.model) == (f"CLAUDEAI:{SONNET}", f"CLAUDEAI:{HAIKU}")
    assert booked.cost_usd == bench.sim.bill


async def test_an_unknown_price_is_never_zero(bench):
    result = await bench.run(model="WORK:big")
    assert (result.cost_usd, result.unpriced_calls, result.calls[0].cost_usd) == (None, 1, None)
    assert (result.by_model[0].cost_usd, bench.ledger()["total_usd"]) == (None, None)


async def test_the_estimate_on_the_session_model_alone_matches_a_run_on_it(bench):
    def steps(target):
        reads = [call("shell", command=f"seq {n} {n + 900}") for n in range(4)]
        return [reads[0], use(target), *reads[1:], call("model", cmd="reset")]

    bench.script(*steps(HAIKU))
    routed = await bench.run(words(40_000, "a"))
    bench.sim.advance(4000)
    bench.script(*steps(SONNET))
    alone = await bench.run(words(40_000, "b"))
    estimate = sum(total.alone_usd for total in routed.by_model)
    assert abs(estimate - alone.cost_usd) < alone.cost_usd / 50
    assert routed.cost_usd > estimate  # so short a visit loses money, and that shows


async def test_a_cache_that_never_hits_draws_one_warning(bench):
    missed = {"input": 9000, "cache_read": 0, "cache_write": 0}
    bench.script(*(Reply(calls=[("shell", {"command": f"echo {n}"})], usage=missed) for n in range(5)))
    await bench.run(words(36_000))
    assert bench.notices().count("no cache reads") == 1
    bench.script(*(call("shell", command=f"echo {n}") for n in range(5)))
    await bench.run(words(36_000))
    assert bench.notices() == ""


async def test_an_envelope_may_be_quoted(bench):
    bench.script(call("model", cmd="use", args=f'{{"model": "{HAIKU}"}}'))
    await bench.run()
    assert bench.models() == [SONNET, HAIKU]


async def test_status_names_every_tier_and_marks_the_one_in_use(bench):
    bench.config(f'[tiers]\nfast-cheap = "{HAIKU}"')
    bench.script(use(HAIKU), call("model", cmd="status"))
    await bench.run()
    tiers = dict(line.split(": ", 1) for line in bench.requests[-1].last.splitlines()[-3:])
    assert {tier: "In use" in text for tier, text in tiers.items()} == {
        "fast-cheap": True,
        "balanced": False,
        "frontier": False,
    }


async def test_the_prompt_names_tiers_that_a_gateway_serves_at_the_cost_of_one_listing(bench):
    bench.sim.served["CLAUDEAI"] = [SONNET, HAIKU]
    await bench.run()
    await bench.run()
    for request in bench.requests:
        assert f"fast-cheap: CLAUDEAI:{HAIKU} $1.00/$5.00" in request.system
        assert "frontier:" not in request.system
    assert len(bench.sim.lookups) == 1


async def test_a_session_that_begins_with_a_panel_names_served_tiers_too(bench):
    bench.sim.served["CLAUDEAI"] = [SONNET, HAIKU]
    async with bench.session() as session:
        await bench.follow(session.panel("Which design?", [GPT]))
        await session.run("Build it.")
    assert f"fast-cheap: CLAUDEAI:{HAIKU} " in bench.requests[-1].system
