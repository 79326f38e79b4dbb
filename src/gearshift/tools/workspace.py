"""What the tools of one conversation share: its files, kept outputs, commands and permissions."""

import asyncio
import copy
import os
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakSet

from msgspec.structs import replace

from gearshift.errors import ToolError
from gearshift.settings.schema import Settings
from gearshift.store.outputs import Outputs
from gearshift.store.snapshots import Snapshots
from gearshift.workspace import files
from gearshift.workspace.commands import Commands, Ran
from gearshift.workspace.diff import Change, describe
from gearshift.workspace.document import Document
from gearshift.workspace.mask import Masker
from gearshift.workspace.permissions.permissions import Permissions
from gearshift.workspace.permissions.rules import absolute, literal_start
from gearshift.workspace.places import is_secret, shown
from gearshift.workspace.snapshots.authors import Authors

if TYPE_CHECKING:
    from gearshift.workspace.snapshots.watch import Watch


class _Task:
    """The task under way, which a workspace shares with its forks."""

    def __init__(self) -> None:
        self.number = 0
        self.changed: dict[str, None] = {}
        self.authors = Authors()
        self.watches: WeakSet[Watch] = WeakSet()


def output_number(name: str) -> int | None:
    """The number in a name such as `output:12`."""
    kind, _, number = name.strip().partition(":")
    return int(number) if kind == "output" and number.isdecimal() and len(number) < 16 else None


class Workspace:
    """The one way by which tools reach files and commands."""

    def __init__(
        self,
        settings: Settings,
        permissions: Permissions,
        outputs: Outputs,
        snapshots: Snapshots,
        secrets: dict[str, str],
    ) -> None:
        self.settings = settings
        self.permissions = permissions
        self.outputs = outputs
        self.masker = Masker(secrets)
        self.commands = Commands(settings, outputs, secrets, self.masker)
        self._snapshots = snapshots
        self._task = _Task()
        self._seen: dict[Path, str] = {}  # what each file held when the model last read or wrote it
        self._resumable = True  # so the store holds that too
        self._promised: dict[Path, str] = {}  # what each held when a write to it was approved in advance
        self._cleared: set[Path] = set()  # gathered inputs, which are loaded without a second question

    def begin_task(self, task: int) -> None:
        """Book the changes that follow to this task."""
        self._task.number = task
        self._task.changed.clear()
        self._task.authors = Authors()
        self._cleared.clear()

    def fork(self) -> "Workspace":
        """A workspace for a worker. It shares everything but the record of what has been read."""
        fork = copy.copy(self)
        fork._seen, fork._promised, fork._cleared, fork._resumable = {}, {}, set(), False
        return fork

    def mask(self, text: str) -> str:
        """The text with no provider key in it."""
        return self.masker.text(text)

    def changed(self) -> list[str]:
        """The files that this task has written."""
        return list(self._task.changed)

    def path(self, name: str) -> Path:
        """The absolute path for a name that the model gave."""
        if not name or "\0" in name:
            raise ToolError("path must name a file.")
        return absolute(name, self.settings.folder, self.settings)

    def kept(self, name: str) -> bytes | None:
        """The output that `output:N` names, or None when the name is a path."""
        if (number := output_number(name)) is None:
            return None
        data = self.commands.so_far(number) or self.outputs.get(number)
        if data is None:
            raise ToolError(f"{name} does not exist, or is no longer kept.")
        return data

    def saw(self, path: Path, digest: str) -> None:
        """Note what a file held when the model read or wrote it."""
        real = _real(path)
        if self._resumable and self._seen.get(real) != digest:
            self._snapshots.saw(real, digest)
        self._seen[real] = digest

    async def gather(self, patterns: list[str], most: int) -> list[str]:
        """The inputs that these paths, globs and `output:N` names stand for, under the rule for `read`.

        A glob leaves out secrets and denied files. A folder or `**` also leaves out what git ignores, unless
        nothing else matches.
        """
        names: dict[str, None] = {}
        for pattern in patterns:
            if self.kept(pattern) is not None:
                found = [pattern.strip()]
            elif os.path.lexists(path := self.path(pattern)) and not path.is_dir():
                await self.permissions.require_read(path)
                files.open_file(path, pattern).close()
                self._cleared.add(path)
                found = [shown(path, self.settings.folder)]
            else:
                found = await self._expand(pattern, most + 1)
            if not found:
                raise ToolError(f"No file matches {pattern}.")
            names |= dict.fromkeys(found)
            if len(names) > most:
                raise ToolError(f"There are more than {most} inputs. Narrow them, or split the job.")
        return list(names)

    def size(self, name: str) -> int:
        """The bytes in a file or an `output:N`."""
        data = self.kept(name)
        return self.path(name).stat().st_size if data is None else len(data)

    async def load(self, name: str, *, exact: bool = False) -> str:
        """The whole text of a file or an `output:N`, under the rule for `read`.

        With `exact`, a file is declined if any of its bytes would be lost.
        """
        data = self.kept(name)
        if data is None:
            path = self.path(name)
            if path not in self._cleared:
                await self.permissions.require_read(path)
            self._cleared.discard(path)
            data = files.contents(path, name)
            if data is None:
                raise ToolError(f"{name} does not exist.")
            if files.is_binary(data):
                raise ToolError(f"{name} is not text.")
            if exact and Document(data, name).has_legacy_bytes:
                raise ToolError(f"{name} is not UTF-8, so its accents would be lost. Convert it with iconv.")
        return self.mask(files.to_view(data))

    async def approve_write(self, path: str) -> Path:
        """Get permission to write a file whose content is still to be made, and give its resolved path."""
        target = self.target(path)
        real, before = _real(target), self.current(path)
        await self.permissions.require_write(target, reading=self._unseen_secret(real, before))
        self._promised[real] = files.digest(before)
        return real

    async def save(self, path: str, content: str, *, approved: bool = False) -> Change:
        """Write a file under the rule for `write`. One that exists keeps its encoding and line endings.

        An `approved` content is a model's reply, which says nothing by having no line ending at its end.
        """
        before = self.current(path)
        if approved and self._promised.pop(_real(self.target(path)), None) != files.digest(before):
            raise ToolError(f"{path} changed after it was approved, so it was not written.")
        if approved and not content.endswith("\n") and files.to_view(before or b"").endswith("\n"):
            content += "\n"
        after = Document(before, path).rewritten(content) if before else content.encode()
        return await self.change(path, before, after, approved=approved)

    def target(self, name: str) -> Path:
        """The absolute path of a file to write."""
        if output_number(name) is not None or name.endswith("/"):
            raise ToolError(f"{name} cannot be written. Name a file.")
        return self.path(name)

    def current(self, name: str) -> bytes | None:
        """What a file that is about to be changed holds. One that changed since it was read is declined."""
        real = _real(self.target(name))
        data = files.contents(real, name)
        seen = self._last_seen(real)
        if data is not None and seen and seen != files.digest(data):
            raise ToolError(f"{name} changed since you read it. Read it again first.")
        return data

    async def change(
        self, name: str, before: bytes | None, after: bytes, *, approved: bool = False
    ) -> Change:
        """Take a file from `before` to `after`: permission, a snapshot for undo, then the write."""
        path = self.target(name)
        real = _real(path)
        if len(after) > files.MOST_EDITED:
            raise ToolError(f"{name} would have {len(after):,} bytes, and the limit is 32 MiB.")
        if mask := self.masker.added(files.to_view(before or b""), files.to_view(after)):
            raise ToolError(
                f"{mask} stands for a real key that you cannot see, so it cannot go into {name}. "
                "Edit around the key, leave it out, or have the user fill it in."
            )
        change = describe(shown(real, self.settings.folder), before, after)
        change = replace(change, diff=self.mask(change.diff))
        if not approved:
            unseen = self._unseen_secret(real, before)
            await self.permissions.require_write(path, "" if unseen else change.diff, reading=unseen)
        if _real(path) != real or files.contents(real, name) != before:
            raise ToolError(f"{name} changed while this waited for approval. Read it again first.")
        digest = files.digest(after)
        if after != before:
            # Undo leaves a file alone unless it has a recorded digest, and no contents have this one.
            shared = self._task.authors.shared(real, files.digest(before))
            self._snapshots.record(self._task.number, real, before, "shared" if shared else digest)
            for watch in self._task.watches:
                watch.note(real, before)
            files.replace_file(real, after)
            self._task.authors.wrote(real, digest)
            self._task.changed[change.path] = None
        self.saw(real, digest)
        return replace(change, diff="") if self.permissions.hides(str(real)) else change

    async def watch(self) -> "Watch":
        """Start to follow what changes in the workspace."""
        from gearshift.workspace.snapshots.watch import Watch

        watch = Watch(self.settings, self.commands.env, self.permissions.may_read, self.mask)
        await asyncio.to_thread(watch.start)
        self._task.watches.add(watch)
        return watch

    async def run(self, command: str, timeout: float) -> Ran:
        """Run a command line with no check of permission, as for one that the user typed."""
        with self._task.authors.command():
            return await self.commands.run(command, timeout)

    async def aclose(self) -> None:
        """End background commands."""
        await self.commands.aclose()

    def _last_seen(self, real: Path) -> str | None:
        return self._seen.get(real) or (self._snapshots.seen(real) if self._resumable else None)

    def _unseen_secret(self, real: Path, before: bytes | None) -> bool:
        """Whether a write would wipe out secrets that the model knows nothing of, and git has no copy of."""
        return bool(before) and is_secret(str(real)) and not self._last_seen(real)

    async def _expand(self, pattern: str, most: int) -> list[str]:
        from gearshift.tools.search.finder import Finder

        if os.path.lexists(self.path(pattern)):
            folder, glob = pattern, ""
        else:
            fixed = literal_start(pattern.partition("{")[0])
            folder = fixed[: fixed.rfind("/") + 1]
            glob = "/" + pattern[len(folder) :]
        path = self.path(folder or ".")
        if not path.is_dir():
            return []
        await self.permissions.require_read(path)
        recursive = not glob or "**" in glob
        found = await Finder(self, _real(path), glob).files(most) if recursive else []
        found = found or await Finder(self, _real(path), glob, ignored=True).files(most)
        names = [shown(file, self.settings.folder) for file in found]
        self._cleared.update(map(self.path, names))
        return names


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))
