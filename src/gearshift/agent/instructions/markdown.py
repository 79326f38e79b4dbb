"""Reads one Markdown file of the user's set-up: its links, its frontmatter, and which parts are code."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from gearshift.errors import SettingsError
from gearshift.i18n import _
from gearshift.text import read_text, well_formed

_MARKDOWN_ENDS = (".md", ".mdc", ".markdown", "rules")  # the last for other agents' files, as `.cursorrules`
_SHARED_FILES = ("agents.md", "claude.md", "gemini.md", "skill.md", "instructions.md", "rules.md", "rules")
_SHARED_FOLDERS = ("rules", "commands", "prompts")
_FENCE = r"[ \t>]*(`{3,}(?=[^`]*$)|~{3,})(.*)"
_CODE_SPAN = r"(?<!`)(`{1,2})(?!`)(?:[^`\n]|(?<=[^`])(?!\1)`(?!`))+?\1(?!`)"


def read_markdown(path: Path, repository: Path | None) -> str:
    """A file's text. `repository` is the one that it came with, or None for a file of the user's own.

    A cloned repository could link a file to a private key or a diary. So a link must lead to Markdown, and
    one that leaves the repository must lead to a file or folder that is named as instructions are.
    """
    target = Path(os.path.realpath(path))
    if target != path and not target.name.lower().endswith(_MARKDOWN_ENDS):
        message = _(
            "{path} links to {target}, which is not a Markdown file. Remove the link, or rename its target."
        )
        raise SettingsError(message.format(path=path, target=target))
    is_shared = target.name.lower().endswith(_SHARED_FILES) or any(
        folder.lower().endswith(_SHARED_FOLDERS) for folder in target.parts[-3:-1]
    )
    if repository and not target.is_relative_to(repository) and not is_shared:
        message = _(
            "{path} links to {target}, outside the repository. Remove the link, or name its target {name}."
        )
        name = path.name if path.name.lower().endswith(_SHARED_FILES) else f"rules/{path.name}"
        raise SettingsError(message.format(path=path, target=target, name=name))
    return read_text(path).strip()


def split_fences(text: str) -> Iterator[tuple[str, bool]]:
    """The text in pieces, each with whether it is a fenced block of code."""
    piece: list[str] = []
    opening = ""
    for line in text.splitlines(keepends=True):
        fence = re.match(_FENCE, line)
        if fence and not opening:
            yield "".join(piece), False
            piece, opening = [], fence[1]
        elif fence and fence[1].startswith(opening) and not fence[2].strip():
            yield "".join(piece) + line, True
            piece, opening = [], ""
            continue
        piece.append(line)
    yield "".join(piece), bool(opening)


def prose(text: str) -> str:
    """The text without its code blocks and code spans."""
    outside = (piece for piece, is_code in split_fences(text) if not is_code)
    return "\n".join(re.sub(_CODE_SPAN, " ", piece) for piece in outside)


def at_names(text: str) -> list[str]:
    """Each name written as `@name`, `@"a name"` or `@a\\ name` outside code, once and in order."""
    if "@" not in text:
        return []
    found = re.findall(r"""(?<![^\s(*])@(?:"([^"\n]+)"|'([^'\n]+)'|((?:\\ |\S)+))""", prose(text))
    return list(dict.fromkeys(double or single or bare.replace("\\ ", " ") for double, single, bare in found))


def readings(name: str) -> list[str]:
    """A name as it was written, then without the punctuation of its sentence, then without an anchor."""
    bare = name.rstrip(".,;:!?)]}*\"'")
    return list(filter(None, dict.fromkeys([name, bare, bare.removesuffix("'s"), bare.partition("#")[0]])))


class Frontmatter:
    """The fields at the top of a file, and the `body` below them.

    Each field is read alone, so one that is not valid YAML spoils no other.
    """

    def __init__(self, text: str, path: Path) -> None:
        self.body = text
        self._fields: dict[str, list[str]] = {}
        lines = text.split("\n")
        if lines[0].rstrip() != "---":
            return
        end = next((n for n, line in enumerate(lines) if n and line.rstrip() in ("---", "...")), None)
        if end is None:
            raise SettingsError(_("{path}: the frontmatter never ends. Close it with ---.").format(path=path))
        self.body = "\n".join(lines[end + 1 :]).strip()
        field: list[str] = []
        indent = min((len(line) - len(line.lstrip()) for line in lines[1:end] if line.strip()), default=0)
        for line in (line[indent:] for line in lines[1:end]):
            key, colon, value = line.partition(":")
            if colon and not line[0].isspace() and line[0] not in "#-":
                field = self._fields[key.strip(" \t\"'").lower()] = [value.strip()]
            elif not line.startswith("#"):
                field.append(line)

    def text(self, key: str) -> str:
        """A field's value as YAML reads it, or as written where YAML cannot read it as text."""
        return _scalar("\n".join(self._fields.get(key, ())).strip())

    def flag(self, key: str) -> bool:
        """Whether a field is there and true."""
        return self.text(key).lower() in ("true", "yes")

    def items(self, key: str) -> list[str]:
        """A field's list, whether it has an item on each line or commas between them.

        Globs are often left unquoted, and YAML would take the `*` for an alias.
        """
        lines = (line.partition(" #")[0].strip().removeprefix("- ") for line in self._fields.get(key, ()))
        written = ",".join(line for line in lines if not line.startswith("#")).strip(",")
        if written.startswith("[") and written.endswith("]"):
            written = written[1:-1]
        items = re.findall(r"(?:\{[^{}]*\}|[^,])+", written)
        return list(filter(None, (item.strip(" \t\"'") for item in items)))


def _scalar(text: str) -> str:
    if not text.startswith(("'", '"', "|", ">", "#")) and " #" not in text:
        return " ".join(text.split())  # a plain scalar, which spares start-up the import of a parser
    if re.fullmatch(r""""[^"\\\n]*"|'[^'\n]*'""", text):
        return text[1:-1].strip()
    import yaml

    try:
        value = yaml.load(f"value: {text}", yaml.BaseLoader)["value"]
    except (yaml.YAMLError, RecursionError):
        value = None
    return well_formed(value).strip() if isinstance(value, str) else text
