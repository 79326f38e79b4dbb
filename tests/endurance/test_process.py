"""The command as a process: started in crowds, stopped at any moment, and given odd streams and names."""

import json
import os
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import pytest
from workbench import COMMAND

from gearshift.simulator import Reply, call

LATIN_1 = os.fsdecode(b"caf\xe9")
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc, /dev/full or any bytes in a name")


def results(stdout):
    return [event for event in map(json.loads, stdout.splitlines()) if event["type"] == "result"]


def in_the_foreground():
    """A shell starts its background jobs with SIGINT ignored, and their children inherit that."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def wait_until_in_charge(process):
    """Until Gearshift's own code holds or catches SIGTERM; the moments before are the interpreter's."""
    while process.poll() is None:
        status = dict(
            line.split(":", 1) for line in Path(f"/proc/{process.pid}/status").read_text().splitlines()
        )
        if (int(status["SigBlk"], 16) | int(status["SigCgt"], 16)) >> (signal.SIGTERM - 1) & 1:
            return
        time.sleep(0.0005)


def test_many_processes_can_start_at_once_on_a_home_that_does_not_exist(bench, size, report):
    crowd, rounds = size(6, 32), size(1, 5)
    for n in range(rounds):
        bench.env["GEARSHIFT_HOME"] = str(bench.home / f"new/{n}")
        started = [bench.start("run", "Hi", "--json") for _ in range(crowd)]
        ended = [process.communicate(timeout=120) for process in started]
        assert [process.returncode for process in started] == [0] * crowd, ended
        assert len({row["session"] for row in bench.ledger()["calls"]}) == crowd
    report(f"{rounds} fresh homes, {crowd} processes at once on each")


@linux
def test_a_signal_at_any_moment_gives_one_result_line_and_no_traceback(bench, size, dice, report):
    bench.script(then=lambda request: "Done." if request.results else call("shell", command="sleep 0.1"))
    bench.cli("run", "Hi", "--yes")  # a first start is slower than the rest
    began, outcomes = time.monotonic(), Counter()
    bench.cli("run", "Hi", "--yes")
    span = time.monotonic() - began
    for _ in range(size(8, 300)):
        number = dice.choice([signal.SIGINT, signal.SIGINT, signal.SIGTERM])
        with bench.start("run", "Hi", "--yes", "--json", preexec_fn=in_the_foreground) as process:
            wait_until_in_charge(process)
            time.sleep(dice.uniform(0, span))
            for _ in range(dice.choice([1, 1, 5])):
                process.send_signal(number)
                time.sleep(0.001)
            stdout, stderr = process.communicate(timeout=60)
        assert not any(word in stderr for word in ("Traceback", "Warning", "Exception")), stderr
        (result,) = results(stdout)
        assert (result["status"], result["exit_status"]) in {("done", 0), ("interrupted", 128 + number)}
        assert process.returncode in (result["exit_status"], -number)  # one may come after the result
        outcomes[result["status"] if result["session"] else "before the task"] += 1
    assert list((bench.home / "locks").iterdir()) == []
    report(f"{outcomes.total()} signals {dict(outcomes)}")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_while_waiting_for_piped_input_gives_a_result_line(bench, number):
    with bench.start("run", "-", "--json", stdin=subprocess.PIPE, preexec_fn=in_the_foreground) as process:
        process.stdin.write("x" * (1 << 20))  # more than a pipe holds, so it is being read
        process.stdin.flush()
        process.send_signal(number)
        (result,) = results(process.communicate(timeout=60)[0])
    assert (process.returncode, result["status"], bench.requests) == (128 + number, "interrupted", [])


def test_commands_inherit_no_held_signal(bench):
    bench.script(call("shell", command="kill -TERM $$; echo survived"))
    bench.cli("run", "Hi", "--yes")
    assert "survived" not in bench.requests[1].last


def test_a_reader_that_goes_away_stops_the_spending(bench):
    bench.script(
        then=lambda request: Reply(calls=[("read", {"path": str(len(request.results))})], delay=0.02)
    )
    with bench.start("run", "Hi", "--json") as process:
        process.stdout.readline()
        process.stdout.close()
        assert "Traceback" not in process.stderr.read()
    assert (process.returncode, len(bench.requests) < 200) == (1, True)
    bench.script("Done.")
    assert bench.cli("run", "Go on.", "--continue").stdout == "Done.\n"


@linux
@pytest.mark.parametrize(
    ("redirection", "status", "said"),
    [
        ("--json >&- <&-", 0, ""),
        ("2>&-", 0, "Done."),
        ("2>/dev/full", 0, "Done."),
        (">/dev/full", 1, "No space left"),
    ],
)
def test_a_closed_or_full_stream_is_no_crash(bench, redirection, status, said):
    line = ["sh", "-c", f'"$@" run Hi </dev/null {redirection}', "sh", *COMMAND]
    done = subprocess.run(line, cwd=bench.work, env=bench.env, capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (status, False), done.stderr
    assert said in done.stdout + done.stderr


@linux
@pytest.mark.parametrize("name", [LATIN_1, "-a b\n\"c'?#%41[*]"], ids=["not UTF-8", "punctuation"])
def test_any_folder_can_be_the_project_and_the_home(bench, name):
    bench.work = bench.work / name
    bench.env["GEARSHIFT_HOME"] = str(bench.home / name)
    bench.file(".gearshift/config.toml", "max_turns = 900")  # untrusted, so a warning names the folder
    bench.script(call("write", path="a.txt", content="Plums."), call("shell", command="pwd"))
    (result,) = results(bench.cli("run", "Hi", "--yes", "--json").stdout)
    assert (result["status"], result["files_changed"]) == ("done", ["a.txt"])
    assert (
        results(bench.cli("run", "More.", "--continue", "--json").stdout)[0]["session"] == result["session"]
    )
    bench.cli("undo")  # the second task, which changed nothing
    assert (bench.work / "a.txt").exists()
    bench.cli("undo")
    assert not (bench.work / "a.txt").exists()


@linux
@pytest.mark.parametrize(
    ("args", "status"),
    [
        (["run", LATIN_1, "--json", "--check", f"true {LATIN_1}"], 0),
        (["run", "Hi", "--json", "--skill", LATIN_1], 2),
        (["run", "Hi", "--json", "--config", LATIN_1], 2),
        (["cost", "--session", LATIN_1], 2),
    ],
    ids=["check", "skill", "config", "session"],
)
def test_an_argument_that_is_not_utf8_is_shown_as_well_as_it_can_be(bench, args, status):
    done = bench.cli(*args, status=status)
    assert "caf?" in done.stdout + done.stderr
    assert len(results(done.stdout)) == ("--json" in args)
