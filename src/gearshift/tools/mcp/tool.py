"""One tool of an MCP server, as the toolbox sees it."""

import json
import re
import zlib
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from gearshift.concurrency import in_daemon_thread
from gearshift.messages import Json, ToolSpec
from gearshift.tools.base import Effect, Tool
from gearshift.tools.mcp.results import compact_json, read_result
from gearshift.tools.mcp.server import Server
from gearshift.tools.outputs import Output
from gearshift.workspace.mask import Masker
from gearshift.workspace.permissions.access import Access, McpAccess

_LONGEST_NAME = 64
_RECONNECTED = "[The server had gone away and was reached again. It may have forgotten earlier calls.]"


class McpTool(Tool[Json]):
    """`name` is what the model and the rules call it, and `described` is its entry in the server's list."""

    in_read_only_mode = False  # the protocol says that a server's hints about its tools are not to be trusted

    def __init__(self, name: str, server: Server, described: Json, masker: Masker) -> None:
        self.server, self.own_name = server, str(described["name"])
        with suppress(ValueError):  # some servers give their key as an argument's default
            described = json.loads(masker.text(compact_json(described)))
        schema = described.get("inputSchema")
        given = schema.items() if isinstance(schema, dict) else ()
        parameters = {key: value for key, value in given if key not in ("$schema", "title")}
        description = str(described.get("description") or described.get("title") or self.own_name)
        self.spec = ToolSpec(name, description.strip(), {"type": "object", "properties": {}} | parameters)

    @property
    def definition(self) -> str:
        """Everything that the model needs to call it."""
        return f"{self.spec.name}: {self.spec.description}\narguments: {compact_json(self.spec.parameters)}"

    def effect(self, args: Json) -> Effect:
        return "write"

    def parse(self, args: Json) -> Json:
        return args

    def access(self, args: Json) -> list[Access]:
        return [McpAccess(self.spec.name, msgspec.json.encode(args).decode())]

    async def run(self, args: Json) -> Output:
        connections = self.server.connections
        output = await in_daemon_thread(read_result, await self.server.call(self.own_name, args))
        await self.server.refresh()
        if self.server.connections != connections:
            return replace(output, text=f"{output.text}\n{_RECONNECTED}")
        return output


def tools_of(servers: Sequence[Server], masker: Masker) -> list[McpTool]:
    """The tools of these servers, sorted by name, so that the prompt is the same on each run."""
    found = [(server, described) for server in servers for described in server.tools]
    names = _legal_names([(server.name, described["name"]) for server, described in found])
    tools = [McpTool(name, *pair, masker) for name, pair in zip(names, found, strict=True)]
    return sorted(tools, key=lambda tool: tool.spec.name)


def plain_name(server: str, tool: str) -> str:
    """`server__tool`, in characters that all providers accept."""
    return re.sub(r"^(?=[\d-])|[^A-Za-z0-9_-]", "_", f"{server}__{tool}")


def _legal_names(tools: list[tuple[str, str]]) -> list[str]:
    """The plain names, with a checksum where one is too long or not unique."""
    plain = [plain_name(server, tool) for server, tool in tools]
    counts = Counter(name.lower() for name in plain)
    return [
        name
        if counts[name.lower()] == 1 and len(name) <= _LONGEST_NAME
        else f"{name[: _LONGEST_NAME - 9]}_{zlib.crc32(repr(tool).encode()):08x}"
        for name, tool in zip(plain, tools, strict=True)
    ]
