"""Where one host or model departs from its protocol, as its SDK, its docs or recorded traffic show."""

import pytest
from providers.support import BEDROCK, CHAT, CLAUDE, GEMINI, GPT, chat, dig, model, raw, request, sse, stored

from gearshift.catalog import curated
from gearshift.errors import ProviderError
from gearshift.events import Thinking
from gearshift.messages import Assistant, ToolCall, ToolResult, Usage, User
from gearshift.models.registry import Registry
from gearshift.providers.client import Stream
from gearshift.settings.load import load_settings
from gearshift.simulator import Reply, call, error

SWITCHED = (
    User("Go."),
    Assistant("", (ToolCall("toolu_1", "model", {}),)),
    ToolResult("toolu_1", "model", "Ok."),
)
FIELDS = "additionalModelRequestFields"


@pytest.mark.parametrize("provider", curated.PREFERRED)
async def test_every_curated_model_takes_each_kind_of_request(caller, tmp_path, provider):
    registry = Registry(load_settings(tmp_path, env={"GEARSHIFT_HOME": str(tmp_path)}), caller.providers)
    assert caller.providers.all[provider].base_url.startswith(caller.sim.url)
    caller.sim.served[provider] = curated.defaults(provider)
    for id in curated.defaults(provider):
        target = registry.model(provider, id)
        reply = await caller.ask(target, Reply("", [("read", {})], "Hmm."), effort="max")
        result = ToolResult(reply.calls[0].id, "read", "A.")
        await caller.ask(target, "Ok.", User("Go."), stored(reply), result, effort="max")
        pruned = Assistant(reply.text, reply.calls, reply.native, stale=True)
        await caller.ask(target, "Ok.", User("Go."), pruned, result, effort="medium")
        await caller.ask(target, "Ok.", *SWITCHED, effort="high")
        await caller.ask(target, "Ok.", tools=(), system="", cache=None, effort="high", max_tokens=10)
    assert caller.sim.rejections == []


@pytest.mark.parametrize(
    ("handle", "effort", "field", "value"),
    [
        ("MINIMAX:MiniMax-M2.7", "high", "thinking", None),
        ("MINIMAX:MiniMax-M3", "high", "thinking", {"type": "adaptive"}),
        ("MINIMAX:MiniMax-M3", "high", "output_config", None),
        ("MINIMAX:MiniMax-M3", "low", "thinking", None),
        ("MINIMAX:MiniMax-M3.1-Flash", "low", "output_config.effort", "low"),
        ("MINIMAX:MiniMax-M4", "max", "output_config.effort", "max"),
        ("DEEPSEEK:deepseek-v4-pro", "medium", "reasoning_effort", "low"),
        ("DEEPSEEK:deepseek-flash", "max", "reasoning_effort", "max"),
        ("XAI:grok-4.7", "max", "reasoning.effort", "xhigh"),
        ("OPENAI:gpt-5.5-pro", "low", "reasoning", None),
        ("GOOGLEAI:gemini-4-neon", "max", "generationConfig.thinkingConfig.thinkingLevel", "XHIGH"),
        ("GOOGLEAI:gemini-4-carbon", "max", "generationConfig.thinkingConfig.thinkingLevel", "HIGH"),
        ("BEDROCK:global.openai.gpt-6.2-sol", "max", FIELDS, {"reasoning": {"effort": "xhigh"}}),
        ("BEDROCK:global.xai.grok-4.7", "low", FIELDS, {"reasoning": {"effort": "low"}}),
        ("BEDROCK:openai.gpt-oss-120b-1:0", "max", FIELDS, {"reasoning_effort": "high"}),
        ("BEDROCK:global.moonshotai.kimi-k3.1", "low", FIELDS, {"reasoning_effort": "low"}),
        ("BEDROCK:zai.glm-4.7", "low", FIELDS, None),
    ],
)
async def test_effort_goes_in_the_field_and_at_a_level_that_the_model_takes(
    caller, handle, effort, field, value
):
    target = model(handle)
    caller.sim.served[target.provider].append(target.id)
    await caller.ask(target, effort=effort)
    assert dig(caller.body, field) == value


@pytest.mark.parametrize(("limit", "budget"), [(2000, 1500), (100, 512)])
async def test_geminis_thinking_budget_leaves_room_to_answer(caller, limit, budget):
    caller.sim.served["GOOGLEAI"].append("gemini-2.5-pro")
    await caller.ask(model("GOOGLEAI:gemini-2.5-pro"), effort="high", max_tokens=limit)
    assert dig(caller.body, "generationConfig.thinkingConfig.thinkingBudget") == budget


@pytest.mark.parametrize(("limit", "reasoning"), [(4000, {"effort": "high"}), (1024, None)])
async def test_an_older_claude_behind_a_gateway_thinks_only_when_a_budget_fits(caller, limit, reasoning):
    caller.sim.served["OPENROUTER"].append("anthropic/claude-haiku-4.5")
    await caller.ask(model("OPENROUTER:anthropic/claude-haiku-4.5"), effort="high", max_tokens=limit)
    assert caller.body.get("reasoning") == reasoning


@pytest.mark.parametrize(("region", "display"), [("us-east-1", "summarized"), ("us-gov-west-1", None)])
async def test_govcloud_is_not_asked_for_a_summary_of_thinking(sim, connect, region, display):
    await connect(sim.env_for("BEDROCK") | {"AWS_REGION": region}).send(BEDROCK, request(), Stream())
    assert dig(sim.requests[0].body, f"{FIELDS}.thinking.display") == display


@pytest.mark.parametrize(
    ("handle", "field"),
    [
        ("COPILOT:gemini-3.8-flash", "max_completion_tokens"),
        ("WORK:gpt-5.4", "max_completion_tokens"),
        ("WORK:gpt-oss-120b", "max_tokens"),
        ("DEEPSEEK:deepseek-flash", "max_tokens"),
    ],
)
async def test_the_output_limit_has_the_name_that_the_host_and_model_take(caller, handle, field):
    target = model(handle)
    caller.sim.served[target.provider] = [target.id]
    await caller.ask(target, max_tokens=700)
    assert {key: value for key, value in caller.body.items() if key.startswith("max_")} == {field: 700}


async def test_gemini_behind_a_gateway_takes_over_in_the_middle_of_a_tool_loop(caller):
    target = model("OPENROUTER:google/gemini-3.5-flash-lite")
    reply = await caller.ask(target, call("read"), *SWITCHED)
    await caller.ask(target, "Ok.", *SWITCHED, stored(reply), ToolResult(reply.calls[0].id, "read", "A."))
    roles = [message["role"] for message in caller.body["messages"]]
    assert roles == ["system", "user", "assistant", "tool", "user", "assistant", "tool"]
    assert caller.sim.requests[1].extends(caller.sim.requests[0])


async def test_llama_on_bedrock_is_found_to_need_the_text_protocol(caller):
    target = model("BEDROCK:us.meta.llama4-scout-17b-instruct-v1:0", ("tools",))
    caller.sim.served["BEDROCK"].append(target.id)
    with pytest.raises(ProviderError) as caught:
        await caller.ask(target)
    assert caught.value.fault == "no_tools"


@pytest.mark.parametrize(
    ("reason", "outcome"),
    [("CONTINUATION", "length"), ("ESCALATION", "refusal"), ("PUP_LIMITED_DISABLED", "guardrail")],
)
async def test_a_stop_that_would_recur_is_not_a_fault_to_retry(caller, reason, outcome):
    body = {"candidates": [{"content": {"parts": [{"text": "So"}]}, "finishReason": reason}]}
    assert (await caller.ask(GEMINI, raw(body))).outcome == outcome


@pytest.mark.parametrize(
    ("target", "step"),
    [
        (
            CHAT,
            raw({"error": {"code": 403, "message": "No.", "metadata": {"flagged_input": "x"}}}, status=403),
        ),
        (CLAUDE, error(400, "Output blocked by content filtering policy")),
        (CLAUDE, Reply("So", error=error(400, "Output blocked by content filtering policy"))),
        (CLAUDE, Reply("So", stop="sensitive")),
    ],
)
async def test_a_filter_without_a_code_of_its_own_is_a_refusal(caller, target, step):
    assert (await caller.ask(target, step)).outcome == "refusal"


@pytest.mark.parametrize(
    ("status", "message", "quotas", "fault"),
    [
        (429, "Quota exceeded for metric: requests, limit: 10", ["RequestsPerMinute"], "transient"),
        (429, "Quota exceeded for metric: requests, limit: 0", ["RequestsPerMinute"], "not_entitled"),
        (429, "Quota exceeded.", ["RequestsPerMinute", "RequestsPerDay"], "quota"),
        (400, "Please reduce the length of the messages or completion.", [], "overflow"),
        (400, "Range of input length should be [1, 129024]", [], "overflow"),
        (400, "Input exceeds the maximum allowed input length of 131,072 tokens", [], "overflow"),
        (
            400,
            "Conversation blocks and tool result blocks cannot be provided in the same turn.",
            [],
            "no_tools",
        ),
    ],
)
async def test_more_wordings_of_an_error(caller, status, message, quotas, fault):
    details = [{"violations": [{"quotaId": quota} for quota in quotas]}]
    with pytest.raises(ProviderError) as caught:
        await caller.ask(CHAT, raw({"error": {"message": message, "details": details}}, status=status))
    assert caught.value.fault == fault


def counted(prompt, output, **fields):
    return {"choices": [], "usage": {"prompt_tokens": prompt, "completion_tokens": output, **fields}}


async def test_zeros_are_not_a_count_and_erase_none(caller):
    said = {"choices": [{"delta": {"content": "Hi."}, "finish_reason": "stop"}]}
    assert (await caller.ask(CHAT, raw(sse(said, counted(0, 0), "[DONE]")))).usage is None
    reply = await caller.ask(CHAT, raw(sse(said, counted(9, 2, cost=1), counted(0, 0), "[DONE]")))
    assert (reply.usage, reply.reported_cost) == (Usage(9, output=2), 1)


async def test_a_stream_without_a_finish_reason_is_whole_only_when_counted_and_closed(caller):
    said = {"choices": [{"delta": {"content": "Hi."}, "finish_reason": ""}]}
    assert (await caller.ask(CHAT, raw(sse(said, counted(9, 2), "[DONE]")))).text == "Hi."
    for events in ([said, "[DONE]"], [said, counted(9, 2)]):
        with pytest.raises(ProviderError, match="before the reply was complete"):
            await caller.ask(CHAT, raw(sse(*events)))


async def test_mistrals_thinking_parts_are_shown_and_are_not_the_answer(caller):
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "Hmm."}]}
    reply = await caller.ask(CHAT, chat({"content": [thought]}, {"content": "Hi."}))
    assert (reply.text, caller.shown(Thinking), reply.native.blocks) == ("Hi.", "Hmm.", [])


async def test_a_null_delta_is_skipped(caller):
    deltas = ({"type": "response.output_text.delta", "delta": delta} for delta in (None, "Hi."))
    assert (
        await caller.ask(GPT, raw(sse(*deltas, {"type": "response.completed", "response": {}})))
    ).text == "Hi."


async def test_a_call_that_is_held_back_gets_the_longer_wait(sim, connect):
    blocks = [{"type": "text", "text": "Writing."}, {"type": "tool_use", "id": "a", "name": "write"}]
    body = sse(
        *({"type": "content_block_start", "index": n, "content_block": b} for n, b in enumerate(blocks))
    )
    sim.script(raw(body + b": more\n\n", stall=len(body)))
    with pytest.raises(ProviderError, match=r"Nothing arrived for 0\.4 seconds"):
        await connect(sim.env, stall_seconds=0.2).send(CLAUDE, request(), stream := Stream())
    assert stream.chars == len("Writing.")
