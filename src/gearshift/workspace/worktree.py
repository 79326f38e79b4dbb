"""A folder that agents work in: its files, the commands started in it, its sandbox and its snapshots."""

from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

from gearshift.errors import ToolError
from gearshift.settings.schema import Settings
from gearshift.store.database import Store
from gearshift.store.outputs import Outputs
from gearshift.workspace import files
from gearshift.workspace.commands import Commands, Ran
from gearshift.workspace.files import FileEdit
from gearshift.workspace.mask import Masker
from gearshift.workspace.permissions.plan import CommandPlan
from gearshift.workspace.permissions.rules import absolute
from gearshift.workspace.places import shown
from gearshift.workspace.sandbox.sandbox import Sandbox
from gearshift.workspace.snapshots.snapshots import Snapshots

_UNCONFINED = CommandPlan()


class Worktree:
    """Every change to the files passes through here, so that the snapshots see it. Nothing here asks.

    `folder` is the working folder, and `root` the repository around it. `writes` counts the calls of `write`
    that changed something.
    """

    def __init__(self, settings: Settings, store: Store, outputs: Outputs, secrets: dict[str, str]) -> None:
        self.settings = settings
        self.folder, self.root = settings.folder, settings.root
        self.masker = Masker(secrets)
        self.snapshots = Snapshots(settings, store, outputs.session)
        self.sandbox = Sandbox(settings, self.snapshots)
        self.commands = Commands(settings, outputs, secrets, self.masker, self.sandbox)
        self.writes = 0

    def path(self, name: str) -> Path:
        """The absolute path for a name that the model gave."""
        if not name or "\0" in name:
            raise ToolError("path must name a file.")
        path, original = absolute(name, self.folder, self.settings), self.settings.original
        if original and not path.is_relative_to(self.root) and path.is_relative_to(original.root):
            return self.root / path.relative_to(original.root)  # commands see the private copy there
        return self.sandbox.locate(path)

    def name(self, path: Path) -> str:
        """A path as people and the model see it."""
        return shown(path, self.folder)

    async def write(self, edits: Sequence[FileEdit]) -> None:
        """Give files their new contents."""
        edits = [edit for edit in edits if edit.after != edit.before]
        if not edits:
            return
        self.sandbox.approve(edit.path for edit in edits)
        async with self.snapshots.writing(edits):
            await files.apply_edits(edits)
        self.writes += 1

    async def run(self, command: str, timeout: float, plan: CommandPlan = _UNCONFINED) -> Ran:
        """Run a command line until its shell exits. The permissions make the `plan`."""
        async with self.snapshots.running() if plan.changes else nullcontext():
            return await self.commands.run(command, timeout, plan.view)

    async def start(self, command: str, timeout: float | None, plan: CommandPlan = _UNCONFINED) -> int:
        """Start a command line in the background, and give the number of its output."""
        number = 0
        running = self.snapshots.running(lambda: self.commands.is_running(number))
        async with running if plan.changes else nullcontext():
            number = await self.commands.start(command, timeout, plan.view)
        return number

    async def aclose(self) -> None:
        """End the commands that are still running."""
        try:
            await self.commands.aclose()
        finally:
            await self.sandbox.aclose()
            await self.snapshots.aclose()
