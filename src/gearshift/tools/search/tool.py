"""The `search` tool."""

import os
from itertools import groupby
from pathlib import Path

from gearshift.errors import ToolError
from gearshift.messages import Json, ToolSpec
from gearshift.text import one_line
from gearshift.tools.base import Args, Effect, Output, Tool, parse_args, schema
from gearshift.tools.workspace import Workspace
from gearshift.workspace import files
from gearshift.workspace.places import shown

_MOST_FILES = 5000
_MOST_MATCHES = 2000


class _Args(Args, frozen=True):
    pattern: str = ""
    path: str = ""
    glob: str = ""


class Search(Tool):
    """Finds lines by pattern, or files by name."""

    spec = ToolSpec(
        "search",
        "Find lines by regex under path (a folder, file or output:N), in files matching glob. "
        "Without pattern, list the files. Skips ignored files.",
        schema(pattern="string", path="string", glob="string"),
    )

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def effect(self, args: Json) -> Effect:
        return "read"

    def summary(self, args: Json) -> str:
        return one_line(" ".join(str(args[name]) for name in ("pattern", "path", "glob") if args.get(name)))

    async def run(self, args: Json) -> Output:
        wanted = parse_args(args, _Args)
        if "\n" in wanted.pattern or "\0" in wanted.pattern + wanted.glob:
            raise ToolError("pattern must be one line of text.")
        if (kept := self._workspace.kept(wanted.path)) is not None:
            import tempfile

            if not wanted.pattern:
                raise ToolError(f"Give a pattern, or read {wanted.path}.")
            with tempfile.TemporaryDirectory() as folder:
                copy = Path(folder, "output").resolve()
                copy.write_bytes(kept)
                return await self._search(copy, wanted.pattern, "")
        path = self._workspace.path(wanted.path or ".")
        await self._workspace.permissions.require_read(path)
        if not path.exists():
            raise files.missing(path, wanted.path)
        if not path.is_dir():
            files.open_file(path, wanted.path).close()
        return await self._search(Path(os.path.realpath(path)), wanted.pattern, wanted.glob)

    async def _search(self, target: Path, pattern: str, glob: str) -> Output:
        from gearshift.tools.search.finder import Finder

        finder, folder = Finder(self._workspace, target, glob), self._workspace.settings.folder
        if pattern:
            lines = []
            for path, matches in groupby(await finder.matches(pattern, _MOST_MATCHES), lambda m: m.path):
                if path != str(target):
                    lines.append(shown(Path(path), folder))
                lines += [f"{match.line}:{match.text}" for match in matches]
        else:
            lines = [shown(path, folder) for path in await finder.files(_MOST_FILES)]
        return Output("\n".join((lines or ["No matches."]) + [f"[{note}]" for note in finder.notes]))
