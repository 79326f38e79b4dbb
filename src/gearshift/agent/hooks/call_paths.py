"""Which files a tool call names, as far as its arguments tell."""

import os
import re
from pathlib import Path

from gearshift.messages import ToolCall
from gearshift.text import tool_name

_MOST_WORDS = 50


def named_by(call: ToolCall, folder: Path) -> list[str]:
    """The files and folders that a call may work on. Those of a command line are a guess."""
    name, command = tool_name(call.name), call.args.get("command")
    if name == "apply_patch":
        from gearshift.tools.apply_patch.parser import named_paths

        return named_paths(str(call.args.get("input")))
    if name == "shell" and isinstance(command, str):
        line = command.partition("<<")[0]
        after_cd = re.findall(r"(?:\bcd|\s-C)\s+['\"]?([\w.@+-]+)", line)
        words = [word for word in re.findall(r"[\w./@+-]+", line) if "/" in word]
        return [word for word in [*after_cd, *words][:_MOST_WORDS] if _starts_on_disk(word, folder)]
    path = call.args.get("output" if name == "model" else "path")
    return [path] if isinstance(path, str) else []


def _starts_on_disk(word: str, folder: Path) -> bool:
    """Whether a word's first part exists. Those of a URL or a `sed` script do not."""
    first = word.lstrip("/").partition("/")[0]
    return bool(first) and os.path.lexists(f"/{first}" if word.startswith("/") else f"{folder}/{first}")
