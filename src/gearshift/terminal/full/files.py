"""Finds the paths that an `@` could be completed to."""

import heapq
import os
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from gearshift.settings.schema import Settings
from gearshift.workspace.process import find_program

_MOST_SHOWN = 50
_MOST_WALKED = 100_000
_GIT_SECONDS = 5
_SKIPPED = ("node_modules", "__pycache__", "venv")
# A repository's own settings can name a monitor program, and listing its files must not run that.
_LIST = ("-c", "core.fsmonitor=false", "ls-files", "-z", "--cached", "--others", "--exclude-standard")


class FileIndex:
    """A cached list of the working folder's files. Searches block, so run them in a thread."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._paths: list[tuple[str, str]] | None = None

    def forget(self) -> None:
        """Drop the cached list, because files may have been added or removed."""
        self._paths = None

    def search(self, typed: str) -> Iterator[str]:
        """Yield matches in the folder typed so far, then any file whose path contains the text."""
        near = self._in_folder(typed)
        yield from near
        if not typed or typed.endswith("/") or typed.startswith(("/", "~", "../")):
            return
        paths = self._paths
        if paths is None:
            paths = self._paths = [(path.lower(), path) for path in self._listed()]
        wanted = typed.lower()
        ranked = (
            (lower.rfind(wanted) < lower.rfind("/"), len(path), path)
            for lower, path in paths
            if wanted in lower
        )
        yield from (path for *_rank, path in heapq.nsmallest(_MOST_SHOWN, ranked) if path not in near)

    def _in_folder(self, typed: str) -> list[str]:
        folder, slash, start = typed.rpartition("/")
        names = []
        with (
            suppress(OSError, RuntimeError, ValueError),  # no such folder, no such user, or a zero byte
            os.scandir(self._settings.folder / Path(folder + slash).expanduser()) as entries,
        ):
            names = [
                f"{entry.name}/" if entry.is_dir() else entry.name
                for entry in entries
                if entry.name.lower().startswith(start.lower()) and (start or entry.name[0] != ".")
            ]
        return [folder + slash + name for name in heapq.nsmallest(_MOST_SHOWN, names)]

    def _listed(self) -> list[str]:
        if git := find_program("git", self._settings):
            with suppress(OSError, subprocess.SubprocessError):  # no repository here
                listing = subprocess.run(
                    (git, *_LIST),
                    cwd=self._settings.folder,
                    env=self._settings.env,
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    timeout=_GIT_SECONDS,
                    check=True,
                )
                return list(dict.fromkeys(os.fsdecode(listing.stdout).split("\0")[:-1]))
        return list(islice(self._walked(), _MOST_WALKED))

    def _walked(self) -> Iterator[str]:
        top = str(self._settings.folder)
        for folder, folders, names in os.walk(top):
            folders[:] = [name for name in folders if name[0] != "." and name not in _SKIPPED]
            prefix = (folder + "/")[len(top) :].lstrip("/")
            yield from (prefix + name for name in names)
