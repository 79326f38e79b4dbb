"""The `edit` tool: an exact replacement that leaves every other byte alone."""

from gearshift.concurrency import in_daemon_thread
from gearshift.errors import ToolError
from gearshift.messages import Json
from gearshift.text import one_line
from gearshift.tools.arguments import Args
from gearshift.tools.base import BuiltinTool, Effect, Pending
from gearshift.tools.outputs import Output
from gearshift.workspace import files
from gearshift.workspace.permissions.access import Access, WriteAccess


class _Args(Args, frozen=True):
    path: str
    old: str
    new: str
    all: bool = False


class Edit(BuiltinTool[_Args]):
    """Replaces text in a file."""

    name = "edit"
    description = "Replace exact text in a file. old must match once, unless all is set; keep it short."
    arguments = _Args

    def effect(self, args: Json) -> Effect:
        return "write"

    def summary(self, args: Json) -> str:
        return one_line(str(args.get("path", "")))

    def access(self, args: _Args) -> list[Access]:
        """Whether an edit matches gives away some of a file, so an unreadable one is asked about first."""
        from gearshift.tools.edit.editor import Editor
        from gearshift.workspace.diff import describe

        if not args.old:
            raise ToolError("old is empty. Give the text to replace, or use write.")
        if args.old == args.new:
            raise ToolError("old and new are the same.")
        path = Editor(self.context).target(args.path)
        if self.context.permissions.may_read(path):
            return []
        preview = describe(args.path, f"{args.old}\n".encode(), f"{args.new}\n".encode()).diff
        return [WriteAccess(path, preview, reading=True)]

    async def run(self, args: _Args) -> Pending:
        from gearshift.tools.edit.editor import CHANGED_MEANWHILE, Editor

        editor, name = Editor(self.context), args.path
        path = editor.target(name)
        before, stale = await editor.look(name)
        if before is None:
            raise files.missing(path, name)
        if files.is_binary(before):
            raise ToolError(f"{name} is binary. Use shell.")
        after, places = await in_daemon_thread(self._edited, args, before, stale=stale)
        proposal = await editor.propose(name, before, after, stale=stale)

        async def edit() -> Output:
            diff = await editor.apply(proposal)
            done = f"Edited {places} places." if places > 1 else "Edited."
            return Output(f"{done} The file {CHANGED_MEANWHILE}" if stale else done, diff=diff)

        asked = not self.context.permissions.may_read(path)
        return Pending([] if asked else [proposal.access], edit)

    def _edited(self, args: _Args, before: bytes, *, stale: bool) -> tuple[bytes, int]:
        """The new contents and the number of places. In a file that has changed, there may be only one."""
        from gearshift.tools.edit.replacing import replaced, replaced_in_notebook
        from gearshift.workspace.text.document import Document

        replace = replaced_in_notebook if files.is_notebook(args.path) else replaced
        changed = f"{args.path} changed since you read it."
        document, masker = Document(before, args.path), self.context.worktree.masker
        try:
            after, places = replace(document, args.old, args.new, masker, every=args.all)
        except ToolError as error:
            raise ToolError(f"{changed} {error}") if stale else error from None
        if stale and places > 1:
            raise ToolError(f"{changed} Read it again first.")
        return after, places
