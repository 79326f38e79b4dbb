"""Tells a task's own changes to a file from someone else's, so that undo never takes back the user's work."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gearshift.errors import ToolError
from gearshift.workspace import files


class Authors:
    """The files that one task has written, and those of them that another hand has changed since."""

    def __init__(self) -> None:
        self._left: dict[Path, tuple[files.Stamp, str]] = {}
        self._shared: set[Path] = set()

    def wrote(self, path: Path, digest: str) -> None:
        """Note what the task left in a file."""
        self._left[path] = files.stamp(path), digest

    def shared(self, path: Path, digest: str) -> bool:
        """Whether a file, which now has this digest, holds changes that the task did not make."""
        if path in self._left and self._left[path][1] != digest:
            self._shared.add(path)
        return path in self._shared

    @contextmanager
    def command(self) -> Iterator[None]:
        """What changes meanwhile is the task's own doing, as when it runs a formatter."""
        for path, digest in self._touched():
            self.shared(path, digest)
        try:
            yield
        finally:
            for path, digest in self._touched():
                self.wrote(path, digest)

    def _touched(self) -> Iterator[tuple[Path, str]]:
        for path in [path for path, (stamp, _) in self._left.items() if files.stamp(path) != stamp]:
            with suppress(OSError, ToolError):  # no longer a file that could be written
                yield path, files.digest(files.contents(path, path.name))
