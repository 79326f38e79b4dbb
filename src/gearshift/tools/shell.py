"""The `shell` tool."""

from typing import Annotated

from msgspec import Meta

from gearshift.errors import ToolError
from gearshift.messages import Json
from gearshift.text import one_line
from gearshift.tools.arguments import UNLISTED, Args
from gearshift.tools.base import BuiltinTool, Effect
from gearshift.tools.outputs import Output
from gearshift.workspace.permissions.access import Access, ShellAccess

DEFAULT_TIMEOUT = 120.0


class _Args(Args, frozen=True):
    command: str
    timeout: Annotated[float, Meta(ge=0, le=1e9)] = 0
    background: bool = False
    outside: bool = False
    description: Annotated[str, UNLISTED] = ""  # other agents' shell tools have it, so models send it


class Shell(BuiltinTool[_Args]):
    """Runs a bash command line."""

    name = "shell"
    description = (
        "Run bash in the working folder, with no input. timeout is in seconds (default 120). "
        "background returns an output:N at once. "
        "It may run in a sandbox, with a private /tmp and no network; outside asks to run without that."
    )
    arguments = _Args

    def effect(self, args: Json) -> Effect:
        return "write"

    def summary(self, args: Json) -> str:
        return one_line(str(args.get("command", "")))

    def access(self, args: _Args) -> list[Access]:
        if not args.command.strip():
            raise ToolError("command is empty.")
        if mask := self.context.worktree.masker.added("", args.command):
            raise ToolError(
                f"Not run: {mask} stands for a real key that you cannot see, and is not that key."
            )
        return [ShellAccess(args.command, args.outside)]

    async def run(self, args: _Args) -> Output:
        worktree = self.context.worktree
        plan = await self.context.permissions.plan(ShellAccess(args.command, args.outside))
        if args.background:
            number = await worktree.start(args.command, args.timeout or None, plan)
            return Output(f"Started. Read output:{number} to follow it.", kept=number)
        return Output.of_command(await worktree.run(args.command, args.timeout or DEFAULT_TIMEOUT, plan))
