"""The MCP servers of a session, and what the model is offered of them."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct

from gearshift.i18n import _
from gearshift.messages import Json
from gearshift.settings.schema import Settings
from gearshift.text import one_line
from gearshift.tools.base import Tool
from gearshift.tools.mcp.on_demand import CallTool, FindTool
from gearshift.tools.mcp.server import Server
from gearshift.tools.mcp.status import McpStatus, McpToolStatus
from gearshift.tools.mcp.tool import McpTool, plain_name, tools_of
from gearshift.workspace.mask import Masker
from gearshift.workspace.permissions.rules import RuleSet

# Past either of these, tools are found on demand. Some providers take no more than 128 tools in all.
_MOST_LISTED_CHARS = 12_000
_MOST_LISTED_TOOLS = 64
_INSTRUCTION_CHARS = 2400  # of all servers together, while their tools are found on demand


class McpOffer(Struct, frozen=True):
    """The tools for a task, and the text that the servers add to its instructions."""

    tools: Sequence[Tool[Any]] = ()
    instructions: str = ""


class McpServers:
    """All configured servers. None starts before `offer` or `statuses` is called.

    `secrets` are kept out of the servers' environments, and `masker` learns the tokens of their sign-ins.
    """

    def __init__(self, settings: Settings, secrets: dict[str, str], masker: Masker) -> None:
        env = {k: v for k, v in settings.env.items() if k not in secrets and masker.text(v) == v}
        self._servers = [Server(name, settings, masker, env) for name in sorted(settings.mcp_servers)]
        self._deny = RuleSet(settings.permissions.deny, settings, deny=True)
        self._masker = masker
        self._lists: list[list[Json]] = []
        self._tools: list[McpTool] = []
        self._allowed_tools: list[McpTool] = []

    async def offer(self, warn: Callable[[str], None]) -> McpOffer:
        """Start the servers that are not running yet, side by side, and warn of each that fails."""
        await asyncio.gather(*(s.connect() if s.is_worth_trying else s.refresh() for s in self._servers))
        for server in self._servers:
            if server.failure and not server.connections:
                warning = _("The MCP server {name} did not start, so its tools are left out: {cause}")
                warn(warning.format(name=server.name, cause=server.failure))
        tools, said = self._allowed(), self._instructions()
        if self._fits_prompt():
            return McpOffer(tools, self._section(said))
        room = _INSTRUCTION_CHARS // max(1, len(said))
        untold = {name: text for name, text in said.items() if len(text) > room}
        said |= {name: f"{text[:room]}… (mcp_find gives the rest)" for name, text in untold.items()}
        return McpOffer([FindTool(self._allowed, untold), CallTool(self._allowed)], self._section(said))

    async def statuses(self) -> list[McpStatus]:
        """Ask each server how it is, and try again to reach those that are not there."""
        await asyncio.gather(*(server.check() for server in self._servers if server.config.enabled))
        allowed, fits = set(self._allowed()), self._fits_prompt()

        def status(tool: McpTool) -> McpToolStatus:
            about = one_line(tool.spec.description)
            if tool not in allowed:
                return McpToolStatus(tool.spec.name, about, "denied")
            return McpToolStatus(tool.spec.name, about, "listed" if fits else "on_demand")

        return [
            server.status(tuple(status(tool) for tool in self._tools if tool.server is server))
            for server in self._servers
        ]

    async def aclose(self) -> None:
        """End the connections, and the programs that were started."""
        await asyncio.gather(*(server.aclose() for server in self._servers))

    def _allowed(self) -> list[McpTool]:
        lists = [server.tools for server in self._servers]
        if lists != self._lists:
            self._lists, self._tools = lists, tools_of(self._servers, self._masker)
            self._allowed_tools = [tool for tool in self._tools if not self._is_denied(tool)]
        return self._allowed_tools

    def _is_denied(self, tool: McpTool) -> bool:
        """A rule also holds for a tool whose name had to be changed or given a checksum."""
        names = (
            tool.spec.name,
            plain_name(tool.server.name, tool.own_name),
            f"{tool.server.name}__{tool.own_name}",
        )
        return any(self._deny.has_name("mcp", name) for name in names)

    def _instructions(self) -> dict[str, str]:
        """What each server that has a tool on offer says about using it."""
        servers = dict.fromkeys(tool.server for tool in self._allowed())
        return {
            server.name: self._masker.text(server.instructions) for server in servers if server.instructions
        }

    def _fits_prompt(self) -> bool:
        tools = self._allowed()
        size = sum(len(tool.definition) for tool in tools) + sum(map(len, self._instructions().values()))
        return len(tools) <= _MOST_LISTED_TOOLS and size <= _MOST_LISTED_CHARS

    @staticmethod
    def _section(instructions: dict[str, str]) -> str:
        return "".join(
            f"\n\nThe MCP server {name} says of its tools:\n{text}" for name, text in instructions.items()
        )
