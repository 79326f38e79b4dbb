"""The steps of every change that a tool makes to a file: look at it, propose the change, and apply it."""

from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from gearshift.concurrency import in_daemon_thread
from gearshift.errors import ToolError
from gearshift.tools.base import ToolContext
from gearshift.tools.outputs import output_number
from gearshift.workspace import files
from gearshift.workspace.diff import Change, describe
from gearshift.workspace.files import FileEdit, real_path
from gearshift.workspace.permissions.access import WriteAccess
from gearshift.workspace.places import is_secret
from gearshift.workspace.text.document import Document
from gearshift.workspace.text.lookalikes import existing_path

CHANGED_MEANWHILE = "has other changes since you read it."
"""What the model is told, after a file's name, when its edit went through all the same."""


class Proposal(Struct, frozen=True):
    """An edit that has been worked out, with the access that it needs. `name` is as the model gave it.

    `stale` says that the file had changed since the model read it. `digest` is that of its new contents.
    """

    name: str
    edit: FileEdit
    change: Change
    access: WriteAccess
    digest: str
    stale: bool


class Editor:
    """Changes files for one agent. A change that the agent has not seen is never overwritten."""

    def __init__(self, context: ToolContext) -> None:
        self._context = context
        self._worktree = context.worktree

    def target(self, name: str) -> Path:
        """The absolute path of a file to write."""
        if output_number(name) is not None or name.endswith("/"):
            raise ToolError(f"{name} cannot be written. Name a file.")
        return existing_path(self._worktree.path(name))

    async def look(self, name: str) -> tuple[bytes | None, bool]:
        """What a file holds, and whether it has changed since the model read it."""
        real = real_path(self.target(name))
        seen = self._context.seen.last(real)

        def read() -> tuple[bytes | None, bool]:
            data = files.contents(real, name)
            return data, data is not None and bool(seen) and seen != files.digest(data)

        return await in_daemon_thread(read)

    async def current(self, name: str) -> bytes | None:
        """What a file that is to be replaced whole holds. One that changed since it was read is declined."""
        data, stale = await self.look(name)
        self.check_replaceable(name, stale=stale)
        return data

    def check_replaceable(self, name: str, *, stale: bool) -> None:
        """Raise `ToolError` if replacing or deleting a file could lose text that the model has not seen."""
        if stale:
            raise ToolError(f"{name} changed since you read it. Read it again first.")
        path = self.target(name)
        if path.name != self._worktree.path(name).name and not self._context.seen.last(real_path(path)):
            exact = files.spelled_out(path.name)
            raise ToolError(f'A file with a name that looks the same exists: "{exact}". Read it first.')

    def access(self, name: str, before: bytes | None, diff: str = "") -> WriteAccess:
        """The access needed to change a file.

        Overwriting secrets that the model has not seen needs the permission to read them, since git has no
        copy. Their diff is not shown.
        """
        path = self.target(name)
        real = real_path(path)
        unseen_secret = bool(before) and is_secret(str(real)) and not self._context.seen.last(real)
        return WriteAccess(path, "" if unseen_secret else diff, reading=unseen_secret)

    async def propose(
        self,
        name: str,
        before: bytes | None,
        after: bytes | None,
        *,
        stale: bool = False,
        mode: int | None = None,
    ) -> Proposal:
        """Work out the change of a file from `before` to `after`."""
        edit = FileEdit(real_path(self.target(name)), before, after, mode)
        change, digest = await in_daemon_thread(self._examine, name, edit)
        return Proposal(name, edit, change, self.access(name, before, change.diff), digest, stale)

    async def propose_text(self, name: str, before: bytes | None, text: str) -> Proposal:
        """The same for a file's whole text. A file that exists keeps its encoding and line endings."""
        after = await in_daemon_thread(
            lambda: Document(before, name).rewritten(text) if before else text.encode()
        )
        return await self.propose(name, before, after)

    async def apply(self, *proposals: Proposal) -> str:
        """Make changes that have been permitted, all or none. Returns the diff of those that may be read."""
        for proposal in proposals:
            name, edit = proposal.name, proposal.edit
            moved = real_path(self.target(name)) != edit.path
            if moved or await in_daemon_thread(files.contents, edit.path, name) != edit.before:
                raise ToolError(f"{name} changed while this waited for approval. Read it again first.")
        await self._worktree.write([proposal.edit for proposal in proposals])
        for proposal in proposals:
            if not proposal.stale:  # otherwise the model still has not seen the other changes
                self._context.seen.saw(proposal.edit.path, proposal.digest)
        hides = self._context.permissions.hides
        return "".join(proposal.change.diff for proposal in proposals if not hides(str(proposal.edit.path)))

    def _examine(self, name: str, edit: FileEdit) -> tuple[Change, str]:
        """Check an edit, and return its description and the digest of its result. This blocks."""
        after, masker = edit.after or b"", self._worktree.masker
        if len(after) > files.MOST_EDITED:
            raise ToolError(f"{name} would have {len(after):,} bytes, and the limit is 32 MiB.")
        if b"[masked " in files.utf8_view(after) and (
            mask := masker.added(files.to_view(edit.before or b""), files.to_view(after))
        ):
            raise ToolError(
                f"{mask} stands for a real key that you cannot see, so it cannot go into {name}. "
                "Edit around the key, leave it out, or have the user fill it in."
            )
        if files.is_notebook(name) and edit.after is not None:
            from gearshift.workspace.text.notebook import check_stays_valid

            check_stays_valid(name, edit.before, after)
        change = describe(self._worktree.name(edit.path), edit.before, edit.after)
        return replace(change, diff=masker.text(change.diff)), files.digest(edit.after)
