"""The main limits of docs/reference/limits.md, just under and just over, through the command with its memory capped."""

import asyncio
import json
import re
import subprocess
import sys

import pytest
from workbench import HAIKU, words

from gearshift.simulator import Reply, call

MIB = 1 << 20
# The hard cap is generous, since allocators reserve far more than they use. The peak in use is what is judged.
CAPPED = """
import atexit, pathlib, resource, sys
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
if sys.platform == "linux":
    resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
    atexit.register(lambda: sys.stderr.write(pathlib.Path("/proc/self/status").read_text()))
from gearshift.__main__ import main
main()
"""


def run(bench, *args, memory=256, stdin=b"", status=0):
    """The events of a task that may use this many MiB and a minute of processor time."""
    line = [sys.executable, "-c", CAPPED, "run", "Work.", "--yes", "--json", *args]
    done = subprocess.run(line, cwd=bench.work, env=bench.env, input=stdin, capture_output=True, timeout=300)
    assert (done.returncode, b"Traceback" in done.stderr) == (status, False), done.stderr[-4000:]
    if sys.platform == "linux":
        assert int(re.search(rb"VmHWM:\s*(\d+)", done.stderr)[1]) / 1024 < memory
    return [json.loads(line) for line in done.stdout.splitlines()]


def exactly(size):
    return (words(min(size, MIB) + 100) * (size // MIB + 2))[: size - 5] + "\nEND\n"


def printed(size):
    return call(
        "shell", command=f"echo START; yes 'a line of plain words' | head -c {size - 11}; printf '\\nEND\\n'"
    )


def test_an_output_in_the_prompt(bench):
    sizes = (51_200, 51_400)
    for size in sizes:
        bench.file(str(size), exactly(size))
    commands = [call("shell", command=f"cat {size}") for size in sizes]
    bench.script(*commands, *(call("read", path=str(size)) for size in sizes))
    run(bench)
    whole, cut, whole_file, cut_file = bench.requests[-1].results
    assert (whole.strip(), whole_file.strip()) == (exactly(51_200).strip(),) * 2
    assert all(part in cut for part in ("line 000000", "END", "51,400 bytes", "output:2"))
    assert all(part in cut_file for part in ("line 000000", "END", "offset"))
    assert (len(cut) < 8200, len(cut_file) < 32_400) == (True, True)


def test_a_kept_output(bench, size):
    sizes = [16 * MIB - 200, 16 * MIB + 1, *size([], [1024 * MIB])]
    searches = [
        call("search", path=f"output:{n + 1}", pattern="START|not kept|END") for n in range(len(sizes))
    ]
    bench.script(*map(printed, sizes), *searches)
    run(bench)
    found = bench.requests[-1].results[len(sizes) :]
    assert all("START" in text and "END" in text for text in found)
    assert ["not kept" in text for text in found] == [size > 16 * MIB for size in sizes]


def test_a_file_to_edit(bench):
    under, over = (bench.file(str(n), exactly(32 * MIB + n)) for n in (0, 1))
    bench.script(*(call("edit", path=path.name, old="END", new="FIN") for path in (under, over)))
    run(bench, memory=512)
    assert (under.read_bytes()[-4:], over.read_bytes()[-4:]) == (b"FIN\n", b"END\n")
    assert "32 MiB" in bench.requests[-1].last


@pytest.mark.parametrize("streamed", [True, False])
def test_a_providers_reply(bench, streamed, size):
    if not size(streamed, True):
        pytest.skip("part of the long run")

    def reply(length):
        text = "x" * length
        if not streamed:
            body = json.dumps({"choices": [{"message": {"content": text}, "finish_reason": "stop"}]})
            return Reply(raw=(200, "application/json", body.encode(), None))
        deltas = [{"delta": {"content": text[at : at + MIB]}} for at in range(0, length, MIB)]
        frames = (f"data: {json.dumps({'choices': [c]})}\n\n" for c in (*deltas, {"finish_reason": "stop"}))
        return Reply(raw=(200, "text/event-stream", "".join(frames).encode(), None))

    bench.script(reply(32 * MIB - 1024), reply(32 * MIB + 1))
    assert len(run(bench, "--model", "WORK:big", memory=512)[-1]["text"]) == 32 * MIB - 1024
    assert "32 MiB" in run(bench, "--model", "WORK:big", status=1)[-1]["error"]
    assert len(bench.requests) == 2


def test_piped_input(bench):
    run(bench, stdin=exactly(16 * MIB).encode())
    assert "END" in bench.requests[0].text
    assert len(bench.requests[0].text) < 210_000
    assert "16 MiB" in run(bench, stdin=exactly(16 * MIB + 1).encode(), status=2)[-1]["error"]


@pytest.mark.parametrize("name", ["AGENTS.md", ".agents/skills/long/SKILL.md", "more.toml"])
def test_a_file_that_people_write(bench, name):
    args = {"more.toml": ["--config", name], "AGENTS.md": []}.get(name, ["--skill", "long"])
    text = exactly(MIB) if name.endswith(".md") else "#" * (MIB - 1) + "\n"
    bench.file(name, text)
    run(bench, *args)
    assert (text.strip() in bench.requests[0].text) == name.endswith(".md")
    bench.file(name, text + "\n")
    said = json.dumps(run(bench, *args, status=2))
    assert f"{name} is larger than 1 MiB" in said
    assert len(bench.requests) == 1


def test_the_inputs_of_a_delegate(bench):
    for n in range(201):
        bench.file(f"in/{n}.{'txt' if n else 'log'}", str(n))
    busy, most = [], []

    async def answer(request):
        if request.model != HAIKU:
            return "Done."
        busy.append(request)
        most.append(len(busy))
        while len(most) < 8:
            await asyncio.sleep(0.001)
        await asyncio.sleep(0.002)
        busy.remove(request)
        return "Seen."

    orders = (
        call("model", cmd="delegate", model=HAIKU, prompt="Go.", inputs=[glob], each=True)
        for glob in ("in/*", "in/*.txt")
    )
    bench.script(*orders, then=answer)
    run(bench)
    declined, done = bench.requests[-1].results
    assert ("more than 200" in declined, "200 of 200" in done) == (True, True)
    assert (bench.models().count(HAIKU), max(most)) == (200, 8)


def test_silence_from_a_provider(bench):
    """A pause within the limit passes, also a longer one before the first word. Keep-alives do not count."""
    bench.config("stall_seconds = 0.5\nretries = 0")
    slow = Reply(calls=[("read", {"path": "a"})], delay=0.6)
    bench.script(slow, Reply(words(3000), chunk=500, stall=1800, keep_alive=0.01))
    result = run(bench, status=1)[-1]
    assert [booked["outcome"] for booked in result["calls"]] == ["tool_calls", "error"]
    assert "0.5 seconds" in result["error"]


def test_a_command(bench, size):
    limit = size({"timeout": 1}, {})
    seconds = limit.get("timeout", 120)
    commands = [
        f"sleep {size(0.1, 118)}; echo in time",
        f"(sleep {seconds + 0.3}; touch late) & echo so far; wait",
    ]
    bench.script(
        *(call("shell", command=command, **limit) for command in commands), call("shell", command="sleep 0.5")
    )
    run(bench)
    in_time, ended, _pause = bench.requests[-1].results
    assert (in_time.strip(), "so far" in ended, str(seconds) in ended) == ("in time", True, True)
    assert not (bench.work / "late").exists()
