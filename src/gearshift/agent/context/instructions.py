"""Reads the Markdown files that join the prompt: the project's instructions, and skills."""

from collections.abc import Iterator
from pathlib import Path

from gearshift.errors import SettingsError
from gearshift.i18n import _
from gearshift.settings.load import folders_between
from gearshift.settings.schema import Settings
from gearshift.text import read_text
from gearshift.workspace.places import spellings

_NOTE_ENDS = (".md", ".mdc", ".markdown", "rules")  # the last for other agents' files, as `.cursorrules`
_SHARED_ENDS = ("agents.md", "claude.md", "gemini.md", "skill.md", "instructions.md", "rules.md", "rules")


def find_note(folder: Path, *stems: str) -> Path | None:
    """The first of these Markdown files that a folder has, in any letter case that people use."""
    return next((folder / name for name in spellings(*stems) if (folder / name).is_file()), None)


def read_note(path: Path, root: Path) -> str:
    """A note's text.

    A cloned repository could link one to a private key or a diary. So a link must lead to a note, and one
    that leaves the repository at `root` to a file that is named as instructions.
    """
    if path.is_symlink() and not path.resolve().name.lower().endswith(_NOTE_ENDS):
        message = _(
            "{path} links to {target}, which is not a Markdown file. Remove the link, or rename its target."
        )
        raise SettingsError(message.format(path=path, target=path.resolve()))
    target = path.resolve()
    leaves = path.is_relative_to(root) and not target.is_relative_to(root)
    if leaves and not target.name.lower().endswith(_SHARED_ENDS):
        message = _(
            "{path} links to {target}, outside the repository. Remove the link, or name its target {name}."
        )
        raise SettingsError(message.format(path=path, target=target, name=path.name))
    return read_text(path).strip()


def project_instructions(settings: Settings) -> Iterator[tuple[str, str]]:
    """The name and text of each `AGENTS.md` (else `CLAUDE.md`) from the root down to the working folder."""
    for folder in folders_between(settings.root, settings.folder):
        if (path := find_note(folder, "AGENTS", "CLAUDE")) and (text := read_note(path, settings.root)):
            yield str(path.relative_to(settings.root)), text
