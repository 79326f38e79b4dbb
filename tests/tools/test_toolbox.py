import asyncio
import enum
import functools
import subprocess
import sys
import threading
from typing import Annotated, Literal

import msgspec
import pytest

from gearshift.errors import LimitError, UsageError
from gearshift.messages import ToolCall, ToolSpec
from gearshift.tools.base import Tool
from gearshift.tools.function import function_tool, read_only
from gearshift.tools.outputs import Output


class Probe(Tool):
    spec = ToolSpec("probe", "", {"type": "object"})

    def __init__(self, action):
        self.action = action

    def effect(self, args):
        return args.get("effect", "read")

    def parse(self, args):
        return args

    async def run(self, args):
        return await self.action(args) or Output("ok")


async def test_the_five_tools_take_few_characters(b):
    specs = [spec for spec in b.toolbox.specs if not spec.only_for]
    assert [spec.name for spec in specs] == ["read", "write", "edit", "search", "shell"]
    assert len(msgspec.json.encode(specs)) <= 1900


async def test_parallel_neighbours_run_together_and_others_alone_in_order(toolbench):
    log = []

    async def action(args):
        log.append("+" + args["n"])
        await asyncio.sleep(0)
        log.append("-" + args["n"])

    calls = [("probe", {"n": n, "effect": "write" if n == "c" else "read"}) for n in "abcd"]
    await toolbench(tools=[Probe(action)]).batch(*calls)
    assert "".join(log) == "+a+b-a-b+c-c+d-d"


async def test_wrong_calls_get_error_results_and_the_rest_go_on(b):
    b.file("a", "text")
    results = await b.batch(
        ("grep", {}), ("read", {}, "Cut off."), ("read", {"path": 1}), ("@read", {"path": "a"})
    )
    assert [r.is_error for r in results] == [True, True, True, False]
    assert results[0].text == "Unknown tool grep. The tools are: read, write, edit, search, shell."
    assert (results[1].text, results[3].text) == ("Cut off.", "text")
    assert results[2].text.endswith("The arguments are: path, offset?, limit?, wait?, column?.")
    assert [b.outputs.get(r.output).decode() for r in results] == [r.text for r in results]
    assert sorted(type(event).__name__ for event in b.events) == ["ToolFinished"] * 4 + ["ToolStarted"] * 4


async def test_a_limit_in_one_call_stops_the_others_and_every_call_is_answered(toolbench):
    async def action(args):
        if args["n"] == 1:
            await asyncio.Event().wait()
        if args["n"] == 2:
            raise LimitError("spent", "budget")

    b, results = toolbench(tools=[Probe(action)]), []
    calls = [ToolCall(str(n), "probe", {"n": n, "effect": "read" if n < 3 else "write"}) for n in range(4)]
    with pytest.raises(LimitError):
        await b.toolbox.run(calls, results.append)
    assert sorted((r.call_id, r.is_error) for r in results) == [
        ("0", False),
        ("1", True),
        ("2", True),
        ("3", True),
    ]


async def test_a_cut_never_splits_a_character_or_shows_part_of_a_key(toolbench, b):
    async def action(args):
        return Output("." * args["n"] + b.key + "日" * 9000, limit=args["limit"])

    b = toolbench(tools=[Probe(action)])
    for n in (0, 1, 2, 3990):
        text = await b.ok("probe", n=n, limit=2000)
        assert ("\ufffd" in text, "sk-" in text, len(text.encode()) < 8120) == (False, False, True)
    assert (await b.ok("probe", n=0, limit=None)).count("日") == 9000


def test_starting_up_loads_nothing_slow():
    code = "import sys, gearshift.agent.session, gearshift.tools.mcp.servers; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert {"tree_sitter", "mcp", "difflib", "hashlib"}.isdisjoint(loaded)


class Unit(enum.Enum):
    METRIC = "metric"


class Place(msgspec.Struct):
    city: str


def forecast(
    place: Place,
    /,
    days: Annotated[int, msgspec.Meta(description="How far ahead")] = 1,
    *,
    unit: Unit | None = None,
    kind: "Literal['rain', 'sun']" = "sun",
):
    """Say what the weather will be."""
    return {
        "city": place.city,
        "days": days,
        "unit": unit,
        "main": threading.current_thread().name == "MainThread",
    }


async def test_a_function_becomes_a_tool_with_a_schema_from_its_annotations(toolbench):
    tool = function_tool(forecast)
    assert (tool.spec.name, tool.spec.description) == ("forecast", "Say what the weather will be.")
    properties = tool.spec.parameters["properties"]
    assert tool.spec.parameters["required"] == ["place"]
    assert properties["place"]["properties"] == {"city": {"type": "string"}}
    assert properties["days"] == {"description": "How far ahead", "type": "integer", "default": 1}
    assert properties["kind"]["enum"] == ["rain", "sun"]
    b = toolbench(tools=[tool])
    answer = await b.ok("forecast", place={"city": "Porto"}, days="3", unit="metric", kind=None)
    assert answer == '{"city":"Porto","days":3,"unit":"metric","main":false}'
    assert "place, days?, unit?, kind?" in await b.fails("forecast", days=1)


async def test_a_functions_exception_is_an_error_result(toolbench):
    async def divide(a: float, b: float):
        return a / b

    b = toolbench(tools=[function_tool(functools.partial(divide, a=1.0))])
    assert await b.ok("divide", b=4) == "0.25"
    assert (await b.fails("divide", b=0)).startswith("ZeroDivisionError: ")


async def test_only_functions_marked_read_only_are_parallel_and_offered_in_read_only_mode(toolbench):
    @read_only
    def look():
        return "seen"

    tools = [function_tool(look), function_tool(forecast)]
    assert [tool.parallel({}) for tool in tools] == [True, False]
    b = toolbench(tools=tools, mode="ask")
    assert [spec.name for spec in b.toolbox.specs][6:] == ["look"]
    assert await b.ok("look") == "seen"
    assert "read-only" in await b.fails("forecast", place={"city": "Porto"})


async def test_a_function_that_cannot_be_a_tool_is_a_usage_error(b):
    def wait(lock: threading.Event): ...

    def read(): ...

    for function in (lambda: 1, wait):
        with pytest.raises(UsageError):
            function_tool(function)
    with pytest.raises(UsageError, match="Two tools are named read"):
        b.offer([function_tool(read)])
