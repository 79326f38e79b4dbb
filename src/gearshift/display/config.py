"""The settings as people see them: each value with its source, by section."""

import re
from contextlib import closing
from decimal import Decimal
from itertools import takewhile

import msgspec

from gearshift.agent.instructions.loading import InstructionFile, Instructions
from gearshift.agent.skills.finding import find_skills
from gearshift.display.tables import table
from gearshift.errors import SettingsError, UsageError
from gearshift.events import to_json
from gearshift.i18n import N_, _
from gearshift.settings.load import dotted
from gearshift.settings.schema import Config, Settings
from gearshift.store.database import Store
from gearshift.text import count, estimated_tokens
from gearshift.workspace.permissions.rulebook import Rulebook
from gearshift.workspace.places import shown

SECTIONS = (
    "agent",
    "routing",
    "gears",
    "tiers",
    "budget",
    "permissions",
    "sandbox",
    "providers",
    "models",
    "mcp_servers",
    "hooks",
    "instructions",
)
_TOKEN_EFFICIENCY = ("routing.model_tool", "routing.prune", "routing.keep_alive", "cache_ttl")
_EFFICIENCY_TITLE = N_("agent → token efficiency")
_HIDDEN = "••••"


class Setting(msgspec.Struct, frozen=True):
    """One setting. `source` is a file, a variable, `flag` or `default`."""

    key: str
    value: object
    source: str


def settings_in(settings: Settings, section: str | None = None) -> dict[str, list[Setting]]:
    """The settings under their headings, for one section or all. Values that may be secret are hidden."""
    if section and section.lower() not in SECTIONS:
        message = _("There is no section {name}. The sections are: {names}.")
        raise UsageError(message.format(name=section, names=", ".join(SECTIONS)))
    values = {name: getattr(settings, name) for name in Config.__struct_fields__}
    groups: dict[str, list[Setting]] = {
        title: [] for title in (SECTIONS[0], _EFFICIENCY_TITLE, *SECTIONS[1:])
    }
    for key, value in dotted(msgspec.to_builtins(values, builtin_types=[Decimal])).items():
        table_name = key.partition(".")[0] if "." in key or key == "hooks" else "agent"
        if table_name in ("providers", "models", "mcp_servers", "hooks") and key not in settings.sources:
            continue
        sections = (table_name, "agent") if key in _TOKEN_EFFICIENCY else (table_name,)
        if not section or section.lower() in sections:
            title = _EFFICIENCY_TITLE if key in _TOKEN_EFFICIENCY else table_name
            groups[title].append(Setting(key, _safe(key, value), settings.sources.get(key, "default")))
    if not section or section.lower() == "instructions":
        groups["instructions"] = _loaded_files(settings)
    return {title: rows for title, rows in groups.items() if rows}


def config_text(settings: Settings, section: str | None = None) -> str:
    """The settings as text."""
    blocks = []
    for title, rows in settings_in(settings, section).items():
        cells: list[tuple[str, ...]] = [
            ("", row.key, "-" if row.value is None else to_json(row.value), _source(row)) for row in rows
        ]
        if title == "instructions":
            cells = [("", row.source, str(row.value)) for row in rows]
        blocks.append(f"{_(title) if title == _EFFICIENCY_TITLE else title}\n{table(cells)}")
    return "\n\n".join(blocks) or _("Nothing is set in this section.")


def _loaded_files(settings: Settings) -> list[Setting]:
    """What a task would load now. Each row has a file as its source, and says what becomes of that file."""
    warnings: list[str] = []
    with closing(Store(settings.paths.data)) as store:
        rulebook = Rulebook(settings, store)
        skills = find_skills(rulebook, warnings.append)
        rows = [Setting("skills.skipped", warning, "-") for warning in warnings]
        try:
            instructions = Instructions(rulebook, warnings.append)
        except SettingsError as error:
            return [Setting("instructions.error", str(error), "-")]
    files = [
        Setting("instructions.loaded", _use_of(file), file.name)
        for file in (*instructions.standing, *instructions.scoped)
    ]
    for name, reason in instructions.left_out.items():
        files.append(Setting("instructions.left_out", _("Left out: {reason}").format(reason=reason), name))
    for skill in skills.values():
        if not skill.is_bundled:
            files.append(Setting("skills.loaded", f"/{skill.name}", shown(skill.path, settings.root)))
    return [*files, *rows]


def _use_of(file: InstructionFile) -> str:
    if file.globs:
        use = _("{tokens} tokens, for {globs}")
    elif file.imported_by:
        use = _("{tokens} tokens, imported by {name}")
    else:
        use = _("{tokens} tokens")
    tokens = count(estimated_tokens(len(file.text)))
    return use.format(tokens=tokens, globs=", ".join(file.globs), name=file.imported_by)


def _source(row: Setting) -> str:
    return _("default") if row.source == "default" else row.source


def _safe(key: str, value: object) -> object:
    """Headers, servers' environments and arguments, and a URL's user or query can all hold a credential."""
    from urllib.parse import urlsplit

    if ".headers." in key or ".env." in key or key.endswith("_secret"):
        return _HIDDEN
    if key.endswith(".command") and isinstance(value, tuple | list):
        return [value[0], _HIDDEN] if len(value) > 1 else list(value)
    if key == "hooks" and isinstance(value, tuple | list):
        return [hook | {"command": _program_of(hook["command"])} for hook in value]
    if key.endswith("url") and isinstance(value, str):
        try:
            url = urlsplit(value)
        except ValueError:
            return _HIDDEN
        host = url.netloc.rpartition("@")[2]
        return url._replace(netloc=host, query=_HIDDEN if url.query else "").geturl()
    return value


def _program_of(command: str) -> str:
    """A hook's command as its program and script. Other arguments, and variables, can hold a credential."""
    words = command.split()
    plain = list(takewhile(re.compile(r"[\w./~][\w./~-]*").fullmatch, words[:2]))
    return " ".join(plain if plain == words else [*plain, _HIDDEN])
