import base64
import re
from itertools import pairwise

import pytest
import time_machine
from hypothesis import given, settings
from hypothesis import strategies as st
from workbench import FABLE, GEMINI, GPT, HAIKU, OPUS, SONNET, use, words

from gearshift.agent.context.history import History, size
from gearshift.agent.context.pruning import Pruner
from gearshift.messages import Assistant, ToolCall, ToolResult, Usage, User
from gearshift.simulator import Reply, call, error, refusal
from gearshift.store.database import Store
from gearshift.store.entries import Checkpoint, Prefix, Turn
from gearshift.store.log import SessionLog
from gearshift.store.outputs import Outputs

PICTURE = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
)
STUB = r"\[pruned: (output:\d+)\]"


def reads(bench, turns, size=1000, tag="f", **reply):
    names = [f"{tag}{n:03}" for n in range(turns)]
    for name in names:
        bench.file(name, words(size, name))
    return [Reply(calls=[("read", {"path": name})], **reply) for name in names]


def ripe(bench):
    """Turns after which a pruning is overdue, whatever the prices: much old text, and little that is new."""
    return [*reads(bench, 4, 30_000, "big"), *reads(bench, 16, 250)]


def prunings(requests):
    return [n for n, (a, b) in enumerate(pairwise(requests), 1) if not b.extends(a)]


def stubs(request):
    return re.findall(STUB, request.text)


@pytest.fixture
def pause(bench):
    with time_machine.travel(1_799_000_000, tick=False) as clock:

        def wait(seconds):
            clock.shift(seconds)
            bench.sim.advance(seconds)

        yield wait


async def test_everything_pruned_is_readable_by_its_name(bench):
    content, command = words(3000, "written"), "true " + "x" * 1500
    bench.file("a.png", PICTURE)
    early = [call("write", path="a.txt", content=content), call("shell", command=command)]
    bench.script(*early, call("read", path="a.png"), *ripe(bench))
    result = await bench.run()
    names = stubs(bench.requests[-1])
    assert "Pruned" in bench.notices()
    assert not [block for block in bench.requests[-1].blocks if block.kind == "image"]

    bench.script(Reply(calls=[("read", {"path": name}) for name in names[:4]]))
    await bench.run(resume=result.session)
    back = bench.requests[-1]
    assert back.results[-4:] == [content, command, "image/png, 67 bytes", words(30_000, "big000")]
    assert len([block for block in back.blocks if block.kind == "image"]) == 1


async def test_an_output_that_has_expired_is_kept_again_when_it_is_pruned(bench, pause):
    bench.script(*reads(bench, 12, 4000))
    session = (await bench.run()).session
    pause(40 * 86400)
    await bench.run()  # closing any session drops what has expired
    bench.script(lambda request: call("read", path=stubs(request)[0]))
    await bench.run(resume=session)
    assert bench.requests[-1].last == words(4000, "f000")


async def test_what_was_said_skills_and_the_latest_ten_turns_are_never_touched(bench):
    task, body, plan = words(2000, "task"), words(2000, "skill"), words(2000, "plan")
    bench.file(".agents/skills/tidy/SKILL.md", f"---\ndescription: Tidies.\n---\n{body}")
    loading = Reply(plan, [("skill", {"name": "tidy"}), ("@skill", {"name": "tidy"})])
    bench.script(loading, *reads(bench, 60, 3000))
    await bench.run(task)
    assert prunings(bench.requests)
    for request in bench.requests[1:]:
        assert all(text.strip() in request.text for text in (task, body, plan))
        assert not re.search(STUB, "".join(request.results[:2] + request.results[-10:]))


async def test_a_checkpoint_survives_a_resume_and_the_cache_with_it(bench):
    bench.script(*ripe(bench))
    session = (await bench.run()).session
    await bench.run(resume=session)
    before, after = bench.requests[-2:]
    assert stubs(after)
    assert after.extends(before)
    assert after.usage.cache_read == before.usage.prompt


async def test_a_resumed_session_prunes_when_an_unbroken_one_does(bench):
    steps = [step for n in range(8) for step in (*reads(bench, 10, 500 + 700 * n, f"t{n}-"), "Done.")]
    bench.script(*steps)
    async with bench.session() as session:
        for _ in range(8):
            await session.run("Go on.")
    unbroken = [request.text for request in bench.requests]
    assert len(prunings(bench.requests)) >= 2

    bench.sim.advance(1000)
    bench.script(*steps)
    resume = None
    for _ in range(8):
        resume = (await bench.run("Go on.", resume=resume)).session
    assert [request.text for request in bench.requests[len(unbroken) :]] == unbroken


@pytest.mark.parametrize(
    "model",
    [
        FABLE,
        HAIKU,
        GPT,
        GEMINI,
        "BEDROCK:global.anthropic.claude-sonnet-5",
        "OPENROUTER:anthropic/claude-sonnet-5",
        "DEEPSEEK:deepseek-v4-pro",
        "MOONSHOT:kimi-k3.1-pro",
        "OLLAMA:qwen2.5:14b",
        "WORK:big",
    ],
)
async def test_no_provider_rejects_a_pruned_history(bench, model):
    bench.env |= bench.sim.env_for("BEDROCK", "OPENROUTER", "DEEPSEEK", "MOONSHOT")
    write = Reply("Writing.", [("write", {"path": "a", "content": words(2000)})], "First the file.")
    bench.script(write, *reads(bench, 3, 28_000, "big"), *reads(bench, 24, 100, thinking="One more."))
    assert (await bench.run(model=model)).status == "done"
    assert len(stubs(bench.requests[-1])) >= 3


@pytest.mark.parametrize(
    "model", [SONNET, GPT, "BEDROCK:global.anthropic.claude-sonnet-5", "OPENROUTER:anthropic/claude-sonnet-5"]
)
async def test_a_later_pruning_reads_the_part_already_pruned_from_the_cache(bench, model):
    bench.env |= bench.sim.env_for("BEDROCK", "OPENROUTER")
    said = {"text": words(600, "said"), "thinking": "Next."}
    bench.script(
        *(
            s
            for n in range(3)
            for s in (*reads(bench, 3, 30_000, f"b{n}"), *reads(bench, 21, 9, f"s{n}", **said))
        )
    )
    await bench.run(words(4000), model)
    kept = [bench.requests[n].usage.cache_read for n in prunings(bench.requests)]
    assert len(kept) >= 3
    assert all(later > earlier for earlier, later in pairwise(kept))
    assert kept[-1] > 4000


async def test_dearer_rewrites_are_bought_later(bench):
    first = {}
    for model in (OPUS, FABLE):
        bench.requests.clear()
        bench.script(*reads(bench, 2, 30_000, "big"), *reads(bench, 50, 500))
        await bench.run(model=model)
        first[model] = prunings(bench.requests)[0]
    assert 11 < first[OPUS] < first[FABLE] - 5


@pytest.mark.parametrize(
    ("model", "seconds", "prunes"),
    [(SONNET, 200, False), (SONNET, 400, True), (GPT, 400, False), (GPT, 2000, True)],
)
async def test_a_lapsed_cache_is_a_free_moment(bench, pause, model, seconds, prunes):
    bench.script(*reads(bench, 16, 3000))
    session = (await bench.run(model=model)).session
    pause(seconds)
    await bench.run(resume=session)
    assert prunings(bench.requests) == [17] * prunes
    assert bool(bench.requests[-1].usage.cache_read) != prunes


@pytest.mark.parametrize(
    ("home", "target", "prunes"),
    [(SONNET, OPUS, True), (OPUS, HAIKU, False), (OPUS, "OLLAMA:qwen2.5:14b", False)],
)
async def test_a_switch_is_a_free_moment_unless_the_way_back_pays_for_it(bench, home, target, prunes):
    bench.script(*reads(bench, 26, 1500), use(target))
    await bench.run(model=home)
    assert not stubs(bench.requests[-2])
    assert bool(stubs(bench.requests[-1])) == prunes


@pytest.mark.parametrize("failure", [refusal("cyber"), error(402, "No credit is left.")])
async def test_a_one_turn_fallback_never_prunes(bench, failure):
    bench.config(f'[routing]\nrefusal_fallback = "{FABLE}"\noutage_fallback = ["{FABLE}"]')
    bench.script(*reads(bench, 26, 1500), failure)
    await bench.run()
    assert bench.models()[-2:] == [SONNET, FABLE]
    assert not stubs(bench.requests[-1])


async def test_without_a_cache_discount_pruning_still_comes_in_batches(bench):
    bench.config('[models."WORK:big"]\ninput_usd_per_1m = 3.0\noutput_usd_per_1m = 15.0')
    bench.script(*reads(bench, 45, 2000))
    await bench.run(model="WORK:big")
    turns = prunings(bench.requests)
    assert [b - a for a, b in pairwise(turns)] == [10] * 3


async def test_a_cache_that_never_hits_is_not_spared(bench):
    bench.script(*reads(bench, 16, 3000, usage={"input": 9000, "cache_read": 0, "cache_write": 0}))
    await bench.run()
    assert prunings(bench.requests)


async def test_pruning_keeps_a_conversation_below_a_price_step(bench):
    bench.script(*reads(bench, 22, 22_000))
    await bench.run(model="claude-haiku-5-5")
    assert 90_000 < max(request.usage.prompt for request in bench.requests) <= 100_000


async def test_a_prompt_is_not_pruned_to_below_the_size_that_is_cached(bench):
    bench.script(*reads(bench, 45, 600))
    await bench.run(model=HAIKU)
    assert not prunings(bench.requests)
    assert bench.requests[-1].usage.cache_read


async def test_a_thinking_budget_is_not_given_up_for_a_pruning(bench):
    bench.script(*ripe(bench))
    session = (await bench.run(model=HAIKU, flags={"effort": "high"})).session
    assert not prunings(bench.requests)
    await bench.run(resume=session, flags={"effort": "high"})
    assert stubs(bench.requests[-1])
    assert all(request.body["thinking"]["type"] == "enabled" for request in bench.requests)


async def test_pruning_can_be_turned_off(bench):
    bench.config("[routing]\nprune = false")
    bench.script(*ripe(bench))
    await bench.run()
    assert not prunings(bench.requests)


async def test_a_stub_that_the_model_copies_back_is_never_written_or_run(bench):
    content = words(3000, "written")

    def copy(request):
        short = content[:48] + re.search(STUB, request.text)[0]
        calls = [
            ("write", {"path": "a.txt", "content": short}),
            ("write", {"path": "a.txt", "content": f"{short}\nand one more line\n"}),
            ("write", {"path": "a.txt", "content": "made up[pruned: output:999]\n"}),
            ("edit", {"path": "a.txt", "old": "written line 000001", "new": short}),
            ("shell", {"command": "echo > a.txt #[pruned: output:1]"}),
            ("write", {"path": "b.md", "content": "A stub reads [pruned: output:1], on one line."}),
        ]
        return Reply(calls=calls)

    bench.script(call("write", path="a.txt", content=content), *ripe(bench), copy)
    await bench.run()
    assert [text[:8] for text in bench.requests[-1].results[-6:]] == ["Not run:"] * 5 + ["Created."]
    assert (bench.work / "a.txt").read_text() == content


@settings(max_examples=30)
@given(st.lists(st.one_of(st.integers(0, 900), st.sampled_from(["prune", "prefix", "compact"])), max_size=40))
def test_any_history_loads_as_it_was_and_knows_its_size(tmp_path_factory, steps):
    store = Store(tmp_path_factory.mktemp("store"))
    log = SessionLog.create(store, tmp_path_factory.getbasetemp())
    history, outputs = History(log), Outputs(store, log.id)
    pruner = Pruner(history, outputs, "5m")
    for step in [*[500] * 11, *steps]:
        if isinstance(step, int):
            args = {"edits": [{"new": "n" * step}], "count": 1}
            history.append(Turn(Assistant("", (ToolCall("c", "t", args),)), "m", 0, Usage()))
            history.append(ToolResult("c", "t", "o" * step))
        elif step == "prune" and pruner.backlog().saving:
            pruner.prune()
            assert pruner.backlog().saving == 0
        elif step == "prefix":
            history.append(Checkpoint("prefix", Prefix()))
        elif step == "compact":
            start = history.numbers[history.turns[len(history.turns) // 2]]
            history.append(Checkpoint("compaction", start=start, head=(User("so far", "summary"),)))
    loaded = History(log)
    assert (loaded.messages, loaded.chars) == (history.messages, history.chars)
    assert Pruner(loaded, outputs, "5m").backlog() == pruner.backlog()
    assert history.chars == sum(map(size, history.messages)) + len("[]") * ("prefix" in steps)
    log.close()
    store.close()


async def test_a_pruned_read_of_a_file_names_its_path(bench):
    bench.script(*ripe(bench))
    await bench.run()
    assert "[pruned: output:1] (file: big000)" in bench.requests[-1].results


async def test_only_an_agent_that_can_delegate_is_told_to_on_a_cut_output(bench):
    flood = call("shell", command="seq 20000")
    bench.script(flood, call("model", cmd="task", model=SONNET, prompt="Count."), flood, "Counted.")
    await bench.run()
    lead, worker = bench.requests[1].last, bench.requests[3].last
    assert ("cut from" in worker, "fast-cheap" in worker, "delegate it to fast-cheap" in lead) == (
        True,
        False,
        True,
    )


@pytest.mark.parametrize("tool", ["shell", "read"])
@pytest.mark.parametrize(
    ("size", "window", "is_whole"),
    [(50_000, 200_000, True), (52_000, 200_000, False), (50_000, 64_000, False)],
)
async def test_a_long_output_stays_whole_only_where_the_window_has_room(bench, tool, size, window, is_whole):
    bench.config(f'[models."CLAUDEAI:{SONNET}"]\ncontext_window = {window}')
    bench.file("long.txt", text := words(size))
    bench.script(call("read", path="long.txt") if tool == "read" else call("shell", command="cat long.txt"))
    await bench.run(model=SONNET)
    shown = bench.requests[-1].last
    assert (text.strip() in shown, "cut from" in shown) == (is_whole, not is_whole)


async def test_many_long_outputs_in_one_reply_do_not_fill_the_window(bench):
    bench.config(f'[models."CLAUDEAI:{SONNET}"]\ncontext_window = 160000')
    bench.file("long.txt", words(50_000))
    bench.script(Reply(calls=[("shell", {"command": f"cat long.txt #{n}"}) for n in range(14)]))
    result = await bench.run(model=SONNET)
    assert [row.via for row in result.calls] == ["session", "session"]
    assert result.calls[-1].prompt < 80_000
