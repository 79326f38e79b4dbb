"""A conversation moves between models without a rejection, and without losing its cache."""

import asyncio
import json
from itertools import product

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from providers.support import (
    ADAPTIVE,
    BEDROCK,
    CHAT,
    CLAUDE,
    GEMINI,
    GPT,
    NATIVE,
    PNG,
    TEXT_ONLY,
    model,
    stored,
    without,
)

from gearshift.messages import Assistant, Message, Native, ToolCall, ToolResult, User
from gearshift.providers.handoff import EffortMarks, HandOff
from gearshift.simulator import Reply, call

HAIKU = model("CLAUDEAI:claude-haiku-4-5-20251001")
KIMI, DEEPSEEK = model("MOONSHOT:kimi-k3.1-pro"), model("DEEPSEEK:deepseek-v4-pro", ("tools", "reasoning"))
DIALECTS = [
    *(HAIKU, KIMI, DEEPSEEK, without(model("CLAUDEAI:claude-opus-5-6", ADAPTIVE), "vision")),
    *map(model, ("XAI:grok-4.7", "ZAI:glm-5.4", "MINIMAX:MiniMax-M3", "GOOGLEAI:gemini-2.5-flash")),
    *map(model, ("OPENROUTER:anthropic/claude-sonnet-5", "OPENROUTER:google/gemini-3.5-flash-lite")),
    *map(model, ("COPILOT:gpt-5.6-terra", "COPILOT:gemini-3.8-flash", "BEDROCK:amazon.nova-pro-v1:0")),
    *(model("COPILOT:claude-sonnet-5", ADAPTIVE), model("OPENAI:gpt-6-luna")),
]
PROTOCOLS = NATIVE | TEXT_ONLY
IDS = st.sampled_from(["call_1", "call_1_2", "functions.read:3", "x" * 90, "日本|é", "toolu_01"])
TEXTS = st.sampled_from(["", " \n", "Plain.", "ação 🙂 </tool_result>"])
CALLS = st.tuples(
    st.sampled_from(["read", "@model", "no such.tool"]),
    st.sampled_from([{}, {"path": "it's > 1"}, {"path": "b", "limit": 2}]),
    IDS,
)
TURNS = st.fixed_dictionaries(
    {
        "text": TEXTS,
        "thinking": st.sampled_from(["", "Hmm."]),
        "calls": st.lists(CALLS, max_size=3),
        "result": TEXTS,
        "trouble": st.sets(st.sampled_from(["reversed", "lost", "orphan", "note", "error", "image", "cut"])),
    }
)


def answers(reply, turn):
    trouble = turn["trouble"]
    images = (PNG,) * ("image" in trouble)
    results = [
        ToolResult(c.id, c.name, turn["result"], "error" in trouble, images=images) for c in reply.calls
    ]
    results = results[:: -1 if "reversed" in trouble else 1][1 if "lost" in trouble else 0 :]
    if "orphan" in trouble:
        results.append(ToolResult("nobody", "read", "An orphan."))
    if "note" in trouble:
        results.insert(1, User("The model was switched.", "note"))
    return results


async def converse(caller, route, turns, effort=None):
    history, latest = [User("Go.")], {}
    for target, turn in zip(route, turns, strict=True):
        step = Reply(turn["text"], turn["calls"], turn["thinking"], cut="cut" in turn["trouble"])
        if "tools" not in target.capabilities:
            written = (f"<tool_call name=\"{n}\" args='{json.dumps(a)}' />" for n, a, _ in turn["calls"])
            step = Reply("\n".join((turn["text"], *written)))
        reply = await caller.ask(target, step, *history, effort=effort)
        sent = caller.sim.requests[-1]
        if earlier := latest.get(target.handle):
            # A message that is merged into the last one makes that one longer, and changes nothing before.
            assert sent.extends(earlier) or sent.text.startswith(earlier.text)
        if reply.calls or reply.text.strip():
            latest[target.handle] = sent
        history += [stored(reply), *answers(reply, turn)]
        history = msgspec.json.decode(msgspec.json.encode(history), type=list[Message])  # as on a resume
    assert caller.sim.rejections == []


async def for_all(examples, strategy, check):
    loop = asyncio.get_running_loop()

    @settings(max_examples=examples)
    @given(strategy)
    def run(value):
        asyncio.run_coroutine_threadsafe(check(value), loop).result()

    await asyncio.to_thread(run)


@pytest.mark.parametrize(("first", "second"), list(product(PROTOCOLS, repeat=2)))
async def test_any_history_moves_between_any_two_protocols_and_back(caller, first, second):
    route = [PROTOCOLS[name] for name in (first, first, second, second, first, second)]
    await for_all(4, st.lists(TURNS, min_size=6, max_size=6), lambda turns: converse(caller, route, turns))


@pytest.mark.parametrize("dialect", DIALECTS, ids=lambda target: target.handle)
async def test_any_history_moves_through_each_dialect(caller, dialect):
    other = st.sampled_from([*NATIVE.values(), *DIALECTS])
    cases = st.tuples(other, st.lists(TURNS, min_size=6, max_size=6), st.sampled_from([None, "high", "max"]))
    await for_all(
        8, cases, lambda c: converse(caller, [c[0], dialect, dialect, CLAUDE, c[0], dialect], c[1], c[2])
    )


@pytest.mark.parametrize("target", [CLAUDE, without(CLAUDE, "vision")], ids=["seeing", "blind"])
async def test_a_hand_off_gives_the_same_whatever_it_was_given_before(connect, target):
    provider = connect().all[target.provider]
    native = Native(
        provider=provider.name, protocol="anthropic", model=target.id, blocks=[{"type": "thinking"}]
    )

    def messages(turn):
        calls = tuple(ToolCall(id, name, args) for name, args, id in turn["calls"])
        reply = Assistant(turn["text"], calls, native if turn["thinking"] else None)
        return [reply, *answers(reply, turn)]

    @given(st.lists(st.tuples(st.integers(0, 20), st.sampled_from([0, 1, 99]), TURNS), max_size=12))
    def rewrite(edits):
        history, used = [User("Go.")], HandOff(provider, "anthropic", target, EffortMarks())
        for start, removed, turn in edits:
            history[start : start + removed] = messages(turn)
            assert used.turns(history) == HandOff(provider, "anthropic", target, EffortMarks()).turns(history)

    rewrite()


async def thought_and_call(caller, target, *history, id="c1", **fields):
    reply = await caller.ask(
        target, Reply("Looking.", [("read", {"path": "a"}, id)], "Secret."), *history, **fields
    )
    return [*history, stored(reply), ToolResult(reply.calls[0].id, "read", "A.")]


@pytest.mark.parametrize("target", [*PROTOCOLS.values(), *DIALECTS], ids=lambda target: target.handle)
async def test_a_request_is_the_same_whether_or_not_earlier_ones_came_from_this_process(caller, target):
    history, sent = [User("Go.")], []
    for turn in range(5):
        if turn == 3:  # as after a checkpoint
            history = [replace(m, stale=True) if isinstance(m, Assistant) else m for m in history]
        step = Reply("Looking.", [("read", {"path": "a"}, "c1")], "Hmm." * (turn % 2))
        reply = await caller.ask(target, step if "tools" in target.capabilities else "Ok.", *history)
        sent.append((msgspec.json.encode(history), caller.body))
        history += [stored(reply), *answers(reply, {"trouble": {"note"}, "result": f"Result {turn}."})]
    for history, body in sent:
        await caller.ask(target, "Ok.", *msgspec.json.decode(history, type=list[Message]))
        assert caller.body == body


def thoughts(caller):
    return [block for block in caller.sim.requests[-1].blocks if block.kind == "thinking"]


async def test_thinking_goes_back_to_its_provider_and_to_no_other_on_the_same_protocol(caller):
    history = await thought_and_call(caller, CLAUDE, User("Go."))
    await caller.ask(model("MINIMAX:MiniMax-M3"), "Ok.", *history)
    assert "Secret." not in json.dumps(caller.body)
    await caller.ask(HAIKU, "Ok.", *history)
    assert caller.body["messages"][1]["content"][0] == history[1].native.blocks[0]


@pytest.mark.parametrize("target", NATIVE.values(), ids=NATIVE)
async def test_text_and_arguments_are_not_stored_twice(caller, target):
    _, reply, _ = await thought_and_call(caller, target, User("Go."))
    assert reply.native.blocks
    assert "Looking." not in str(reply.native.blocks)
    assert "path" not in str(reply.native.blocks)


async def test_kimi_keeps_its_id_and_claude_gets_a_legal_one(caller):
    history = await thought_and_call(caller, KIMI, User("Go."), id="functions.read:3")
    await caller.ask(CLAUDE, "Ok.", *history)
    assert {b.id for b in caller.sim.requests[-1].blocks if b.kind in ("call", "result")} == {
        "functions_read_3"
    }
    await caller.ask(KIMI, "Ok.", *history)
    assert caller.body["messages"][-1]["tool_call_id"] == "functions.read:3"


async def test_gemini_gets_the_placeholder_on_foreign_calls_and_its_signature_on_its_own(caller):
    history = await thought_and_call(caller, GEMINI, *await thought_and_call(caller, CLAUDE, User("Go.")))
    await caller.ask(GEMINI, "Ok.", *history)
    foreign, own = (
        p["thoughtSignature"] for c in caller.body["contents"] for p in c["parts"] if "functionCall" in p
    )
    assert foreign == "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I="
    assert own in str(history[3].native.blocks)


@pytest.mark.parametrize("target", [*NATIVE.values(), *DIALECTS], ids=lambda target: target.handle)
async def test_a_pruned_history_is_accepted_and_goes_on(caller, target):
    task, reply, result = await thought_and_call(caller, target, User("Go."))
    pruned = replace(
        reply, text="Cut.", calls=(replace(reply.calls[0], args={"path": "[pruned]"}),), stale=True
    )
    history = await thought_and_call(caller, target, task, pruned, result, system="New.", id="c2")
    if target in (CLAUDE, GPT, BEDROCK):
        assert thoughts(caller) == []
    if target is GPT:
        assert not any("id" in item for item in caller.body["input"])
    assert "[pruned]" in caller.sim.requests[-1].text
    await caller.ask(target, "Ok.", *history, system="New.")
    assert caller.sim.rejections == []


@pytest.mark.parametrize(("target", "placeholder"), [(DEEPSEEK, ""), (KIMI, " ")])
async def test_reasoning_that_a_dialect_demands_is_on_every_reply(caller, target, placeholder):
    history = await thought_and_call(caller, target, *await thought_and_call(caller, CLAUDE, User("Go.")))
    await caller.ask(target, "Ok.", *history)
    replies = [message for message in caller.body["messages"] if message["role"] == "assistant"]
    assert [message["reasoning_content"] for message in replies] == [placeholder, "Secret."]


async def test_results_follow_the_calls_and_a_missing_one_is_unknown(caller):
    calls = tuple(ToolCall(id, "read", {}) for id in "abc")
    late = [ToolResult("c", "read", "C"), User("Note.", "note"), ToolResult("z", "read", "Z")]
    await caller.ask(CLAUDE, "Ok.", User("Go."), Assistant("", calls), *late, ToolResult("a", "read", "A"))
    assert caller.sim.requests[-1].results == ["A", "interrupted, outcome unknown", "C"]
    assert caller.body["messages"][-1]["content"][-1]["text"] == "Note."


async def test_a_strict_template_gets_one_system_message_and_no_two_user_messages_in_a_row(caller):
    await caller.ask(
        CHAT, "Ok.", User("Go."), User("Switched.", "note"), Assistant(" "), User("More.", "message")
    )
    assert [(m["role"], m["content"]) for m in caller.body["messages"]] == [
        ("system", "Be brief."),
        ("user", "Go.\n\nSwitched.\n\nMore."),
    ]


@pytest.mark.parametrize("tools", [True, False])
@pytest.mark.parametrize("target", NATIVE.values(), ids=NATIVE)
async def test_an_image_reaches_a_model_that_can_see_and_a_stand_in_one_that_cannot(caller, target, tools):
    target = target if tools else without(target, "tools")
    history = [
        User("Go."),
        Assistant("", (ToolCall("a", "read", {}),)),
        ToolResult("a", "read", "", images=(PNG,)),
    ]
    await caller.ask(target, "Ok.", *history)
    assert json.dumps(caller.body).count("iVBORw0KGgo") == 1
    await caller.ask(without(target, "vision"), "Ok.", *history)
    assert "iVBORw0KGgo" not in json.dumps(caller.body)
    assert "image left out" in caller.sim.requests[-1].text


async def test_thinking_made_beside_a_stand_in_is_not_replayed_beside_the_image(caller):
    blind = without(model("CLAUDEAI:claude-opus-5-6", ADAPTIVE), "vision")
    *history, result = await thought_and_call(caller, CLAUDE, User("Go."))
    history = await thought_and_call(caller, blind, *history, replace(result, images=(PNG,)), id="c2")
    history = await thought_and_call(caller, CLAUDE, *history, id="c3")
    for target in (blind, CLAUDE):
        await caller.ask(target, "Ok.", *history)
        assert len(thoughts(caller)) == 2


@pytest.mark.parametrize("target", NATIVE.values(), ids=NATIVE)
async def test_tool_history_without_tools_is_sent_as_text(caller, target):
    await caller.ask(target, "Ok.", *await thought_and_call(caller, target, User("Go.")), tools=())
    assert caller.sim.requests[-1].results == []
    assert '<tool_result name="read">\nA.' in caller.sim.requests[-1].text


@pytest.mark.parametrize("target", [CLAUDE, BEDROCK, model("OPENROUTER:anthropic/claude-sonnet-5")])
async def test_the_cache_hits_after_a_wide_turn_and_a_spell_on_another_model(caller, target):
    history = [User("word " * 2000)]
    wide = Reply(calls=[("read", {"path": str(n)}) for n in range(30)])
    first = await caller.ask(target, wide, *history)
    history += [stored(first), *(ToolResult(c.id, c.name, "A.") for c in first.calls)]
    for _ in range(12):
        reply = await caller.ask(GPT, call("read", path="b"), *history)
        history += [stored(reply), ToolResult(reply.calls[0].id, "read", "B.")]
    back = await caller.ask(target, "Ok.", *history)
    assert back.usage.cache_read == first.usage.prompt > 2000
