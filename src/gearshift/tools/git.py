"""Tells whether git can be run in a folder without running something that the folder chose."""

import os
from pathlib import Path

# Settings with which `status`, `diff`, `log` or `show` start a program, and those that load more settings.
_PROGRAM_SETTINGS = ("fsmonitor", "external", "textconv", "command", "showsignature", "[filter", "[include")


def runs_no_programs(folder: Path) -> bool:
    """Whether the folder is in an ordinary repository whose own settings name no program for reading it."""
    for place in (folder, *folder.parents):
        if os.path.lexists(place / ".git"):
            try:
                text = _settings_file(place / ".git").read_text(errors="replace").lower()
            except OSError:
                return False
            names = [line.partition("=")[0].replace("sshcommand", "") for line in text.splitlines()]
            return not any(setting in name for name in names for setting in _PROGRAM_SETTINGS)
        if os.path.lexists(place / "HEAD"):  # files that `write` can make would pass for a bare repository
            return False
    return False


def _settings_file(git: Path) -> Path:
    if git.is_file():  # a linked worktree or a submodule
        git = git.parent / git.read_text(errors="replace").removeprefix("gitdir:").strip()
    if (git / "commondir").is_file():
        git /= (git / "commondir").read_text(errors="replace").strip()
    return git / "config"
