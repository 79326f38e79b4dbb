"""Waiting, steering and failures that must not end or stall a task."""

import base64
import io

import pytest
from PIL import Image
from workbench import GPT, HAIKU, SONNET, TIERS

from gearshift.simulator import Reply, call, error


async def test_waiting_for_a_quiet_background_command_is_no_loop(bench):
    wait = Reply(calls=[("shell", {"command": "sleep 0.01"}), ("read", {"path": "output:1"})])
    build = call("shell", command="until test -f go; do sleep 0.01; done", background=True)
    bench.script(build, *[wait] * 25, call("write", path="go", content=""))
    assert (await bench.run()).status == "done"


@pytest.mark.parametrize("in_background", [True, False])
async def test_a_look_in_the_turn_after_a_wait_is_no_loop(bench, in_background):
    bench.file("build.log", "compiling\n")
    build = call("shell", command="until test -f go; do sleep 0.01; done", background=True)
    polls = [call("shell", command="sleep 0"), call("read", path="build.log")] * 6
    bench.script(*[build] * in_background, *polls, call("write", path="go", content=""))
    assert (await bench.run()).status == "done"


async def test_polling_with_nothing_under_way_is_a_loop_in_the_end(bench):
    bench.script(then=call("shell", command="sleep 0; echo pending"))
    result = await bench.run()
    assert (result.limit, len(bench.requests)) == ("loop", 23)


async def test_steering_during_a_cut_off_reply_drops_the_stale_text(bench):
    async with bench.session() as session:
        bench.script(lambda request: session.steer("Never mind.") and Reply("Once upon a", cut=True), "Fine.")
        result = await bench.follow(session.stream("Tell a story."))
    assert (result.text, "Continue from exactly" in bench.requests[1].text) == ("Fine.", False)


async def test_steering_during_a_worker_starts_no_other_worker(bench):
    bench.config(TIERS)
    job = {"cmd": "task", "model": "fast-cheap", "prompt": "Work.", "check": "false"}
    async with bench.session() as session:
        bench.script(
            Reply(calls=[("model", job), ("model", job)]), lambda request: session.steer("Stop.") and "Done."
        )
        await bench.follow(session.stream("Work twice."))
    assert bench.models() == [SONNET, HAIKU, HAIKU, SONNET]
    assert ("the user has sent a message" in bench.requests[-1].text, "Stop." in bench.requests[-1].text) == (
        True,
        True,
    )


async def test_steering_starts_no_skill_in_a_fresh_context(bench):
    bench.file(".agents/skills/mend/SKILL.md", "---\ndescription: d\ncontext: fork\nmodel: haiku\n---\nMend.")
    async with bench.session() as session:
        bench.script(lambda request: session.steer("Stop.") and call("skill", name="mend"))
        await bench.follow(session.stream("Mend it."))
    assert bench.models() == [SONNET, SONNET]


async def test_workers_know_of_a_cooldown_that_the_lead_met(bench):
    bench.config(f'retries = 0\n[routing]\noutage_fallback = ["OPENAI:{GPT}"]')
    job = {"cmd": "task", "model": SONNET, "prompt": "Work."}
    bench.script(error(529, "Overloaded"), Reply(calls=[("model", job), ("model", job)]))
    await bench.run()
    assert bench.models() == [SONNET, *[GPT] * 4]


@pytest.mark.parametrize("message", ["Could not process image", "Something is wrong with this request"])
async def test_an_image_that_a_provider_rejects_is_set_aside_for_good(bench, message):
    picture = io.BytesIO()
    Image.new("RGB", (8, 8)).save(picture, "PNG")
    bench.file("a.png", picture.getvalue())
    sent = base64.b64encode(picture.getvalue()).decode()[:20]
    bench.script(
        call("read", path="a.png"), then=lambda r: error(400, message) if sent in str(r.body) else "Done."
    )
    assert (await bench.run()).status == "done"
    assert "rejected an image" in bench.requests[-1].last
    assert [row.outcome for row in (await bench.run(resume=True)).calls] == ["end"]
