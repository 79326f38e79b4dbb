"""The Harbor adapter. The real `harbor run` needs GEARSHIFT_HARBOR: the `harbor` of an environment with Gearshift."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from workbench import SONNET

from gearshift.harbor import launch
from gearshift.harbor.trajectory import read_events, trajectory
from gearshift.simulator import Reply, call

TASK = "--help: write 'hello' to $(touch owned) greeting.txt\n"
WRITE = call("write", path="greeting.txt", content="hello\n")


def shell(bench, command):
    return subprocess.run(
        ["sh", "-c", command], cwd=bench.work, env=bench.env, capture_output=True, text=True
    )


def run(bench, *flags):
    """Run the adapter's command with this Gearshift on the PATH, and give how it ended and its events."""
    bench.env["PATH"] = f"{Path(sys.executable).parent}:{bench.env['PATH']}"
    (bench.home / "task.md").write_text(TASK)
    done = shell(bench, launch.run_command(flags, str(bench.home / "task.md"), str(bench.home)))
    return done, (bench.home / launch.EVENTS_FILE).read_bytes().splitlines()


@pytest.mark.parametrize(
    ("model", "handle", "key"),
    [
        ("anthropic/claude-opus-5", "CLAUDEAI:claude-opus-5", "ANTHROPIC_API_KEY"),
        ("gemini/gemini-4-neon@high", "GOOGLEAI:gemini-4-neon@high", "GEMINI_API_KEY"),
        ("openrouter/z-ai/glm-5.3", "OPENROUTER:z-ai/glm-5.3", "OPENROUTER_API_KEY"),
        ("OPENROUTER:z-ai/glm-5.3", "OPENROUTER:z-ai/glm-5.3", "OPENROUTER_API_KEY"),
    ],
)
def test_a_model_gets_its_handle_and_only_its_own_key(model, handle, key):
    assert launch.handle_of(model) == handle
    assert key in launch.variables_of(handle)
    assert "OPENAI_API_KEY" not in launch.variables_of(handle)


def test_work_that_a_limit_stopped_is_committed_and_its_calls_are_in_the_trajectory(bench):
    bench.script(Reply("Writing.", WRITE.calls, thinking="A greeting."))
    done, lines = run(bench, "--budget=1", "--max-turns=1")
    assert (done.returncode, json.loads(lines[-1])["exit_status"]) == (0, 4)
    assert TASK.strip() in bench.requests[0].text
    assert [shell(bench, launch.COMMIT).returncode for _time in range(2)] == [0, 0]
    assert bench.git("log", "--format=", "--name-only") == "greeting.txt\n"

    killed = [*lines[:-1], lines[-1][:20]]
    written = trajectory(list(read_events(killed)), TASK, "1")
    user, turn = written["steps"]
    assert (user["message"], turn["message"], turn["reasoning_content"]) == (TASK, "Writing.", "A greeting.")
    assert turn["observation"]["results"][0]["source_call_id"] == turn["tool_calls"][0]["tool_call_id"]
    assert written["final_metrics"]["total_cost_usd"] == float(bench.requests[0].cost)


def test_a_run_that_could_not_work_fails_with_its_cause(bench):
    done, _lines = run(bench, "--budget=lots")
    assert done.returncode == 2
    assert "Give dollars" in done.stderr


@pytest.mark.skipif(not os.environ.get("GEARSHIFT_HARBOR"), reason="needs Harbor: make test-harbor")
@pytest.mark.timeout(900)
def test_a_real_harbor_run_earns_the_reward_at_the_simulators_cost(bench, tmp_path):
    task = tmp_path / "greet"
    bench.file("README", "Greetings.\n")
    bench.commit()
    for folder in ("environment", "tests"):
        (task / folder).mkdir(parents=True)
    bench.work.rename(task / "environment" / "app")
    (task / "instruction.md").write_text(TASK)
    (task / "task.toml").write_text('version = "1.0"\n')
    grade = '[ "$(git show HEAD:greeting.txt)" = hello ] && [ ! -e owned ] && echo 1 || echo 0'
    (task / "tests" / "test.sh").write_text(f"#!/bin/bash\n({grade}) > /logs/verifier/reward.txt\n")
    bench.script(WRITE, call("shell", command="cat greeting.txt; env | cut -d= -f1"), "Written.")
    env = os.environ | bench.sim.env | {"HARBOR_TELEMETRY": "0", "HOME": str(bench.home)}
    env |= {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "PYTHONPATH": str(Path(__file__).parent)}
    env |= {"BOX_FOLDER": str(tmp_path / "boxes"), "BOX_PYTHON": sys.base_prefix}
    command = [
        os.environ["GEARSHIFT_HARBOR"],
        "run",
        "--path",
        task,
        "--jobs-dir",
        tmp_path / "jobs",
        "--yes",
    ]
    command += ["--agent", "gearshift.harbor.agent:Gearshift", "--model", f"anthropic/{SONNET}"]
    command += ["--agent-kwarg", "budget=1", "--env", "harbor_box:Box"]
    done = subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr

    [file] = tmp_path.glob("jobs/*/*/result.json")
    result = json.loads(file.read_text())
    assert result["exception_info"] is None
    assert result["verifier_result"]["rewards"] == {"reward": 1.0}
    assert result["agent_result"]["cost_usd"] == float(sum(request.cost for request in bench.requests))
    assert "OPENAI_" not in bench.requests[-1].text
    validate = [Path(command[0]).with_name("python"), "-m", "harbor.utils.trajectory_validator"]
    subprocess.run([*validate, file.parent / "agent" / "trajectory.json"], env=env, check=True)
