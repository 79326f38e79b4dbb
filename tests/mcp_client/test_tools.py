"""What the model is offered of a server, and what it gets back."""

import base64
import io
import json

import pytest
from mcp_client.shop import text, tool
from mcp_client.support import statuses, stdio_calls, stdio_shop, tools, use, use_once
from PIL import Image
from tools.toolbench import ToolBench
from workbench import GEMINI, GPT, SONNET

from gearshift.display.mcp import mcp_text
from gearshift.events import ToolFinished, ToolStarted
from gearshift.messages import ToolCall
from gearshift.simulator import call
from gearshift.tools.mcp.results import read_result
from gearshift.tools.mcp.servers import McpServers
from gearshift.tools.toolbox import Toolbox, ToolHook

SCHEMA = {"type": "object", "properties": {"crate": {"type": "integer"}}, "required": ["crate"]}
MANY = [
    *(tool(f"job_{n}", description="It does one thing, and says so at length. " * 12) for n in range(248)),
    tool("countMedlars", description="Counts the fruit in a crate.", inputSchema=SCHEMA),
    tool("grow"),
]


@pytest.mark.parametrize("model", [SONNET, GPT, GEMINI, "WORK:big"])
async def test_250_tools_stay_out_of_the_prompt_and_the_cache_survives_finding_one(bench, model):
    stdio_shop(bench, tools=MANY, page_size=100, instructions="Counts are in crates. " * 900 + "Be gentle.")
    bench.script(
        call("mcp_find", query="how many medlar are there"),
        call("mcp_call", name="shop__countMedlars", arguments={"crate": 4}),
    )
    await bench.run(model=model)
    first, found, called = bench.requests
    assert len(first.text) < 12_000
    assert "Counts are in crates." in first.system
    assert found.last.startswith("shop__countMedlars: Counts the fruit in a crate.")
    assert ('"required":["crate"]' in found.last, "Be gentle." in found.last) == (True, True)
    assert called.last == 'countMedlars {"crate": 4}'
    assert (found.extends(first), called.extends(found)) == (True, True)


async def test_a_found_tool_is_called_in_whichever_way_a_model_writes_it(bench):
    stdio_shop(bench, tools=MANY)
    async with bench.session() as session:
        for name, args in [
            ("shop__countMedlars", {"crate": 1}),
            ("mcp_call", {"name": "countMedlars", "arguments": '{"crate": 1}'}),
            ("mcp_call", {"name": "SHOP__countmedlars", "crate": 1}),
        ]:
            bench.script(call(name, **args))
            await bench.follow(session.stream("Count."))
            assert bench.requests[-1].last == 'countMedlars {"crate": 1}'
        assert "shop__countMedlars" in (await use(bench, session, "mcp_call", name="medlar")).text
        assert (await use(bench, session, "mcp_call", name="shell", arguments={"command": "ls"})).is_error
        assert "JSON object" in (await use(bench, session, "mcp_call", name="shop__grow", arguments="{")).text
        assert "No tool" in (await use(bench, session, "mcp_find", query='"zebra* NEAR(')).text
        assert (await use(bench, session, "mcp_find", query="shop")).text.count("shop__") == 250
    assert stdio_calls(bench) == ["countMedlars"] * 3


async def test_rules_and_events_see_the_real_tool(bench):
    stdio_shop(bench, tools=MANY)
    rules = {"allow": ["mcp(shop__job_1)"], "deny": ["mcp(*medlars)"]}
    names = ("shop__job_1", "shop__job_2", "shop__countMedlars")
    bench.script(*(call("mcp_call", name=name) for name in names), call("mcp_find", query="medlars"))
    result = await bench.run(yes=False, flags={"permissions": rules})
    assert stdio_calls(bench) == ["job_1"]
    assert [denial.rules for denial in result.denied] == [("mcp(shop__job_2)",)]
    assert [event.name for event in bench.seen(ToolStarted)][:2] == list(names[:2])
    assert "No tool" in bench.requests[-1].last


async def test_a_hook_sees_the_real_tool_and_its_arguments(bench):
    class Veto(ToolHook):
        async def before_tool(self, call):
            return f"No {call.name} for crate {call.args['crate']}."

    command = stdio_shop(bench, tools=MANY)
    tooled = ToolBench(bench.work.parent, yes=True, config={"mcp_servers": {"shop": {"command": command}}})
    servers, results = McpServers(tooled.settings, {}, tooled.worktree.masker), []
    try:
        toolbox = Toolbox(
            (await servers.offer(pytest.fail)).tools, tooled.context, tooled.events.append, [Veto()]
        )
        args = {"name": "shop__countMedlars", "arguments": {"crate": 7}}
        await toolbox.run([ToolCall("1", "mcp_call", args)], results.append)
    finally:
        await servers.aclose()
        await tooled.worktree.aclose()
        tooled.log.close()
        tooled.store.close()
    assert [(result.name, result.text) for result in results] == [
        ("mcp_call", "No shop__countMedlars for crate 7.")
    ]


async def test_denied_tools_are_never_sent_and_do_not_count_towards_the_limit(bench):
    stdio_shop(bench, tools=MANY, instructions="Counts are in crates.")
    flags = {"permissions": {"deny": ["mcp(shop__job_*)"]}}
    await bench.run(flags=flags)
    [request] = bench.requests
    assert [name for name in request.tools if "_" in name] == ["shop__countMedlars", "shop__grow"]
    assert ("job_" in request.text, "Counts are in crates." in request.system) == (False, True)
    shown = list((await statuses(bench, flags=flags)).values())
    assert "shop  connected · stdio · tools: 2 · denied: 248" in mcp_text(shown)
    assert "Counts the fruit in a crate." in mcp_text(shown, "SHOP")


async def test_a_deny_rule_holds_for_a_tool_that_had_to_be_renamed(bench):
    stdio_shop(bench, tools=tools("wipe", "Wipe", "wipe.all", "stock"))
    await bench.run(flags={"permissions": {"deny": ["mcp(shop__wipe)", "mcp(shop__wipe.all)"]}})
    assert [name for name in bench.requests[0].tools if name.startswith("shop")] == ["shop__stock"]


async def test_a_tool_that_the_server_adds_can_be_found_in_the_same_task(bench):
    stdio_shop(bench, tools=MANY)
    bench.script(call("shop__grow"), call("mcp_find", query="quince"), call("mcp_call", name="shop__quince"))
    await bench.run()
    assert bench.requests[-1].last == "quince {}"
    assert bench.requests[-1].extends(bench.requests[0])


@pytest.mark.parametrize("model", [SONNET, GPT, GEMINI, "WORK:big"])
async def test_one_bad_tool_never_costs_the_others(bench, model):
    sloppy = [
        {"name": "bare"},
        {"description": "It has no name."},
        "not even an object",
        tool("null", inputSchema=None, description=None, annotations="no"),
        tool("either", inputSchema={"oneOf": [SCHEMA, {"type": "object"}]}),
        tool("wrong", inputSchema={"type": "array", "properties": [], "required": True}, outputSchema=3),
        tool("cut", description="Half an emoji: \ud83d"),
        *tools("a.b", "a/b", "long" * 20, "stock", "stock"),
    ]
    stdio_shop(bench, tools=sloppy)
    bench.script(call("shop__stock"))
    await bench.run(model=model)
    assert bench.requests[-1].last == "stock {}"
    assert sum(name.startswith("shop__") for name in bench.requests[0].tools) == 9


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (text("Two.") | {"structuredContent": {"kinds": ["quince"]}}, 'Two.\n{"kinds":["quince"]}'),
        (text('{ "a": 1 }') | {"structuredContent": {"a": 1}}, '{ "a": 1 }'),
        (text("plum") | {"structuredContent": {"result": "plum"}}, "plum"),
        ({"structuredContent": [1, 2]}, "[1,2]"),
        ({"content": "plain"}, "plain"),
        ({"content": [{"type": "chart", "points": 3}]}, '{"type":"chart","points":3}'),
        ({"content": [{"type": "resource", "resource": {"uri": "a:b", "text": "inside"}}]}, "inside"),
        ({"content": None}, "(no output)"),
    ],
)
def test_what_a_server_says_is_read_once(result, expected):
    assert read_result(result).text == expected


async def test_a_result_that_breaks_its_own_schema_reaches_the_model_with_its_picture(bench):
    picture = io.BytesIO()
    Image.new("RGB", (8, 8)).save(picture, "GIF")
    images = [
        {"type": "image", "data": base64.b64encode(data).decode()} for data in (picture.getvalue(), b"no")
    ]
    result = {
        "content": [{"type": "text", "text": "12 plums \ud83d"}, *images],
        "structuredContent": {"crate": "x"},
    }
    stdio_shop(bench, tools=[tool("stock", outputSchema=SCHEMA)], result=result)
    finished = await use_once(bench, "shop__stock")
    assert not finished.is_error
    assert all(part in bench.requests[-1].last for part in ("12 plums", "cannot be shown", '{"crate":"x"}'))
    assert "image/png" in json.dumps(bench.requests[-1].body)


async def test_a_read_only_task_gets_no_tools_and_starts_no_server(bench):
    bench.config(f'[mcp_servers.shop]\ncommand = ["touch", "{bench.home}/started"]')
    bench.script(call("shop__stock"))
    await bench.run(mode="ask")
    assert bench.seen(ToolFinished)[0].is_error
    assert not (bench.home / "started").exists()
