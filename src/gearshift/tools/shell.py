"""The `shell` tool."""

from typing import Annotated

from msgspec import Meta

from gearshift.errors import ToolError
from gearshift.messages import Json, ToolSpec
from gearshift.text import one_line
from gearshift.tools.base import Args, Effect, Output, Tool, parse_args, schema
from gearshift.tools.workspace import Workspace

DEFAULT_TIMEOUT = 120.0


class _Args(Args, frozen=True):
    command: str
    timeout: Annotated[float, Meta(ge=0, le=1e9)] = 0
    background: bool = False
    description: str = ""  # other agents' shell tools have it, so models send it


class Shell(Tool):
    """Runs a bash command line."""

    spec = ToolSpec(
        "shell",
        "Run bash in the working folder, with no input. timeout is in seconds (default 120). "
        "background returns an output:N at once.",
        schema("command", command="string", timeout="integer", background="boolean"),
    )

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def effect(self, args: Json) -> Effect:
        return "write"

    def summary(self, args: Json) -> str:
        return one_line(str(args.get("command", "")))

    async def run(self, args: Json) -> Output:
        wanted = parse_args(args, _Args)
        if not wanted.command.strip():
            raise ToolError("command is empty.")
        if mask := self._workspace.masker.added("", wanted.command):
            raise ToolError(
                f"Not run: {mask} stands for a real key that you cannot see, and is not that key."
            )
        await self._workspace.permissions.require_shell(wanted.command)
        if wanted.background:
            number = self._workspace.commands.start(wanted.command, wanted.timeout or None)
            return Output(f"Started. Read output:{number} to follow it.", kept=number)
        return Output.of_command(await self._workspace.run(wanted.command, wanted.timeout or DEFAULT_TIMEOUT))
