"""A delegate's inputs: files and kept outputs, which reach it by name and never enter the lead's context."""

import os
from collections.abc import Sequence
from pathlib import Path

from gearshift.concurrency import in_daemon_thread
from gearshift.errors import ToolError
from gearshift.tools.base import ToolContext
from gearshift.tools.outputs import output_number
from gearshift.workspace import files
from gearshift.workspace.permissions.access import ReadAccess
from gearshift.workspace.permissions.rules import literal_start
from gearshift.workspace.text.document import Document
from gearshift.workspace.text.lookalikes import existing_path

MOST_INPUTS = 200


class Inputs:
    """Finds and loads what some paths, globs and `output:N` names stand for, under the rule for `read`."""

    def __init__(self, context: ToolContext, patterns: Sequence[str]) -> None:
        self._context, self._worktree = context, context.worktree
        self._patterns = patterns

    def access(self) -> list[ReadAccess]:
        """What must be permitted before `names`: each file that is named, and the folder of each glob."""
        starts = (self._split(pattern)[0] for pattern in self._patterns if output_number(pattern) is None)
        return [ReadAccess(path) for path in starts if os.path.lexists(path)]

    async def names(self) -> list[str]:
        """The inputs, each once.

        A glob leaves out secrets and denied files. A folder or `**` also leaves out what git ignores, unless
        nothing else matches.
        """
        names: dict[str, None] = {}
        for pattern in self._patterns:
            found = [pattern.strip()] if self._context.outputs.named(pattern) is not None else None
            if not (found := found or await self._files(pattern)):
                raise ToolError(f"No file matches {pattern}.")
            names |= dict.fromkeys(found)
            if len(names) > MOST_INPUTS:
                raise ToolError(f"There are more than {MOST_INPUTS} inputs. Narrow them, or split the job.")
        return list(names)

    def size(self, name: str) -> int:
        """The bytes in an input."""
        data = self._context.outputs.named(name)
        return self._worktree.path(name).stat().st_size if data is None else len(data)

    async def load(self, name: str, *, exact: bool = False) -> str:
        """The whole text of an input. With `exact` it is to be written out again, so nothing may be lost."""
        data = self._context.outputs.named(name)
        if data is None:
            return await in_daemon_thread(self._file_text, name, exact=exact)
        return self._worktree.masker.text(files.to_view(data))

    async def bytes_of(self, name: str, text: str) -> bytes | None:
        """An input file's own bytes, with its encoding and line endings, if its text is exactly this."""
        data = await in_daemon_thread(files.contents, self._worktree.path(name), name)
        return data if data and files.to_view(data) == text else None

    def _file_text(self, name: str, *, exact: bool) -> str:
        from gearshift.workspace.text.notebook import Notebook

        data = files.contents(self._worktree.path(name), name)
        if data is None:
            raise ToolError(f"{name} does not exist.")
        if files.is_binary(data):
            raise ToolError(f"{name} is not text.")
        if exact and Document(data, name).has_legacy_bytes:
            raise ToolError(f"{name} is not UTF-8, so its accents would be lost. Convert it with iconv.")
        masker = self._worktree.masker
        notebook = Notebook.of(data) if files.is_notebook(name) and not exact else None
        return masker.text(notebook.text(masker) if notebook else files.to_view(data))

    def _split(self, pattern: str) -> tuple[Path, str]:
        """The file or folder that a pattern starts from, and the glob below that, if any."""
        if os.path.lexists(path := existing_path(self._worktree.path(pattern))):
            return path, ""
        fixed = literal_start(pattern.partition("{")[0])
        folder = fixed[: fixed.rfind("/") + 1]
        return self._worktree.path(folder or "."), "/" + pattern[len(folder) :]

    async def _files(self, pattern: str) -> list[str]:
        from gearshift.tools.search.finder import Finder

        path, glob = self._split(pattern)
        if not path.is_dir():
            if glob:
                return []
            files.open_file(path, pattern).close()
            return [self._worktree.name(path)]
        folder, most = files.real_path(path), MOST_INPUTS + 1
        found = await Finder(self._context, folder, glob).files(most) if not glob or "**" in glob else []
        found = found or await Finder(self._context, folder, glob, ignored=True).files(most)
        return list(map(self._worktree.name, found))
