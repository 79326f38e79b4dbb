"""Finds skills and command files: in the project, in the user's folders, and those that Gearshift ships."""

import os
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from gearshift.agent.instructions.folders import Folder, Warn, home_folder, user_folders
from gearshift.agent.instructions.markdown import read_markdown
from gearshift.agent.skills.skill import Skill, parse_skill
from gearshift.errors import SettingsError, UsageError
from gearshift.i18n import N_, _
from gearshift.settings.load import folders_between
from gearshift.settings.schema import Settings
from gearshift.workspace.permissions.rulebook import Rulebook

_PROJECT_FOLDERS = (".agents", ".claude", ".agent", ".codex", ".pi", ".opencode")
_SKILL_FOLDERS = ("skills", "skill")
_COMMAND_FOLDERS = ("commands", "command", "prompts")
_BUNDLED = {
    "init": N_("Write or update AGENTS.md for this project"),
    "plan": N_("Work out a plan, and change nothing"),
    "review": N_("Review the working tree or a branch, in a fresh context"),
}


def find_skills(rulebook: Rulebook, warn: Warn) -> dict[str, Skill]:
    """The skills by lower-case name, sorted. Of two with one name, the nearer to the working folder wins.

    From then on the rulebook lets each skill's own files be read.
    """
    skills: dict[str, Skill] = {}
    for path, repository, command_name in _files(rulebook.settings, warn):
        if any(rulebook.deny.has_path("read", form) for form in (str(path), os.path.realpath(path))):
            continue
        try:
            skill = parse_skill(path, read_markdown(path, repository), command_name)
        except SettingsError as error:
            warn(_("Skipped a skill. {cause}").format(cause=error))
            continue
        if skills.setdefault(skill.name.lower(), skill) is skill:
            for folder in _own_folders(skill, rulebook.settings):
                rulebook.allow_reading(folder)
    for name, description in _BUNDLED.items():
        skills.setdefault(name, replace(_bundled(name), description=_(description), is_bundled=True))
    return dict(sorted(skills.items()))


def _own_folders(skill: Skill, settings: Settings) -> list[Path]:
    """The resolved folders that hold a skill's own files, such as its references and scripts."""
    if skill.is_command:
        return []
    folders = [Path(os.path.realpath(skill.path.parent))]
    if (target := Path(os.path.realpath(skill.path))).name.lower() == "skill.md":
        folders.append(target.parent)
    around = [settings.folder, home_folder(settings) or settings.folder]
    return [folder for folder in folders if not any(path.is_relative_to(folder) for path in around)]


def invoked(skills: Mapping[str, Skill], task: str, names: Sequence[str]) -> list[Skill]:
    """The skills that a task asks for, by `names` or by starting with `/NAME`, each with its arguments."""
    chosen: dict[str, Skill] = {}
    word, *rest = task.split(maxsplit=1) or [""]
    if word.startswith("/") and (skill := skill_named(skills, word)):
        task = "".join(rest)
        chosen[skill.name] = skill
    for name in names:
        if not (skill := skill_named(skills, name)):
            message = _("There is no skill {name}. Found: {names}. Put one in .agents/skills/NAME/SKILL.md.")
            raise UsageError(message.format(name=name, names=", ".join(skills)))
        chosen[skill.name] = skill
    return [replace(skill, arguments=task.strip()) for skill in chosen.values()]


def skill_named(skills: Mapping[str, Skill], name: str) -> Skill | None:
    """The skill with this name. `commit` also finds `git:commit`, if no other ends that way."""
    name = name.lower().lstrip("/@").removeprefix("skill:").removeprefix("prompts:")  # as in pi and Codex
    endings = [skill for known, skill in skills.items() if known.endswith(f":{name}")]
    return skills.get(name) or (endings[0] if len(endings) == 1 else None)


def _files(settings: Settings, warn: Warn) -> Iterator[tuple[Path, Path | None, str | None]]:
    """Each file, the repository that it came with, and its name if it is a command."""
    for path in reversed(folders_between(settings.root, settings.folder)):
        for file, name in _files_in(Folder(path, warn).folders(*_PROJECT_FOLDERS)):
            yield file, settings.root, name
    for file, name in _files_in([Folder(path, warn) for path in user_folders(settings)]):
        yield file, None, name


def _files_in(agent_folders: list[Folder]) -> Iterator[tuple[Path, str | None]]:
    """Skills come first, so that one wins over a command of the same name."""
    for top in (top for folder in agent_folders for top in folder.folders(*_SKILL_FOLDERS)):
        for folder in top.walk(_skill_file):
            if folder is not top and (file := _skill_file(folder)):
                yield file, None
    for top in (top for folder in agent_folders for top in folder.folders(*_COMMAND_FOLDERS)):
        for file in top.markdown_files():
            if file.stem.lower() != "readme":
                yield file, ":".join(file.relative_to(top.path).with_suffix("").parts)


def _skill_file(folder: Folder) -> Path | None:
    return folder.file("skill.md")


@cache
def _bundled(name: str) -> Skill:
    path = Path(__file__).parent / "bundled" / f"{name}.md"
    return parse_skill(path, path.read_text(encoding="utf-8"), name)
