import json
import os

import pytest

from gearshift.simulator import call

WRITE = call("write", path="a.txt", content="1")


def hook(on, command, **more):
    fields = {"on": on, "command": command} | more
    return "[[hooks]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in fields.items())


@pytest.mark.parametrize(
    "command",
    [
        "echo noise; echo Not today. >&2; exit 2",
        """echo '{"hookSpecificOutput": {"permissionDecision": "deny", "permissionDecisionReason": "Not today."}}'""",
    ],
)
async def test_a_veto_stops_the_call_and_tells_the_model_why(bench, command):
    bench.config(hook("before_tool", f"cat > seen; {command}", tools=["Edit|Write"]))
    bench.script(WRITE, call("read", path="seen"))
    await bench.run()
    assert not (bench.work / "a.txt").exists()
    assert ["Not today." in bench.requests[1].last, "noise" in bench.requests[1].last] == [True, False]
    seen = json.loads((bench.work / "seen").read_text())
    assert (seen["hook_event_name"], seen["tool_name"]) == ("PreToolUse", "write")
    assert seen["tool_input"] == {"path": "a.txt", "content": "1", "file_path": str(bench.work / "a.txt")}


async def test_a_hook_for_write_also_holds_for_a_worker_and_a_delegates_output(bench):
    bench.config(hook("before_tool", "exit 2", tools=["write"]))
    delegate = call("model", cmd="delegate", model="haiku", prompt="Write.", output="a.txt")
    bench.script(delegate, call("model", cmd="task", model="haiku", prompt="Write."), WRITE)
    await bench.run()
    assert ["vetoed" in bench.requests[n].last for n in (1, 3)] == [True, True]
    assert not (bench.work / "a.txt").exists()


async def test_after_a_call_a_hook_gets_the_result_and_no_key(bench):
    bench.config(hook("after_tool", "cat > seen; env > env; echo Lint failed. >&2; exit 2"))
    bench.script(call("shell", command="echo medlar"))
    await bench.run()
    assert "Lint failed." in bench.requests[1].last
    assert json.loads((bench.work / "seen").read_text())["tool_response"]["output"] == "medlar"
    assert bench.env["ANTHROPIC_API_KEY"] not in (bench.work / "env").read_text()


async def test_a_hook_that_hangs_is_ended_and_one_that_fails_warns(bench):
    hangs = hook("before_tool", "echo $$ > pid; exec sleep 600", timeout_seconds=0.5)
    bench.config(hangs + hook("before_tool", "echo Broken. >&2; exit 1"))
    bench.script(call("write", path="a.txt", content="x" * 70_000))
    assert (await bench.run()).status == "done"
    assert "ended after 0.5 s" in bench.notices()
    assert "status 1. Broken." in bench.notices()
    with pytest.raises(ProcessLookupError):
        os.kill(int((bench.work / "pid").read_text()), 0)


async def test_a_stop_hook_sends_the_model_back_but_not_for_ever(bench):
    bench.config(hook("stop", "cat >> seen; test -f a.txt || { echo Make a.txt. >&2; exit 2; }"))
    result = await bench.run()
    assert (result.status, len(bench.requests)) == ("limit", 4)
    lines = (bench.work / "seen").read_text().splitlines()
    assert [json.loads(line)["stop_hook_active"] for line in lines] == [False, True, True, True]
    bench.script("Done.", WRITE, "Now done.")
    assert (await bench.run()).text == "Now done."


@pytest.mark.parametrize(
    "step",
    [
        call(
            "model",
            cmd="delegate",
            model="haiku",
            prompt="Tidy.",
            inputs=["*.lock"],
            each=True,
            output="{path}",
        ),
        call("apply_patch", input="*** Begin Patch\n*** Delete File:uv.lock\n*** End Patch"),
        call("edit", path="uv.lock ", old="old", new="new"),
    ],
)
async def test_a_hook_is_told_the_file_that_would_really_change(bench, step):
    bench.config(hook("before_tool", "cat > seen; exit 2", tools=["edit"]))
    path = bench.file("uv.lock", "old\n")
    bench.script(step)
    await bench.run()
    assert json.loads((bench.work / "seen").read_text())["tool_input"]["file_path"] == str(path)
    assert (path.read_text(), len(bench.requests)) == ("old\n", 2)


@pytest.mark.parametrize(
    "step",
    [
        call(
            "model",
            cmd="delegate",
            model="haiku",
            prompt="Sum up.",
            inputs=["*.txt"],
            each=True,
            output="{stem}.md",
        ),
        call(
            "apply_patch",
            input="*** Begin Patch\n*** Add File: a.md\n+a\n*** Add File: b.md\n+b\n*** End Patch",
        ),
    ],
)
async def test_a_formatter_runs_once_for_each_file_that_was_written(bench, step):
    bench.config(hook("after_tool", "cat >> seen", tools=["write", "apply_patch"]))
    bench.file("a.txt", "a\n")
    bench.file("b.txt", "b\n")
    bench.script(step)
    await bench.run()
    told = [
        json.loads(line)["tool_input"]["file_path"] for line in (bench.work / "seen").read_text().splitlines()
    ]
    assert told == [str(bench.work / "a.md"), str(bench.work / "b.md")]
