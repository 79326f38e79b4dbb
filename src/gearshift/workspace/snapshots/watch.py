"""Follows the net changes to the workspace over a stretch of work, for a worker's report."""

import asyncio
import io
import os
import subprocess
from pathlib import Path

from gearshift.errors import ToolError
from gearshift.settings.schema import Settings
from gearshift.workspace import files
from gearshift.workspace.files import FileEdit
from gearshift.workspace.git import runs_no_programs
from gearshift.workspace.process import find_program

_MOST_HELD = 32 << 20
_MOST_COMPARED = 1000
_EMPTY_TREE = ("hash-object", "-t", "tree", "/dev/null")


class Watch:
    """What the tools wrote since `start`, and what commands changed as far as git can tell."""

    def __init__(
        self,
        settings: Settings,
        env: dict[bytes, bytes],
    ) -> None:
        self._settings = settings
        self._env = env | {b"GIT_OPTIONAL_LOCKS": b"0"}
        self._program = find_program("git", settings)
        self._base = ""
        self._stamps: dict[Path, files.Stamp] = {}  # of files that differed at the start
        self._held: dict[Path, bytes | None] = {}
        self._written: dict[Path, bytes | None] = {}

    def start(self) -> None:
        """Note the files that already differ from the last commit. This blocks."""
        if not runs_no_programs(self._settings.root):
            return
        self._base = (
            (self._git("rev-parse", "-q", "--verify", "HEAD") or self._git(*_EMPTY_TREE)).decode().strip()
        )
        room = _MOST_HELD
        for path in self._differing():
            stamp = self._stamps[path] = files.stamp(path)
            if (size := stamp[0] if stamp else 0) <= room and len(self._held) < _MOST_COMPARED:
                room -= size
                self._held[path] = _contents(path)

    def note(self, path: Path, before: bytes | None) -> None:
        """Take note of a file that a tool is about to write."""
        self._written.setdefault(path, before)

    async def edits(self) -> list[FileEdit]:
        """The net changes so far, by path."""
        return await asyncio.to_thread(self._compare, dict(self._written))

    def _compare(self, written: dict[Path, bytes | None]) -> list[FileEdit]:
        touched = {path for path, stamp in self._stamps.items() if files.stamp(path) != stamp}
        fresh = [path for path in self._differing() if path not in self._stamps]
        before = written | self._committed(fresh[:_MOST_COMPARED]) | self._held
        paths = sorted({*touched, *fresh, *written})
        edits = (FileEdit(path, before.get(path, bytes(1)), _contents(path)) for path in paths)
        return [edit for edit in edits if edit.before != edit.after]

    def _differing(self) -> list[Path]:
        if not self._base:
            return []
        names = self._git(
            "diff", "--name-only", "--no-renames", "--ignore-submodules", "-z", self._base, "--"
        )
        names += self._git("ls-files", "--others", "--exclude-standard", "-z")
        paths = (self._settings.root / os.fsdecode(name) for name in names.split(b"\0") if name)
        return [path for path in paths if not path.is_symlink()]

    def _committed(self, paths: list[Path]) -> dict[Path, bytes | None]:
        paths = [path for path in paths if "\n" not in str(path)]
        names = "".join(f"{self._base}:{path.relative_to(self._settings.root)}\n" for path in paths)
        reply = io.BytesIO(self._git("cat-file", "--batch", given=os.fsencode(names)) if paths else b"")
        found: dict[Path, bytes | None] = {}
        for path in paths:
            size = reply.readline().rpartition(b" ")[2].strip()
            found[path] = reply.read(int(size) + 1)[:-1] if size.isdigit() else None
        return found

    def _git(self, *args: str, given: bytes = b"") -> bytes:
        """What git prints; nothing when it is missing or fails, and then only the tools' writes are seen."""
        if not self._program:
            return b""
        try:
            return subprocess.run(
                (self._program, *args),
                input=given,
                cwd=self._settings.root,
                env=self._env,
                capture_output=True,
                check=True,
                timeout=30,
            ).stdout
        except (OSError, subprocess.SubprocessError):
            return b""


def _contents(path: Path) -> bytes | None:
    try:
        return files.contents(path, path.name)
    except (OSError, ToolError):
        return b"\0"  # too large, or no ordinary file: it is described as binary
