"""The server as a process, over plain JSON-RPC."""

import json
import os
import signal
import time

import pytest

from gearshift.simulator import call


def send(server, method, id=None, **params):
    message = {"jsonrpc": "2.0", "method": method, "params": params} | ({"id": id} if id else {})
    print(json.dumps(message), file=server.stdin, flush=True)


def opened(bench, *flags):
    server = bench.start("mcp", *flags, stdin=-1)
    client = {"name": "test", "version": "1"}
    send(server, "initialize", 1, protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
    assert json.loads(server.stdout.readline())["result"]["serverInfo"]["name"] == "gearshift"
    send(server, "notifications/initialized")
    return server


def test_stdout_holds_only_protocol_and_closing_stdin_ends_the_server(bench):
    bench.file(".gearshift/config.toml", 'model = "opus"')
    odd = "printf 'not json\\n'; cat"
    bench.script(
        call("shell", command=odd), call("write", path="a", content="a"), "Over \x1b[2J\u2028 and out."
    )
    with opened(bench, "--yes") as server:
        print("{broken", file=server.stdin, flush=True)
        send(server, "tools/call", 2, name="run_task", arguments={"task": "Go."}, _meta={"progressToken": 7})
        while (message := json.loads(server.stdout.readline())).get("id") != 2:
            assert message["jsonrpc"] == "2.0"
        rest, errors = server.communicate(timeout=30)
    report = message["result"]["structuredContent"]
    assert report["text"] == "Over \x1b[2J\u2028 and out."
    assert "gearshift trust" in report["warnings"][0]
    assert (server.returncode, rest, "gearshift trust" in errors) == (0, "", True)


@pytest.mark.parametrize("how", ["stdin", "signal"])
def test_ending_the_server_ends_its_commands(bench, how):
    bench.script(call("shell", command="echo $$ > pid.tmp; mv pid.tmp pid; exec sleep 60"))
    with opened(bench, "--yes") as server:
        send(server, "tools/call", 2, name="run_task", arguments={"task": "Go."})
        while not (bench.work / "pid").exists() and server.poll() is None:
            time.sleep(0.01)
        if how == "signal":
            server.terminate()
            server.wait(30)
        errors = server.communicate(timeout=30)[1]
    assert (server.returncode, errors) == (-signal.SIGTERM if how == "signal" else 0, "")
    with pytest.raises(ProcessLookupError):
        os.kill(int((bench.work / "pid").read_text()), 0)
    assert [row["outcome"] for row in bench.ledger()["calls"]] == ["tool_calls"]


def test_a_wrong_rule_stops_the_server_at_once(bench):
    done = bench.cli("mcp", "--allow", "pytest", status=2)
    assert (done.stdout, "shell(pytest *)" in done.stderr) == ("", True)
