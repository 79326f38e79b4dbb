"""The `write` tool."""

from gearshift.messages import Json
from gearshift.text import one_line
from gearshift.tools.arguments import Args
from gearshift.tools.base import BuiltinTool, Effect, Pending
from gearshift.tools.outputs import Output


class _Args(Args, frozen=True):
    path: str
    content: str


class Write(BuiltinTool[_Args]):
    """Creates a file or replaces its text."""

    name = "write"
    description = "Create or replace a file, with its folders."
    arguments = _Args

    def effect(self, args: Json) -> Effect:
        return "write"

    def summary(self, args: Json) -> str:
        return one_line(str(args.get("path", "")))

    async def run(self, args: _Args) -> Pending:
        from gearshift.tools.edit.editor import Editor

        editor = Editor(self.context)
        before = await editor.current(args.path)
        proposal = await editor.propose_text(args.path, before, args.content)

        async def write() -> Output:
            diff = await editor.apply(proposal)
            return Output("Created." if before is None else "Replaced.", diff=diff)

        return Pending([proposal.access], write)
