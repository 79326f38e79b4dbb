"""What a skill is, and how one is read from its file."""

from functools import lru_cache
from pathlib import Path

from msgspec import Struct

from gearshift.agent.instructions.markdown import Frontmatter
from gearshift.errors import SettingsError
from gearshift.i18n import _
from gearshift.text import one_line, well_formed

_LONGEST_DESCRIPTION = 1024  # the format's own limit
_READ_ONLY_AGENTS = ("explore", "plan")  # those of Claude Code and opencode


class Skill(Struct, frozen=True):
    """A skill or a command file.

    `model` and `effort` are hints as written. Only the user can load one that is not `listed`. One that
    `forks` runs in a fresh context, and one that is `read_only` changes no files. `arguments` are those of
    one use of it, and `argument_hint` tells people what they may be.
    """

    name: str
    description: str
    body: str
    path: Path
    model: str | None = None
    effort: str | None = None
    listed: bool = True
    forks: bool = False
    read_only: bool = False
    is_command: bool = False
    is_bundled: bool = False
    argument_hint: str = ""
    arguments: str = ""


@lru_cache(maxsize=1024)
def parse_skill(path: Path, text: str, command_name: str | None = None) -> Skill:
    """The skill in a file. A command file has a `command_name`, which comes from its path."""
    fields = Frontmatter(text, path)
    description = fields.text("description") or fields.body.lstrip("# ").partition("\n")[0]
    if not description:
        raise SettingsError(_("{path} has neither a description nor a body.").format(path=path))

    def hint(key: str) -> str | None:
        return None if fields.text(key).lower() in ("", "inherit") else fields.text(key)

    return Skill(
        "-".join(well_formed(command_name or fields.text("name") or path.parent.name).split()),
        one_line(description, _LONGEST_DESCRIPTION),
        fields.body,
        path,
        model=hint("model"),
        effort=hint("effort"),
        listed=not command_name and not fields.flag("disable-model-invocation"),
        forks=fields.text("context").lower() == "fork" or fields.flag("subtask"),
        read_only=fields.flag("read-only") or fields.text("agent").lower() in _READ_ONLY_AGENTS,
        is_command=bool(command_name),
        argument_hint=one_line(fields.text("argument-hint")),
    )
