"""One task through each front end, as a process from launch to exit. Each resumes `session` if given one."""

import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import pexpect

from benchmarks.timing import GEARSHIFT, TIMEOUT_SECONDS, Place, Used

TASK = "Do the work."
_PROGRAM = """
import asyncio, sys
import gearshift

async def main(task, yes, resume=None):
    async with gearshift.Session(resume=resume, yes=yes == 'True') as session:
        return (await session.run(task)).error

sys.exit(asyncio.run(main(*sys.argv[1:])))
"""


def command(place: Place, session: str | None = None) -> Used:
    """`gearshift run`."""
    return place.run(GEARSHIFT, "run", TASK, *_flags(place, session))


def events(place: Place, session: str | None = None) -> Used:
    """`gearshift run --json`."""
    return place.run(GEARSHIFT, "run", TASK, "--json", *_flags(place, session))


def library(place: Place, session: str | None = None) -> Used:
    """A program that calls `Session.run`."""
    return place.run(sys.executable, "-P", "-c", _PROGRAM, TASK, str(place.yes), *filter(None, [session]))


def terminal(place: Place, session: str | None = None) -> Used:
    """The task typed ahead into the terminal, which is left once the task's summary is drawn."""
    with screen(place, *_flags(place, session)) as child:
        child.send(f"{TASK}\r")
        child.expect_exact(" s · $".encode())
    return place.used()


def mcp(place: Place, session: str | None = None) -> Used:
    """One `run_task` on a new server."""
    with server(place) as ask:
        ask("run_task", {"task": TASK} | ({"session": session} if session else {}))
    return place.used()


def editor(place: Place, session: str | None = None) -> Used:
    """One prompt to a new `gearshift acp`. A resumed session is replayed to the editor first."""
    with _json_rpc(place, "acp") as peer:
        peer.request("initialize", protocolVersion=1, clientCapabilities={})
        where = {"cwd": str(place.work), "mcpServers": []}
        if session:
            peer.request("session/load", sessionId=session, **where)
        else:
            session = peer.request("session/new", **where)["sessionId"]
        peer.request("session/prompt", sessionId=session, prompt=[{"type": "text", "text": TASK}])
    return place.used()


FRONTS = {
    "Command": command,
    "`--json`": events,
    "Library": library,
    "Terminal": terminal,
    "MCP": mcp,
    "ACP": editor,
}


@contextmanager
def screen(place: Place, *flags: str) -> Iterator[pexpect.spawn]:
    """The terminal in a pseudo-terminal. Afterwards its draft is cleared and it is left."""
    program, *args = place.metered(GEARSHIFT, *flags)
    options = {"dimensions": (40, 100), "timeout": TIMEOUT_SECONDS, "maxread": 1 << 16}
    with (
        place.output.open("wb") as output,
        pexpect.spawn(program, args, cwd=place.work, env=place.env, **options) as child,
    ):
        child.logfile_read, child.delaybeforesend, child.delayafterread = output, None, None
        yield child
        child.send("\x15/exit\r")
        child.expect_exact(pexpect.EOF)


@contextmanager
def server(place: Place) -> Iterator[Callable[[str, dict[str, Any]], Any]]:
    """`gearshift mcp` after its handshake, as a function that calls a tool."""
    with _json_rpc(place, "mcp") as peer:
        client = {"name": "benchmark", "version": "1"}
        peer.request("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        peer.send(method="notifications/initialized")
        yield lambda tool, arguments: peer.request("tools/call", name=tool, arguments=arguments)


class _JsonRpc:
    """A client of a process that reads and writes one message a line. Notifications are passed over."""

    def __init__(self, place: Place, process: subprocess.Popen[bytes]) -> None:
        self._place, self._process = place, process

    def send(self, **message: object) -> None:
        self._process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self._process.stdin.flush()

    def request(self, method: str, **params: object) -> Any:
        self.send(id=1, method=method, params=params)
        answer = next((message for message in map(json.loads, self._process.stdout) if "id" in message), {})
        succeeded = "result" in answer and not answer["result"].get("isError")
        self._place.require(succeeded, f"it answered {answer}")
        return answer["result"]


@contextmanager
def _json_rpc(place: Place, command: str) -> Iterator[_JsonRpc]:
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    launch = place.metered(GEARSHIFT, command, *_flags(place, None))
    with subprocess.Popen(launch, cwd=place.work, env=place.env, **pipes) as process:
        yield _JsonRpc(place, process)
        process.communicate()


def _flags(place: Place, session: str | None) -> list[str]:
    return [*(["--yes"] if place.yes else []), *(["--resume", session] if session else [])]
