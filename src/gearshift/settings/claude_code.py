"""The files that a user has forbidden Claude Code to read. Gearshift does not send them to a model either."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from gearshift.errors import SettingsError
from gearshift.text import read_text


class _Permissions(Struct):
    deny: list[object] = []


class _File(Struct):
    permissions: _Permissions = msgspec.field(default_factory=_Permissions)


def denied_reads(root: Path, env: Mapping[str, str]) -> Iterator[tuple[Path, list[str]]]:
    """Each settings file of Claude Code's that denies reads, with those rules in Gearshift's form.

    They only tighten, so they need no trust. A file that Claude Code could not read either is passed over.
    """
    files = [root / ".claude" / name for name in ("settings.json", "settings.local.json")]
    if folder := env.get("CLAUDE_CONFIG_DIR") or (env.get("HOME") and f"{env['HOME']}/.claude"):
        files.append(Path(folder, "settings.json"))
    for file in dict.fromkeys(files):
        with suppress(OSError, SettingsError, msgspec.DecodeError):
            if file.is_file():
                denied = msgspec.json.decode(read_text(file), type=_File).permissions.deny
                if rules := [f"read({glob})" for glob in map(_read_glob, denied) if glob]:
                    yield file, rules


def _read_glob(rule: object) -> str:
    """The path in a rule such as `Read(./secrets/**)`. There, only `//` starts an absolute path."""
    kind, _bracket, rest = str(rule).strip().partition("(")
    if kind != "Read" or not rest.endswith(")") or "\0" in rest:
        return ""
    glob = rest[:-1].strip()
    return glob[1:] if glob.startswith("//") else f".{glob}" if glob.startswith("/") else glob
