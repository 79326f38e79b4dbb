"""Finds and reads skills: folders with a `SKILL.md` in the Agent Skills format."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

from msgspec import Struct

from gearshift.agent.context.instructions import find_note, read_note
from gearshift.errors import SettingsError
from gearshift.i18n import _
from gearshift.settings.load import folders_between
from gearshift.settings.schema import Settings
from gearshift.text import one_line, well_formed
from gearshift.workspace.places import SKILL_FOLDERS

_LONGEST_DESCRIPTION = 1024  # the format's own limit


class Skill(Struct, frozen=True):
    """A skill. `model` and `effort` are hints as written; only the user can load one not `listed`."""

    name: str
    description: str
    body: str
    path: Path
    model: str | None = None
    effort: str | None = None
    listed: bool = True


def find_skills(settings: Settings, warn: Callable[[str], None]) -> dict[str, Skill]:
    """The skills by lower-case name, sorted. Of two with one name, the nearer to the working folder wins."""
    projects = reversed(folders_between(settings.root, settings.folder))
    homes = [*(p / name for p in projects for name in SKILL_FOLDERS), settings.paths.config / "skills"]
    skills: dict[str, Skill] = {}
    for home in homes:
        try:
            folders = sorted(home.iterdir()) if home.is_dir() else []
        except OSError as error:
            warn(_("Cannot read {path}: {cause}.").format(path=home, cause=error.strerror))
            continue
        for folder in folders:
            try:
                if path := find_note(folder, "SKILL"):
                    skill = _parse(path, read_note(path, settings.root))
                    skills.setdefault(skill.name.lower(), skill)
            except (SettingsError, OSError) as error:
                warn(_("Skipped a skill. {cause}").format(cause=error))
    return dict(sorted(skills.items()))


@lru_cache(maxsize=1024)
def _parse(path: Path, text: str) -> Skill:
    lines = text.split("\n")
    fields: dict[str, str] = {}
    if lines[0].rstrip() == "---":
        end = next((n for n, line in enumerate(lines) if n and line.rstrip() in ("---", "...")), None)
        if end is None:
            raise SettingsError(_("{path}: the frontmatter never ends. Close it with ---.").format(path=path))
        fields, lines = _frontmatter(lines[1:end]), lines[end + 1 :]
    body = "\n".join(lines).strip()
    description = fields.get("description") or body.lstrip("# ").partition("\n")[0]
    if not description:
        raise SettingsError(_("{path} has neither a description nor a body.").format(path=path))

    def hint(key: str) -> str | None:
        return None if fields.get(key, "").lower() in ("", "inherit") else fields[key]

    name = "-".join(well_formed(fields.get("name") or path.parent.name).split())
    listed = fields.get("disable-model-invocation", "").lower() not in ("true", "yes")
    return Skill(
        name, one_line(description, _LONGEST_DESCRIPTION), body, path, hint("model"), hint("effort"), listed
    )


def _frontmatter(lines: list[str]) -> dict[str, str]:
    """The top-level fields as text. Each is read alone, so one that is not YAML spoils no other."""
    blocks: dict[str, list[str]] = {}
    block: list[str] = []
    indent = min((len(line) - len(line.lstrip()) for line in lines if line.strip()), default=0)
    for line in (line[indent:] for line in lines):
        key, colon, value = line.partition(":")
        if colon and not line[0].isspace() and line[0] not in "#-":
            block = blocks[key.strip(" \t\"'").lower()] = [value.strip()]
        elif not line.startswith("#"):
            block.append(line)
    wanted = ("name", "description", "model", "effort", "disable-model-invocation")
    return {key: _scalar("\n".join(blocks[key]).strip()) for key in wanted if key in blocks}


def _scalar(text: str) -> str:
    """A field's value as YAML reads it, or as written where YAML cannot read it as text."""
    if not text.startswith(("'", '"', "|", ">", "#")) and " #" not in text:
        return " ".join(text.split())  # a plain scalar, which spares start-up the import of a parser
    import yaml

    try:
        value = yaml.load(f"value: {text}", yaml.BaseLoader)["value"]
    except (yaml.YAMLError, RecursionError):
        value = None
    return well_formed(value).strip() if isinstance(value, str) else text
