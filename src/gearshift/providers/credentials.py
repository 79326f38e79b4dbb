"""Where each provider's credential comes from. Nothing here uses the network."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from gearshift.i18n import _
from gearshift.providers.configured import custom_headers
from gearshift.providers.table import BUILT_IN, Provider
from gearshift.settings.mcp_variables import named_values
from gearshift.settings.schema import Settings
from gearshift.store import logins

AWS_KEYS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
STACKSPOT_ACCOUNT = ("STACKSPOT_CLIENT_ID", "STACKSPOT_REALM", "STACKSPOT_AGENT_ID")
LOGIN = "gearshift login"
"""The source of a credential that was stored."""
ENTRA = "Microsoft Entra ID"
_LEDGER_URL = "GEARSHIFT_LEDGER_URL"
CREDENTIAL_ENDS = ("authorization", "auth", "key", "token", "secret", "password", "cookie", "_pat")
_SHORTEST_GUESSED = 16  # masking a password such as `postgres` would garble ordinary text
_TRACE_HEADERS = ("OTEL_EXPORTER_OTLP_HEADERS", "OTEL_EXPORTER_OTLP_TRACES_HEADERS")
# What people and tutorials write where a client demands a key that the server never looks at.
_STAND_IN_WORDS = """
    sk no not non none null nil n a na api apikey key nokey token password needed required used unused
    necessary any anything whatever something string random dummy fake placeholder example empty blank
    ignore ignored default changeme change me your here local localhost llm ai openai lm studio lmstudio
    ollama llama cpp llamacpp llamafile vllm localai litellm sglang mlx jan koboldcpp gpt4all server
    postgres postgresql gearshift abc abc123 123 1234 12345 123456 12345678 123456789 1234567890
"""


def key_variable(provider: Provider, env: Mapping[str, str]) -> str | None:
    """The first of the provider's variables that holds a key."""
    return next((name for name in provider.key_env if env.get(name, "").strip()), None)


def api_key(provider: Provider, env: Mapping[str, str]) -> str | None:
    """The provider's key, without the white space that pasting leaves. The environment beats a login."""
    if variable := key_variable(provider, env):
        return env[variable].strip()
    if provider.login is None or _aws_variable(provider, env):
        return None
    return provider.login.key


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


def vertex_project(env: Mapping[str, str]) -> str:
    """The Google Cloud project that pays for Vertex, or ""."""
    return (env.get("GOOGLE_CLOUD_PROJECT") or env.get("ANTHROPIC_VERTEX_PROJECT_ID") or "").strip()


def google_credentials_file(env: Mapping[str, str]) -> Path | None:
    """The file of Google's application default credentials: the one that is named, or else gcloud's."""
    if named := env.get("GOOGLE_APPLICATION_CREDENTIALS"):
        return Path(named)
    folder = env.get("CLOUDSDK_CONFIG") or Path(env.get("HOME") or "/nonexistent", ".config", "gcloud")
    path = Path(folder, "application_default_credentials.json")
    return path if os.access(path, os.F_OK) else None


def source(provider: Provider, env: Mapping[str, str]) -> str | None:
    """Where the credential is, as far as this machine's variables and files tell. Never its value."""
    if provider.protocol == "devin":
        program = devin_program(env)
        return str(program) if program else None
    if lacks_variables(provider, env):
        return None
    if variable := key_variable(provider, env) or _aws_variable(provider, env):
        return variable
    return LOGIN if provider.login else _cloud_identity(provider, env)


def needs_credential(provider: Provider) -> bool:
    """Whether a call without a credential is pointless."""
    signs_in = can_sign(provider) or provider.account == "chatgpt"
    return bool(provider.key_env) or signs_in or provider.protocol in ("devin", "stackspot")


def takes_login(provider: Provider) -> bool:
    """Whether `gearshift login` has something to store for this provider."""
    return provider.protocol != "devin" and provider.account != "vertex" and not provider.local


def login_command(provider: Provider) -> str:
    """The command that stores this provider's credential, with the name that people know it by."""
    name = {"CLAUDEAI": "anthropic", "GOOGLEAI": "google"}.get(provider.name, provider.name.lower())
    return f"{LOGIN} {name}"


def how_to_configure(provider: Provider) -> str:
    """What a person must do to use this provider, as a clause."""
    if provider.protocol == "devin":
        return _("install the devin program (or set DEVIN_CLI_PATH) and run `devin auth login`")
    if provider.protocol == "stackspot":
        return _("set {names}").format(names=", ".join((*STACKSPOT_ACCOUNT, *provider.key_env)))
    if provider.account == "chatgpt":
        return _("run `{command}`").format(command=login_command(provider))
    if provider.account == "vertex":
        return _(
            "reinstall from the clone as '.[vertex]', set GOOGLE_CLOUD_PROJECT "
            "and run `gcloud auth application-default login`"
        )
    if provider.account == "azure" and provider.key_env:
        how = _(
            "set AZURE_OPENAI_ENDPOINT and {name} or, for Entra ID, reinstall from the clone as '.[azure]'"
        )
        return how.format(name=provider.key_env[0])
    if can_sign(provider):
        names = ", ".join((*provider.key_env, "AWS_PROFILE"))
        return _("set one of {names}, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY").format(names=names)
    if provider.key_env:
        how = _("set {name}, or run `{command}`") if takes_login(provider) else _("set {name}")
        return how.format(name=provider.key_env[0], command=login_command(provider))
    if provider.name == "OLLAMA":
        return _("start Ollama, or set OLLAMA_HOST")
    return _("set api_key_env in [providers.{name}] if it needs a key").format(name=provider.name)


def how_to_mend(provider: Provider, source: str | None) -> str:
    """What a person must do when the credential from this source is turned down, as a clause."""
    if source == LOGIN:
        return _("run `{command}` again").format(command=login_command(provider))
    return _("check {source}").format(source=source) if source else how_to_configure(provider)


def secrets(providers: Iterable[Provider], settings: Settings) -> dict[str, str]:
    """Every credential that Gearshift is given, by the variable, setting or login that holds it.

    Stored credentials are read again on each call, since a sign-in's tokens change every hour.
    """
    names = [name for provider in (*BUILT_IN.values(), *providers) for name in provider.key_env]
    names += [server.token_env for server in settings.mcp_servers.values() if server.token_env]
    names += [*AWS_KEYS, _LEDGER_URL]
    found = {name: settings.env.get(name, "").strip() for name in names}
    for name, value in _written_out(settings):
        token = value.strip().rpartition(" ")[2]  # without a scheme such as `Bearer`
        if name.lower().endswith(CREDENTIAL_ENDS) and len(token) >= _SHORTEST_GUESSED and token[0] != "/":
            found[name] = token
    found.update(_ledger_passwords(found[_LEDGER_URL]))
    stored = logins.read_all(settings.paths) | logins.read_all(settings.paths, servers=True)
    for name, login in stored.items():
        found |= login.secrets(name)
    return {name: value for name, value in found.items() if value and not is_stand_in(value, settings.env)}


def is_stand_in(key: str, env: Mapping[str, str]) -> bool:
    """Whether this is a placeholder such as `lm-studio`. Hiding one would garble paths and prose."""
    if key in env.get("PATH", "").replace(":", "/").split("/"):
        return True
    known = _STAND_IN_WORDS.split()
    words = re.split(r"[-_./ <>]+", key.lower())
    return all(word in known or len(set(word)) <= 1 for word in words)  # or a run such as `xxxx`


def lacks_variables(provider: Provider, env: Mapping[str, str]) -> bool:
    """Whether something that must go with the credential is absent."""
    if provider.account == "stackspot":
        return not all(env.get(name) for name in STACKSPOT_ACCOUNT)
    if provider.account == "vertex":
        return not vertex_project(env)
    return not provider.base_url


def _aws_variable(provider: Provider, env: Mapping[str, str]) -> str | None:
    if not can_sign(provider):
        return None
    if env.get("AWS_ACCESS_KEY_ID") and env.get("AWS_SECRET_ACCESS_KEY"):
        return "AWS_ACCESS_KEY_ID"
    return "AWS_PROFILE" if env.get("AWS_PROFILE") else None


def _cloud_identity(provider: Provider, env: Mapping[str, str]) -> str | None:
    """The cloud's own sign-in. Other tools use it too, so it counts only once its extra is installed."""
    if provider.name not in BUILT_IN:
        return None
    if provider.account == "azure":
        return ENTRA if _installed("azure.identity") else None
    if provider.account == "vertex" and _installed("google.auth"):
        if file := google_credentials_file(env):
            return str(file)
        return "GCE_METADATA_HOST" if env.get("GCE_METADATA_HOST") else None
    return None


def _installed(module: str) -> bool:
    from importlib.util import find_spec

    try:
        return find_spec(module) is not None
    except ImportError:
        return False


def _ledger_passwords(url: str) -> Iterator[tuple[str, str]]:
    """The password in a PostgreSQL address, as written and as decoded, in any of the places it can be."""
    if not url:
        return
    from urllib.parse import unquote

    for pattern in (r"://[^:/@]*:([^/]+)@", r"\bpassword\s*=\s*'([^']+)'", r"\bpassword\s*=\s*([^\s&]+)"):
        if written := re.search(pattern, url):
            yield f"{_LEDGER_URL} password", unquote(written[1])
            yield f"{_LEDGER_URL} encoded password", written[1]
            return


def _written_out(settings: Settings) -> Iterator[tuple[str, str]]:
    """Headers and servers' variables, of which only the names tell which are credentials."""
    for name, provider in settings.providers.items():
        yield from ((f"{name}.{header}", value) for header, value in provider.headers.items())
    for name, server in settings.mcp_servers.items():
        yield from named_values(name, server, settings)
    for header, value in custom_headers(settings.env).items():
        yield f"ANTHROPIC_CUSTOM_HEADERS.{header}", value
    for name in _TRACE_HEADERS:
        pairs = (pair.partition("=") for pair in settings.env.get(name, "").split(","))
        yield from ((f"{name}.{header.strip()}", value.replace("%20", " ")) for header, _sign, value in pairs)
