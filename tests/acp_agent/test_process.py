"""`gearshift acp` as a process, over pipes."""

import asyncio
import json
import os
import signal
import subprocess
import sys

import pytest

from gearshift.simulator import Reply, call


def test_stdout_holds_only_the_protocol(bench):
    bench.file(".gearshift/config.toml", 'model = "opus"')
    bench.script(call("shell", command="printf 'not json\\n'; cat"), "Over \x1b[2J\u2028 and out.")
    seen = []

    def request(method, **params):
        line = json.dumps({"jsonrpc": "2.0", "id": method, "method": method, "params": params})
        print(line, file=agent.stdin, flush=True)
        while not seen or seen[-1].get("id") != method:
            seen.append(json.loads(agent.stdout.readline()))
        return seen[-1]["result"]

    with bench.start("acp", "--yes", stdin=subprocess.PIPE) as agent:
        print("{broken", file=agent.stdin, flush=True)
        request("initialize", protocolVersion=1)
        session = request("session/new", cwd=str(bench.work), mcpServers=[])["sessionId"]
        assert not any("method" in message for message in seen)  # no update before the editor has the id
        request("session/prompt", sessionId=session, prompt=[{"type": "text", "text": "Go."}])
        rest, errors = agent.communicate(timeout=60)
    assert (agent.returncode, rest, errors) == (0, "", "")
    assert {message["jsonrpc"] for message in seen} == {"2.0"}
    assert "gearshift trust" in json.dumps(seen)


@pytest.mark.parametrize("how", ["stdin", "signal"])
async def test_ending_the_agent_stops_and_books_every_task(bench, spawn, how):
    editor = await spawn("--yes")
    bench.script(
        call("shell", command="echo $$ > pid.tmp; mv pid.tmp pid; exec sleep 60"),
        Reply("Streaming. " * 100, chunk=20, stall=-200),
    )
    prompts = []
    for is_under_way in ((bench.work / "pid").exists, lambda: "Streaming" in editor.text()):
        prompts.append(asyncio.create_task(editor.prompt("Go.", session=await editor.new())))
        await editor.until(is_under_way)
    if how == "signal":
        editor.process.terminate()
    else:
        editor.process.stdin.close()
    assert await editor.process.wait() == (128 + signal.SIGTERM if how == "signal" else 0)
    assert await editor.process.stderr.read() == b""
    await asyncio.gather(*prompts, return_exceptions=True)
    with pytest.raises(ProcessLookupError):
        os.kill(int((bench.work / "pid").read_text()), 0)
    assert sorted(row["outcome"] for row in bench.ledger()["calls"]) == ["interrupted", "tool_calls"]


def test_without_pipes_it_says_what_it_is_for(bench):
    with bench.start("acp") as agent:
        out, errors = agent.communicate(timeout=60)
    assert (agent.returncode, out) == (2, "")
    assert "Add it to your editor" in errors


def test_the_login_option_runs_the_login(bench):
    assert "gearshift login anthropic" in bench.cli("acp", "--yes", "--login", status=2).stderr


def test_listing_the_commands_does_not_import_the_sdk():
    code = "import sys, gearshift.cli.commands.acp; sys.exit('acp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
