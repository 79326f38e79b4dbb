import re

import pytest
from workbench import GPT, HAIKU, OPUS, SONNET, TIERS, words

from gearshift import events, result_of
from gearshift.simulator import Reply, call, error, refusal


@pytest.fixture(autouse=True)
def tiers(bench):
    bench.config(TIERS)


def delegate(**args):
    return call("model", cmd="delegate", **{"model": "fast-cheap", "prompt": "Translate."} | args)


def task(**args):
    return call("model", cmd="task", **{"model": "fast-cheap", "prompt": "Make ok.txt."} | args)


async def test_a_delegate_sees_only_its_prompt_and_the_lead_keeps_its_cache(bench):
    bench.script(delegate(prompt="Say 'plum'.", max_tokens=77), "plum pudding")
    result = await bench.run(words(20_000))
    lead, asked, after = bench.requests
    assert (asked.model, asked.text, asked.tools, asked.body["max_tokens"]) == (HAIKU, "Say 'plum'.", [], 77)
    assert after.last == f"CLAUDEAI:{HAIKU}: plum pudding"
    assert after.extends(lead)
    assert result.calls[2].cache_read == result.calls[0].cache_write


@pytest.mark.parametrize("model", [HAIKU, GPT])
async def test_inputs_go_by_reference_and_pay_for_no_cache_write(bench, model):
    bench.file("logs/a.log", words(40_000, "quince"))
    bench.script(
        call("shell", command="seq 70000 80000"),
        delegate(model=model, inputs=["logs/*", "output:1"]),
        "Two errors.",
    )
    result = await bench.run()
    assert all(part in bench.requests[2].text for part in ("quince", "75000"))
    assert not any(part in bench.requests[3].text for part in ("quince", "75000"))
    assert (result.calls[2].via, result.calls[2].cache_write) == ("delegate", 0)


async def test_each_writes_whole_answers_only_and_reports_failures_singly(bench):
    outcomes = {
        "a": "pagina-a",
        "b": "```markdown\npagina-b\n```",
        "c": Reply("pagi", cut=True),
        "d": refusal(category="bio", text="pagi"),
        "e": error(400, "No."),
        "f": Reply(thinking="Hm."),
    }
    for name in outcomes:
        bench.file(f"en/{name}.md", f"page-{name}")

    def answer(request):
        return outcomes[re.search(r"page-(\w)", request.text)[1]] if request.model == HAIKU else "Done."

    bench.script(delegate(inputs=["en/*.md"], each=True, output="pt/{stem}.md"), then=answer)
    async with bench.session() as session:
        await bench.follow(session.stream("Translate."))
        written = {path.name: path.read_text() for path in (bench.work / "pt").iterdir()}
        assert written == {"a.md": "pagina-a", "b.md": "pagina-b\n"}
        assert sorted(session.undo().restored) == ["pt/a.md", "pt/b.md"]
    assert re.findall(r"FAILED en/(\w)", bench.requests[-1].last) == list("cdef")
    assert "pagi" not in bench.requests[-1].text
    assert [(p.done, p.total) for p in bench.seen(events.Progress)] == [(n, 6) for n in range(1, 7)]


async def test_each_without_output_labels_its_answers(bench):
    bench.file("a.txt", "one")
    bench.file("b.txt", "two")
    bench.script(delegate(inputs=["*.txt"], each=True), then=lambda r: "uno" if "one" in r.text else "dos")
    await bench.run()
    assert bench.requests[-1].last.endswith("## a.txt\nuno\n## b.txt\ndos")


@pytest.mark.parametrize(
    ("args", "told"),
    [
        ({"inputs": ["*/x.txt"], "each": True, "output": "{stem}.out"}, "would share an output"),
        ({"inputs": ["a/x.txt", "a/x.txt.bak"], "each": True, "output": "{path}.bak"}, "overwrite the input"),
        ({"inputs": ["huge.log"]}, "200,000-token window"),
        ({"inputs": ["many/*"], "each": True}, "more than 200"),
        ({"inputs": ["missing.txt"]}, "No file matches"),
        ({"inputs": [".env"]}, "approv"),
        ({"inputs": ["a/x.txt"], "output": "../outside"}, "approv"),
        ({"each": True}, "needs inputs"),
    ],
)
async def test_what_cannot_work_is_declined_before_any_money_is_spent(bench, args, told):
    for name in ("a/x.txt", "a/x.txt.bak", "b/x.txt", ".env", *(f"many/{n}" for n in range(201))):
        bench.file(name, "x")
    bench.file("huge.log", "x" * 900_000)
    bench.script(delegate(**args))
    await bench.run(yes=False)
    assert bench.models() == [SONNET, SONNET]
    assert told in bench.requests[1].last


async def test_the_library_can_delegate_without_a_lead(bench):
    bench.file("a.log", "quince")
    bench.script("One error.")
    async with bench.session() as session:
        result = await result_of(session.delegate("Sum up.", inputs=["a.log"]))
        assert session.messages == ()
    assert (result.status, bench.models()) == ("done", [HAIKU])
    assert "One error." in result.text


async def test_a_worker_has_its_own_context_and_the_lead_gets_only_its_report(bench):
    bench.file("AGENTS.md", "Use tabs.")
    bench.file("notes.txt", "quince\n")
    work = [call("read", path="notes.txt"), call("write", path="ok.txt", content="1\n2\n"), "Made it."]
    bench.script(
        task(check="test -f ok.txt"), *work, lambda r: call("read", path=re.search(r"output:\d+", r.last)[0])
    )
    result = await bench.run("A private wish.")
    assert [c.via for c in result.calls] == ["session", "task", "task", "task", "session", "session"]
    worker, lead = bench.requests[1], bench.requests[4]
    assert ("private wish" in worker.text, "model" in worker.tools, "Use tabs." in worker.system) == (
        False,
        False,
        True,
    )
    assert "quince" not in lead.text
    for part in ("Made it.", "ok.txt +2 -0", "passed", "$0.0"):
        assert part in lead.last
    assert "+2" in bench.requests[5].last
    assert result.files_changed == ("ok.txt",)


async def test_a_check_that_the_model_wrote_is_a_shell_call(bench):
    bench.script(task(check="touch marker"))
    assert (await bench.run(yes=False)).exit_status == 5
    assert (bench.models(), (bench.work / "marker").exists()) == ([SONNET, SONNET], False)


async def test_a_worker_that_always_delegates_gets_no_deeper(bench):
    bench.script(task(), then=lambda request: "Done." if "model" in request.tools else task())
    assert (await bench.run()).status == "done"
    assert bench.models() == [SONNET, *[HAIKU] * 3, *[SONNET] * 3, SONNET]
    assert "not done" in bench.requests[-1].last


async def test_the_cascade_climbs_with_a_fresh_brief_and_stops_at_the_first_pass(bench):
    bench.file("notes.txt", "quince\n")
    weak = [
        call("read", path="notes.txt"),
        call("write", path="half.txt", content="damson\n"),
        "Done.",
        "Really.",
    ]
    bench.script(*weak, call("write", path="ok.txt", content=""), "Fixed.")
    check = "test -f ok.txt || { echo goose''berry; exit 1; }"
    result = await bench.run("Make ok.txt.", OPUS, check=check, cascade=True)
    assert (result.text, bench.models()) == ("Fixed.", [HAIKU] * 4 + [SONNET] * 2)
    assert "gooseberry" in bench.requests[3].text
    brief = bench.requests[4].text
    assert all(part in brief for part in ("Make ok.txt.", "gooseberry", "half.txt", "+damson"))
    assert "quince" not in brief
    await bench.run(resume=True)
    assert "Fixed." in bench.requests[-1].text


async def test_the_cascade_ends_at_the_session_model_and_fails_if_the_check_does(bench):
    result = await bench.run(check="false", cascade=True)
    assert (result.status, result.exit_status, bench.models()) == ("failed", 1, [HAIKU] * 2 + [SONNET] * 2)


async def test_a_check_alone_gates_an_ordinary_run(bench):
    bench.script("Done.", call("write", path="ok.txt", content=""), "Now done.")
    assert (await bench.run(check="test -f ok.txt")).text == "Now done."
    assert (await bench.run(check="false")).exit_status == 1
    assert set(bench.models()) == {SONNET}


def endless(request):
    return call("write", path=f"made/{len(request.results)}.txt", content=request.model)


async def test_workers_draw_on_the_turn_limit_of_the_task(bench):
    bench.script(task(), then=endless)
    result = await bench.run(flags={"max_turns": 4})
    assert (result.status, bench.models()) == ("limit", [SONNET, HAIKU, HAIKU, HAIKU])


async def test_after_a_stop_the_lead_learns_what_its_worker_had_written(bench):
    bench.script(task(), then=endless)
    await bench.run(flags={"max_turns": 3})
    bench.script()
    await bench.run(resume=True)
    assert "made/0.txt, made/1.txt" in bench.requests[-1].last


async def test_answers_paid_for_before_a_budget_stop_are_there_after_a_resume(bench):
    for n in range(12):
        bench.file(f"in/{n:02}.txt", words(40_000, f"page{n:02}"))
    bench.script(
        delegate(inputs=["in/*"], each=True), then=lambda r: "About " + re.search(r"page\d+", r.text)[0]
    )
    result = await bench.run(flags={"budget": {"task_usd": 0.08}})
    answered = sum(c.via == "delegate" and c.outcome == "end" for c in result.calls)
    assert result.status == "limit"
    assert 0 < answered < 12
    bench.script()
    await bench.run(resume=True)
    told = bench.requests[-1].last
    assert told.count("About page") == answered
    assert re.search("Not done: .*", told)[0].count("in/") == 12 - answered


async def test_a_report_gives_the_cost_of_that_worker_alone(bench):
    bench.script(task(), "First.", task(), "Second.")
    result = await bench.run(words(40_000))
    first, second = (row.cost_usd for row in result.calls if row.via == "task")
    assert f"done, ${first:.4f}." in bench.requests[2].last
    assert f"done, ${second:.4f}." in bench.requests[4].last


async def test_a_job_that_fails_on_a_stronger_model_is_not_handed_to_a_weaker_one(bench):
    bench.script(task(model=OPUS, check="false"))
    result = await bench.run()
    assert [row.model for row in result.calls if row.via == "task"] == [f"CLAUDEAI:{OPUS}"] * 2


async def test_the_route_of_the_lead_is_shown_again_after_a_worker(bench):
    bench.script(task(), "Made it.")
    await bench.run()
    assert [(route.model, route.via) for route in bench.seen(events.Routed)] == [
        (f"CLAUDEAI:{HAIKU}", "task"),
        (f"CLAUDEAI:{SONNET}", "session"),
    ]


async def test_a_delegate_asks_once_for_its_output_and_minds_a_later_change(bench):
    asked = []

    async def approve(question):
        asked.append(question.title)
        return "once"

    bench.script(delegate(output="a.txt"), lambda request: bench.file("a.txt", "mine") and "theirs")
    await bench.run(yes=False, approve=approve, mode="agent")
    assert (asked, (bench.work / "a.txt").read_text()) == (["Change a.txt?"], "mine")
    assert "changed after" in bench.requests[-1].last


async def test_a_report_has_the_net_changes_of_the_worker_alone(bench):
    for name in ("clean", "dirty", "gone", "private"):
        bench.file(name, "1\n2\n")
    bench.commit()
    bench.file("dirty", "1\n2\nby the user\n")
    command = "for f in clean dirty new private; do echo 3 >> $f; done; rm gone"
    bench.file("change.sh", command)
    bench.script(task(), call("shell", command="sh change.sh"), "Changed.")
    await bench.run(flags={"permissions": {"deny": ["read(private)"], "allow": ["shell(sh change.sh)"]}})
    assert "clean +1 -0, dirty +1 -0, gone +0 -2, new +1 -0, private +1 -0" in bench.requests[-1].last
    assert "private" not in bench.seen(events.ToolFinished)[-1].diff


async def test_what_a_worker_changed_must_be_read_again_by_the_lead(bench):
    bench.file("a", "one")
    work = [call("write", path="a", content="two"), "Done."]
    bench.script(call("read", path="a"), task(), *work, call("write", path="a", content="one, and more"))
    await bench.run()
    assert "changed since" in bench.requests[-1].last
