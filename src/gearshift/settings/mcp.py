"""Reads a project's `.mcp.json`, the list of MCP servers that it shares between coding agents."""

from collections.abc import Container, Sequence
from pathlib import Path
from typing import Any

import msgspec

from gearshift.errors import SettingsError
from gearshift.i18n import _
from gearshift.messages import Json
from gearshift.settings.mcp_variables import literal
from gearshift.settings.schema import Paths
from gearshift.settings.trust import is_trusted
from gearshift.text import read_text, well_formed

_Scalar = str | int | float | bool | None
_LIST_KEYS = ("mcpservers", "mcp_servers", "servers")
_TRANSPORTS = {"http": "http", "streamablehttp": "http", "sse": "sse"} | dict.fromkeys(("", "stdio", "local"))


class ProjectServers(msgspec.Struct):
    """What a `.mcp.json` adds. `tables` have the shape of `[mcp_servers]`, and are empty if `untrusted`."""

    file: Path | None = None
    tables: Json = {}
    warnings: list[str] = []
    untrusted: bool = False


class _Entry(msgspec.Struct, rename="camel"):
    """A server, under each of the keys that other agents use. Keys that only they understand are ignored."""

    type: str = ""
    transport: str = ""
    command: str = ""
    args: list[_Scalar] | None = None
    env: dict[str, _Scalar] | None = None
    cwd: str | None = None
    url: str = ""
    server_url: str = ""
    http_url: str = ""
    headers: dict[str, _Scalar] | None = None
    disabled: bool = False
    enabled: bool = True


def servers_file(folders: Sequence[Path]) -> Path | None:
    """The `.mcp.json` of the innermost of these folders that has one."""
    files = (folder / ".mcp.json" for folder in reversed(folders))
    return next((file for file in files if file.is_file()), None)


def project_servers(paths: Paths, folders: Sequence[Path], taken: Container[str]) -> ProjectServers:
    """The servers of the nearest `.mcp.json`, except those whose names are `taken` by the settings.

    The file may have been written for another program, so a fault in it is a warning and never an error.
    """
    found = ProjectServers(servers_file(folders))
    if found.file is None:
        return found
    try:
        text = read_text(found.file)
        entries = _entries(text, found.file)
    except SettingsError as error:
        found.warnings.append(_("{cause} Its MCP servers are left out.").format(cause=error))
        return found
    for name, entry in entries.items():
        try:
            if name not in taken and (table := _table(entry, found.file.parent)):
                found.tables[well_formed(name)] = table
        except ValueError as error:
            warning = _("{path}: the MCP server {name} is left out: {cause}.")
            found.warnings.append(warning.format(path=found.file, name=well_formed(name), cause=error))
    if found.tables and not is_trusted(paths, found.file, text):
        warning = _("Ignored in {path}, which is not trusted: {keys}. To use them, run `gearshift trust`.")
        return ProjectServers(
            found.file, {}, [warning.format(path=found.file, keys=", ".join(found.tables))], True
        )
    return found


def drop_replaced(values: Json, layer: Json) -> None:
    """Forget each server in `values` that has a command where `layer` gives it a URL, or the reverse."""
    servers = values.get("mcp_servers", {})
    for name, new in layer.get("mcp_servers", {}).items():
        old = servers.get(name, {})
        if (old.get("command") and new.get("url")) or (old.get("url") and new.get("command")):
            del servers[name]


def _entries(text: str, file: Path) -> Json:
    import json

    try:
        document = json.loads(text) if text.strip() else {}
    except (ValueError, RecursionError) as error:
        raise SettingsError(_("{path} is not valid JSON: {cause}.").format(path=file, cause=error)) from None
    if isinstance(document, dict):
        lists = (value for key, value in document.items() if key.lower() in _LIST_KEYS)
        document = next(lists, document)  # plug-ins put their servers at the top
    if not isinstance(document, dict):
        raise SettingsError(_('{path} must hold an object named "mcpServers".').format(path=file))
    return document


def _table(written: Any, folder: Path) -> Json | None:
    """An entry as an `[mcp_servers.NAME]` table, or None if it is turned off. Raises `ValueError`."""
    entry = msgspec.convert(written, _Entry)
    if entry.disabled or not entry.enabled:
        return None
    kind = entry.type or entry.transport
    plain_kind = kind.lower().replace("-", "").replace("_", "")
    if plain_kind not in _TRANSPORTS:
        raise ValueError(_("its type is {kind}, and not stdio, http or sse").format(kind=kind))
    url = entry.url or entry.server_url or entry.http_url
    if bool(url) == bool(entry.command):
        raise ValueError(_("it needs either a command or a url"))
    if url:
        transport = {"transport": _TRANSPORTS[plain_kind]} if _TRANSPORTS[plain_kind] else {}
        return {"url": url, "headers": _texts(entry.headers), **transport}
    command = [entry.command, *map(_text, entry.args or ())]
    cwd = entry.cwd or ""
    if not cwd.startswith(("${", "~/")):
        cwd = str(Path(literal(str(folder)), cwd))
    return {"command": command, "env": _texts(entry.env), "cwd": cwd}


def _texts(values: dict[str, _Scalar] | None) -> dict[str, str]:
    return {name: _text(value) for name, value in (values or {}).items() if value is not None}


def _text(value: _Scalar) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()
