"""Where each provider's credential comes from. Nothing here uses the network."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from gearshift.i18n import _
from gearshift.providers.table import BUILT_IN, Provider
from gearshift.settings.schema import Settings

AWS_KEYS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
STACKSPOT_ACCOUNT = ("STACKSPOT_CLIENT_ID", "STACKSPOT_REALM", "STACKSPOT_AGENT_ID")
_CREDENTIAL_ENDS = ("authorization", "auth", "key", "token", "secret", "password", "cookie")
_SHORTEST_GUESSED = 16  # masking a password such as `postgres` would garble ordinary text
_TRACE_HEADERS = ("OTEL_EXPORTER_OTLP_HEADERS", "OTEL_EXPORTER_OTLP_TRACES_HEADERS")


def key_variable(provider: Provider, env: Mapping[str, str]) -> str | None:
    """The first of the provider's variables that holds a key."""
    return next((name for name in provider.key_env if env.get(name, "").strip()), None)


def api_key(provider: Provider, env: Mapping[str, str]) -> str | None:
    """The provider's key, without the white space that pasting leaves."""
    variable = key_variable(provider, env)
    return env[variable].strip() if variable else None


def can_sign(provider: Provider) -> bool:
    """Whether the AWS credential chain may stand in for a key."""
    return provider.protocol == "bedrock" and provider.like == "BEDROCK"


def devin_program(env: Mapping[str, str]) -> Path | None:
    """The `devin` program. A relative PATH entry is skipped, so that a project cannot supply one."""
    if named := env.get("DEVIN_CLI_PATH"):
        candidates = [str(Path(named).absolute())]
    else:
        candidates = [
            f"{folder}/devin" for folder in env.get("PATH", "").split(os.pathsep) if folder[:1] == "/"
        ]
    return next(
        (Path(path) for path in candidates if os.access(path, os.X_OK) and Path(path).is_file()), None
    )


def source(provider: Provider, env: Mapping[str, str]) -> str | None:
    """Where the credential is, as far as the environment tells. Never its value."""
    if provider.protocol == "devin":
        program = devin_program(env)
        return str(program) if program else None
    if provider.protocol == "stackspot" and not all(env.get(name) for name in STACKSPOT_ACCOUNT):
        return None
    if (variable := key_variable(provider, env)) or not can_sign(provider):
        return variable
    if env.get("AWS_ACCESS_KEY_ID") and env.get("AWS_SECRET_ACCESS_KEY"):
        return "AWS_ACCESS_KEY_ID"
    return "AWS_PROFILE" if env.get("AWS_PROFILE") else None


def needs_credential(provider: Provider) -> bool:
    """Whether a call without a credential is pointless."""
    return bool(provider.key_env) or can_sign(provider) or provider.protocol in ("devin", "stackspot")


def how_to_configure(provider: Provider) -> str:
    """What a person must do to use this provider, as a clause."""
    if provider.protocol == "devin":
        return _("install the devin program (or set DEVIN_CLI_PATH) and run `devin auth login`")
    if provider.protocol == "stackspot":
        return _("set {names}").format(names=", ".join((*STACKSPOT_ACCOUNT, *provider.key_env)))
    if can_sign(provider):
        names = ", ".join((*provider.key_env, "AWS_PROFILE"))
        return _("set one of {names}, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY").format(names=names)
    if provider.key_env:
        return _("set {names}").format(names=provider.key_env[0])
    if provider.name == "OLLAMA":
        return _("start Ollama, or set OLLAMA_HOST")
    return _("set api_key_env in [providers.{name}] if it needs a key").format(name=provider.name)


def secrets(providers: Iterable[Provider], settings: Settings) -> dict[str, str]:
    """Every credential that Gearshift is given, by the variable or the setting that holds it."""
    names = [name for provider in (*BUILT_IN.values(), *providers) for name in provider.key_env]
    names += [server.token_env for server in settings.mcp_servers.values() if server.token_env]
    found = {name: value for name in (*names, *AWS_KEYS) if (value := settings.env.get(name, "").strip())}
    for name, value in _written_out(settings):
        token = value.strip().rpartition(" ")[2]  # without a scheme such as `Bearer`
        if name.lower().endswith(_CREDENTIAL_ENDS) and len(token) >= _SHORTEST_GUESSED and token[0] != "/":
            found[name] = token
    return found


def _written_out(settings: Settings) -> Iterator[tuple[str, str]]:
    """Headers and servers' variables, of which only the names tell which are credentials."""
    for name, provider in settings.providers.items():
        yield from ((f"{name}.{header}", value) for header, value in provider.headers.items())
    for name, server in settings.mcp_servers.items():
        yield from ((f"{name}.{variable}", value) for variable, value in server.env.items())
    for name in _TRACE_HEADERS:
        pairs = (pair.partition("=") for pair in settings.env.get(name, "").split(","))
        yield from ((f"{name}.{header.strip()}", value.replace("%20", " ")) for header, _sign, value in pairs)
