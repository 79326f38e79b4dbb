"""`acpx` from npm, a real client, against the simulator. Opt in with `GEARSHIFT_ACPX=1`; it needs Node.js.

That installs the newest version that your Node.js runs. To use your own copy, set the variable to its path.
"""

import json
import os
import shlex
import subprocess
import time

import pytest
from workbench import COMMAND

from gearshift.simulator import Reply, call

WANTED = os.environ.get("GEARSHIFT_ACPX", "")
pytestmark = pytest.mark.skipif(not WANTED, reason="set GEARSHIFT_ACPX=1")


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    if WANTED != "1":
        return WANTED
    folder = tmp_path_factory.mktemp("acpx")
    subprocess.run(["npm", "install", "--ignore-scripts", "--prefix", folder, "acpx"], check=True)
    return str(folder / "node_modules" / ".bin" / "acpx")


class Acpx:
    def __init__(self, program, bench):
        self.bench = bench
        self.line = [program, "--agent", shlex.join([*COMMAND, "acp"]), "--format", "json", "--ttl", "60"]

    def start(self, *args):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            [*self.line, *args], cwd=self.bench.work, env=self.bench.env, text=True, **pipes
        )

    def finish(self, process, status=0):
        out, errors = process.communicate(timeout=90)
        assert process.returncode == status, out + errors
        return [json.loads(line) for line in out.splitlines()]

    def run(self, *args, status=0):
        return self.finish(self.start(*args), status)


@pytest.fixture
def acpx(program, bench):
    client = Acpx(program, bench)
    client.run("sessions", "new")
    yield client
    client.run("sessions", "close")


def stop_reason(messages):
    return next(m["result"]["stopReason"] for m in messages if "stopReason" in (m.get("result") or {}))


def test_an_edit_a_question_and_a_cancellation(bench, acpx):
    path = bench.file("fruit.txt", "apples\n")
    bench.script(
        call("edit", path="fruit.txt", old="apples", new="plums"),
        call("shell", command="cp fruit.txt copy.txt"),
        "The plums are in.",
    )
    messages = acpx.run("--approve-all", "prompt", "Swap the fruit.")
    assert stop_reason(messages) == "end_turn"
    assert (path.read_text(), (bench.work / "copy.txt").read_text()) == ("plums\n", "plums\n")
    [question] = [m["params"] for m in messages if m.get("method") == "session/request_permission"]
    assert question["toolCall"]["title"] == "Run this command? cp fruit.txt copy.txt"
    updates = [m["params"]["update"] for m in messages if m.get("method") == "session/update"]
    diff = {"type": "diff", "path": str(path), "oldText": "apples\n", "newText": "plums\n"}
    assert any(update.get("content") == [diff] for update in updates)

    bench.script(Reply("Slowly. " * 100, chunk=20, stall=-200))
    slow = acpx.start("--approve-all", "prompt", "Take your time.")
    while len(bench.requests) < 4 and slow.poll() is None:
        time.sleep(0.05)
    acpx.run("cancel")
    assert stop_reason(acpx.finish(slow)) == "cancelled"
    assert "The plums are in." in bench.requests[-1].text
    assert [row["outcome"] for row in bench.ledger()["calls"]].count("interrupted") == 1
    assert bench.sim.rejections == []


def test_a_declined_command_does_not_run(bench, acpx):
    bench.script(call("shell", command="touch a"), "Left alone.")
    messages = acpx.run("--deny-all", "exec", "Go.", status=5)  # its status for a permission denied
    assert stop_reason(messages) == "end_turn"
    assert not (bench.work / "a").exists()
