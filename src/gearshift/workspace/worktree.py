"""A folder that agents work in: its files, the commands started in it, and its snapshots."""

from collections.abc import Sequence
from pathlib import Path

from gearshift.errors import ToolError
from gearshift.settings.schema import Settings
from gearshift.store.database import Store
from gearshift.store.outputs import Outputs
from gearshift.workspace import files
from gearshift.workspace.commands import Commands, Ran
from gearshift.workspace.files import FileEdit
from gearshift.workspace.mask import Masker
from gearshift.workspace.permissions.rules import absolute
from gearshift.workspace.places import shown
from gearshift.workspace.snapshots.snapshots import Snapshots


class Worktree:
    """Every change to the files passes through here, so that the snapshots see it. Nothing here asks.

    `folder` is the working folder, and `root` the repository around it. `writes` counts the calls of `write`
    that changed something.
    """

    def __init__(self, settings: Settings, store: Store, outputs: Outputs, secrets: dict[str, str]) -> None:
        self.settings = settings
        self.folder, self.root = settings.folder, settings.root
        self.masker = Masker(secrets)
        self.commands = Commands(settings, outputs, secrets, self.masker)
        self.snapshots = Snapshots(settings, store, outputs.session)
        self.writes = 0

    def path(self, name: str) -> Path:
        """The absolute path for a name that the model gave."""
        if not name or "\0" in name:
            raise ToolError("path must name a file.")
        return absolute(name, self.folder, self.settings)

    def name(self, path: Path) -> str:
        """A path as people and the model see it."""
        return shown(path, self.folder)

    async def write(self, edits: Sequence[FileEdit]) -> None:
        """Give files their new contents."""
        edits = [edit for edit in edits if edit.after != edit.before]
        if not edits:
            return
        async with self.snapshots.writing(edits):
            await files.apply_edits(edits)
        self.writes += 1

    async def run(self, command: str, timeout: float) -> Ran:
        """Run a command line until its shell exits."""
        async with self.snapshots.running():
            return await self.commands.run(command, timeout)

    async def start(self, command: str, timeout: float | None) -> int:
        """Start a command line in the background, and give the number of its output."""
        async with self.snapshots.running():
            return self.commands.start(command, timeout)

    async def aclose(self) -> None:
        """End the commands that are still running."""
        await self.commands.aclose()
