"""Which files a tool call names, as far as its arguments tell."""

import os
import re
from pathlib import Path

from gearshift.messages import ToolCall
from gearshift.text import tool_name

_PATCHED = r"(?m)^[ \t]*\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$"
_MOST_WORDS = 50


def written_by(call: ToolCall) -> list[str]:
    """The files that a call would change without being `write` or `edit`."""
    name = tool_name(call.name)
    if name == "apply_patch":
        patch = "\n".join(value for value in call.args.values() if isinstance(value, str))
        return list(dict.fromkeys(path.strip() for path in re.findall(_PATCHED, patch)))
    output = call.args.get("output")
    return [output] if name == "model" and isinstance(output, str) and output else []


def named_by(call: ToolCall, folder: Path) -> list[str]:
    """The files and folders that a call may work on. Those of a command line are a guess."""
    path, command = call.args.get("path"), call.args.get("command")
    if tool_name(call.name) == "shell" and isinstance(command, str):
        line = command.partition("<<")[0]
        after_cd = re.findall(r"(?:\bcd|\s-C)\s+['\"]?([\w.@+-]+)", line)
        words = [word for word in re.findall(r"[\w./@+-]+", line) if "/" in word]
        return [word for word in [*after_cd, *words][:_MOST_WORDS] if _starts_on_disk(word, folder)]
    return [path] if isinstance(path, str) else written_by(call)


def _starts_on_disk(word: str, folder: Path) -> bool:
    """Whether a word's first part exists. Those of a URL or a `sed` script do not."""
    first = word.lstrip("/").partition("/")[0]
    return bool(first) and os.path.lexists(f"/{first}" if word.startswith("/") else f"{folder}/{first}")
