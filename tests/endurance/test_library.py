"""A `Session` used in an order that its author did not foresee."""

import asyncio
import subprocess
import sys

import pytest

from gearshift import Result, errors, events
from gearshift.simulator import Reply, call


async def test_the_next_task_can_begin_as_soon_as_the_result_is_out(bench):
    bench.script(call("write", path="a", content="a"), "One.", "Two.")
    async with bench.session() as session:
        async for event in session.stream("First."):
            if isinstance(event, Result):
                assert session.undo().restored == ["a"]
                second = await asyncio.wait_for(session.run("Second."), 20)
    assert (event.text, second.text) == ("One.", "Two.")


async def test_a_stream_that_is_kept_but_never_finished_blocks_no_later_task(bench):
    bench.script("One.", "Two.")
    async with bench.session() as session:
        await anext(kept := session.stream("First."))
        assert (await asyncio.wait_for(session.run("Second."), 20)).text == "Two."
        await kept.aclose()


async def test_a_closed_session_still_gives_the_id_to_resume_it_by(bench):
    async with bench.session() as session:
        await session.run("First.")
    assert (await bench.run(resume=session.id)).session == session.id


async def test_closing_a_session_ends_its_running_task_and_begins_no_waiting_one(bench):
    bench.script(Reply("Late.", delay=60))
    async with bench.session() as session:
        tasks = [asyncio.create_task(session.run(text)) for text in ("First.", "Second.", "Third.")]
        while not bench.requests:
            await asyncio.sleep(0.005)
    first, *waiting = await asyncio.wait_for(asyncio.gather(*tasks), 20)
    assert first.status == "interrupted"
    assert all("closed" in result.error for result in waiting)
    assert len(bench.requests) == 1


async def test_undo_waits_for_no_task_and_touches_nothing_under_one(bench):
    bench.script(call("write", path="a", content="a"), call("shell", command="sleep 60"))
    async with bench.session() as session:
        async for event in session.stream("Work."):
            if isinstance(event, events.ToolStarted) and event.name == "shell":
                with pytest.raises(errors.UsageError, match="running"):
                    session.undo()
                session.interrupt()
    assert (bench.work / "a").exists()


async def test_an_interruption_after_any_step_of_the_loop_leaves_a_session_that_goes_on(bench, size):
    bench.file("a", "a")
    parallel = [("read", {"path": "a"}), ("model", {"cmd": "delegate", "model": "haiku", "prompt": "Hi"})]
    work = Reply(
        "Next.", [*parallel, ("shell", {"command": "true"}), ("write", {"path": "b", "content": "b"})]
    )
    bench.script(then=lambda request: work if request.text.endswith("Work.") else "Done.")
    statuses = set()
    async with bench.session() as session:
        for steps in range(0, 600, size(20, 1)):
            running = asyncio.create_task(session.run("Work."))
            for _ in range(steps + 1):
                await asyncio.sleep(0)
            session.interrupt()
            statuses.add((await running).status)
            assert (await bench.follow(session.stream("Answer."))).status == "done"
    assert "interrupted" in statuses <= {"done", "interrupted"}


SLOW_THREAD = """
import asyncio, threading, time, gearshift

class Busy(asyncio.SelectorEventLoop):
    def call_soon_threadsafe(self, *args, **options):
        handle = super().call_soon_threadsafe(*args, **options)
        if threading.get_ident() != threading.main_thread().ident:
            time.sleep(0.1)
        return handle

class Finalized:
    def __del__(self, sleep=time.sleep):
        sleep(0.2)

async def main():
    async with gearshift.Session() as session:
        print((await session.run("Hi")).text)

with asyncio.Runner(loop_factory=Busy) as runner:
    runner.run(main())
slowly = Finalized()
"""


def test_a_program_exits_cleanly_although_a_network_thread_is_held_up(bench):
    """The script does what a busy machine does now and then: it holds a thread up just after it woke the loop."""
    line = [sys.executable, "-c", SLOW_THREAD]
    done = subprocess.run(line, cwd=bench.work, env=bench.env, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout, done.stderr) == (0, "Done.\n", "")
