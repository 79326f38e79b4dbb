"""The `search` tool."""

import os
from itertools import groupby
from pathlib import Path

from gearshift.errors import ToolError
from gearshift.messages import Json
from gearshift.text import one_line
from gearshift.tools.arguments import Args
from gearshift.tools.base import BuiltinTool, Effect
from gearshift.tools.outputs import Output, output_number
from gearshift.workspace import files
from gearshift.workspace.permissions.access import Access, ReadAccess
from gearshift.workspace.places import shown

_MOST_FILES = 5000
_MOST_MATCHES = 2000


class _Args(Args, frozen=True):
    pattern: str = ""
    path: str = ""
    glob: str = ""


class Search(BuiltinTool[_Args]):
    """Finds lines by pattern, or files by name."""

    name = "search"
    description = (
        "Find lines by regex under path (a folder, file or output:N), in files matching glob. "
        "Without pattern, list the files. Skips ignored files."
    )
    arguments = _Args

    def effect(self, args: Json) -> Effect:
        return "read"

    def summary(self, args: Json) -> str:
        return one_line(" ".join(str(args[name]) for name in ("pattern", "path", "glob") if args.get(name)))

    def access(self, args: _Args) -> list[Access]:
        is_file = output_number(args.path) is None
        return [ReadAccess(self.context.worktree.path(args.path or "."))] if is_file else []

    async def run(self, wanted: _Args) -> Output:
        if "\n" in wanted.pattern or "\0" in wanted.pattern + wanted.glob:
            raise ToolError("pattern must be one line of text.")
        if (kept := self.context.outputs.named(wanted.path)) is not None:
            import tempfile

            if not wanted.pattern:
                raise ToolError(f"Give a pattern, or read {wanted.path}.")
            with tempfile.TemporaryDirectory() as folder:
                copy = Path(folder, "output").resolve()
                copy.write_bytes(kept)
                return await self._search(copy, wanted.pattern, "")
        path = self.context.worktree.path(wanted.path or ".")
        if not path.exists():
            raise files.missing(path, wanted.path)
        if not path.is_dir():
            files.open_file(path, wanted.path).close()
        return await self._search(Path(os.path.realpath(path)), wanted.pattern, wanted.glob)

    async def _search(self, target: Path, pattern: str, glob: str) -> Output:
        from gearshift.tools.search.finder import Finder

        finder, folder = Finder(self.context, target, glob), self.context.worktree.folder
        if pattern:
            lines = []
            for path, matches in groupby(await finder.matches(pattern, _MOST_MATCHES), lambda m: m.path):
                if path != str(target):
                    lines.append(shown(Path(path), folder))
                lines += [f"{match.line}:{match.text}" for match in matches]
        else:
            lines = [shown(path, folder) for path in await finder.files(_MOST_FILES)]
        return Output("\n".join((lines or ["No matches."]) + [f"[{note}]" for note in finder.notes]))
