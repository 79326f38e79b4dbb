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

async def main(task, resume=None):
    async with gearshift.Session(resume=resume, yes=True) as session:
        return (await session.run(task)).error

sys.exit(asyncio.run(main(*sys.argv[1:])))
"""


def command(place: Place, session: str | None = None) -> Used:
    """`gearshift run`."""
    return place.run(GEARSHIFT, "run", TASK, *_flags(session))


def events(place: Place, session: str | None = None) -> Used:
    """`gearshift run --json`."""
    return place.run(GEARSHIFT, "run", TASK, "--json", *_flags(session))


def library(place: Place, session: str | None = None) -> Used:
    """A program that calls `Session.run`."""
    return place.run(sys.executable, "-P", "-c", _PROGRAM, TASK, *filter(None, [session]))


def terminal(place: Place, session: str | None = None) -> Used:
    """The task typed ahead into the terminal, which is left once the task's summary is drawn."""
    with screen(place, *_flags(session)) as child:
        child.send(f"{TASK}\r")
        child.expect_exact(" s · $".encode())
    return place.used()


def mcp(place: Place, session: str | None = None) -> Used:
    """One `run_task` on a new server."""
    with server(place) as ask:
        ask("run_task", {"task": TASK} | ({"session": session} if session else {}))
    return place.used()


FRONTS = {"Command": command, "`--json`": events, "Library": library, "Terminal": terminal, "MCP": mcp}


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
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    launch = place.metered(GEARSHIFT, "mcp", "--yes")
    with subprocess.Popen(launch, cwd=place.work, env=place.env, **pipes) as process:

        def send(**message: object) -> None:
            process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            process.stdin.flush()

        def request(method: str, **params: object) -> Any:
            send(id=1, method=method, params=params)
            answer = json.loads(process.stdout.readline())
            place.require("result" in answer and not answer["result"].get("isError"), f"it answered {answer}")
            return answer["result"]

        client = {"name": "benchmark", "version": "1"}
        request("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        send(method="notifications/initialized")
        yield lambda tool, arguments: request("tools/call", name=tool, arguments=arguments)


def _flags(session: str | None) -> list[str]:
    return ["--yes", *(["--resume", session] if session else [])]
