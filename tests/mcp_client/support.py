"""Ways to give a workbench an MCP server, and to call its tools as a model would."""

import json
import sys
from pathlib import Path

from mcp_client import shop

from gearshift.events import ToolFinished
from gearshift.simulator import call


def stdio_shop(bench, *args, settings="", **spec):
    """Make the shop the user's own server. Returns its command."""
    file = bench.home / "shop.json"
    file.write_text(json.dumps(spec))
    command = [sys.executable, "-S", shop.__file__, str(file), *args]
    bench.config(f"[mcp_servers.shop]\ncommand = {json.dumps(command)}\n{settings}")
    return command


def tools(*names):
    return [shop.tool(name) for name in names]


def stdio_calls(bench):
    """The tools that the stdio shop has run."""
    return Path(bench.home / "shop.json.calls").read_text().split()


async def use(bench, session, tool, /, **args):
    """Run a task in which the model calls one tool, and return what it got."""
    bench.script(call(tool, **args))
    result = await bench.follow(session.stream("Do the work."))
    assert result.status == "done", result.error
    [finished] = bench.seen(ToolFinished)
    return finished


async def use_once(bench, tool, /, **args):
    """The same, in a session of its own."""
    async with bench.session() as session:
        return await use(bench, session, tool, **args)


async def statuses(bench, **options):
    async with bench.session(**options) as session:
        return {status.name: status for status in await session.mcp_servers()}
