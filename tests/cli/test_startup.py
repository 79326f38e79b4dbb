"""What the command loads before its first request, and that loading less changes nothing else."""

import os
import subprocess
import sys

import platformdirs.macos
import platformdirs.unix
import pytest

from gearshift.settings.load import user_paths
from gearshift.simulator import Reply

LOADED_LATER = """
    acp anyio botocore bs4 cryptography genai_prices httpx2 jsonschema markdown_it mcp opentelemetry PIL
    platformdirs prompt_toolkit psycopg pydantic pygments rich starlette tomlkit tree_sitter typing_extensions
    uvicorn wcmatch yaml

    ast dataclasses difflib hashlib inspect json logging platform random shlex shutil ssl tempfile unicodedata zlib

    gearshift.acp gearshift.dashboard gearshift.doctor gearshift.mcp gearshift.simulator gearshift.tune
    gearshift.agent.context.compaction gearshift.agent.hooks.check gearshift.agent.hooks.command
    gearshift.agent.shifting gearshift.agent.team.cascade gearshift.agent.team.delegate
    gearshift.agent.team.panel gearshift.agent.team.status gearshift.agent.team.worker gearshift.metering.team
    gearshift.tools.edit.editor gearshift.tools.mcp gearshift.workspace.permissions.bash
    gearshift.workspace.snapshots.follower
"""

UNTIL_THE_FIRST_REQUEST = """
import os, sys

def watch(frame, event, argument):
    if event == "call" and frame.f_code.co_qualname == "HttpResponse.__init__":
        print(*sys.modules, flush=True)
        os._exit(0)

sys.setprofile(watch)
from gearshift.__main__ import main
main()
"""

USING_WHAT_WAS_LEFT_OUT = """
from gearshift.cli import startup

startup.import_common_libraries()

import asyncio, click, inspect, ssl, sys, platform, typing_extensions
from pathlib import Path

async def main():
    server = await asyncio.start_server(lambda reader, writer: writer.write(b"not TLS\\n" * 9), "127.0.0.1")
    try:
        await asyncio.open_connection(*server.sockets[0].getsockname(), ssl=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
    except ssl.SSLError as error:
        print(error.reason)

    asyncio.get_running_loop().call_exception_handler({"message": "It is logged."})

sys.stderr = sys.stdout
asyncio.run(main())
print(repr(click.Option(["-a"], help="One.\\n    Two.").help), platform.python_version(), Path("/a b").as_uri())
print([name for name, module in sys.modules.items() if module is None or isinstance(module, startup._StandIn)])
"""


def python(bench, program, *args):
    env = bench.env | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-S", "-c", program, *args]
    done = subprocess.run(command, cwd=bench.work, env=env, input="", capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_first_request_waits_for_nothing_that_it_does_not_need(bench):
    del bench.env["GEARSHIFT_MODEL"], bench.env["GEARSHIFT_SANDBOX"]
    bench.file("AGENTS.md", "Be brief.\n")
    bench.script(Reply("Done."), Reply("Done."))
    bench.cli("run", "Make the store and the caches.")
    loaded = python(bench, UNTIL_THE_FIRST_REQUEST, "run", "Work.").split()
    assert "gearshift.agent.loop" in loaded
    assert [name for name in LOADED_LATER.split() if name in loaded] == []


def test_a_library_can_still_use_the_modules_that_it_was_imported_without(bench):
    reason, logged, tidied, left_behind = python(bench, USING_WHAT_WAS_LEFT_OUT).splitlines()
    assert reason == "WRONG_VERSION_NUMBER"
    assert logged == "It is logged."
    assert tidied == rf"'One.\nTwo.' {sys.version.split()[0]} file:///a%20b"
    assert left_behind == "[]"


@pytest.mark.parametrize(
    ("system", "oracle"), [("linux", platformdirs.unix.Unix), ("darwin", platformdirs.macos.MacOS)]
)
@pytest.mark.parametrize("home", ["/home/someone", "/home/someone/", "relative", ""])
@pytest.mark.parametrize("xdg", ["/elsewhere", "relative", ""])
def test_the_users_folders_are_the_platforms_own(monkeypatch, system, oracle, home, xdg):
    monkeypatch.setattr(sys, "platform", system)
    monkeypatch.setenv("HOME", home)
    for kind in ("CONFIG", "DATA", "CACHE"):
        monkeypatch.setenv(f"XDG_{kind}_HOME", xdg and f"{xdg}/{kind}")
    paths, theirs = user_paths({}), oracle("gearshift", appauthor=False)
    assert paths.config_file.parent == theirs.user_config_path
    assert (paths.data, paths.cache) == (theirs.user_data_path, theirs.user_cache_path)


SLOW_SDK = """
import sys, time

def stall(event, arguments):
    if event == "import" and arguments[0] == "mcp":
        time.sleep(60)

sys.addaudithook(stall)
from gearshift.__main__ import main
main()
"""


def test_an_mcp_server_starts_while_the_sdk_is_imported_and_ends_with_the_task(bench):
    noted = bench.home / "pid"
    bench.config(f'[mcp_servers.slow]\ncommand = ["sh", "-c", "echo $$ > {noted}; exec sleep 60"]')
    command = [sys.executable, "-c", SLOW_SDK, "run", "Work.", "--timeout", "1"]
    done = subprocess.run(command, cwd=bench.work, env=bench.env, input="", capture_output=True, text=True)
    assert "Traceback" not in done.stderr
    with pytest.raises(ProcessLookupError):
        os.kill(int(noted.read_text()), 0)


def test_warming_tls_up_leaves_no_trace_in_a_command_that_ends_at_once(bench):
    bench.env = {name: value for name, value in bench.env.items() if not name.endswith("_BASE_URL")}
    (bench.home / "config.toml").write_text("")
    bench.env["PYTHONDEVMODE"] = "1"  # which reports a socket that was left open
    done = bench.cli("run", "Work.", "--budget", "much", status=2)
    assert done.stderr == "gearshift: --budget is 'much'. Give dollars, as in --budget 2.50.\n"
