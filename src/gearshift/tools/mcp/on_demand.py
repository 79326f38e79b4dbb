"""Two small tools that stand in for many: one finds a server's tools, and the other calls them.

A tool that is found arrives as a result, at the end of the conversation. The list of tools in the prompt
never changes, so the provider's cache survives.
"""

import asyncio
import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from gearshift.errors import ToolError
from gearshift.messages import Json, ToolCall, ToolSpec
from gearshift.text import tool_name
from gearshift.tools.arguments import Args, parse_args, short_schema
from gearshift.tools.base import Effect, Tool
from gearshift.tools.mcp.search import ranked, words
from gearshift.tools.mcp.tool import McpTool
from gearshift.tools.outputs import Output

Allowed = Callable[[], Sequence[McpTool]]
"""Gives the tools that no rule denies, as the servers list them now."""

_OVERVIEW_CHARS = 1200
_MOST_DEFINED, _MOST_NAMED = 5, 20
_DEFINITION_CHARS = 6000
_RESULT_TOKENS = 8000


class FindArgs(Args, frozen=True):
    """The arguments of `mcp_find`."""

    query: str = ""


class FindTool(Tool[FindArgs]):
    """`mcp_find`. `untold` holds the instructions that were too long for the prompt, by server."""

    in_read_only_mode = False

    def __init__(self, allowed: Allowed, untold: dict[str, str]) -> None:
        description = (
            "Find tools of MCP servers, and their arguments. query is a few keywords, or tools' names; "
            f"a server's name lists all of its tools. The servers:\n{_overview(allowed())}"
        )
        self.spec = ToolSpec("mcp_find", description, short_schema(FindArgs) | {"required": ["query"]})
        self._allowed, self._untold = allowed, untold

    def effect(self, args: Json) -> Effect:
        return "read"

    def parse(self, args: Json) -> FindArgs:
        return parse_args(args, FindArgs)

    async def run(self, args: FindArgs) -> Output:
        for server in {tool.server for tool in self._allowed()}:
            await server.refresh()
        tools, query = self._allowed(), args.query.strip().lower()
        if found := [tool for tool in tools if query in ("", "*", tool.server.name.lower())]:
            text = _names(found)
        elif found := _named(tools, query):
            text = "\n\n".join(tool.definition for tool in found)
        elif found := await asyncio.to_thread(ranked, tools, args.query):
            text = _best(found)
        else:
            text = "No tool matches. Try other words, or a server's name to list its tools."
        servers = dict.fromkeys(tool.server.name for tool in found[:_MOST_DEFINED])
        told = [f"Instructions of {name}: {self._untold[name]}" for name in servers if name in self._untold]
        return Output("\n\n".join((text, *told)), limit=_RESULT_TOKENS)


class CallTool(Tool[Json]):
    """`mcp_call`. The toolbox runs the tool that it names, so hooks, rules and events see that tool."""

    in_read_only_mode = False
    spec = ToolSpec(
        "mcp_call",
        "Call a tool that mcp_find gave.",
        {
            "type": "object",
            "properties": {
                "name": {"type": "string"},
                "arguments": {"type": "object", "additionalProperties": True},
            },
            "required": ["name"],
        },
    )

    def __init__(self, allowed: Allowed) -> None:
        self._allowed = allowed

    def resolve(self, call: ToolCall) -> tuple[ToolCall, Tool[Any]] | None:
        """Also takes a call that names a found tool directly, as some models write it."""
        if tool_name(call.name) != self.spec.name:
            tool = next((tool for tool in self._allowed() if tool.spec.name == tool_name(call.name)), None)
            return (call, tool) if tool else None
        named, args = _named(self._allowed(), str(call.args.get("name", "")).lower()), _arguments(call.args)
        if len(named) != 1 or args is None:
            return None
        return replace(call, name=named[0].spec.name, args=args), named[0]

    def effect(self, args: Json) -> Effect:
        return "write"

    def parse(self, args: Json) -> Json:
        return args

    async def run(self, args: Json) -> Output:
        """Only a call that could not be resolved gets here."""
        if _arguments(args) is None:
            raise ToolError("arguments must be a JSON object.")
        name = str(args.get("name", ""))
        near = await asyncio.to_thread(ranked, self._allowed(), name)
        hint = f"The nearest are: {_names(near[:_MOST_DEFINED])}." if near else "Use mcp_find."
        raise ToolError(f"name must be the full name of one tool, and {name!r} is not. {hint}")


def _arguments(args: Json) -> Json | None:
    """The arguments for the tool. Models also send them as JSON text, or beside `name`."""
    given = args.get("arguments") or {}
    if isinstance(given, str):
        with suppress(ValueError, RecursionError):
            given = msgspec.json.decode(given)
    beside = {key: value for key, value in args.items() if key not in ("name", "arguments")}
    return beside | given if isinstance(given, dict) else None


def _named(tools: Sequence[McpTool], query: str) -> list[McpTool]:
    """The tools that a query in lower case names in full, or else the one that it names without a server."""
    names = set(re.split(r"[\s,]+", query))
    full = [tool for tool in tools if tool.spec.name.lower() in names]
    return full or [
        tool for tool in tools if tool.own_name.lower() == query and len(words(tool.own_name)) > 1
    ]


def _names(tools: Sequence[McpTool]) -> str:
    return ", ".join(tool.spec.name for tool in tools)


def _best(found: Sequence[McpTool]) -> str:
    """The first few tools in full, and the names of the next."""
    blocks = [found[0].definition]
    for tool in found[1:_MOST_DEFINED]:
        if sum(map(len, blocks)) + len(tool.definition) > _DEFINITION_CHARS:
            break
        blocks.append(tool.definition)
    if others := found[len(blocks) :][:_MOST_NAMED]:
        blocks.append(f"Other matches, to find by name: {_names(others)}")
    return "\n\n".join(blocks)


def _overview(tools: Sequence[McpTool]) -> str:
    """A line for each server, with its tools' names or, if those are too many, their commonest words."""
    by_server: dict[str, list[str]] = {}
    for tool in tools:
        by_server.setdefault(tool.server.name, []).append(tool.own_name)
    lines, room = [], min(400, _OVERVIEW_CHARS // len(by_server))
    for server, names in by_server.items():
        about = ", ".join(names)
        if len(about) > room:
            counts = Counter(word for name in names for word in words(name) if not word.isdigit())
            about = ", ".join(word for word, _count in counts.most_common())
        if len(about) > room:
            about = about[:room].rpartition(",")[0]
        lines.append(f"{server} ({len(names)} tools): {about}")
    return "\n".join(lines)
