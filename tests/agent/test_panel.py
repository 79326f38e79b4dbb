import itertools

from workbench import GEMINI, GPT, HAIKU, SONNET, use

from gearshift import events
from gearshift.simulator import call, error, refusal


async def panel(bench, *models, yes=False):
    async with bench.session(yes=yes) as session:
        return await bench.follow(session.panel("Which design?", models))


async def test_members_can_only_read_and_the_session_model_merges(bench):
    bench.file("a.txt", "quince")
    tries = [use("opus"), call("write", path="no", content=""), call("read", path="a.txt")]

    def answer(request):
        if not request.tools:
            return "Merged."
        return (
            tries[len(request.results)]
            if len(request.results) < 3
            else f"{request.model} saw {request.last}."
        )

    bench.script(then=answer)
    result = await panel(bench, HAIKU, GPT, yes=True)
    assert (result.text, {c.via for c in result.calls}, result.cost_usd) == (
        "Merged.",
        {"panel"},
        bench.sim.bill,
    )
    assert {tool for request in bench.requests for tool in request.tools} == {"read", "search"}
    assert not (bench.work / "no").exists()
    assert bench.requests[-1].model == SONNET
    assert all(f"{model} saw quince." in bench.requests[-1].text for model in (HAIKU, GPT))
    bench.script("Yes.")
    await bench.run("Go with that.", resume=True)
    assert "Merged." in bench.requests[-1].text


async def test_one_answer_is_enough_and_failures_are_shown_by_member(bench):
    outcomes = {HAIKU: "A view.", GPT: error(401, "Bad key"), GEMINI: refusal(), SONNET: "Merged."}
    bench.script(then=lambda request: outcomes[request.model])
    assert (await panel(bench, HAIKU, GPT, GEMINI)).text == "Merged."
    failed = {progress.label for progress in bench.seen(events.Progress) if progress.error}
    assert failed == {f"OPENAI:{GPT}", f"GOOGLEAI:{GEMINI}"}
    assert (await panel(bench, GPT)).status == "failed"


async def test_answers_are_not_lost_when_the_merge_fails(bench):
    bench.script("A view.", error(400, "No."))
    assert "A view." in (await panel(bench, HAIKU)).text


async def test_a_member_that_never_stops_reading_is_told_to_answer(bench):
    numbers = itertools.count()
    bench.script(
        then=lambda r: (
            "A view." if "Answer now" in r.text or not r.tools else call("search", pattern=str(next(numbers)))
        )
    )
    assert (await panel(bench, HAIKU)).status == "done"
    assert bench.models() == [HAIKU] * 6 + [SONNET]


async def test_other_providers_join_the_default_panel_only_when_approved(bench):
    assert (await panel(bench)).exit_status == 5
    assert {request.provider for request in bench.requests} <= {"CLAUDEAI", "OLLAMA"}
    bench.requests.clear()
    await panel(bench, yes=True)
    assert len({request.provider for request in bench.requests}) == 4
