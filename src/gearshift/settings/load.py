"""Reads the settings: flags beat the environment, which beats the project's file, which beats the user's."""

import os
import pwd
import sys
from collections.abc import Iterator, Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any

import msgspec

from gearshift.errors import SettingsError
from gearshift.i18n import _
from gearshift.messages import Json
from gearshift.settings import mcp, trust
from gearshift.settings.claude_code import denied_reads
from gearshift.settings.repository import is_repository
from gearshift.settings.schema import Config, Paths, Settings
from gearshift.text import read_text

_OFF, _ON = ("false", "0", "off", "no"), ("true", "1", "on", "yes")
_ADDED_UP = ("permissions.allow", "permissions.deny", "permissions.pass_env", "hooks")
_LEAST_LIKELY_PRICE = Decimal("0.001")


def load_settings(
    folder: Path | str | None = None,
    *,
    env: Mapping[str, str] | None = None,
    config: Path | str | None = None,
    flags: Json | None = None,
) -> Settings:
    """Resolve the settings for a working folder.

    `config` is one more file, above the project's and trusted because the user named it. `flags` has the
    shape of a config file and beats everything.
    """
    env = dict(os.environ if env is None else env)
    folder = _working_folder(folder)
    root = next((p for p in (folder, *folder.parents) if is_repository(p)), folder)
    paths = user_paths(env)
    values: Json = {}
    sources: dict[str, str] = {}
    warnings: list[str] = []
    untrusted: Path | None = None
    narrowed = False

    def add(layer: Json, source: str) -> None:
        mcp.drop_replaced(values, layer)
        _merge(values, layer)
        for key in dotted(layer):
            shared = key in _ADDED_UP and key in sources
            sources[key] = f"{sources[key]}, {source}" if shared else source

    user_file = paths.config_file
    if user_file.exists():
        add(_parse(read_text(user_file), user_file), str(user_file))
    if (project := project_file(folder, root)) and project != user_file:
        text = read_text(project)
        layer = _parse(text, project)
        if not trust.is_trusted(paths, project, text):
            layer, ignored = trust.tightening(layer, msgspec.convert(values, Config))
            narrowed = "allow" in layer.get("routing", ())
            if ignored:
                untrusted = project
                warning = _(
                    "Ignored in {path}, which is not trusted: {keys}. To use them, run `gearshift trust`."
                )
                warnings.append(warning.format(path=project, keys=", ".join(ignored)))
        add(layer, str(project))
    for file, rules in denied_reads(root, env):
        add({"permissions": {"deny": rules}}, str(file))
    if config is not None:
        add(_parse(read_text(Path(config)), Path(config)), str(config))
    for name, layer in _environment(env):
        add(layer, name)
    if flags:
        add(_checked(flags, _("the options given")), "flag")
    listed = mcp.project_servers(paths, folders_between(root, folder), values.get("mcp_servers", ()))
    add({"mcp_servers": listed.tables}, str(listed.file))
    warnings += listed.warnings

    resolved = msgspec.convert(values, Config)
    _check_whole(resolved, sources)
    return Settings(
        **msgspec.structs.asdict(resolved),
        env=env,
        folder=folder,
        root=root,
        paths=paths,
        sources=sources,
        warnings=(*warnings, *_unlikely_prices(resolved)),
        untrusted=untrusted,
        untrusted_servers=listed.file if listed.untrusted else None,
        narrowed_untrusted=narrowed,
        named_file=None if config is None else Path(config).absolute(),
    )


def user_paths(env: Mapping[str, str]) -> Paths:
    """The user's folders: `GEARSHIFT_HOME` for all three, or the platform's own."""
    if home := env.get("GEARSHIFT_HOME"):
        folder = Path(home).expanduser().absolute()
        return Paths(folder, folder, folder / "cache")
    support, caches = "Library/Application Support", "Library/Caches"
    return Paths(
        _platform_folder("XDG_CONFIG_HOME", linux=".config", macos=support),
        _platform_folder("XDG_DATA_HOME", linux=".local/share", macos=support),
        _platform_folder("XDG_CACHE_HOME", linux=".cache", macos=caches),
    )


def folders_between(root: Path, folder: Path) -> list[Path]:
    """The repository's root, the working folder and those between them, outermost first."""
    depth, parts = len(root.parts), folder.parts
    if parts[:depth] != root.parts:
        return []
    return [root, *(root.joinpath(*parts[depth:end]) for end in range(depth + 1, len(parts) + 1))]


def project_file(folder: Path, root: Path) -> Path | None:
    """The nearest `.gearshift/config.toml`, from the working folder up to the repository's root."""
    files = (p / ".gearshift" / "config.toml" for p in reversed(folders_between(root, folder)))
    return next((file for file in files if file.is_file()), None)


def dotted(table: Json, prefix: str = "") -> Json:
    """A nested table as one level of dotted keys."""
    flat: Json = {}
    for key, value in table.items():
        name = prefix + (key if key.replace("_", "").replace("-", "").isalnum() else f'"{key}"')
        flat |= dotted(value, name + ".") if isinstance(value, dict) else {name: value}
    return flat


def _platform_folder(variable: str, *, linux: str, macos: str) -> Path:
    """The folder that `platformdirs` gives, whose import would add a tenth to start-up.

    A relative path in a variable counts for nothing, so that no repository can supply the user's settings.
    """
    if (named := os.environ.get(variable, "")).startswith("/"):
        return Path(named, "gearshift")
    if not (home := os.environ.get("HOME", "")).startswith("/"):
        try:
            home = pwd.getpwuid(os.getuid()).pw_dir
        except KeyError:
            home = ""
    if not home.startswith("/"):
        raise SettingsError(_("There is no home folder. Set HOME or GEARSHIFT_HOME to an absolute path."))
    return Path(home, macos if sys.platform == "darwin" else linux, "gearshift")


def _working_folder(folder: Path | str | None) -> Path:
    try:
        return Path(folder or ".").resolve(strict=True)
    except OSError:
        message = _("The working folder {path} does not exist. Change to one that does.")
        raise SettingsError(message.format(path=folder or ".")) from None


def _parse(text: str, path: Path) -> Json:
    import tomllib

    try:
        return _checked(tomllib.loads(text), str(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise SettingsError(_("{path} is not valid TOML: {cause}.").format(path=path, cause=error)) from None


def _checked(layer: Json, source: str) -> Json:
    """The layer with provider names in upper case, once every key and value in it is known to be right."""
    try:
        config = msgspec.convert(layer, Config)
    except msgspec.ValidationError as error:
        from gearshift.settings.explain import explain

        raise SettingsError(f"{source}: {explain(layer, error)}") from None
    amounts = [(f"budget.{k}", v) for k, v in msgspec.structs.asdict(config.budget).items()]
    for handle, model in config.models.items():
        amounts += [(f'models."{handle}".{k}', v) for k, v in msgspec.structs.asdict(model).items()]
        if ":" not in handle:
            message = _('{source}: models."{handle}" must name its provider, as in models."OPENAI:{handle}".')
            raise SettingsError(message.format(source=source, handle=handle))
    for key, amount in amounts:
        if isinstance(amount, Decimal) and not (amount.is_finite() and 0 <= amount <= 1_000_000):
            message = _("{source}: {key} must be an amount of dollars from 0 to 1000000.")
            raise SettingsError(message.format(source=source, key=key))
    renamed = dict(layer)
    for table in ("providers", "models"):
        if table in layer:
            names = (name.partition(":") for name in layer[table])
            renamed[table] = {a.upper() + colon + b: layer[table][a + colon + b] for a, colon, b in names}
    return renamed


def _check_whole(config: Config, sources: dict[str, str]) -> None:
    """Check what can only be judged once all the layers are merged."""
    for handle, model in config.models.items():
        if (model.input_usd_per_1m is None) != (model.output_usd_per_1m is None):
            source = next(s for key, s in sources.items() if key.startswith(f'models."{handle}"'))
            message = _('{source}: models."{handle}" needs both input_usd_per_1m and output_usd_per_1m.')
            raise SettingsError(message.format(source=source, handle=handle))
    for name, server in config.mcp_servers.items():
        if server.enabled and bool(server.command) == bool(server.url):
            raise SettingsError(_("mcp_servers.{name} needs either a command or a url.").format(name=name))


def _unlikely_prices(config: Config) -> Iterator[str]:
    for handle, model in config.models.items():
        for key, price in msgspec.structs.asdict(model).items():
            if isinstance(price, Decimal) and 0 < price < _LEAST_LIKELY_PRICE:
                warning = _(
                    'models."{handle}".{key} is {price:f}, which looks like a price per token. '
                    "It is read as dollars per million tokens; did you mean {meant:f}?"
                )
                yield warning.format(handle=handle, key=key, price=price, meant=(price * 10**6).normalize())


def _environment(env: Mapping[str, str]) -> Iterator[tuple[str, Json]]:
    """One layer for each variable that is set, weakest first."""

    def given(*names: str) -> list[tuple[str, str]]:
        return [(name, env[name].strip()) for name in names if env.get(name, "").strip()]

    for name, value in given("GEARSHIFT_MODEL"):
        yield name, {"model": value}
    for name, value in given("GEARSHIFT_SANDBOX"):
        yield name, _checked({"sandbox": {"mode": value.lower()}}, name)
    for name, value in given("GEARSHIFT_LANG"):
        yield name, {"language": value}
    for name, value in given("CHATCLI_AGENT_REFUSAL_FALLBACK", "GEARSHIFT_REFUSAL_FALLBACK"):
        modes = dict.fromkeys((*_OFF, "none"), "off") | dict.fromkeys(_ON, "auto")
        yield name, {"routing": {"refusal_fallback": modes.get(value.lower(), value)}}
    switches = given("CHATCLI_AGENT_MODEL_TOOL", "GEARSHIFT_MODEL_TOOL")
    for name, value in sorted(switches, key=lambda pair: pair[1].lower() in _OFF):  # either one off wins
        if value.lower() not in _OFF + _ON:
            message = _("{name} is {value!r}. Set it to on or off.")
            raise SettingsError(message.format(name=name, value=value))
        yield name, {"routing": {"model_tool": value.lower() in _ON}}


def _merge(values: Json, layer: Mapping[str, Any], prefix: str = "") -> None:
    for key, value in layer.items():
        if isinstance(value, dict):
            _merge(values.setdefault(key, {}), value, f"{prefix}{key}.")
        elif prefix + key in _ADDED_UP:
            values[key] = [*values.get(key, ()), *value]
        else:
            values[key] = value
