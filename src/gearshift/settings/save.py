"""Writes a setting into the user's `config.toml`, and leaves the rest of the file as it was."""

from pathlib import Path
from typing import Any

from gearshift.errors import SettingsError
from gearshift.i18n import _
from gearshift.settings.schema import Paths
from gearshift.text import read_text, write_whole


def save_setting(paths: Paths, key: str, value: str) -> Path:
    """Set a dotted key, such as `gears.first`, and return the file. A link to that file stays a link."""
    import tomlkit
    from tomlkit.exceptions import TOMLKitError

    file = paths.config_file
    try:
        document = tomlkit.parse(read_text(file) if file.exists() else "")
        *tables, name = key.split(".")
        table: Any = document
        for inner in tables:
            table = table.setdefault(inner, tomlkit.table())
        table[name] = value
        paths.config.mkdir(mode=0o700, parents=True, exist_ok=True)
        _replace(file.resolve(), tomlkit.dumps(document))
    except TOMLKitError as error:
        raise SettingsError(_("{path} is not valid TOML: {cause}.").format(path=file, cause=error)) from None
    except OSError as error:
        message = _("Cannot write to {path}: {cause}.").format(path=file, cause=error.strerror)
        raise SettingsError(message) from None
    return file


def _replace(file: Path, text: str) -> None:
    """Replace a file in one step, with the mode and line endings that it had."""
    mode, newline = 0o600, "\n"
    if file.exists():
        mode, newline = file.stat().st_mode & 0o777, "\r\n" if b"\r\n" in file.read_bytes() else "\n"
    write_whole(file, text.replace("\n", newline).encode(), mode)
