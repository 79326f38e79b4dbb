"""How an MCP server is doing."""

from typing import Literal

from msgspec import Struct

from gearshift.errors import ToolError

McpState = Literal["connected", "failed", "needs_login", "disabled"]


class McpToolStatus(Struct, frozen=True):
    """One tool, by the name that rules use. The model has it `listed`, finds it `on_demand`, or neither."""

    name: str
    description: str
    offer: Literal["listed", "on_demand", "denied"]


class McpStatus(Struct, frozen=True):
    """One configured server. `problem` and `fix` are empty while it is connected.

    `outside` says that it was started outside the working folder, because that is not trusted.
    """

    name: str
    state: McpState
    transport: Literal["stdio", "http", "sse"]
    tools: tuple[McpToolStatus, ...] = ()
    problem: str = ""
    fix: str = ""
    outside: bool = False


class McpServerError(ToolError):
    """A server cannot be used. `problem` is a clause, and `fix` a sentence."""

    def __init__(self, problem: str, fix: str = "", state: McpState = "failed") -> None:
        self.problem, self.fix, self.state = problem.removesuffix("."), fix, state
        super().__init__(f"{self.problem}. {fix}".strip())
