"""The `search` tool."""

from itertools import groupby
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from gearshift.errors import ToolError
from gearshift.messages import Json
from gearshift.text import one_line
from gearshift.tools.arguments import Args
from gearshift.tools.base import BuiltinTool, Effect
from gearshift.tools.outputs import Output, output_number
from gearshift.workspace import files
from gearshift.workspace.permissions.access import Access, ReadAccess
from gearshift.workspace.text.lookalikes import existing_path

_MOST_FILES = 5000
_MOST_MATCHES = 2000
_MOST_CONTEXT = 50


class _Args(Args, frozen=True):
    pattern: str = ""
    path: str = ""
    glob: str = ""
    context: Annotated[int, Meta(ge=0)] = 0


class Search(BuiltinTool[_Args]):
    """Finds lines by pattern, or files by name."""

    name = "search"
    description = (
        "Find lines by regex under path (a folder, file or output:N), in files matching glob, "
        "with context lines. Without pattern, list the files. Skips ignored files."
    )
    arguments = _Args

    def effect(self, args: Json) -> Effect:
        return "read"

    def summary(self, args: Json) -> str:
        return one_line(" ".join(str(args[name]) for name in ("pattern", "path", "glob") if args.get(name)))

    def access(self, args: _Args) -> list[Access]:
        return [ReadAccess(self._path(args))] if output_number(args.path) is None else []

    async def run(self, args: _Args) -> Output:
        if "\n" in args.pattern or "\0" in args.pattern + args.glob:
            raise ToolError("pattern must be one line of text.")
        outputs = self.context.outputs
        if (kept := outputs.named(args.path)) is not None:
            import tempfile

            if not args.pattern:
                raise ToolError(f"Give a pattern, or read {args.path}.")
            with tempfile.TemporaryDirectory() as folder:
                copy = Path(folder, "output").resolve()
                copy.write_bytes(kept)
                return (await self._search(copy, args)).noted(await outputs.outdated(args.path))
        path = self._path(args)
        if not path.exists():
            raise files.missing(path, args.path)
        if not path.is_dir():
            files.open_file(path, args.path).close()
        return await self._search(files.real_path(path), args)

    def _path(self, args: _Args) -> Path:
        return existing_path(self.context.worktree.path(args.path or "."))

    async def _search(self, target: Path, args: _Args) -> Output:
        from gearshift.tools.search.finder import Finder

        finder, name = Finder(self.context, target, args.glob), self.context.worktree.name
        if args.pattern:
            lines = []
            found = await finder.lines(args.pattern, _MOST_MATCHES, min(args.context, _MOST_CONTEXT))
            for path, in_file in groupby(found, lambda line: line.path):
                if path != str(target):
                    lines.append(name(Path(path)))
                lines += [f"{line.number}{':' if line.is_match else '-'}{line.text}" for line in in_file]
        else:
            lines = [name(path) for path in await finder.files(_MOST_FILES)]
        return Output("\n".join((lines or ["No matches."]) + [f"[{note}]" for note in finder.notes]))
