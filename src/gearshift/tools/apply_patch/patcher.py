"""Takes one patch through its steps: read the files, work out every change, get permission, and apply."""

import stat
from functools import partial
from pathlib import Path

from msgspec import Struct

from gearshift.concurrency import in_daemon_thread
from gearshift.errors import ToolError
from gearshift.tools.apply_patch.hunks import patched
from gearshift.tools.apply_patch.parser import FilePatch, parse_patch
from gearshift.tools.base import Pending, ToolContext
from gearshift.tools.edit.editor import CHANGED_MEANWHILE, Editor
from gearshift.tools.outputs import Output
from gearshift.workspace import files
from gearshift.workspace.permissions.access import ReadAccess
from gearshift.workspace.text.document import Document


class _File(Struct):
    """A file that the patch names, with its contents after the sections so far."""

    name: str
    before: bytes | None
    after: bytes | None
    stale: bool
    mode: int | None = None


class Patcher:
    """One call of `apply_patch`."""

    def __init__(self, context: ToolContext) -> None:
        self._context = context
        self._editor = Editor(context)
        self._files: dict[Path, _File] = {}

    async def start(self, text: str) -> Pending:
        """A hunk's failure shows some of its file, and a move copies it, so those files must be readable."""
        patches = await in_daemon_thread(parse_patch, text)
        updated = dict.fromkeys(self._editor.target(p.path) for p in patches if p.action == "update")
        return Pending([ReadAccess(path) for path in updated], partial(self._propose, patches))

    async def _propose(self, patches: list[FilePatch]) -> Pending:
        editor = self._editor
        try:
            for patch in patches:
                await self._work_out(patch)
            proposals = [
                await editor.propose(file.name, file.before, file.after, stale=file.stale, mode=file.mode)
                for file in self._files.values()
            ]
        except ToolError as error:
            raise ToolError(f"No file was changed. {error}") from None

        async def apply() -> Output:
            diff = await editor.apply(*proposals)
            notes = [f"{proposal.name} {CHANGED_MEANWHILE}" for proposal in proposals if proposal.stale]
            return Output(" ".join(["Done.", *notes]), diff=diff)

        return Pending([proposal.access for proposal in proposals], apply)

    async def _work_out(self, patch: FilePatch) -> None:
        path, file = self._editor.target(patch.path), await self._file(patch.path)
        if patch.action != "update":
            self._editor.check_replaceable(patch.path, stale=file.stale)
        if patch.action == "add":
            content = "".join(f"{line[1:]}\n" for hunk in patch.hunks for line in hunk.lines)
            old = file.after or b""
            file.after = await in_daemon_thread(lambda: Document(old, patch.path).rewritten(content))
            return
        if file.after is None:
            raise files.missing(path, patch.path)
        if path.is_symlink() and (patch.action == "delete" or patch.move_to):
            raise ToolError(f"{patch.path} is a link. Delete or move it with shell.")
        if patch.action == "delete":
            file.after = None
            return
        if patch.hunks:
            file.after = await self._updated(patch, file.after, stale=file.stale)
        if patch.move_to and patch.move_to != patch.path:
            moved = await self._file(patch.move_to)
            if moved is file:
                raise ToolError(f"{patch.move_to} stands for the same file. Rename it with shell.")
            if moved.after is not None:
                raise ToolError(f"{patch.move_to} exists. Delete it earlier in the patch to replace it.")
            moved.mode = stat.S_IMODE(path.stat().st_mode) if path.exists() else file.mode
            moved.after, file.after = file.after, None

    async def _updated(self, patch: FilePatch, data: bytes, *, stale: bool) -> bytes:
        if files.is_binary(data):
            raise ToolError(f"{patch.path} is binary. Use shell.")
        masker = self._context.worktree.masker
        try:
            return await in_daemon_thread(patched, data, patch.path, patch.hunks, masker, stale=stale)
        except ToolError:
            if files.is_notebook(patch.path):
                raise ToolError(f"{patch.path} is a notebook. Change its cells with edit.") from None
            raise

    async def _file(self, name: str) -> _File:
        real = files.real_path(self._editor.target(name))
        if real not in self._files:
            data, stale = await self._editor.look(name)
            self._files[real] = _File(name, data, data, stale)
        return self._files[real]
