import asyncio
import re
import socket
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

from gearshift.tools.mcp.client import McpTools

SERVER = [sys.executable, str(Path(__file__).with_name("mcp_server.py"))]


@asynccontextmanager
async def connected(toolbench, servers, **options):
    b = toolbench(config={"mcp_servers": servers}, **options)
    client = McpTools(b.worktree)
    b.tools, b.warnings = await asyncio.create_task(client.open())
    b.offer(b.tools)
    try:
        yield b
    finally:
        await asyncio.create_task(client.aclose())


async def test_a_stdio_server_from_start_to_death(toolbench, capfd):
    servers = {"my docs": {"command": SERVER, "env": {"GIVEN": "plum"}}}
    rules = {"allow": ["mcp(*__variable)", "mcp(*__die)", "mcp(*a_b*)"], "pass_env": ["ANTHROPIC_API_KEY"]}
    async with connected(toolbench, servers, **rules) as b:
        names = [tool.spec.name for tool in b.tools]
        assert (b.warnings, names, len(names)) == ([], sorted(set(names)), 6)
        assert all(re.fullmatch(r"my_docs__[\w-]{1,55}", name) for name in names)
        assert {await b.ok(name) for name in names if "a_b" in name} == {"a.b", "a/b"}
        assert await b.ok("my_docs__variable", name="GIVEN") == "plum"
        assert await b.ok("my_docs__variable", name="ANTHROPIC_API_KEY") == "unset"
        assert "name" in await b.fails("my_docs__variable")
        assert "approval" in await b.fails("my_docs__hang")
        assert b.permissions.denied[0].rules == ("mcp(my_docs__hang)",)
        assert "MCP server my docs" in await b.fails("my_docs__die")
        assert "MCP server my docs" in await b.fails("my_docs__variable", name="GIVEN")
    assert capfd.readouterr() == ("", "")


async def test_servers_that_do_not_start_are_warnings(toolbench, capfd):
    servers = {
        "absent": {"command": ["no-such-program-here"]},
        "broken": {"command": ["sh", "-c", "echo not json; echo 'no licence' >&2; exit 1"]},
        "silent": {"command": ["sh", "-c", "cat > /dev/null; true"], "timeout_seconds": 0.3},
        "tokenless": {"url": "http://docs.invalid/mcp", "token_env": "DOCS_TOKEN"},
    }
    async with connected(toolbench, servers) as b:
        assert b.tools == []
        causes = ("no-such-program-here", "no licence", "no answer in 0.3 s", "DOCS_TOKEN is not set")
        assert [cause in warning for cause, warning in zip(causes, b.warnings, strict=True)] == [True] * 4, (
            b.warnings
        )
    assert capfd.readouterr() == ("", "")


async def test_an_http_server_that_hangs_and_then_dies(toolbench):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url, fd = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", listener.fileno()
        process = subprocess.Popen([*SERVER, str(fd)], pass_fds=[fd], stderr=subprocess.DEVNULL)
    servers = {"web": {"url": url, "token_env": "DOCS_TOKEN"}, "anonymous": {"url": url}}
    options = {"yes": True, "env": {"DOCS_TOKEN": "plum"}}
    try:
        async with connected(toolbench, servers, **options) as b:
            assert ["anonymous" in warning for warning in b.warnings] == [True]
            async with connected(
                toolbench, {"web": servers["web"] | {"timeout_seconds": 2}}, **options
            ) as hasty:
                assert "did not answer in 2 s" in await hasty.fails("web__hang")
                assert await hasty.ok("web__variable", name="NOTHING_AT_ALL") == "unset"
            assert "MCP server web" in await b.fails("web__die")
    finally:
        process.kill()
        process.wait()
