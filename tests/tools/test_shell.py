import asyncio
import os
import subprocess
import sys
import tracemalloc

import pytest

from gearshift.messages import ToolCall


@pytest.fixture
def b(toolbench):
    return toolbench(yes=True)


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():
            await asyncio.sleep(0.01)


async def pid_in(path):
    await until(lambda: path.exists() and path.read_text().strip())
    return path.read_text().strip()


def ended(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout.strip()
    return not state or state.startswith("Z")


@pytest.mark.parametrize("pidfd", [True, False])
async def test_success_is_just_the_output_and_failure_adds_the_code(b, monkeypatch, pidfd):
    if not pidfd:
        monkeypatch.delattr(os, "pidfd_open", raising=False)
    assert await b.ok("shell", command="echo out; echo err >&2") == "out\nerr"
    assert await b.ok("shell", command="true") == "(no output)"
    assert await b.fails("shell", command="echo no; exit 3") == "no\n[exit code 3]"
    assert await b.fails("shell", command="kill -9 $$") == "[exit code 137]"


async def test_colours_are_stripped_and_bad_bytes_replaced(b):
    assert await b.ok("shell", command=r"printf '\033[1;31mred\033[0m \033]0;t\007\351'") == "red \ufffd"


async def test_nothing_waits_for_a_pager_an_editor_or_a_password(toolbench):
    b = toolbench(yes=True, env={"PAGER": "sleep 60", "GIT_EDITOR": "sleep 60;", "EDITOR": "sleep 60;"})
    b.git("commit", "--allow-empty", "-m", "First")
    assert "First" in await b.ok("shell", command="git -p log", timeout=20)
    commit = "git -c user.name=a -c user.email=a@example.invalid commit --allow-empty"
    assert "empty commit message" in await b.fails("shell", command=commit, timeout=20)
    assert await b.fails("shell", command="read x", timeout=20) == "[exit code 1]"
    assert "/dev/tty" in await b.fails("shell", command="read x < /dev/tty", timeout=20)


async def test_keys_and_the_projects_env_file_stay_out_of_commands(toolbench, b):
    b = toolbench(yes=True, env={"ALIAS": f"Bearer {b.key}", "KEPT": "yes"})
    b.file(".env", "DB_NAME=dev\n")
    await b.ok("shell", command="env > seen")
    seen = (b.root / "seen").read_text()
    assert ("KEPT=yes" in seen, b.key in seen, "DB_NAME" in seen) == (True, False, False)


async def test_a_key_in_pass_env_reaches_the_command_and_is_still_masked(toolbench):
    b = toolbench(yes=True, pass_env=["ANTHROPIC_API_KEY"])
    result = await b.call(
        "shell", command=r'printf "%s\033[m%s" "${ANTHROPIC_API_KEY:0:9}" "${ANTHROPIC_API_KEY:9}"'
    )
    assert result.text == b.outputs.get(result.output).decode() == "[masked ANTHROPIC_API_KEY]"


async def test_a_long_output_is_cut_and_its_middle_can_be_fetched(b):
    text = await b.ok("shell", command="seq 100000")
    start, note, end = text.partition(
        "[… cut from 588,895 bytes; search output:1, or read it at offset 1022 …]"
    )
    assert (start[-6:], bool(note), end[-7:], len(text) < 8200) == ("\n1021\n", True, "\n100000", True)
    assert await b.ok("read", path="output:1", offset=1022, limit=1) == "[lines 1022-1022 of 100000]\n1022\n"
    assert await b.ok("search", path="output:1", pattern="^54321$") == "54321:54321"


async def test_a_huge_output_stays_in_flat_memory(b):
    tracemalloc.start()
    result = await b.call("shell", command="printf start; head -c 200000000 /dev/zero; printf end")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (result.text[:5], result.text[-3:], "200,000,008 bytes" in result.text) == ("start", "end", True)
    assert 15 << 20 < len(b.outputs.get(result.output)) <= 16 << 20
    assert peak < 120_000_000


async def test_a_command_returns_when_its_shell_exits_and_its_child_ends_with_the_session(b):
    pid = await b.ok("shell", command="sleep 60 & echo $!", timeout=20)
    assert not ended(pid)
    await b.worktree.aclose()
    await until(lambda: ended(pid))


async def test_a_timeout_ends_the_whole_group_even_if_it_ignores_the_signal(b):
    text = await b.fails("shell", command="trap '' TERM; sleep 60 & echo $!; wait", timeout=0.5)
    pid, note = text.split("\n")
    assert note.startswith("[timed out after 0.5 s")
    await until(lambda: ended(pid))


@pytest.mark.parametrize("job_control", ["", *["set -m;"] * (sys.platform == "linux")])
async def test_cancelling_ends_a_pipeline_and_answers_every_call(b, job_control):
    command = job_control + "sh -c 'echo $$ > a; exec sleep 60' | sh -c 'echo $$ > b; exec cat'"
    calls = [ToolCall("1", "shell", {"command": command}), ToolCall("2", "shell", {"command": "touch c"})]
    results = []
    task = asyncio.create_task(b.toolbox.run(calls, results.append))
    pids = [await pid_in(b.root / name) for name in "ab"]
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    await until(lambda: all(map(ended, pids)))
    assert [(r.call_id, r.text[:7]) for r in results] == [("1", "Cancell"), ("2", "Not run")]
    assert not (b.root / "c").exists()


async def test_a_background_command_can_be_followed_by_its_name(b):
    command = "echo up; until test -f go; do sleep 0.01; done; echo down"
    assert "output:1" in await b.ok("shell", command=command, background=True)
    await until(lambda: b"up" in b.context.outputs.named("output:1"))
    assert await b.ok("read", path="output:1") == "up\n[still running]"
    b.file("go")
    await until(lambda: b"exit code" in b.outputs.get(1))
    assert await b.ok("read", path="output:1") == "up\ndown\n[exit code 0]"


async def test_background_commands_end_with_the_session(b):
    await b.ok("shell", command="echo hello; echo $$ > pid; sleep 60", background=True)
    pid = await pid_in(b.root / "pid")
    await b.worktree.aclose()
    assert ended(pid)
    assert b.outputs.get(1).startswith(b"hello\n")


async def test_commands_that_cannot_start_are_errors(b):
    assert "too long" in await b.fails("shell", command="echo " + "x" * 3_000_000)
    assert "zero byte" in await b.fails("shell", command="echo \0")
    assert "unknown field `cwd`" in await b.fails("shell", command="ls", cwd="sub")
