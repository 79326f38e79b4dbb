"""Gateways, plans and servers that differ from the vendor's own API, and a process that is suspended."""

import asyncio
import time

import pytest
from providers.support import (
    CHAT,
    CLAUDE,
    GEMINI,
    GPT,
    OLLAMA,
    Caller,
    custom,
    document,
    model,
    raw,
    request,
    serving,
    stored,
)

from gearshift.errors import ProviderError
from gearshift.events import Notice
from gearshift.messages import EffortChange, ToolResult, ToolSpec, Usage, User
from gearshift.providers.client import Stream
from gearshift.simulator import Reply, call, error

SOL = model("OPENAI:gpt-6.2-sol")


@pytest.mark.parametrize("target", [CLAUDE, SOL, OLLAMA], ids=lambda target: target.provider)
async def test_a_gateway_that_rejects_optional_fields_is_asked_only_once(caller, sim, target):
    sim.old_gateways.add(target.provider)
    patch = ToolSpec("apply_patch", "Patches.", {"type": "object"}, "gpt")
    history = User("Go.", effort_change=EffortChange(target.handle, "low", "high"))
    for _ in range(2):
        assert (await caller.ask(target, "Hi.", history, effort="high", tools=(patch,))).text == "Hi."
    assert len(sim.rejections) == 1
    assert sim.requests[-1].effort == "high" or caller.body["think"] is True
    assert not caller.providers.keeps_cache_across_efforts(target)
    sim.rejections.clear()


@pytest.mark.parametrize(
    ("target", "field"), [(SOL, "prompt_cache_key"), (CHAT, "stream_options"), (CHAT, "reasoning_effort")]
)
async def test_a_field_that_is_rejected_by_name_is_left_out_from_then_on(caller, sim, target, field):
    def picky(sent):
        return error(400, f"Unrecognized request argument supplied: {field}") if field in sent.body else "Hi."

    sim.script(then=picky)
    events = []
    for _ in range(2):
        assert (
            await caller.providers.send(target, request(effort="low"), Stream(events.append))
        ).text == "Hi."
    assert [field in sent.body for sent in sim.requests] == [True, False, False]
    assert sum(isinstance(event, Notice) for event in events) == (field == "reasoning_effort")


async def test_a_rejected_schema_is_flattened_although_no_tool_is_named(caller, sim):
    schema = {"type": "object", "properties": {"ids": {"type": "array", "items": {}, "minItems": 1}}}
    sim.script(error(400, "Unsupported JSON schema fields: {'minItems'}", "wrong_api_format"), "Hi.")
    reply = await caller.providers.send(CHAT, request(tools=(ToolSpec("get", "Gets.", schema),)), Stream())
    assert reply.text == "Hi."
    assert "minItems" not in caller.body["tools"][0]["function"]["parameters"]["properties"]["ids"]


@pytest.mark.parametrize("wrapped", [True, False])
async def test_a_list_of_validation_errors_is_shown(caller, wrapped):
    body = {"detail": [{"loc": ["body", "seed", 0], "msg": "Extra inputs are not permitted", "input": 1}]}
    with pytest.raises(ProviderError, match=r"body\.seed\.0: Extra inputs are not permitted"):
        await caller.ask(CHAT, raw({"object": "error", "message": body} if wrapped else body, status=422))


async def test_claude_streams_arguments_eagerly_and_keeps_the_users_betas(sim, connect):
    headers = {"CLAUDEAI": {"headers": {"anthropic-beta": "mine"}}}
    caller = Caller(sim, connect(sim.env_for("CLAUDEAI", "MINIMAX"), providers=headers))
    await caller.ask(CLAUDE)
    assert all(tool["eager_input_streaming"] for tool in caller.body["tools"])
    assert sim.requests[-1].headers["anthropic-beta"] == "mine,fallback-credit-2026-07-01"
    await caller.ask(model("MINIMAX:MiniMax-M3"))
    assert "eager" not in str(caller.body)


async def test_a_gateway_without_responses_is_spoken_to_in_chat_completions(caller, sim):
    sim.chat_only.add("OPENAI")
    for _ in range(2):
        assert (await caller.ask(GPT, call("read", path="a"))).calls[0].args == {"path": "a"}
    assert ([sent.protocol for sent in sim.requests], len(sim.rejections)) == (["openai_chat"] * 2, 1)
    sim.rejections.clear()


async def test_a_wrong_base_url_does_not_change_the_protocol(connect):
    async with serving(lambda _: (404, {}, [b"404 page not found"])) as (url, seen):
        providers = connect(providers=custom(url, "openai_responses"))
        for _ in range(2):
            with pytest.raises(ProviderError, match="base URL"):
                await providers.send(model("X:m"), request(), Stream())
    assert [target for _, target, _ in seen] == ["/responses", "/chat/completions"] * 2


async def test_a_key_without_a_workspace_names_the_variable(sim, connect):
    sim.workspaces["CLAUDEAI"] = "wrkspc_1"
    with pytest.raises(ProviderError, match="set ANTHROPIC_WORKSPACE_ID") as caught:
        await Caller(sim, connect(sim.env)).ask(CLAUDE)
    assert caught.value.fault == "auth"
    sim.rejections.clear()
    assert (await Caller(sim, connect(sim.env | {"ANTHROPIC_WORKSPACE_ID": "wrkspc_1"})).ask(CLAUDE)).text


@pytest.mark.parametrize(
    ("target", "step", "fault"),
    [
        (
            GEMINI,
            error(429, "Quota exceeded for metric: free_tier_requests, limit: 0, model: x"),
            "not_entitled",
        ),
        (
            GEMINI,
            error(429, "Quota exceeded for metric: free_tier_requests, limit: 10, model: x"),
            "transient",
        ),
        (GEMINI, error(429, "Your prepayment credits are depleted. Please go to AI Studio."), "quota"),
        (
            CHAT,
            error(400, "Failed to call a function.", "tool_use_failed", headers={"x-should-retry": "false"}),
            "transient",
        ),
        (CHAT, error(429, "Tokens per minute limit exceeded.", "token_quota_exceeded"), "transient"),
        (CHAT, error(429, "Tokens per day limit exceeded.", "token_quota_exceeded"), "quota"),
        (CHAT, error(429, "Rate limit exceeded: free-models-per-day."), "quota"),
        (CHAT, error(400, "`inputs` tokens + `max_new_tokens` must be <= 4097."), "overflow"),
        (GPT, error(429, "Limit reached.", "subscription_sharing_usage_limit_exceeded"), "quota"),
    ],
)
async def test_what_a_plan_or_a_slip_means(caller, target, step, fault):
    with pytest.raises(ProviderError) as caught:
        await caller.ask(target, step)
    assert (caught.value.fault, caught.value.status, caught.value.retry_after) == (fault, step.status, None)


async def test_tokens_that_openrouter_counts_as_both_read_and_written_are_counted_once(caller):
    details = {"cached_tokens": 2161, "cache_write_tokens": 2161}
    usage = {"prompt_tokens": 2168, "completion_tokens": 5, "prompt_tokens_details": details}
    reply = await caller.ask(CHAT, raw({"choices": [{"message": {"content": "Hi."}}], "usage": usage}))
    assert reply.usage == Usage(input=7, cache_write=2161, output=5)


async def test_ollama_reports_its_cache_and_takes_levels(caller):
    reply = await caller.ask(OLLAMA, Reply("Hi.", usage={"input": 4, "cache_read": 597}), effort="xhigh")
    assert (reply.usage.input, reply.usage.cache_read, caller.body["think"]) == (4, 597, "max")


async def test_mistral_takes_another_models_calls_followed_by_a_message(sim, connect):
    caller = Caller(sim, connect(sim.env_for("CLAUDEAI", "MISTRAL")))
    reply = await caller.ask(CLAUDE, Reply(calls=[("read", {"path": "a"}), ("read", {"path": "b"})]))
    results = [ToolResult(made.id, "read", made.args["path"]) for made in reply.calls]
    await caller.ask(
        model(f"MISTRAL:{sim.served['MISTRAL'][0]}"),
        "Hi.",
        User("Go."),
        stored(reply),
        *results,
        User("And?"),
    )
    assert sim.requests[-1].results == ["a", "b"]


async def test_togethers_listing_gives_chat_models_with_their_prices(connect):
    pricing = {"hourly": 0, "input": 0.3, "output": 1.2}
    rows = [{"id": kind, "type": kind, "pricing": pricing} for kind in ("chat", "image")]
    async with serving(lambda _: document(rows)) as (url, _):
        providers = connect(providers=custom(url))
        (listed,) = await providers.list_models(providers.all["X"])
    assert (listed.id, str(listed.price.base.output)) == ("chat", "1.2")


async def test_time_for_which_the_process_stood_still_is_no_stall(sim, connect):
    caller = Caller(sim, connect(sim.env, stall_seconds=0.2))
    await caller.ask(CLAUDE)
    # Blocking the event loop looks the same to it as SIGSTOP. The reply arrives just after it wakes.
    asyncio.get_running_loop().call_later(0.05, time.sleep, 1.1)
    assert (await caller.ask(CLAUDE, Reply("Whole.", delay=1.2))).text == "Whole."
    with pytest.raises(ProviderError, match="stall_seconds"):
        await caller.ask(CLAUDE, Reply("Never.", stall=0))
