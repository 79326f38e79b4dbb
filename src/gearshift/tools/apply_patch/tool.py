"""The `apply_patch` tool: changes to several files, made all together or not at all."""

from msgspec.structs import replace

from gearshift.messages import Json
from gearshift.text import one_line
from gearshift.tools.arguments import Args
from gearshift.tools.base import BuiltinTool, Effect, Pending, ToolContext


class _Args(Args, frozen=True):
    input: str


class ApplyPatch(BuiltinTool[_Args]):
    """Adds, updates, moves and deletes files. Only the GPT models that were trained on it are offered it."""

    name = "apply_patch"
    description = (
        "Change files, all or none. Between *** Begin Patch and *** End Patch: *** Add File: path, "
        "*** Delete File: path, or *** Update File: path (then *** Move to: path, if wanted) with @@ hunks."
    )
    arguments = _Args

    def __init__(self, context: ToolContext) -> None:
        super().__init__(context)
        self.spec = replace(self.spec, only_for="gpt")

    def effect(self, args: Json) -> Effect:
        return "write"

    def summary(self, args: Json) -> str:
        from gearshift.tools.apply_patch.parser import named_paths

        return one_line(", ".join(named_paths(str(args.get("input", "")))))

    async def run(self, args: _Args) -> Pending:
        from gearshift.tools.apply_patch.patcher import Patcher

        return await Patcher(self.context).start(args.input)
