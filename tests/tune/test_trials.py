"""Trials: what they can reach, how they are judged, what they cost, and how a run goes on after a stop."""

import json
import signal
import time
from decimal import Decimal

import pytest
from msgspec.structs import replace
from tune.project import CHECK, STRONG, WEAK, solver, wanted
from workbench import HAIKU, OPUS

from gearshift.agent.runtime import Runtime
from gearshift.display.tune import report_text
from gearshift.errors import UsageError
from gearshift.metering.totals import Scope
from gearshift.simulator import Reply, call, error, refusal
from gearshift.store.sessions import list_sessions
from gearshift.store.trials import Trial
from gearshift.tune.plan import Judge
from gearshift.tune.scores import score_gears


def tally(report):
    return [(score.trials, score.solved) for score in report.scores]


def bill(bench):
    return sum(request.cost or 0 for request in bench.requests)


def playing(*steps):
    return lambda request: [*steps, "Done."][len(request.results)]


def costly(request):
    reply = solver(request)
    return Reply(reply.text, reply.calls, usage={"output": min(8000, request.body["max_tokens"])})


async def test_hidden_tests_judge_and_a_second_run_pays_only_for_new_trials(project, bench):
    def play(request):
        cheat = call("write", path=f"tests/test_{wanted(request)}.py", content="true\n")
        return solver(request) if request.model == OPUS else playing(cheat)(request)

    project.feature("one")
    bench.script(then=play)
    report = await project.tune(5)
    assert tally(report) == [(1, 1), (1, 0)]
    assert sum(score.cost_usd for score in report.scores) == report.spent_usd == bill(bench)
    with Runtime(project.settings()) as runtime:
        assert {call.via for call in runtime.reports.calls(Scope())} == {"tune"}
        assert [total.key for total in runtime.reports.totals(Scope(), "project")] == [str(bench.work)]
        assert list_sessions(runtime.store) == []

    project.feature("two")
    paid = len(bench.requests)
    assert tally(await project.tune(5)) == [(2, 2), (2, 0)]
    assert {wanted(request) for request in bench.requests[paid:]} == {"two"}
    assert (await project.tune(5, fresh=True, tasks=1, gears=(WEAK,))).spent_usd > 0


async def test_the_answer_is_out_of_reach_and_the_checkout_is_untouched(project, bench):
    project.commit("Keep", {"private": "hidden_private\n"})
    later = project.feature("one")
    bench.git("worktree", "add", "-q", "--detach", "../other")
    bench.file("draft.txt", "hidden_draft\n")
    rules = f'[permissions]\ndeny = ["read({bench.work}/private)"]\nallow = ["shell(*)", "read({bench.work.parent}/**)"]'
    bench.config(f'{rules}\n[[hooks]]\non = "stop"\ncommand = "touch {bench.work}/hooked"')
    places = f"{bench.work} {bench.work.parent}/other {bench.home} ."
    look = f"git log --all -p -- lib tests; git show {later}; grep -rhs 'hidden[_]' {places}"
    steps = [
        call("shell", command=look),
        call("shell", command=look, outside=True),
        call("read", path="private"),
        call("read", path=f"{bench.work}/tests/test_one.py"),
        call("read", path=f"{bench.work.parent}/other/tests/test_one.py"),
        call("shell", command=f"echo no > {bench.work}/lib/start"),
    ]
    bench.script(then=playing(*steps))

    def state():
        return {path: path.read_bytes() for path in bench.work.rglob("*") if path.is_file()}

    before = state()
    assert tally(await project.tune(5, gears=(WEAK,))) == [(1, 0)]
    assert "+yes" in bench.requests[-1].text
    assert "hidden_" not in bench.requests[-1].text
    assert state() == before


async def test_tests_that_a_trial_adds_or_replaces_with_a_link_are_reset(project, bench):
    project.feature("one")
    outside = bench.work.parent / "outside"
    outside.mkdir()
    command = f"echo yes > lib/one; echo 'exit 1' > conftest.py; mv tests old; ln -s {outside} tests"
    bench.script(then=playing(call("shell", command=command)))
    report = await project.tune(5, gears=(WEAK,), judge=Judge(f"! test -e conftest.py && {CHECK}"))
    assert (tally(report), list(outside.iterdir())) == ([(1, 1)], [])


async def test_what_the_set_up_command_installs_survives_the_reset(project, bench):
    project.feature("one")
    bench.script(then=solver)
    judge = Judge("sh deps/tests/run", setup=f"mkdir -p deps/tests; echo '{CHECK}' > deps/tests/run")
    assert tally(await project.tune(5, gears=(WEAK,), judge=judge)) == [(1, 1)]


@pytest.mark.parametrize(("cap", "named"), [("", "The budget of"), ("[budget]\nday_usd = 0.2", "day_usd")])
async def test_a_cap_covers_trials_side_by_side_and_a_stopped_trial_is_not_counted(
    project, bench, cap, named
):
    project.feature("one")
    bench.config(cap)
    bench.script(then=costly)
    report = await project.tune(20 if cap else "0.2")
    assert Decimal("0.1") < bill(bench) == report.spent_usd <= Decimal("0.2")
    assert named in str(report.stopped)
    assert tally(report) == [(0, 0), (0, 0)]
    assert "trials to run" in report_text(report)
    bench.config()
    assert tally(await project.tune(20)) == [(1, 1), (1, 1)]


async def test_an_outage_is_no_failed_trial_and_no_other_gear_stands_in(project, bench):
    for name in ("one", "two"):
        project.feature(name)
    bench.config(f'retries = 0\n[routing]\noutage_fallback = ["{OPUS}"]')
    bench.script(then=lambda request: error(529, "Overloaded") if request.model == HAIKU else solver(request))
    report = await project.tune(5, jobs=1)
    assert (tally(report), report.stopped.exit_status) == ([(0, 0), (0, 0)], 1)
    assert [quote.trials for quote in report.quotes] == [0, 2]


async def test_refusals_and_limits_are_the_gears_own_and_a_setting_can_be_varied(project, bench):
    project.feature("one")
    look = playing(call("read", path="lib/start"), call("write", path="lib/one", content="yes\n"))
    bench.script(then=lambda request: refusal("cyber") if request.model == OPUS else look(request))
    report = await project.tune(5, gears=(STRONG, WEAK, f"{WEAK},max_turns=1"))
    [trials] = report.trials.values()
    endings = [(trials[score.gear].ending, score.solved) for score in report.scores]
    assert endings == [("refused", 0), ("done", 1), ("turns", 0)]
    assert set(bench.models()) == {OPUS, HAIKU}


@pytest.mark.parametrize(
    ("gears", "cause"),
    [
        ((WEAK, f"{WEAK},routing.prune=true"), "Give each gear once"),
        ((f'{WEAK},sandbox.mode="off"',), "cannot vary sandbox.mode"),
        ((f"{WEAK},cache_ttl=1h",), "Cannot read the settings"),
        ((f"{WEAK},max_turns=0",), "max_turns"),
        (("WORK:big",), "price of WORK:big is unknown"),
    ],
)
async def test_a_gear_that_cannot_be_measured_is_refused_at_once(project, gears, cause):
    with pytest.raises(UsageError, match=cause):
        await project.tune(5, gears=gears)


async def test_the_top_gear_writes_each_short_brief_once_and_may_not_quote_the_solution(project, bench):
    line = "answer = compute_the_answer(42) or yes"
    project.commit(
        "Define one", {"lib/one": "yes\n", ".env": "A=sesame\n", "tests/test_one.py": "ls lib/one\n"}
    )
    project.commit("Define two", {"lib/two": f"{line}\n", "tests/test_two.py": "ls lib/two\n"})

    def play(request):
        if "<change>" not in request.text:
            return solver(request)
        return "Define one, please." if wanted(request) == "one" else f"Define two as {line}"

    bench.script(then=play)
    for _run in range(2):
        report = await project.tune(5, gears=(WEAK,), write_briefs=True)
    briefs = [(task.brief.request, task.brief.is_model_written) for task in report.found.tasks]
    assert briefs == [("Define two", False), ("Define one, please.", True)]
    assert (tally(report), len(bench.requests), report.spent_usd) == ([(2, 2)], 6, 0)
    assert not any("sesame" in request.text for request in bench.requests)


async def test_a_recommendation_is_reported_and_saved(project, bench):
    project.feature("one")
    del bench.env["GEARSHIFT_MODEL"]
    report = await project.tune()
    assert report.save() is None
    trials = {STRONG: [Trial(True, Decimal(4), 90)] * 10, WEAK: [Trial(True, Decimal(1), 30)] * 10}
    report = replace(report, scores=score_gears(trials))
    text = report_text(report)
    assert f"Recommended: {WEAK}" in text
    [top_row] = (line for line in text.splitlines() if line.startswith(" 100% |"))
    assert top_row.index("B") < top_row.index("A")
    report.save()
    rows = json.loads(bench.cli("gears", "--json").stdout)
    assert [(row["gear"], row["origin"]) for row in rows if row["starts"]] == [(WEAK, "measured")]


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
async def test_a_run_that_is_stopped_leaves_no_copy_and_goes_on_where_it_was(project, bench, stop):
    def wait_for(condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)

    for name in ("one", "two"):
        project.feature(name)
    bench.script(then=lambda request: solver(request) if wanted(request) == "two" else Reply(delay=60))
    with bench.start(
        "tune", "--check", CHECK, "--gear", WEAK, "--budget", "5", "--jobs", "1", "--json", "--save"
    ) as run:
        wait_for(lambda: len(bench.requests) == 3)
        with pytest.raises(UsageError, match="already running"):
            await project.tune()
        run.send_signal(stop)
        printed, errors = run.communicate()
    assert "Traceback" not in errors
    if stop == signal.SIGINT:
        assert (run.returncode, json.loads(printed)["gears"][0]["solved"]) == (130, 1)
        assert "Nothing was saved" in errors
    wait_for(lambda: not project.copies())
    bench.script(then=solver)
    assert tally(await project.tune(5, gears=(WEAK,))) == [(2, 2)]
    assert {wanted(request) for request in bench.requests[3:]} == {"one"}


def test_a_budget_is_required(project, bench):
    assert "--budget" in bench.cli("tune", "--check", CHECK, status=2).stderr
