"""Each adapter over loopback: what it sends, and what it makes of the answer."""

import asyncio
import time
from decimal import Decimal

import pytest
from msgspec.structs import replace
from providers.support import (
    ADAPTIVE,
    BEDROCK,
    CHAT,
    CLAUDE,
    GEMINI,
    GPT,
    NATIVE,
    OLLAMA,
    PNG,
    TEXT_ONLY,
    chat,
    dig,
    model,
    raw,
    request,
    stored,
)

from gearshift.errors import ProviderError
from gearshift.events import Text, Thinking
from gearshift.messages import Assistant, ToolCall, ToolResult, Usage, User
from gearshift.providers.client import Stream, output_limit
from gearshift.simulator import Reply, error, refusal

every_protocol = pytest.mark.parametrize("target", NATIVE.values(), ids=NATIVE)
WORDS = "ação 日本 🙂 \u2028."


@every_protocol
@pytest.mark.parametrize("delivery", [{"chunk": 2, "split": 7}, {"json": True}], ids=["stream", "json"])
async def test_text_calls_and_usage_arrive_exactly(caller, target, delivery):
    calls = [("write", {"path": WORDS}), ("read", {})]
    reply = await caller.ask(target, Reply(WORDS, calls, "Hmm.", **delivery))
    assert (reply.outcome, reply.text, caller.shown(Text)) == ("tool_calls", WORDS, WORDS)
    assert [(call.name, call.args, call.error) for call in reply.calls] == [(*call, None) for call in calls]
    billed = caller.sim.requests[-1].usage
    assert (reply.usage.input, reply.usage.output) == (billed.input, billed.output)
    assert caller.stream.accepted
    assert caller.shown(Thinking) == "Hmm."


@pytest.mark.parametrize("target", [CLAUDE, GPT, CHAT, GEMINI, BEDROCK, model("DEEPSEEK:deepseek-flash")])
async def test_cached_tokens_are_counted_once(caller, target):
    reply = await caller.ask(target, Reply("Ok.", usage={"input": 1000, "cache_read": 9000, "output": 500}))
    assert reply.usage == Usage(1000, 9000, 0, 500)


@pytest.mark.parametrize("target", [CLAUDE, BEDROCK, model("OPENROUTER:anthropic/claude-sonnet-5")])
async def test_writes_for_an_hour_are_told_apart(caller, target):
    reply = await caller.ask(target, "Ok.", User("word " * 2000), cache="1h")
    assert reply.usage.cache_write_1h == reply.usage.cache_write > 2000


@pytest.mark.parametrize("target", [CLAUDE, GPT, BEDROCK, model("OPENROUTER:anthropic/claude-sonnet-5")])
async def test_a_one_shot_call_pays_for_no_cache_write(caller, target):
    reply = await caller.ask(target, "Ok.", User("word " * 2000), cache=None, system="", tools=())
    assert reply.usage.cache_write == 0


@pytest.mark.parametrize(
    ("usage", "output", "cost"),
    [
        ({"completion_tokens_details": {"reasoning_tokens": 501}}, 500, None),
        ({"total_tokens": 960, "cost_in_usd_ticks": 1176500}, 950, "0.00011765"),
        ({"cost": 0.01, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.2}}, 500, "0.21"),
        ({"cost": 0.2, "is_byok": False, "cost_details": {"upstream_inference_cost": 0.2}}, 500, "0.2"),
        ({"cost": -1}, 500, None),
    ],
)
async def test_output_and_reported_cost_in_the_chat_dialects(caller, usage, output, cost):
    usage = {"prompt_tokens": 10, "completion_tokens": 500, **usage}
    body = {"model": "vendor/x", "choices": [{"message": {"content": "Ok."}}], "usage": usage}
    reply = await caller.ask(CHAT, raw(body))
    assert (reply.usage.output, reply.reported_cost, reply.model) == (
        output,
        cost and Decimal(cost),
        "vendor/x",
    )


@pytest.mark.parametrize("cut", [True, False])
@pytest.mark.parametrize("target", [CLAUDE, GPT, CHAT, BEDROCK])
async def test_cut_off_arguments_run_nothing_and_do_not_poison_the_history(caller, target, cut):
    calls = [("read", {"path": "a"}), ("write", '{"path": "a.t')]
    reply = await caller.ask(target, Reply("", calls, "Hmm.", cut=cut))
    assert all("cut off" in call.error for call in reply.calls)
    assert reply.calls[1].args == {}
    results = [ToolResult(call.id, call.name, call.error, is_error=True) for call in reply.calls]
    await caller.ask(target, "Ok.", User("Go."), stored(reply), *results)
    assert caller.sim.rejections == []


async def test_a_repeated_call_counts_once_and_other_calls_get_ids_of_their_own(caller):
    def piece(id, args, index=0):
        return {"tool_calls": [{"index": index, "id": id, "function": {"name": "read", "arguments": args}}]}

    pieces = [
        piece("a", '{"n":1}'),
        piece("a", '{"n": 1}', 1),
        piece("a", '{"n":2}', 2),
        piece("b", {"n": 3}),
    ]
    reply = await caller.ask(CHAT, chat(*pieces, piece(None, '{"n":4}', None), piece(None, '{"n":5}', None)))
    assert [call.args["n"] for call in reply.calls] == [1, 2, 3, 4, 5]
    assert len({call.id for call in reply.calls}) == 5


async def test_surrogates_are_joined_or_replaced(caller):
    lone = {"tool_calls": [{"id": "a", "function": {"name": "read", "arguments": '{"path":"\\ud800"}'}}]}
    deltas = [{"reasoning_content": "\udc00"}, {"content": "\ud83d"}, {"content": "\ude42\ud800"}, lone]
    reply = await caller.ask(CHAT, chat(*deltas))
    assert (reply.text, reply.calls[0].args) == ("🙂\ufffd", {"path": "?"})
    await caller.ask(CHAT, "Ok.", User("Go \udc80."), stored(reply))
    assert "Go ?." in caller.sim.requests[-1].text


async def test_inline_thinking_is_not_the_answer(caller):
    reply = await caller.ask(CHAT, Reply("\n<think>Hmm.</think>\n\nA <think> tag.", chunk=3))
    assert (reply.text, caller.shown(Text), caller.shown(Thinking)) == (
        "A <think> tag.",
        "A <think> tag.",
        "Hmm.",
    )


@pytest.mark.parametrize("target", [CLAUDE, GPT, CHAT, GEMINI, BEDROCK])
@pytest.mark.parametrize("form", ["stop", "message", "prompt"])
async def test_a_refusal_keeps_its_usage_and_nothing_else(caller, target, form):
    reply = await caller.ask(target, refusal("bio", "No.", form=form, text="Sure", calls=[("read", {})]))
    assert (reply.outcome, reply.text, reply.calls, reply.native) == ("refusal", "", (), None)
    assert reply.usage.prompt > 0


@pytest.mark.parametrize(
    ("category", "text", "cost"), [("cyber", "", 0), (None, "", 0), ("bio", "", None), ("cyber", "Su", None)]
)
async def test_only_some_early_refusals_of_claude_are_free(caller, category, text, cost):
    reply = await caller.ask(CLAUDE, refusal(category, "No.", text=text))
    assert (reply.reported_cost, reply.refusal.category, reply.refusal.explanation) == (cost, category, "No.")


@pytest.mark.parametrize(
    ("step", "outcome"),
    [
        (error(400, "Flagged.", "bio_policy"), "refusal"),
        (error(400, "Flagged.", "cyber_policy"), "guardrail"),
        (error(403, "Flagged.", "misalignment_policy_violation"), "guardrail"),
        (Reply("So", error=error(400, "Flagged.", "misalignment_policy_violation")), "guardrail"),
    ],
)
async def test_a_policy_error_is_a_reply(caller, step, outcome):
    reply = await caller.ask(GPT, step)
    assert (reply.outcome, reply.refusal.explanation) == (outcome, "Flagged.")


@every_protocol
@pytest.mark.parametrize(
    "step", [Reply("word " * 200, chunk=5, drop=2500), Reply("Part", error=error(529, "Overloaded"))]
)
async def test_a_reply_that_breaks_off_is_a_failure_worth_retrying(caller, target, step):
    with pytest.raises(ProviderError) as caught:
        await caller.ask(target, step)
    assert (caught.value.fault, caller.stream.accepted) == ("transient", True)


@every_protocol
async def test_keep_alives_do_not_hide_a_stall(caller, connect, sim, target):
    work = {"WORK": {"protocol": "openai_chat", "base_url": sim.base_url("WORK")}}
    providers = connect(sim.env_for(*{target.provider} - {"WORK"}), stall_seconds=0.2, providers=work)
    sim.script(Reply("word " * 200, chunk=5, stall=2500, keep_alive=0.02))
    events = []
    with pytest.raises(ProviderError, match=r"Nothing arrived for 0\.2 seconds") as caught:
        await providers.send(target, request(), Stream(events.append))
    assert caught.value.fault == "transient"
    assert events[0].text.startswith("word")


@pytest.mark.parametrize("rounds", range(12))
async def test_a_cancellation_that_comes_together_with_data_is_not_lost(caller, rounds):
    caller.sim.script(Reply("word " * 200, chunk=5, stall=2500, keep_alive=0.005))
    sending = asyncio.create_task(caller.providers.send(CLAUDE, request(), Stream()))
    for _round in range(rounds):
        await asyncio.sleep(0.001 * (rounds > 5))
    time.sleep(0.03)  # data arrives while the loop cannot take it
    sending.cancel()
    await asyncio.wait([sending], timeout=2)
    assert sending.cancelled()


@pytest.mark.parametrize(
    ("status", "message", "code", "headers", "fault", "wait"),
    [
        (429, "Slow down.", None, {"retry-after": "2"}, "transient", 2),
        (429, "Slow down.", None, {"retry-after-ms": "1500", "retry-after": "2"}, "transient", 1.5),
        (429, "Slow down.", None, {"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}, "transient", 0),
        (429, "Slow down.", None, {"retry-after": "nan"}, "transient", None),
        (429, "Pay.", "insufficient_quota", {}, "quota", None),
        (400, "Your credit balance is too low", None, {}, "quota", None),
        (500, "Broken.", None, {"x-should-retry": "false"}, "invalid", None),
        (500, "tools param requires --jinja flag", None, {}, "no_tools", None),
        (400, "smol does not support tools", None, {}, "no_tools", None),
        (400, "prompt is too long: 9 tokens > 8 maximum", None, {}, "overflow", None),
        (400, "Prompt exceeds max length", "1261", {}, "overflow", None),
        (400, "The block is bound to a different conversation", None, {}, "stale_reasoning", None),
        (400, "API key not valid.", None, {}, "auth", None),
        (400, "Model not found: x", None, {}, "unknown_model", None),
        (400, "Bad temperature.", None, {}, "invalid", None),
    ],
)
async def test_errors_are_classified(caller, status, message, code, headers, fault, wait):
    with pytest.raises(ProviderError, match=f"WORK \\(HTTP {status}\\)") as caught:
        await caller.ask(
            CHAT, raw({"error": {"message": message, "code": code}}, status=status, headers=headers)
        )
    assert (caught.value.fault, caught.value.retry_after, caller.stream.accepted) == (fault, wait, False)


async def test_an_error_names_the_fix_and_never_the_key(caller):
    key = caller.sim.env["OPENAI_API_KEY"]
    with pytest.raises(ProviderError) as caught:
        await caller.ask(GPT, error(401, f"Incorrect API key provided: {key}\x1b[2J"))
    assert "check OPENAI_API_KEY" in str(caught.value)
    assert key not in str(caught.value)
    assert "\x1b" not in str(caught.value)


async def test_a_reply_past_the_limit_is_refused(caller):
    with pytest.raises(ProviderError, match="32 MiB"):
        await caller.ask(CHAT, chat(*[{"content": "x" * (1 << 20)}] * 33))


LIMITS = ["max_tokens", "max_output_tokens", "max_tokens", "generationConfig.maxOutputTokens"]
LIMITS += ["inferenceConfig.maxTokens", "options.num_predict"]


@pytest.mark.parametrize(("target", "field"), list(zip(NATIVE.values(), LIMITS, strict=True)), ids=NATIVE)
async def test_a_stated_output_limit_is_always_sent_and_a_guess_only_where_it_must_be(caller, target, field):
    await caller.ask(target, max_tokens=700)
    assert dig(caller.body, field) == 700
    await caller.ask(target)
    assert dig(caller.body, field) == (32_000 if target in (CLAUDE, BEDROCK) else None)


def test_the_usual_output_limit_fits_the_model():
    assert output_limit(replace(CHAT, max_output=8192), request()) == 8192
    assert output_limit(replace(CHAT, max_output=8192), request(max_tokens=9000)) == 8192
    assert output_limit(replace(CHAT, context_window=8000, max_output=8000), request()) == 2000


@pytest.mark.parametrize(
    ("target", "effort", "field", "value"),
    [
        (CLAUDE, "xhigh", "output_config.effort", "xhigh"),
        (model("CLAUDEAI:claude-haiku-4-5-20251001"), "medium", "thinking.budget_tokens", 4096),
        (model("CLAUDEAI:claude-haiku-4-5-20251001"), None, "thinking", None),
        (model("CLAUDEAI:claude-opus-4-6", ADAPTIVE), "xhigh", "output_config.effort", "high"),
        (BEDROCK, "low", "additionalModelRequestFields.output_config.effort", "low"),
        (GPT, "max", "reasoning.effort", "max"),
        (model("OPENAI:o3"), "max", "reasoning.effort", "high"),
        (model("OPENAI:gpt-4o-mini", ("tools",)), "high", "reasoning", None),
        (GEMINI, "max", "generationConfig.thinkingConfig.thinkingLevel", "HIGH"),
        (model("GOOGLEAI:gemini-2.5-pro"), "low", "generationConfig.thinkingConfig.thinkingBudget", 1024),
        (model("OPENROUTER:openai/gpt-5.6-terra"), "low", "reasoning.effort", "low"),
        (model("MOONSHOT:kimi-k3.1-pro"), "medium", "reasoning_effort", "low"),
        (OLLAMA, "low", "think", "low"),
    ],
)
async def test_effort_is_put_in_the_models_own_terms(caller, target, effort, field, value):
    caller.sim.served[target.provider].append(target.id)
    await caller.ask(target, effort=effort)
    assert dig(caller.body, field) == value


async def test_ollamas_window_grows_with_the_prompt_and_never_shrinks(caller):
    windows = []
    for words in (10, 12_000, 10):
        await caller.ask(replace(OLLAMA, context_window=131_072), "Ok.", User("word " * words))
        windows.append(caller.body["options"]["num_ctx"])
    assert (windows, caller.body["truncate"]) == ([16_384, 32_768, 32_768], False)


async def test_copilot_is_told_who_began_a_request(caller):
    target = model("COPILOT:claude-sonnet-5", ADAPTIVE)
    await caller.ask(target)
    await caller.ask(target, "Ok.", User("Go."), Assistant("", (ToolCall("a", "read", {}),)))
    seen = [(sent.protocol, sent.headers["x-initiator"]) for sent in caller.sim.requests]
    assert seen == [("anthropic", "user"), ("anthropic", "agent")]
    assert caller.sim.requests[0].headers["user-agent"].startswith("gearshift/")


async def test_stackspot_reuses_its_token_and_renews_it_once_it_is_turned_down(caller):
    for seconds in (0, 0, 100_000):
        caller.sim.advance(seconds)
        reply = await caller.ask(TEXT_ONLY["stackspot"], Reply("Ok.", usage={"input": 90, "output": 4}))
        assert (reply.text, reply.usage) == ("Ok.", Usage(90, output=4))
    assert len(caller.sim.lookups) == 2


async def test_bedrock_signs_with_a_profile_when_there_is_no_bearer_token(sim, connect, tmp_path):
    (tmp_path / ".aws").mkdir()
    (tmp_path / ".aws/credentials").write_text(
        "[default]\naws_access_key_id=AKIDTEST\naws_secret_access_key=s\n"
    )
    (tmp_path / ".aws/config").write_text("[default]\nregion=eu-west-1\n")
    providers = connect(
        {"HOME": str(tmp_path), "BEDROCK_BASE_URL": sim.base_url("BEDROCK"), **sim.env_for("OLLAMA")}
    )
    assert not providers.configured(providers.all["BEDROCK"])
    await providers.detect()
    assert providers.credential_source(providers.all["BEDROCK"]) == "AWS shared-credentials-file"
    await providers.send(BEDROCK, request(), Stream())
    assert sim.requests[0].headers["authorization"].startswith("AWS4-HMAC-SHA256 Credential=AKIDTEST/")
    assert "/eu-west-1/bedrock/" in sim.requests[0].headers["authorization"]


def check_typed(kind, body):
    """Validate against an SDK's request type. Its iterables are checked only as they are read."""
    from pydantic import TypeAdapter

    def drained(value):
        if isinstance(value, dict):
            return {key: drained(item) for key, item in value.items()}
        return (
            [drained(item) for item in value]
            if hasattr(value, "__next__") or isinstance(value, list)
            else value
        )

    adapter = TypeAdapter(kind)
    assert drained(adapter.validate_python(body)) == body  # an unknown field would have been dropped


def check_anthropic(body):
    from anthropic.types.message_create_params import MessageCreateParamsStreaming

    check_typed(MessageCreateParamsStreaming, body)


def check_openai_responses(body):
    from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

    check_typed(ResponseCreateParamsStreaming, body)


def check_openai_chat(body):
    from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming

    for message in body["messages"]:
        message.pop("reasoning_content", None)  # a dialect's own field, echoed only to a server that sent it
    check_typed(CompletionCreateParamsStreaming, body)


def check_gemini(body):
    from google.genai import types

    kinds = {"contents": types.Content, "systemInstruction": types.Content, "tools": types.Tool}
    for key, value in body.items():
        for item in value if isinstance(value, list) else [value]:
            (kinds | {"generationConfig": types.GenerationConfig})[key].model_validate(item)


def check_bedrock(body):
    from botocore.session import Session
    from botocore.validate import validate_parameters

    shape = Session().get_service_model("bedrock-runtime").operation_model("ConverseStream").input_shape
    validate_parameters({"modelId": BEDROCK.id, **body}, shape)


def check_ollama(body):
    from ollama._types import ChatRequest, Message

    ChatRequest.model_validate(body)
    for message in body["messages"]:
        Message.model_validate(
            message | {"images": [{"value": image} for image in message.get("images", ())]}
        )


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")
@pytest.mark.parametrize("protocol", NATIVE)
async def test_what_is_sent_fits_the_vendors_request_type(caller, protocol):
    target = NATIVE[protocol]
    reply = await caller.ask(target, Reply("Looking.", [("read", {"path": "a"}), ("read", {})], "Hmm."))
    history = [User("Go."), stored(reply), ToolResult(reply.calls[0].id, "read", "A.", images=(PNG,))]
    history += [User("Note.", "note"), Assistant("Mine.", (ToolCall("f:1", "read", {}),))]
    await caller.ask(target, "Ok.", *history, effort="high", max_tokens=5000, cache="1h")
    globals()[f"check_{protocol}"](caller.body)


async def test_a_cancelled_call_leaves_what_had_arrived(caller):
    caller.sim.script(Reply("word " * 400, chunk=50, stall=-400))
    began = asyncio.Event()
    stream = Stream(lambda _: began.set())
    attempt = asyncio.create_task(caller.providers.send(CLAUDE, request(), stream))
    await began.wait()
    attempt.cancel()
    with pytest.raises(asyncio.CancelledError):
        await attempt
    assert (stream.accepted, stream.model) == (True, CLAUDE.id)
    assert stream.chars > 0
    assert stream.usage.prompt > 0


async def test_text_denser_than_ollamas_window_is_tried_again_in_a_larger_one(caller):
    faults, windows = [], []
    for _ in range(2):
        with pytest.raises(ProviderError) as caught:
            await caller.ask(
                replace(OLLAMA, context_window=32_768),
                error(400, "the input length exceeds the context length"),
                User("1" * 20_000),
            )
        faults.append(caught.value.fault)
        windows.append(caller.body["options"]["num_ctx"])
    assert (faults, windows) == (["transient", "overflow"], [16_384, 32_768])


async def test_openrouters_reasoning_fragments_go_back_joined(caller):
    target = model("OPENROUTER:openai/gpt-5.6-terra")
    detail = {"type": "reasoning.text", "index": 0}
    pieces = [detail | {"text": "One "}, detail | {"text": "two."}, detail | {"signature": "s"}]
    reply = await caller.ask(target, chat(*({"reasoning_details": [p]} for p in pieces), {"content": "Hi."}))
    assert reply.native.blocks == [{"reasoning_details": [detail | {"text": "One two.", "signature": "s"}]}]


UNSPLIT = [
    (
        CLAUDE,
        {
            "type": "message",
            "content": [],
            "stop_reason": "end_turn",
            "usage": {"cache_creation_input_tokens": 900},
        },
    ),
    (
        BEDROCK,
        {
            "output": {"message": {"content": []}},
            "stopReason": "end_turn",
            "usage": {"cacheWriteInputTokens": 900},
        },
    ),
]


@pytest.mark.parametrize(("target", "body"), UNSPLIT)
@pytest.mark.parametrize(("ttl", "for_an_hour"), [("5m", 0), ("1h", 900)])
async def test_writes_that_a_gateway_does_not_split_last_as_long_as_was_asked(
    caller, target, body, ttl, for_an_hour
):
    reply = await caller.ask(target, raw(body), cache=ttl)
    assert (reply.usage.cache_write, reply.usage.cache_write_1h) == (900, for_an_hour)


@pytest.mark.parametrize("delivery", [{}, {"split": 1}], ids=["whole", "bytewise"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"], ids=["LF", "CRLF", "CR"])
async def test_a_stream_may_take_any_form_that_the_standard_allows(caller, end, delivery):
    lines = [
        *('\ufeffdata:{"choices": [{"delta":', 'data: {"content": "One "}}]}', ""),
        *(": comment", "event: ping", "data: still here", ""),
        *('data: {"choices": [{"delta": {"content": "two."}, "finish_reason": "stop"}]}', ""),
    ]
    assert (await caller.ask(CHAT, raw(end.join(lines).encode(), **delivery))).text == "One two."
