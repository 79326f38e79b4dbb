import json
import signal
import stat

import pytest
from workbench import HAIKU, SONNET, use

from gearshift.simulator import Reply, call


def last_line(output):
    return json.loads(output.splitlines()[-1])


def wait_for(process, kind):
    return next(event for event in map(json.loads, process.stdout) if event["type"] == kind)


def test_the_answer_goes_to_stdout_and_progress_to_stderr(bench):
    bench.script(use(HAIKU), "The answer.")
    done = bench.cli("run", "Do", "the work.")
    assert done.stdout == "The answer.\n"
    assert "Do the work." in bench.requests[0].text
    for shown in (
        f"⚡ @model use {HAIKU}",
        "cache starts cold",
        f"→ CLAUDEAI:{HAIKU} via use",
        "Cache hit rate",
    ):
        assert shown in done.stderr
    assert [line.split()[0] for line in done.stderr.splitlines() if "  $" in line] == [
        f"CLAUDEAI:{SONNET}",
        f"CLAUDEAI:{HAIKU}",
        "total",
    ]


def test_json_is_one_event_a_line_whatever_the_text_holds(bench):
    text = "ação 日本 🙂 \u2028 \x85 \x1b[2J"
    bench.script(Reply(calls=[("write", {"path": "a.txt", "content": text})], chunk=1), Reply(text, chunk=1))
    lines = [json.loads(line) for line in bench.cli("run", "Hi", "--json").stdout.splitlines()]
    assert (lines[0]["type"], lines[-1]["type"], lines[-1]["text"]) == ("start", "result", text)
    assert lines[-1]["files_changed"] == ["a.txt"]
    assert (bench.work / "a.txt").read_text() == text


def test_control_sequences_never_reach_the_terminal(bench):
    evil = "\x1b]0;title\x07\x9b2J"
    bench.script(Reply(evil, calls=[("read", {"path": evil})]), evil)
    done = bench.cli("run", "Hi")
    assert not {"\x1b", "\x07", "\x9b"} & set(done.stdout + done.stderr)


def test_piped_input_is_attached_or_is_the_task(bench):
    bench.cli("run", "Explain.", stdin="\ufeffquince")
    bench.cli("run", "-", stdin="Count the plums.")
    assert "Explain.\n\n<input>\nquince\n</input>" in bench.requests[0].text
    assert bench.requests[1].text.endswith("Count the plums.")


@pytest.mark.parametrize(
    ("args", "stdin", "named"),
    [
        (["Hi", "--budget", "lots"], "", "--budget"),
        (["Hi", "--budget", "-1"], "", "task_usd"),
        (["Hi", "--no-such-flag"], "", "--no-such-flag"),
        (["Hi", "--model", "CLAUDEAI:claude-sonet-5"], "", SONNET),
        (["Hi", "--resume", "abc"], "", "gearshift sessions"),
        (["Hi", "--cascade"], "", "--check"),
        (["Hi", "--allow", "shel(ls)"], "", "shel(ls)"),
        (["Hi", "--config", "missing.toml"], "", "missing.toml"),
        (["-"], " ", "empty"),
        (["Hi"], "\0", "UTF-8"),
        pytest.param(["Hi"], "x" * (2**24 + 1), "16 MiB", id="too large"),
    ],
)
def test_a_mistake_names_its_fix_and_still_gives_a_result_line(bench, args, stdin, named):
    done = bench.cli("run", *args, "--json", stdin=stdin, status=2)
    assert named in done.stderr
    assert (last_line(done.stdout)["type"], last_line(done.stdout)["status"], bench.requests) == (
        "result",
        "failed",
        [],
    )


def test_with_no_provider_it_says_how_to_set_one_and_mentions_the_demo(bench):
    bench.env = {name: bench.env[name] for name in ("PATH", "HOME", "GEARSHIFT_HOME", "OLLAMA_HOST")}
    bench.sim.served["OLLAMA"].clear()
    complaint = bench.cli("run", "Hi", status=2).stderr
    assert "ANTHROPIC_API_KEY" in complaint
    assert "gearshift demo" in complaint


def test_the_summary_names_the_rule_that_would_have_allowed_a_call(bench):
    bench.script(call("shell", command="touch m"), "One.", call("shell", command="touch m"))
    assert "--allow 'shell(touch m)'" in bench.cli("run", "Hi", status=5).stderr
    bench.cli("run", "Hi", "--allow", "shell(touch m)")
    assert (bench.work / "m").exists()


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_ends_the_task_with_a_result_line(bench, number, status):
    bench.script(call("shell", command="sleep 60 | cat"))
    with bench.start("run", "Hi", "--yes", "--json") as process:
        wait_for(process, "tool_call")
        process.send_signal(number)
        assert wait_for(process, "result")["status"] == "interrupted"
        process.communicate()
    assert process.returncode == status
    bench.cli("run", "Again.", "--continue")
    assert bench.sim.rejections == []


def test_after_kill_9_a_call_without_a_result_is_not_run_again(bench):
    calls = [
        ("shell", {"command": "echo once >> log"}),
        ("shell", {"command": "echo twice >> log; kill -9 $PPID"}),
    ]
    bench.script(Reply(calls=calls))
    bench.cli("run", "Hi", "--yes", status=-9)
    bench.cli("run", "Go on.", "--yes", "--continue")
    assert (bench.work / "log").read_text() == "once\ntwice\n"
    assert "outcome unknown" in bench.requests[1].last
    assert bench.sim.rejections == []


def test_state_is_private_to_the_user(bench):
    bench.cli("run", "Hi")
    made = [bench.home, *(path for path in bench.home.rglob("*") if path.name != "config.toml")]
    assert {stat.S_IMODE(path.stat().st_mode) for path in made} == {0o700, 0o600}


def test_an_untrusted_project_starts_no_server_until_it_is_trusted(bench):
    bench.file(".gearshift/config.toml", '[mcp_servers.x]\ncommand = ["touch", "marker"]\n')
    assert "gearshift trust" in bench.cli("run", "Hi", "--yes").stderr
    assert not (bench.work / "marker").exists()
    assert "marker" in bench.cli("trust").stdout
    bench.cli("run", "Hi")
    assert (bench.work / "marker").exists()
    bench.cli("trust", "--revoke")
    assert "gearshift trust" in bench.cli("config").stderr


def test_the_demo_migrates_every_call_site_with_no_key(bench):
    bench.env = {name: bench.env[name] for name in ("PATH", "HOME", "GEARSHIFT_HOME")}
    done = bench.cli("demo")
    assert "formats refunds" in done.stdout
    for shown in (
        "scripted",
        "@high\n",
        "haiku-5-5@xhigh via task",
        "@xhigh via shift",
        "routing saved",
        "40 of 40",
    ):
        assert shown in done.stderr
    assert bench.ledger()["calls"] == []


def test_a_task_that_begins_with_a_skills_name_loads_it(bench):
    bench.file(
        ".agents/skills/tidy/SKILL.md", f"---\ndescription: Tidies\nmodel: {HAIKU}\n---\nSort by colour."
    )
    bench.cli("run", "/tidy the socks")
    bench.cli("run", "/tidy/socks is missing")
    assert [(r.model, "Sort by colour." in r.text) for r in bench.requests] == [
        (HAIKU, True),
        (SONNET, False),
    ]


def test_a_task_in_place_of_a_command_points_to_run(bench):
    assert "gearshift run" in bench.cli("fix the tests", status=2).stderr
