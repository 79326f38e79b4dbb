"""Slash commands, skills and the editor's MCP servers."""

import asyncio
import sys

import pytest
from acp import RequestError, schema
from workbench import HAIKU, OPUS

from gearshift.simulator import call

MCP_SERVER = """
import os
from mcp.server import MCPServer

server = MCPServer("test")
server.add_tool(lambda name: os.environ[name], name="variable")
server.run()
"""


def offered(editor):
    return [
        command["name"] for command in editor.updates("available_commands_update")[-1]["availableCommands"]
    ]


async def test_commands_are_offered_and_a_new_skill_joins_them(bench, editor):
    await editor.until(lambda: editor.updates("available_commands_update"))
    assert {"compact", "undo", "redo", "retry", "cost"} <= set(offered(editor))
    bench.file(".agents/skills/prune/SKILL.md", "---\ndescription: Prune trees\n---\nCut the dead wood.")
    await editor.prompt("/Prune the plum tree")
    assert "Cut the dead wood." in bench.requests[0].text
    assert "the plum tree" in bench.requests[0].text
    assert "prune" in offered(editor)


async def test_a_command_file_gets_its_arguments(bench, editor):
    bench.file(".claude/commands/pick.md", "---\nargument-hint: FRUIT\n---\nPick all the $ARGUMENTS today.")
    await editor.prompt("/pick plums")
    assert "Pick all the plums today." in bench.requests[0].text
    commands = editor.updates("available_commands_update")[-1]["availableCommands"]
    assert [command["input"] for command in commands if command["name"] == "pick"] == [{"hint": "FRUIT"}]


async def test_a_path_is_not_a_command(bench, editor):
    await editor.prompt("/etc/hosts is what?")
    assert "/etc/hosts is what?" in bench.requests[0].text


async def test_cost_model_and_modes_need_no_call(bench, editor):
    for command in ("/cost", f"/model {HAIKU}", "/ask"):
        assert await editor.prompt(command) == "end_turn"
    assert "no calls yet" in editor.text()
    assert bench.requests == []
    assert editor.updates("current_mode_update")[-1]["currentModeId"] == "ask"
    assert editor.updates("config_option_update")[-1]["configOptions"][0]["currentValue"] == "ask"
    bench.script(call("write", path="a", content="a"))
    await editor.prompt("/coder Write.")
    await editor.prompt("/cost")
    assert (bench.work / "a").exists()
    assert f"\nCLAUDEAI:{HAIKU} " in editor.text()
    with pytest.raises(RequestError, match="takes nothing"):
        await editor.prompt("/cost now")


async def test_diff_undo_and_redo(bench, editor):
    path = bench.file("a.txt", "old\n")
    bench.script(call("edit", path="a.txt", old="old", new="new"))
    for prompt in ("Edit.", "/diff", "/undo"):
        await editor.prompt(prompt)
    assert "-old\n+new\n```" in editor.text()
    assert path.read_text() == "old\n"
    await editor.prompt("/redo")
    assert path.read_text() == "new\n"
    path.write_text("mine\n")
    await editor.prompt("/undo")
    assert "/undo skip" in editor.text()
    assert path.read_text() == "mine\n"


async def test_retry_takes_the_task_back_and_runs_it_in_top(bench, connect):
    bench.config(f'[gears]\ntop = "{OPUS}@high"')
    editor = await connect()
    await editor.new()
    with pytest.raises(RequestError):
        await editor.prompt("/retry")
    bench.script(call("write", path="poor", content="1"), "Poor.", call("write", path="good", content="1"))
    await editor.prompt("Write it.")
    await editor.choose("mode", "agent")
    editor.answers = ["once"]
    assert await editor.prompt("/retry") == "end_turn"
    assert [(bench.work / name).exists() for name in ("poor", "good")] == [False, True]
    assert (bench.models()[-1], len(editor.questions())) == (OPUS, 1)
    assert f"→ CLAUDEAI:{OPUS}@high" in editor.text()


async def test_the_editors_mcp_servers_are_used_with_their_values_as_given(bench, connect):
    env = [schema.EnvVariable(name="FRUIT", value="${plum}")]
    server = schema.McpServerStdio(name="my tools", command=sys.executable, args=["-c", MCP_SERVER], env=env)
    editor = await connect()
    await editor.new(servers=[server])
    bench.script(lambda request: call(next(t for t in request.tools if t.endswith("variable")), name="FRUIT"))
    editor.answers = ["once"]
    await editor.prompt("Go.")
    assert bench.requests[-1].results == ["${plum}"]
    assert editor.questions()[0]["toolCall"]["toolCallId"] == editor.calls()[0]["toolCallId"]


async def test_an_http_server_gets_its_headers_and_its_failure_is_only_a_warning(bench, connect):
    heads = []

    async def refuse(reader, writer):
        heads.append((await reader.readuntil(b"\r\n\r\n")).lower())
        writer.write(b"HTTP/1.1 500 No\r\ncontent-length: 0\r\nconnection: close\r\n\r\n")
        writer.close()

    async with await asyncio.start_server(refuse, "127.0.0.1", 0) as listener:
        url = f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}/mcp"
        headers = [schema.HttpHeader(name="X-Fruit", value="plum")]
        editor = await connect()
        await editor.new(servers=[schema.HttpMcpServer(name="orchard", url=url, headers=headers)])
        assert await editor.prompt("Go.") == "end_turn"
    assert b"x-fruit: plum" in heads[0]
    assert "orchard" in editor.text()
