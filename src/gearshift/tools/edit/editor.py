"""The steps of every change that a tool makes to a file: look at it, propose the change, and apply it."""

import asyncio
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from gearshift.errors import ToolError
from gearshift.tools.base import ToolContext
from gearshift.tools.outputs import output_number
from gearshift.workspace import files
from gearshift.workspace.diff import Change, describe
from gearshift.workspace.document import Document
from gearshift.workspace.files import FileEdit, real_path
from gearshift.workspace.permissions.access import WriteAccess
from gearshift.workspace.places import is_secret


class Proposal(Struct, frozen=True):
    """An edit that has been worked out, with the access that it needs. `name` is as the model gave it."""

    name: str
    edit: FileEdit
    change: Change
    access: WriteAccess


class Editor:
    """Changes files for one agent, which may change only what it has seen as it now is."""

    def __init__(self, context: ToolContext) -> None:
        self._context = context
        self._worktree = context.worktree

    def target(self, name: str) -> Path:
        """The absolute path of a file to write."""
        if output_number(name) is not None or name.endswith("/"):
            raise ToolError(f"{name} cannot be written. Name a file.")
        return self._worktree.path(name)

    def current(self, name: str) -> bytes | None:
        """What a file that is about to be changed holds. One that changed since it was read is declined."""
        real = real_path(self.target(name))
        data = files.contents(real, name)
        seen = self._context.seen.last(real)
        if data is not None and seen and seen != files.digest(data):
            raise ToolError(f"{name} changed since you read it. Read it again first.")
        return data

    def access(self, name: str, before: bytes | None, diff: str = "") -> WriteAccess:
        """The access needed to change a file.

        Overwriting secrets that the model has not seen needs the permission to read them, since git has no
        copy. Their diff is not shown.
        """
        path = self.target(name)
        real = real_path(path)
        unseen_secret = bool(before) and is_secret(str(real)) and not self._context.seen.last(real)
        return WriteAccess(path, "" if unseen_secret else diff, reading=unseen_secret)

    async def propose(self, name: str, before: bytes | None, after: bytes) -> Proposal:
        """Work out the change of a file from `before` to `after`."""
        if len(after) > files.MOST_EDITED:
            raise ToolError(f"{name} would have {len(after):,} bytes, and the limit is 32 MiB.")
        masker, real = self._worktree.masker, real_path(self.target(name))
        if mask := masker.added(files.to_view(before or b""), files.to_view(after)):
            raise ToolError(
                f"{mask} stands for a real key that you cannot see, so it cannot go into {name}. "
                "Edit around the key, leave it out, or have the user fill it in."
            )
        change = await asyncio.to_thread(describe, self._worktree.name(real), before, after)
        change = replace(change, diff=masker.text(change.diff))
        return Proposal(name, FileEdit(real, before, after), change, self.access(name, before, change.diff))

    async def propose_text(self, name: str, before: bytes | None, text: str) -> Proposal:
        """The same for a file's whole text. A file that exists keeps its encoding and line endings."""
        after = Document(before, name).rewritten(text) if before else text.encode()
        return await self.propose(name, before, after)

    async def apply(self, proposal: Proposal) -> Change:
        """Make a change that has been permitted. It has no diff if the file may not be read."""
        name, edit = proposal.name, proposal.edit
        if real_path(self.target(name)) != edit.path or files.contents(edit.path, name) != edit.before:
            raise ToolError(f"{name} changed while this waited for approval. Read it again first.")
        await self._worktree.write([edit])
        self._context.seen.saw(edit.path, files.digest(edit.after))
        hidden = self._context.permissions.hides(str(edit.path))
        return replace(proposal.change, diff="") if hidden else proposal.change
