"""Slash commands, skills and the editor's MCP servers."""

import sys
from pathlib import Path

import pytest
from acp import RequestError, schema
from workbench import HAIKU

from gearshift.simulator import call

MCP_SERVER = Path(__file__).parents[1] / "tools" / "mcp_server.py"


def offered(editor):
    return [
        command["name"] for command in editor.updates("available_commands_update")[-1]["availableCommands"]
    ]


async def test_commands_are_offered_and_a_new_skill_joins_them(bench, editor):
    await editor.until(lambda: editor.updates("available_commands_update"))
    assert {"compact", "undo", "cost"} <= set(offered(editor))
    bench.file(".agents/skills/prune/SKILL.md", "---\ndescription: Prune trees\n---\nCut the dead wood.")
    await editor.prompt("/Prune the plum tree")
    assert "Cut the dead wood." in bench.requests[0].text
    assert "the plum tree" in bench.requests[0].text
    assert "prune" in offered(editor)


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


async def test_diff_and_undo(bench, editor):
    path = bench.file("a.txt", "old\n")
    bench.script(call("edit", path="a.txt", old="old", new="new"))
    for prompt in ("Edit.", "/diff", "/undo"):
        await editor.prompt(prompt)
    assert "-old\n+new\n```" in editor.text()
    assert path.read_text() == "old\n"


async def test_the_editors_mcp_servers_are_used_with_their_values_as_given(bench, connect):
    env = [schema.EnvVariable(name="FRUIT", value="${plum}")]
    server = schema.McpServerStdio(name="my tools", command=sys.executable, args=[str(MCP_SERVER)], env=env)
    editor = await connect()
    await editor.new(servers=[server])
    bench.script(lambda request: call(next(t for t in request.tools if t.endswith("variable")), name="FRUIT"))
    editor.answers = ["once"]
    await editor.prompt("Go.")
    assert bench.requests[-1].results == ["${plum}"]
    assert editor.questions()[0]["toolCall"]["toolCallId"] == editor.calls()[0]["toolCallId"]
