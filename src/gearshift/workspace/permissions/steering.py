"""The files that steer: those that decide what git or the agent will do next time."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from gearshift.settings.load import folders_between
from gearshift.settings.schema import Settings
from gearshift.workspace.places import Boundary, within

_INSTRUCTIONS = ("AGENTS", "AGENTS.override", "CLAUDE", "CLAUDE.local")
# Agents keep their skills, commands, rules, hooks and servers in these.
_AGENT_FOLDERS = (".gearshift", ".agents", ".agent", ".claude", ".codex", ".pi", ".opencode")
_NOTE_FOLDERS = ("skills", "skill", "commands", "command", "prompts", "rules")
_OTHERS = (".git", ".mcp.json", *_AGENT_FOLDERS)
_ENDS = tuple(f"/{name.casefold()}" for name in (*_OTHERS, *(f"{stem}.md" for stem in _INSTRUCTIONS)))
# Settings that the commands which run unasked will load.
_HOME_SETTINGS = (".gitconfig", ".config/git/config")
_SETTINGS_VARIABLES = ("GIT_CONFIG_GLOBAL", "BASH_ENV")


def has_steering_name(path: str) -> bool:
    """Whether a file or folder of this name steers, in whichever folder it is."""
    return path.casefold().endswith(_ENDS)


class SteeringFiles:
    """The files that steer in one workspace. The first question runs git, so ask it in a thread."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._boundary = Boundary(settings)

    def steers(self, path: str) -> bool:
        """Whether a change to this path alters what git or the agent will do."""
        inner = path.removeprefix(self._boundary.top).casefold() + "/"
        if any(f"{end}/" in inner for end in _ENDS) or self._boundary.personal(path):
            return True
        return any(within(path.casefold(), target.casefold()) for target in self.targets)

    @cached_property
    def paths(self) -> list[str]:
        """Each path from which this session or its git would load something, whether it exists or not."""
        from gearshift.workspace.git import Git

        settings = self._settings
        folders = folders_between(settings.root, settings.folder)
        paths = [folder / name for folder in folders for name in (*_OTHERS, *_spellings(*_INSTRUCTIONS))]
        homes = [folder / name for folder in (*folders, Path(self._boundary.home)) for name in _AGENT_FOLDERS]
        for home in (*homes, settings.paths.config, Path(self._boundary.home, ".config/opencode")):
            paths += _links(home)
        paths += Git(settings).steering_paths(settings.root)
        paths += [Path(self._boundary.home, name) for name in _HOME_SETTINGS]
        paths += [settings.folder / file for name in _SETTINGS_VARIABLES if (file := settings.env.get(name))]
        paths += [*filter(None, [settings.named_file]), *self._hook_scripts()]
        return list(dict.fromkeys(map(os.path.normpath, paths)))

    @cached_property
    def targets(self) -> set[str]:
        """Those paths with their links resolved."""
        targets = {os.path.realpath(path) for path in self.paths}
        # A project that is itself a skill, or lies within one of these, is there to be worked on.
        return {target for target in targets if not within(self._boundary.top, target)}

    def _hook_scripts(self) -> Iterator[Path]:
        """The files that the commands of the hooks name. Hooks run outside the sandbox."""
        for hook in self._settings.hooks:
            import shlex

            try:
                words = shlex.split(hook.command)
            except ValueError:
                words = hook.command.split()
            for word in words:
                name = word.strip(";&|()")
                if name.startswith("$"):  # as in `$GEARSHIFT_PROJECT_DIR/check.sh`
                    name = name.partition("/")[2]
                elif name.startswith("~/"):
                    name = self._boundary.home + name[1:]
                for folder in (self._settings.root, self._settings.folder):
                    if os.path.isfile(folder / name):  # noqa: PTH113 (Path.is_file raises on a long word)
                        yield folder / name


def _spellings(*stems: str) -> list[str]:
    """The names of these Markdown files, in each letter case that people use."""
    cases = (str, str.upper, str.lower, str.title)
    return [f"{case(stem)}.{end}" for stem in stems for case in cases for end in ("md", "MD")]


def _links(home: Path) -> list[Path]:
    """The links in an agent's folder. They can lead to a skill or a note that is kept under any name."""
    if not home.is_dir():
        return []
    entries = [home, *map(home.joinpath, (*_NOTE_FOLDERS, *_spellings(*_INSTRUCTIONS)))]
    for name in _NOTE_FOLDERS:
        with suppress(OSError):
            for entry in (home / name).iterdir():
                entries += [entry, *map(entry.joinpath, _spellings("SKILL"))]
    return [entry for entry in entries if os.path.islink(entry)]  # noqa: PTH114 (it never raises)
