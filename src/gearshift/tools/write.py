"""The `write` tool."""

from gearshift.messages import Json, ToolSpec
from gearshift.text import one_line
from gearshift.tools.base import Args, Effect, Output, Tool, parse_args, schema
from gearshift.tools.workspace import Workspace


class _Args(Args, frozen=True):
    path: str
    content: str


class Write(Tool):
    """Creates a file or replaces its text."""

    spec = ToolSpec(
        "write",
        "Create or replace a file, with its folders.",
        schema("path", "content", path="string", content="string"),
    )

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def effect(self, args: Json) -> Effect:
        return "write"

    def summary(self, args: Json) -> str:
        return one_line(str(args.get("path", "")))

    async def run(self, args: Json) -> Output:
        wanted = parse_args(args, _Args)
        existed = self._workspace.target(wanted.path).exists()
        change = await self._workspace.save(wanted.path, wanted.content)
        return Output("Replaced." if existed else "Created.", diff=change.diff)
