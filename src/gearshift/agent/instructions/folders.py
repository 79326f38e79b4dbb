"""Finds the folders in which Gearshift, Claude Code, Codex, pi and opencode keep a user's Markdown files."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path

from gearshift.i18n import _
from gearshift.settings.schema import Settings

Warn = Callable[[str], None]

# Each agent's folder under the home folder, and the variable that moves it.
_AGENT_HOMES = (
    (".agents", ""),
    (".claude", "CLAUDE_CONFIG_DIR"),
    (".codex", "CODEX_HOME"),
    (".pi/agent", "PI_CODING_AGENT_DIR"),
    (".config/opencode", "OPENCODE_CONFIG_DIR"),
)
_DEEPEST = 4  # levels of folders that are searched for rules, skills and commands
DEPENDENCIES = frozenset({"node_modules", "site-packages", "dist-packages", "vendor", ".venv", ".git"})
"""Folders that hold other people's code, whose instructions are not the user's."""


def home_folder(settings: Settings) -> Path | None:
    """The user's home folder, if the environment names one."""
    home = Path(settings.env.get("HOME", ""))
    return home if home.is_absolute() else None


def user_folders(settings: Settings) -> list[Path]:
    """Gearshift's own folder, then each other agent's. None of them need exist."""
    env, home = settings.env, home_folder(settings)
    folders = [settings.paths.config]
    for usual, variable in _AGENT_HOMES:
        if env.get(variable, "").startswith("/"):
            folders.append(Path(env[variable]))
        elif usual.startswith(".config/") and env.get("XDG_CONFIG_HOME", "").startswith("/"):
            folders.append(Path(env["XDG_CONFIG_HOME"], usual.removeprefix(".config/")))
        elif home:
            folders.append(home / usual)
    return folders


class Folder:
    """A folder's entries, found in any letter case. One listing answers every question about it."""

    def __init__(self, path: Path, warn: Warn) -> None:
        self.path, self._warn = path, warn
        try:
            names = os.listdir(path)  # noqa: PTH208
        except (FileNotFoundError, NotADirectoryError):
            names = []
        except OSError as error:
            names = []
            warn(_("Cannot read {path}: {cause}.").format(path=path, cause=error.strerror))
        self._names = {name.lower(): name for name in sorted(names, reverse=True)}  # upper case wins

    def file(self, name: str) -> Path | None:
        """The regular file with this lower-case name."""
        found = self._names.get(name)
        return self.path / found if found and os.path.isfile(self.path / found) else None  # noqa: PTH113

    def folders(self, *names: str) -> list["Folder"]:
        """Those of these lower-case names that it has."""
        return [Folder(self.path / self._names[name], self._warn) for name in names if name in self._names]

    def walk(self, is_leaf: Callable[["Folder"], object] = lambda folder: False) -> Iterator["Folder"]:
        """This folder and those below it, nearest first. Links are followed, and each target is seen once."""
        waiting, seen = deque([(self, 0)]), {os.path.realpath(self.path)}
        while waiting:
            folder, depth = waiting.popleft()
            yield folder
            if depth == _DEEPEST or (depth and is_leaf(folder)):
                continue
            for path in filter(os.path.isdir, folder._visible()):
                if (real := os.path.realpath(path)) not in seen:
                    seen.add(real)
                    waiting.append((Folder(path, self._warn), depth + 1))

    def markdown_files(self) -> Iterator[Path]:
        """The Markdown files in this folder and below it."""
        for folder in self.walk():
            for path in folder._visible():
                if path.suffix.lower() == ".md" and folder.file(path.name.lower()):
                    yield path

    def _visible(self) -> list[Path]:
        names = (name for name in self._names.values() if name[0] != "." and name not in DEPENDENCIES)
        return [self.path / name for name in sorted(names)]
