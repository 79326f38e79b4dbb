import asyncio
import itertools
import json
import sqlite3
from contextlib import closing

import pytest
from workbench import HAIKU, SONNET, use, words

from gearshift import Session, events, read_only
from gearshift.errors import StoreError, UsageError
from gearshift.simulator import Reply, call, error


async def test_a_task_reads_edits_and_answers(bench):
    page = bench.file("a.py", "import old\n")
    bench.script(call("read", path="a.py"), call("edit", path="a.py", old="old", new="new"), "Migrated.")
    result = await bench.run()
    assert (result.status, result.text, result.files_changed) == ("done", "Migrated.", ("a.py",))
    assert page.read_text() == "import new\n"
    assert result.cost_usd == bench.sim.bill > 0
    assert isinstance(bench.events[0], events.Started)


async def test_a_users_function_is_a_tool(bench):
    @read_only
    def price_of(item: str, count: int = 1) -> int:
        """The price in cents."""
        return len(item) * count

    bench.script(call("price_of", item="plum", count=3))
    async with bench.session(tools=[price_of]) as session:
        await session.run("How much?")
    assert "price_of" in bench.requests[0].tools
    assert bench.requests[1].last == "12"


async def test_the_fixed_prompt_is_small_and_teaches_routing(bench):
    await bench.run("Hi")
    body = bench.requests[0].body
    assert len(events.to_json([body["system"], body["tools"], body["messages"]])) <= 5600
    for lesson in ("fast-cheap", "by reference", "change of phase", "tests", SONNET, "$2.00/$10.00"):
        assert lesson in str(body)


async def test_each_request_extends_the_last_also_after_a_resume_and_a_skill(bench):
    bench.file(".agents/skills/tidy/SKILL.md", "---\ndescription: Tidy.\n---\nSort by colour.")
    bench.script(Reply(thinking="Hm.", calls=[("search", {})]), "One.", call("skill", name="tidy"), "Two.")
    await bench.run()
    await bench.run("More.", resume=True)
    assert all(later.extends(earlier) for earlier, later in itertools.pairwise(bench.requests))
    assert "Sort by colour." in bench.requests[-1].last


async def test_instructions_join_the_prompt_from_the_root_down_and_follow_changes(bench):
    bench.file("CLAUDE.md", "\ufeffUse tabs.\r\n")
    bench.file("app/AGENTS.md", "Use plums.")
    bench.file("app/CLAUDE.md", "Never read.")
    bench.work /= "app"
    bench.script(Reply("One.", thinking="Bound to the first prompt."))
    await bench.run()
    system = bench.requests[0].system
    assert system.index("\nUse tabs.\n") < system.index("Use plums.")
    assert "Never read." not in system
    bench.file("AGENTS.md", "Use pears.")
    await bench.run(resume=True)
    assert "Use pears." in bench.requests[1].system
    assert "Bound to the first prompt." not in bench.requests[1].text


async def test_instructions_that_link_to_a_key_are_not_sent(bench):
    (bench.home / "id_rsa").write_text("PRIVATE")
    (bench.work / "AGENTS.md").symlink_to(bench.home / "id_rsa")
    result = await bench.run()
    assert (result.exit_status, bench.requests) == (2, [])
    assert "AGENTS.md" in result.error


async def test_a_key_that_the_user_pastes_is_masked(bench):
    key = bench.env["ANTHROPIC_API_KEY"]
    await bench.run(f"Why does {key} fail?", attachment=f"key={key}")
    assert key not in bench.requests[0].text
    assert key.encode() not in b"".join(path.read_bytes() for path in bench.home.glob("gearshift.db*"))


async def test_a_huge_attachment_is_cut_and_can_be_read_by_name(bench):
    bench.script(call("search", pattern="line 020000", path="output:1"))
    await bench.run(attachment=words(2_000_000))
    assert len(bench.requests[0].text) < 220_000
    assert "line 020000" not in bench.requests[0].text
    assert "line 020000" in bench.requests[1].last


async def test_the_turn_limit_stops_a_task_that_can_then_go_on(bench):
    numbers = itertools.count()
    bench.script(then=lambda request: call("shell", command=f"echo {next(numbers)}"))
    result = await bench.run(flags={"max_turns": 3})
    assert (result.status, result.exit_status, len(bench.requests)) == ("limit", 4, 3)
    bench.script("Finished.")
    assert (await bench.run(resume=True)).text == "Finished."


async def test_a_reply_of_only_thinking_is_prompted_again_a_few_times(bench):
    bench.script(Reply(thinking="Hm."), "Here.")
    assert (await bench.run()).text == "Here."
    bench.requests.clear()
    bench.script(then=Reply(thinking="Hm."))
    result = await bench.run()
    assert (result.status, result.exit_status, len(bench.requests)) == ("failed", 1, 4)
    assert "empty" in result.error


@pytest.mark.parametrize("cut", [True, False])
async def test_cut_off_arguments_never_run_and_the_model_is_told(bench, cut):
    page = bench.file("a.txt", "precious")
    bench.script(Reply(calls=[("write", '{"path": "a.txt", "content": "hal')], cut=cut))
    assert (await bench.run()).status == "done"
    assert page.read_text() == "precious"
    assert bench.seen(events.ToolFinished)[0].is_error


async def test_a_whole_call_in_a_cut_off_reply_does_not_run(bench):
    bench.script(Reply(calls=[("write", {"path": "a.txt", "content": "x"})], cut=True))
    await bench.run()
    assert not (bench.work / "a.txt").exists()
    assert "cut off" in bench.requests[1].last


async def test_a_text_call_that_cannot_be_read_is_sent_back_with_the_syntax(bench):
    bench.config('[models."WORK:small"]\ntools = false')
    bench.script("<tool_call>{oops}</tool_call>", "Done.")
    assert (await bench.run(model="WORK:small")).text == "Done."
    (result,) = bench.seen(events.ToolFinished)
    assert "<tool_call" in result.text
    assert "Unknown tool" not in result.text


async def test_an_answer_that_is_cut_off_is_continued(bench):
    bench.script(Reply("The first ha", cut=True), "lf, and the second.")
    assert (await bench.run()).text == "The first half, and the second."


@pytest.mark.parametrize(
    "cycle",
    [
        [call("read", path="a.txt")],
        [call("read", path="a.txt"), call("search", pattern="plum")],
        [use(HAIKU), use(SONNET)],
        [call("shell", command="seq 9000"), call("read", path="a.txt"), call("search")],
    ],
)
async def test_the_same_calls_with_the_same_results_stop_at_the_third_round(bench, cycle):
    bench.file("a.txt", "plum\n")
    bench.script(*cycle * 5)
    result = await bench.run()
    assert (result.status, len(bench.requests)) == ("limit", 3 * len(cycle))


async def test_running_the_tests_again_after_each_edit_is_no_loop(bench):
    rounds = [(call("write", path="a.txt", content=str(n)), call("shell", command="false")) for n in range(5)]
    bench.script(*itertools.chain(*rounds))
    assert (await bench.run()).status == "done"


async def test_an_interruption_ends_the_command_and_keeps_the_session(bench):
    bench.script(
        Reply(calls=[("shell", {"command": "sleep 60 | cat"}), ("write", {"path": "b", "content": ""})])
    )
    async with bench.session() as session:
        async for event in session.stream("Wait."):
            if isinstance(event, events.ToolStarted):
                session.interrupt()
        assert (event.status, event.exit_status) == ("interrupted", 130)
        assert (await bench.follow(session.stream("Again."))).status == "done"
    assert ["Cancelled" in bench.requests[1].results[0], "Not run" in bench.requests[1].results[1]] == [
        True
    ] * 2
    assert not (bench.work / "b").exists()


async def test_leaving_a_stream_early_ends_its_task(bench):
    bench.script(call("shell", command="sleep 60"), "Second.")
    async with bench.session() as session:
        async for event in session.stream("Wait."):
            if isinstance(event, events.ToolStarted):
                break
        assert (await asyncio.wait_for(session.run("Next."), 30)).text == "Second."


async def test_a_message_typed_mid_task_joins_it_and_keeps_its_route(bench):
    bench.script(use(HAIKU), call("shell", command="until test -f go; do sleep 0.01; done"))
    async with bench.session() as session:
        assert not session.steer("Too early.")
        async for event in session.stream("Work."):
            if isinstance(event, events.ToolStarted) and event.name == "shell":
                assert session.steer("Also the docs.")
                bench.file("go", "")
    assert bench.models() == [SONNET, HAIKU, HAIKU]
    assert "Also the docs." in bench.requests[2].text


async def test_the_time_limit_stops_a_task(bench):
    bench.script(call("shell", command="sleep 60"))
    result = await bench.run(timeout=0.5)
    assert (result.status, result.exit_status) == ("limit", 4)


async def test_a_failed_task_is_a_result_with_its_cause(bench):
    bench.script(error(401, "invalid x-api-key"))
    result = await bench.run()
    assert (result.status, len(bench.requests), result.cost_usd) == ("failed", 1, 0)
    assert "invalid x-api-key" in result.error


async def test_read_only_mode_changes_nothing_even_with_yes(bench):
    bench.script(call("write", path="a", content="x"), call("shell", command="touch b"))
    assert (await bench.run(mode="ask")).exit_status == 0
    assert not list(bench.work.glob("[ab]"))


async def test_undo_restores_the_files_and_tells_the_model(bench):
    page = bench.file("a.txt", "one\n")
    bench.script(call("write", path="a.txt", content="two\n"))
    async with bench.session() as session:
        await session.run("Change it.")
        assert "+two" in session.diff()
        assert session.undo().restored == ["a.txt"]
        await session.run("And now?")
    assert page.read_text() == "one\n"
    assert "undid" in bench.requests[-1].text


async def test_a_session_has_one_writer_at_a_time(bench):
    async with bench.session() as first:
        await first.run("One.")
        with pytest.raises(StoreError, match="open in another"):
            await bench.run(resume=first.id)
    assert (await bench.run(resume=True)).status == "done"


async def test_damaged_entries_are_skipped_and_call_pairs_repaired(bench):
    reads = [call("shell", command=f"echo plum{n}") for n in range(4)]
    bench.script(*reads, "Line\u2028separator.")
    await bench.run()
    with closing(sqlite3.connect(bench.home / "gearshift.db")) as db, db:
        for damaged in ("%echo plum1%", '%"result"%plum2%'):
            db.execute(
                "UPDATE entries SET body = substr(body, 1, 20) WHERE CAST(body AS TEXT) LIKE ?", [damaged]
            )
    await bench.run(resume=True)
    assert "2 damaged" in bench.notices()
    for kept in ("plum0", "plum3", "Line\u2028separator."):
        assert kept in bench.requests[-1].text


async def test_misuse_names_its_fix(bench):
    with pytest.raises(UsageError, match="async with"):
        await bench.session().run("Hi")
    with pytest.raises(UsageError, match="no session to continue"):
        await bench.run(resume=True)
    with pytest.raises(UsageError, match="empty"):
        await bench.run(" ")
    with pytest.raises(UsageError, match="folder or settings"):
        Session(folder=bench.work, settings=bench.session().settings)


@pytest.mark.parametrize(
    "first", [call("read", path="a.txt"), call("write", path="a.txt", content="the model's\n")]
)
async def test_what_the_user_saves_between_two_runs_is_not_overwritten_unread(bench, first):
    page = bench.file("a.txt", "old\n")
    bench.script(first)
    await bench.run()
    page.write_text("the user's\n")
    overwrite = call("write", path="a.txt", content="new\n")
    bench.script(overwrite)
    await bench.run(resume=True)
    assert page.read_text() == "the user's\n"
    assert "changed since you read it" in bench.requests[-1].last
    bench.script(call("read", path="a.txt"), overwrite)
    await bench.run(resume=True)
    assert page.read_text() == "new\n"


async def test_the_model_is_told_once_that_read_only_mode_has_ended(bench):
    await bench.run(mode="ask")
    await bench.run(resume=True)
    await bench.run(resume=True)
    assert [request.text.count("no longer read-only") for request in bench.requests] == [0, 1, 1]


async def test_instructions_may_link_to_another_agents_rules(bench):
    (bench.work / "AGENTS.md").symlink_to(bench.file(".cursorrules", "Use pears."))
    await bench.run()
    assert "Use pears." in bench.requests[0].system


async def test_a_new_session_model_is_announced_once_and_the_prefix_stays(bench):
    await bench.run()
    for model in ("claude-opus-5", None, "claude-sonnet-5"):
        await bench.run(model=model, resume=True)
    assert [request.text.count("session model is now") for request in bench.requests] == [0, 1, 1, 2]
    assert "now CLAUDEAI:claude-opus-5 ($5.00/$25.00 per 1M)" in bench.requests[1].text
    assert bench.requests[-1].extends(bench.requests[0])


async def test_events_have_the_type_that_they_have_in_json(bench):
    await bench.run()
    assert [event.type for event in bench.events] == [
        json.loads(events.to_json(e))["type"] for e in bench.events
    ]


async def test_text_that_was_cut_off_before_more_calls_is_no_part_of_the_answer(bench):
    bench.script(Reply("Let me lo", cut=True), call("shell", command="true"), "The answer.")
    assert (await bench.run()).text == "The answer."
