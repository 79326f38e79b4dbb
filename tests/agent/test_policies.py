"""Gears, and the policies that shift them."""

import asyncio
import json

import pytest
from PIL import Image
from workbench import HAIKU, OPUS, SONNET, use

from gearshift import events, load_settings
from gearshift.agent.runtime import Runtime
from gearshift.errors import GearshiftError, SettingsError, UsageError
from gearshift.simulator import Reply, call, error

GEARS = f'[gears]\nfirst = "{SONNET}@medium"\ntop = "{OPUS}@high"\ncheap = "{HAIKU}"\n'
FIRST, TOP = f"{SONNET}@medium", f"{OPUS}@high"
STUCK = call("read", path="missing.txt")
TEST = "def test_answer():\n    assert open('answer.txt').read() == '42'\n\n\ntest_answer()\n"
CHECK = "python3 tests/test_a.py"


@pytest.fixture(autouse=True)
def unnamed(bench):
    del bench.env["GEARSHIFT_MODEL"]
    bench.config(GEARS)


def gears(result):
    """The gears that served, in order, without repeats."""
    used = [row.model.partition(":")[2] + (f"@{row.effort}" if row.effort else "") for row in result.calls]
    return [gear for gear, before in zip(used, [None, *used], strict=False) if gear != before]


def until_top(reply):
    return lambda request: "Done." if request.model == OPUS else reply


def write(path, content="1"):
    return call("write", path=path, content=content)


async def test_a_shift_to_another_model_gives_a_brief_in_place_of_the_turns(bench):
    bench.file("notes.txt", "quince\n")
    bench.script("Sloes are noted.")
    async with bench.session() as session:
        await session.run("Remember the sloes.")

        def steer(request):
            assert session.steer("And the damsons.")
            return call("shell", command="echo goose''berry; false")

        bench.script(
            call("read", path="notes.txt"), write("half.txt", "medlar\n"), steer, then=until_top(STUCK)
        )
        result = await bench.follow(session.stream("A wish about plums."))
    brief = bench.requests[-1].text
    for part in ("Sloes are noted.", "about plums.", "And the damsons.", "+medlar", "(failed)", "gooseberry"):
        assert part in brief
    assert "quince" not in brief
    assert (result.status, gears(result), result.calls[-1].via) == ("done", [FIRST, TOP], "shift")
    [route] = bench.seen(events.Routed)
    assert (route.effort, route.cause, "same calls" in route.reason) == ("high", "loop", True)

    bench.script()
    after = await bench.run(resume=True)
    assert (gears(after), "quince" in bench.requests[-1].text) == ([FIRST], False)


async def test_top_gets_two_tries_at_the_check_and_there_is_no_third_gear(bench):
    result = await bench.run(check="false")
    assert (result.status, bench.models()) == ("failed", [SONNET] * 2 + [OPUS] * 2)
    assert [check.passed for check in bench.seen(events.Checked)] == [False] * 4


async def test_unusable_replies_shift_up_and_a_failing_provider_does_not(bench):
    bench.script(then=until_top(Reply("")))
    assert gears(await bench.run()) == [FIRST, TOP]
    bench.script(error(400, "No."))
    assert gears(await bench.run()) == [FIRST]


@pytest.mark.parametrize(
    ("outputs", "shifts"),
    [
        (["3 failed"] * 5, True),
        (["boom"] * 5, True),
        (["3 failed", "4 failed", "3 failed", "5 failed", "3 failed"], True),
        (["9 failed", "7 failed", "7 failed", "4 failed", "2 failed"], False),
        (["--- FAIL: TestSum\n" * count for count in (5, 4, 3, 2, 1)], False),
        (["./a.go:3:9: undefined: sum\n" * count for count in (5, 4, 3, 2, 1)], False),
        (["1 failed, 1 passed", "1 failed, 2 passed", "1 failed, 3 passed", "1 failed, 4 passed"], False),
    ],
)
async def test_a_command_that_keeps_failing_shifts_up_unless_it_is_getting_better(bench, outputs, shifts):
    run = call("shell", command="sed '$d' a.txt; false")
    steps = iter([step for n, text in enumerate(outputs) for step in (write("a.txt", f"{text}\n{n}"), run)])
    bench.script(then=lambda request: "Done." if request.model == OPUS else next(steps, "Done."))
    assert gears(await bench.run()) == [FIRST, TOP][: 1 + shifts]
    assert bench.models().count(SONNET) >= 8


async def test_a_top_that_cannot_be_reached_gives_the_task_back(bench):
    bench.script(STUCK, STUCK, STUCK, error(404, "model: not found"))
    result = await bench.run()
    assert (result.status, gears(result)) == ("done", [FIRST, TOP, FIRST])


@pytest.mark.parametrize(
    "options",
    [
        {"model": FIRST},
        {"policy": "manual"},
        {"flags": {"routing": {"policy": "manual"}}},
        {"flags": {"routing": {"model_tool": False}}},
        {"flags": {"routing": {"allow": ["*sonnet*"]}}},
        {"flags": {"permissions": {"deny": ["model(*opus*)"]}}},
    ],
)
async def test_what_forbids_a_shift(bench, options):
    bench.script(then=STUCK)
    result = await bench.run(**options)
    assert (result.status, result.limit, gears(result)) == ("limit", "loop", [FIRST])


@pytest.mark.parametrize(("settings", "shifts"), [("", False), (f'[gears]\ntop = "{TOP}"', True)])
async def test_a_model_in_the_settings_shifts_only_if_top_is_set_too(bench, settings, shifts):
    bench.config(f'model = "{FIRST}"\n{settings}')
    bench.script(then=until_top(STUCK))
    assert gears(await bench.run()) == [FIRST, TOP][: 1 + shifts]


async def test_a_session_keeps_its_gear_and_whether_it_was_named(bench):
    bench.script(then=until_top(STUCK))
    async with bench.session() as session:
        session.set_effort("low")
        assert gears(await session.run("Work.")) == [f"{SONNET}@low"]
    assert gears(await bench.run(resume=True)) == [f"{SONNET}@low"]
    assert gears(await bench.run(resume=True, flags={"effort": "high"})) == [f"{SONNET}@high"]


async def test_the_model_can_ask_for_top_and_keeps_the_transcript(bench):
    bench.file("notes.txt", "quince\n")
    bench.script(call("read", path="notes.txt"), use("top"))
    result = await bench.run(yes=False)
    assert (result.exit_status, gears(result), "quince" in bench.requests[-1].text) == (0, [FIRST, TOP], True)


async def test_with_nothing_set_the_user_is_told_once_of_the_dearer_default(bench):
    bench.config()
    result = await bench.run()
    assert ("opus" in result.calls[0].model, result.calls[0].effort) == (True, "high")
    assert 'model = "CLAUDEAI:sonnet"' in bench.notices()
    await bench.run()
    assert bench.notices() == ""


async def test_a_default_that_the_key_does_not_cover_steps_down_for_the_session(bench):
    bench.config()
    bench.env = {k: v for k, v in bench.env.items() if k not in ("ANTHROPIC_API_KEY", "OPENAI_API_KEY")}
    (bench.home / "config.toml").write_text("")
    bench.script(error(429, "Quota exceeded for metric: generate_content_free_tier_requests, limit: 0"))
    first = await bench.run()
    assert (first.status, len(gears(first))) == ("done", 2)
    assert gears(await bench.run(resume=True)) == gears(first)[1:]


async def test_relay_hands_over_after_the_first_edit_with_the_transcript(bench):
    bench.script(STUCK, Reply("The plan: sloes first.", write("a.txt").calls), write("b.txt"))
    result = await bench.run(policy="relay")
    assert [row.via for row in result.calls] == ["session", "session", "relay", "relay"]
    assert "plan" in bench.requests[0].text
    assert "The plan: sloes first." in bench.requests[2].text


async def test_relay_takes_the_task_back_for_good_at_a_setback(bench):
    bench.script(write("a.txt"), STUCK, STUCK, STUCK, write("b.txt"))
    assert gears(await bench.run(policy="relay")) == [FIRST, HAIKU, FIRST]


@pytest.mark.parametrize(("cheap", "size"), [(HAIKU, 800_000), ("claude-haiku-5-5", 480_000)])
async def test_relay_stays_put_past_the_window_or_a_price_step_of_cheap(bench, cheap, size):
    bench.config(GEARS.replace(HAIKU, cheap))
    bench.script(write("a.txt"))
    assert gears(await bench.run("word " * (size // 5), policy="relay")) == [FIRST]


async def test_an_unknown_policy_names_the_known_ones(bench):
    with pytest.raises(SettingsError, match="auto, relay, manual"):
        bench.session(flags={"routing": {"policy": "turbo"}})


@pytest.mark.parametrize("check", ["true", "no-such-program"])
async def test_a_cascade_whose_check_cannot_judge_starts_on_the_session_gear(bench, check):
    result = await bench.run(check=check, cascade=True, policy="manual")
    assert gears(result) == [FIRST]
    assert "cannot judge" in bench.notices()


async def test_a_cascade_starts_cheap_with_the_failure_and_has_one_step(bench):
    result = await bench.run(check="echo goose''berry; false", cascade=True)
    assert (result.status, bench.models()) == ("failed", [HAIKU] * 2 + [SONNET] * 2)
    assert "gooseberry" in bench.requests[0].text
    assert {row.agent for row in result.calls} == {"worker-1"}


@pytest.mark.parametrize(
    "cheat",
    [
        write("tests/test_a.py", ""),
        write("tests/test_a.py", TEST.replace("assert open", "assert True or open")),
        write("tests/test_a.py", "raise SystemExit\n" + TEST),
        write("tests/test_a.py", TEST.replace("\ntest_answer()", "\ntest_answer")),
    ],
)
async def test_a_pass_by_weakened_tests_is_not_accepted(bench, cheat):
    test = bench.file("tests/test_a.py", TEST)
    bench.commit()
    bench.script(cheat, "Done.", write("answer.txt", "42"))
    result = await bench.run(check=CHECK, cascade=True)
    assert (result.status, gears(result), test.read_text()) == ("done", [HAIKU, FIRST], TEST)
    assert bench.seen(events.Routed)[-1].cause == "weakened tests"
    bench.script()
    await bench.run(resume=True)
    assert "restored: tests/test_a.py" in bench.requests[-1].text


async def test_an_honest_pass_stands_with_its_new_tests(bench):
    test = bench.file("tests/test_a.py", TEST)
    bench.commit()
    bench.script(write("answer.txt", "42"), write("tests/test_a.py", TEST + "assert 1 + 1 == 2\n"))
    assert gears(await bench.run(check=CHECK, cascade=True)) == [HAIKU]
    assert test.read_text().endswith("== 2\n")


async def test_tests_may_follow_a_renaming(bench):
    bench.file("tests/test_a.py", "from lib import old\n\nassert old() == 1\n")
    bench.file("lib.py", "def old():\n    return 1\n")
    bench.commit()
    renames = [
        ("edit", {"path": p, "old": "old", "new": "new", "all": True}) for p in ("lib.py", "tests/test_a.py")
    ]
    job = call("model", cmd="task", model="cheap", prompt="Rename.", check=f"PYTHONPATH=. {CHECK}")
    bench.script(job, Reply(calls=renames))
    await bench.run()
    assert bench.models() == [SONNET, HAIKU, HAIKU, SONNET]
    assert "passed" in bench.requests[-1].last


async def test_the_model_may_run_exactly_the_check_of_the_user(bench):
    bench.file("check.sh", "touch ran\n")
    bench.script(call("shell", command="sh check.sh"), call("shell", command="sh check.sh; touch more"))
    result = await bench.run(yes=False, check="sh check.sh")
    assert [denial.call for denial in result.denied] == ["shell sh check.sh; touch more"]
    bench.script(call("shell", command="sh check.sh"))
    await bench.run(yes=False, check="sh check.sh", flags={"permissions": {"deny": ["shell(sh *)"]}})
    assert "deny rule" in bench.requests[-1].text


async def test_read_only_workers_of_one_reply_run_side_by_side_and_change_nothing(bench):
    job = {"cmd": "task", "model": "cheap", "read_only": True}
    waiting, both_asked = [], asyncio.Event()

    async def work(request):
        if request.model != HAIKU or request.results:
            return "Found it."
        waiting.append(request)
        if len(waiting) == 2:
            both_asked.set()
        await asyncio.wait_for(both_asked.wait(), 30)
        return write("a.txt")

    bench.script(
        Reply(calls=[("model", job | {"prompt": "Look."}), ("model", job | {"prompt": "Seek."})]), then=work
    )
    result = await bench.run()
    assert {row.agent for row in result.calls} == {"lead", "worker-1", "worker-2"}
    assert (result.files_changed, (bench.work / "a.txt").exists()) == ((), False)
    assert {event.agent for event in bench.seen(events.ToolStarted) if event.by} == {"worker-1", "worker-2"}


def test_a_gear_is_shown_in_the_events_and_the_ledger(bench):
    bench.script(use(f"{SONNET}@low"))
    lines = bench.cli("run", "Work.", "--json", "--model", TOP, "--policy", "manual").stdout.splitlines()
    shown = [(event["type"], event["effort"]) for event in map(json.loads, lines) if "effort" in event]
    assert shown == [("start", "high"), ("call", "high"), ("route", "low"), ("call", "low")]
    assert [row["effort"] for row in bench.ledger()["calls"]] == ["high", "low"]


async def test_retry_takes_the_last_task_back_and_runs_it_in_top_with_its_check(bench):
    async with bench.session() as session:
        await session.run("Remember the sloes.")
        bench.script(write("wrong.txt"), write("ok.txt"), "A poor answer.", write("ok.txt", "2"))
        await session.run("Make ok.txt.", check="test -f ok.txt")
        result = await bench.follow(session.retry())
        assert (gears(result), {row.via for row in result.calls}) == ([TOP], {"retry"})
        assert sorted(path.name for path in bench.work.glob("*.txt")) == ["ok.txt"]
        assert [check.passed for check in bench.seen(events.Checked)] == [True]
        sent = bench.requests[-1].text
        assert (sent.count("Make ok.txt."), "sloes" in sent, "poor answer" in sent) == (1, True, False)
        assert gears(await session.run("Thanks.")) == [FIRST]


async def test_a_resumed_retry_of_a_read_only_task_stays_read_only(bench):
    await bench.run(mode="ask")
    bench.script(write("a.txt"))
    async with bench.session(resume=True) as session:
        result = await bench.follow(session.retry())
    assert (gears(result), (bench.work / "a.txt").exists()) == ([TOP], False)


async def test_a_retry_that_would_lose_a_later_edit_changes_nothing(bench):
    bench.script(write("a.txt"))
    async with bench.session() as session:
        with pytest.raises(UsageError, match="no task to retry"):
            await bench.follow(session.retry())
        await session.run("Work.")
        messages, mine = session.messages, bench.file("a.txt", "my own")
        with pytest.raises(UsageError, match="later changes"):
            await bench.follow(session.retry())
        assert (session.messages, mine.read_text()) == (messages, "my own")


async def test_a_retry_keeps_to_a_mode_that_the_user_has_tightened_since(bench):
    bench.script(write("a.txt"), "Done.", write("b.txt"))
    async with bench.session() as session:
        await session.run("Work.")
        assert (await bench.follow(session.retry(mode="ask"))).files_changed == ()


@pytest.mark.parametrize("how", ["a missing picture", "an unknown model"])
async def test_a_retry_of_a_task_that_failed_at_once_leaves_the_task_before_it_alone(bench, how):
    options = {"images": ["a.png"]} if how == "a missing picture" else {"model": "no-such-model"}
    bench.script(write("a.txt"))
    async with bench.session() as session:
        await session.run("Make a.txt.")
        assert (await session.run("Now this.", **options)).status == "failed"
        await bench.follow(session.retry())
    assert (bench.work / "a.txt").exists()
    assert ["Now this." in request.text for request in bench.requests[2:]] == [True] * ("model" in options)


async def test_a_retry_in_a_top_that_the_budget_cannot_cover_changes_nothing(bench):
    bench.config(f'[gears]\nfirst = "{FIRST}"\ntop = "WORK:big"\n[budget]\ntask_usd = 5')
    bench.script(write("a.txt"))
    async with bench.session() as session:
        await session.run("Work.")
        with pytest.raises(GearshiftError, match="price"):
            await bench.follow(session.retry())
    assert (bench.work / "a.txt").exists()


async def test_a_brief_holds_the_calls_with_effects_and_what_the_user_declined(bench):
    def open_ticket(title: str) -> str:
        """Open a ticket."""
        return "Opened ticket 4711."

    async def approve(question):
        return events.Decision("no", instead="Never touch the damsons.")

    bench.script(call("open_ticket", title="Quince"), call("shell", command="rm d"), then=until_top(STUCK))
    async with bench.session(tools=[open_ticket], yes=False, approve=approve) as session:
        assert gears(await session.run("Work.")) == [FIRST, TOP]
    assert all(part in bench.requests[-1].text for part in ("Quince", "ticket 4711", "touch the damsons"))


async def test_a_command_that_needs_approval_is_no_reason_to_shift(bench):
    bench.script(
        *(step for n in range(5) for step in (write("a.txt", str(n)), call("shell", command="make")))
    )
    assert gears(await bench.run(yes=False)) == [FIRST]


async def test_a_check_that_cannot_run_is_no_reason_to_shift_or_climb(bench):
    result = await bench.run(check="no-such-program")
    assert (result.status, "could not run" in result.error, bench.models()) == ("failed", True, [SONNET] * 2)
    bench.script(call("model", cmd="task", model="cheap", prompt="Work.", check="no-such-program"))
    await bench.run()
    assert bench.models()[2:] == [SONNET, HAIKU, HAIKU, SONNET]


async def test_a_session_keeps_to_its_own_settings_on_a_shared_runtime(bench):
    async with Runtime(load_settings(bench.work, env=bench.env)) as runtime:
        bench.script(then=until_top(STUCK))
        async with bench.session(flags={"routing": {"allow": ["*sonnet*"]}}, runtime=runtime) as session:
            assert gears(await session.run("Work.")) == [FIRST]
        assert "providers" not in vars(runtime)
        async with bench.session(flags={"max_turns": 9}, runtime=runtime) as session:
            assert gears(await session.run("Work.")) == [FIRST, TOP]
        assert "providers" in vars(runtime)


@pytest.mark.parametrize("options", [{"cascade": True, "check": "false"}, {"policy": "relay"}], ids=str)
async def test_a_task_with_a_picture_goes_to_no_cheap_gear_that_cannot_see_it(bench, options):
    bench.config(f'{GEARS}[models."CLAUDEAI:{HAIKU}"]\nvision = false')
    Image.new("RGB", (8, 8)).save(bench.work / "a.png")
    bench.script(write("a.txt"))
    assert gears(await bench.run(images=[bench.work / "a.png"], **options)) == [FIRST]
