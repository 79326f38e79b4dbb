"""The `edit` tool: an exact replacement that leaves every other byte alone."""

from gearshift.errors import ToolError
from gearshift.messages import Json
from gearshift.text import common_start, one_line
from gearshift.tools.arguments import Args
from gearshift.tools.base import BuiltinTool, Effect, Pending
from gearshift.tools.edit.editor import Editor
from gearshift.tools.outputs import Output
from gearshift.workspace import files
from gearshift.workspace.diff import describe
from gearshift.workspace.document import Document
from gearshift.workspace.permissions.access import Access, WriteAccess

_MOST_PLACES = 10
_MOST_NEAR_LINES = 12
_MOST_COMPARED = 20_000
_WIDTH = 200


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
        if not args.old:
            raise ToolError("old is empty. Give the text to replace, or use write.")
        if args.old == args.new:
            raise ToolError("old and new are the same.")
        path = Editor(self.context).target(args.path)
        if self.context.permissions.may_read(path):
            return []
        preview = describe(args.path, f"{args.old}\n".encode(), f"{args.new}\n".encode()).diff
        return [WriteAccess(path, preview, reading=True)]

    async def run(self, wanted: _Args) -> Pending:
        editor, name, old, new = Editor(self.context), wanted.path, wanted.old, wanted.new
        path, before = editor.target(name), editor.current(name)
        if before is None:
            raise files.missing(path, name)
        if files.is_binary(before):
            raise ToolError(f"{name} is binary. Use shell.")
        document = Document(before, name)
        if "\r" in old and old not in document.text:
            old, new = old.replace("\r\n", "\n"), new.replace("\r\n", "\n")
        starts = document.find(old, overlapping=not wanted.all)
        if not starts:
            raise ToolError(self._no_match(document, files.to_view(before), old))
        if len(starts) > 1 and not wanted.all:
            view = document.view(old)
            lines = ", ".join(str(view.count("\n", 0, at) + 1) for at in starts[:_MOST_PLACES])
            more = "…" if len(starts) > _MOST_PLACES else ""
            raise ToolError(
                f"old matches {len(starts)} times, at lines {lines}{more}. Add context, or set all."
            )
        if len(before) + len(starts) * (len(new) - len(old)) > files.MOST_EDITED:
            raise ToolError(f"{name} would pass the limit of 32 MiB.")
        proposal = await editor.propose(name, before, document.edited(starts, old, new))

        async def edit() -> Output:
            change = await editor.apply(proposal)
            return Output(f"Edited {len(starts)} places." if len(starts) > 1 else "Edited.", diff=change.diff)

        asked = not self.context.permissions.may_read(path)
        return Pending([] if asked else [proposal.access], edit)

    def _no_match(self, document: Document, text: str, old: str) -> str:
        masked = self.context.worktree.masker.text(text)
        if old in masked and old not in text:
            return "old holds a masked key. Edit around it."
        if document.has_legacy_bytes and old in text:
            return "\ufffd in old stands for bytes that are not UTF-8. Edit around them."
        lines, wanted = masked.split("\n"), old.strip("\n").split("\n")
        start = _nearest(lines, wanted)
        if start is None:
            return "old is not in the file, nor is anything like it. Read the file."
        near = lines[start : start + len(wanted)]
        same = common_start(near, wanted)
        skipped = max(0, min(same - 2, len(near) - _MOST_NEAR_LINES))
        shown = "\n".join(line[:_WIDTH] for line in near[skipped : skipped + _MOST_NEAR_LINES])
        return f"old is not in the file. The nearest text, from line {start + skipped + 1}:\n{shown}"


def _nearest(lines: list[str], wanted: list[str]) -> int | None:
    """Where the run of lines most like `wanted` starts, with spacing ignored."""
    from collections import Counter
    from difflib import get_close_matches

    bare, targets = (["".join(line[:_WIDTH].split()) for line in side] for side in (lines, wanted))
    positions = {target: n for n, target in enumerate(targets) if target}
    votes: Counter[int] = Counter()
    for n, line in enumerate(bare):
        if line in positions:
            votes[max(0, n - positions[line])] += len(line)
    if votes:
        return votes.most_common(1)[0][0]
    longest = max(targets, key=len)
    like = [line for line in bare if longest in line][:1] or get_close_matches(
        longest, bare[:_MOST_COMPARED], 1
    )
    return max(0, bare.index(like[0]) - targets.index(longest)) if like else None
