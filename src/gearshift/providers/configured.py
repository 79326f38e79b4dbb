"""The providers as this user has them: the built-in table with settings, variables and logins applied."""

import re
from collections.abc import Mapping

from msgspec.structs import replace
from pyreqwest.http import Url

from gearshift.errors import SettingsError
from gearshift.i18n import _
from gearshift.providers.network import is_loopback
from gearshift.providers.table import (
    BUILT_IN,
    OLLAMA_PORT,
    REPLACEABLE,
    RETIRED,
    Provider,
    canonical,
    retirement,
)
from gearshift.providers.transport import is_header, is_url
from gearshift.settings.schema import ProviderSettings, Settings
from gearshift.store import logins


def load_providers(settings: Settings) -> dict[str, Provider]:
    """Every provider by name: the built-in ones in order, then the user's own."""
    providers = dict(BUILT_IN)
    built_in = set(BUILT_IN)
    for written, table in settings.providers.items():
        name = canonical(written)
        if name not in providers or (name in REPLACEABLE and _defines_another(name, table)):
            built_in.discard(name)
            providers.pop(name, None)
            providers[name] = _custom(name, table)
        elif table.like is not None and canonical(table.like) != name:
            raise _wrong(name, _("`like` is only for new providers. Remove it, or choose another name."))
        providers[name] = _apply(providers[name], table)
    for name in built_in:
        providers[name] = _with_environment(providers[name], settings.env)
    for name, login in logins.read_all(settings.paths).items():
        if name in providers:
            providers[name] = with_login(providers[name], login)
    for written, table in settings.providers.items():
        if table.local is not None:
            providers[canonical(written)] = replace(providers[canonical(written)], local=table.local)
    return {name: _unpooled(provider) for name, provider in providers.items()}


def with_login(provider: Provider, login: logins.Login) -> Provider:
    """The provider with a stored credential, unless that was given for another host."""
    if not is_url(login.base_url):
        return provider
    if not provider.base_url:
        return replace(provider, base_url=login.base_url, login=login)
    return replace(provider, login=login) if _host(provider.base_url) == _host(login.base_url) else provider


def at_address(provider: Provider, url: str, source: str) -> Provider:
    """The provider at another base URL. `source` names the setting or variable, for the error."""
    if not is_url(url):
        raise SettingsError(
            _("{name} must be an address that starts with http:// or https://.").format(name=source)
        )
    if provider.account == "azure":  # the portal shows the address of the resource, a deployment or a project
        url = re.sub(
            r"^(https?://[^/?]+)(/|/openai(/.*|\?.*)?|/api/projects/[^/]+/?)?$", r"\1/openai/v1", url
        )
    is_ollama = provider.protocol == "ollama" or provider.like == "OLLAMA"
    return replace(provider, base_url=url.rstrip("/"), named=True, local=is_ollama and is_loopback(url))


def custom_headers(env: Mapping[str, str]) -> dict[str, str]:
    """ANTHROPIC_CUSTOM_HEADERS, which has `Name: value` on each line."""
    lines = (line.partition(":") for line in env.get("ANTHROPIC_CUSTOM_HEADERS", "").split("\n"))
    return {name.strip(): value.strip() for name, colon, value in lines if colon}


def _host(url: str) -> str | None:
    return Url(url).host_str if is_url(url) else url


def _defines_another(name: str, table: ProviderSettings) -> bool:
    if table.like is not None:
        return canonical(table.like) != name
    return bool(table.protocol and table.base_url)


def _unpooled(provider: Provider) -> Provider:
    """llama-server promises keep-alive and hangs up after each stream, so a quick next call would fail."""
    if not provider.local or provider.protocol == "ollama":
        return provider
    return replace(provider, headers={"Connection": "close"} | provider.headers)


def _wrong(name: str, problem: str) -> SettingsError:
    return SettingsError(f"[providers.{name}]: {problem}")


def _custom(name: str, table: ProviderSettings) -> Provider:
    if name == RETIRED:
        raise _wrong(name, retirement())
    if not (name.isascii() and name.replace("_", "").replace("-", "").replace(".", "").isalnum()):
        raise _wrong(
            name, _("a provider's name may hold only letters, digits, dots, dashes and underscores.")
        )
    if table.like is None:
        if not (table.protocol and table.base_url):
            raise _wrong(name, _("a new provider needs `protocol` and `base_url`, or `like`."))
        return Provider(name, table.protocol, table.base_url)
    if (model := BUILT_IN.get(canonical(table.like))) is None:
        raise _wrong(name, _("`like` must be one of {names}.").format(names=", ".join(BUILT_IN)))
    # A vendor's credential never goes to a look-alike, which has only the key that its table names.
    account = "key" if model.account == "chatgpt" else model.account
    return replace(model, name=name, key_env=(), url_env=None, account=account)


def _apply(provider: Provider, table: ProviderSettings) -> Provider:
    name = provider.name
    if table.api_key_env is not None and not table.api_key_env.isidentifier():
        raise _wrong(name, _("`api_key_env` takes the name of an environment variable, not the key itself."))
    key_header = {table.api_key_header: ""} if table.api_key_header is not None else {}
    for header, value in (table.headers | key_header).items():
        if not is_header(header, value):
            raise _wrong(name, _("{header!r} is not a valid HTTP header.").format(header=header))
    provider = replace(
        provider,
        protocol=table.protocol or provider.protocol,
        protocol_by_prefix=() if table.protocol else provider.protocol_by_prefix,
        key_env=(table.api_key_env,) if table.api_key_env else provider.key_env,
        key_header=table.api_key_header or provider.key_header,
        headers=table.headers,
        named=True,
    )
    return at_address(provider, table.base_url, f"providers.{name}.base_url") if table.base_url else provider


def _with_environment(provider: Provider, env: Mapping[str, str]) -> Provider:
    """A built-in provider with the address, headers and region that its vendor's variables give."""
    if headers := _environment_headers(provider, env):
        provider = replace(provider, headers=headers | provider.headers)
    if provider.account == "vertex":
        region = env.get("GOOGLE_CLOUD_LOCATION") or env.get("CLOUD_ML_REGION") or "global"
        provider = replace(provider, region=region.strip().lower())
    for variable in (provider.url_env, f"{provider.name}_BASE_URL"):
        if variable and (url := env.get(variable, "").strip()):
            return at_address(provider, _ollama_url(url) if variable == "OLLAMA_HOST" else url, variable)
    return provider


def _environment_headers(provider: Provider, env: Mapping[str, str]) -> dict[str, str]:
    given = [(header, env.get(variable, "").strip(), variable) for header, variable in provider.header_env]
    if provider.name == "CLAUDEAI":
        given += [(*header, "ANTHROPIC_CUSTOM_HEADERS") for header in custom_headers(env).items()]
    for header, value, variable in given:
        if not is_header(header, value):
            raise SettingsError(_("{name} is not valid in an HTTP header.").format(name=variable))
    return {header: value for header, value, _variable in given if value}


def _ollama_url(host: str) -> str:
    """OLLAMA_HOST is also where the server binds, so it may be `0.0.0.0`, `:8080` or a bare host."""
    scheme, written, rest = host.rpartition("://")
    address, slash, path = rest.partition("/")
    name, colon, port = address.rpartition(":")
    if not colon or address.endswith("]"):
        name, port = address, "" if written else str(OLLAMA_PORT)
    name = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "[::]": "[::1]"}.get(name, name)
    return f"{scheme or 'http'}://{name}{':' * bool(port)}{port}{slash}{path}"
