"""The providers and their quirks, as data, with the user's `[providers.X]` settings applied."""

import re
from collections.abc import Mapping
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace
from pyreqwest.http import Url

from gearshift.errors import SettingsError
from gearshift.i18n import _
from gearshift.providers.network import is_loopback
from gearshift.providers.transport import is_header, is_url
from gearshift.settings.schema import ProviderSettings, Settings
from gearshift.store import logins

OLLAMA_PORT = 11434
AccountKind = Literal["key", "azure", "chatgpt", "copilot", "stackspot", "vertex"]


class Provider(Struct, frozen=True):
    """A service that answers in one wire protocol.

    `like` is the built-in provider whose catalog applies: its own name for a built-in one, and the `like`
    setting or "" for a custom one. `key_env` lists the variables that can hold its key, and is empty when
    it needs none. `named` says that settings or the environment mention it.
    """

    name: str
    protocol: str
    base_url: str
    like: str = ""
    local: bool = False
    aggregator: bool = False
    subscription: bool = False
    key_env: tuple[str, ...] = ()
    url_env: str | None = None
    """The vendor's own variable for the base URL, which beats `<NAME>_BASE_URL`."""
    named: bool = False
    account: AccountKind = "key"
    """The module of `providers.auth` that gets its credential and its address."""
    login: logins.Login | None = None
    """What `gearshift login` stored for this address."""
    bearer_env: str | None = None
    """The one of `key_env` that holds a bearer token, which always goes in `Authorization`."""
    header_env: tuple[tuple[str, str], ...] = ()
    """Headers, each with the variable that gives its value."""
    key_page: str | None = None
    """Where a person gets a key."""
    region: str = ""
    """Vertex's location."""
    listing: bool = True
    """It can list the models that this account may call."""
    key_header: str | None = None
    """Where the key goes, when not in the protocol's usual header."""
    key_path: str | None = None
    """Where no listing proves the key: a path that costs nothing and answers only to a valid key."""
    headers: dict[str, str] = {}
    protocol_by_prefix: tuple[tuple[str, str], ...] = ()
    """The protocol of a model that the listing has not described, by the start of its id."""
    text_tools: bool = False
    """None of its models has native tool calls."""
    any_call_id: bool = False
    """Call ids go back as they came, whatever they hold."""
    cache_options: bool = False
    """It takes `prompt_cache_key` on Chat Completions, and `prompt_cache_options`."""
    max_tokens_field: str = "max_tokens"
    nested_effort: bool = False
    """On Chat Completions, effort goes in `reasoning.effort`."""
    reasoning_placeholder: str | None = None
    """Every assistant message needs `reasoning_content`, and this value passes."""
    tool_stream: bool = False
    """Arguments are streamed only on request."""
    initiator_header: bool = False
    """Each request says whether a person or the agent began it."""
    session_header: str | None = None
    """The header that keeps a conversation on the host that has its cache."""
    call_id_length: int | None = None
    """Call ids must be exactly this many letters and digits."""
    no_user_after_tool: bool = False
    """On Chat Completions, a user's message may not follow a tool's result."""
    omitted_fields: tuple[str, ...] = ()
    """Fields of the protocol's request that it rejects."""

    def url(self, path: str) -> str:
        """The address of a path below the base URL, whose query (Azure's `api-version`) is kept."""
        base, _mark, query = self.base_url.partition("?")
        url = base.rstrip("/") + path
        return f"{url}{'&' if '?' in path else '?'}{query}" if query else url


_ROWS = (
    Provider(
        "CLAUDEAI",
        "anthropic",
        "https://api.anthropic.com",
        key_env=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        bearer_env="ANTHROPIC_AUTH_TOKEN",
        header_env=(("anthropic-workspace-id", "ANTHROPIC_WORKSPACE_ID"),),
        key_page="https://platform.claude.com/settings/keys",
        url_env="ANTHROPIC_BASE_URL",
    ),
    Provider(  # before OPENAI: someone who signs in with a plan wants the plan used
        "CHATGPT",
        "openai_responses",
        "https://api.openai.com/v1",
        subscription=True,
        account="chatgpt",
        omitted_fields=("max_output_tokens", "prompt_cache_options", "prompt_cache_retention"),
    ),
    Provider(
        "OPENAI",
        "openai_responses",
        "https://api.openai.com/v1",
        key_env=("OPENAI_API_KEY",),
        key_page="https://platform.openai.com/api-keys",
        cache_options=True,
        max_tokens_field="max_completion_tokens",
    ),
    Provider(
        "GOOGLEAI",
        "gemini",
        "https://generativelanguage.googleapis.com",
        key_env=("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLEAI_API_KEY"),
        key_page="https://aistudio.google.com/apikey",
        url_env="GOOGLE_GEMINI_BASE_URL",
    ),
    Provider(
        "BEDROCK",
        "bedrock",
        "https://bedrock-runtime.{region}.amazonaws.com",
        aggregator=True,
        key_env=("AWS_BEARER_TOKEN_BEDROCK",),
        url_env="AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
    ),
    Provider(
        "OPENROUTER",
        "openai_chat",
        "https://openrouter.ai/api/v1",
        aggregator=True,
        key_env=("OPENROUTER_API_KEY",),
        nested_effort=True,
        key_path="/key",
        key_page="https://openrouter.ai/keys",
        session_header="x-session-id",
    ),
    Provider("XAI", "openai_responses", "https://api.x.ai/v1", key_env=("XAI_API_KEY",)),
    Provider(
        "ZAI", "openai_chat", "https://api.z.ai/api/paas/v4", key_env=("ZAI_API_KEY",), tool_stream=True
    ),
    Provider(
        "MOONSHOT",
        "openai_chat",
        "https://api.moonshot.ai/v1",
        key_env=("MOONSHOT_API_KEY",),
        any_call_id=True,
        reasoning_placeholder=" ",  # "" is rejected: github.com/charmbracelet/crush/issues/2696
    ),
    Provider("MINIMAX", "anthropic", "https://api.minimax.io/anthropic", key_env=("MINIMAX_API_KEY",)),
    Provider(
        "DEEPSEEK",
        "openai_chat",
        "https://api.deepseek.com",
        key_env=("DEEPSEEK_API_KEY",),
        reasoning_placeholder="",  # github.com/Chevey339/kelivo/issues/966
    ),
    Provider(
        "COPILOT",
        "openai_chat",
        "https://api.githubcopilot.com",
        aggregator=True,
        subscription=True,
        key_env=("GITHUB_COPILOT_TOKEN",),
        key_header="Authorization",
        account="copilot",
        header_env=(("copilot-integration-id", "GITHUB_COPILOT_INTEGRATION_ID"),),
        protocol_by_prefix=(
            ("claude", "anthropic"),
            ("gpt-4", "openai_chat"),
            ("gpt-", "openai_responses"),
            ("grok", "openai_responses"),
        ),
        max_tokens_field="max_completion_tokens",  # the other gets a bare "Bad Request"
        initiator_header=True,
    ),
    Provider("OLLAMA", "ollama", f"http://127.0.0.1:{OLLAMA_PORT}", local=True, url_env="OLLAMA_HOST"),
    Provider(
        "STACKSPOT",
        "stackspot",
        "https://genai-inference-app.stackspot.com",
        key_env=("STACKSPOT_CLIENT_KEY",),
        account="stackspot",
        listing=False,
        text_tools=True,
    ),
    Provider("DEVIN", "devin", "", aggregator=True, subscription=True, text_tools=True),
)
# People also give these names to providers of their own. A table that defines one replaces the row.
_REPLACEABLE_ROWS = (
    Provider(
        "VERTEX",
        "gemini",
        "https://aiplatform.googleapis.com/v1",
        aggregator=True,
        account="vertex",
        key_env=("VERTEX_ACCESS_TOKEN",),
        key_header="Authorization",
        protocol_by_prefix=(("claude", "anthropic"),),
        listing=False,
    ),
    Provider(
        "AZURE",
        "openai_responses",
        "",
        account="azure",
        key_env=("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"),
        bearer_env="AZURE_OPENAI_AD_TOKEN",
        url_env="AZURE_OPENAI_ENDPOINT",
        key_header="api-key",
        key_path="/models",
        listing=False,  # `/models` gives all that Azure sells, but only deployments can be called
        cache_options=True,
        max_tokens_field="max_completion_tokens",
    ),
    Provider(
        "MISTRAL",
        "openai_chat",
        "https://api.mistral.ai/v1",
        key_env=("MISTRAL_API_KEY",),
        session_header="x-affinity",
        call_id_length=9,
        no_user_after_tool=True,
        omitted_fields=("stream_options",),  # usage comes unasked, and an unknown field is a 422
    ),
    Provider(
        "GROQ",
        "openai_chat",
        "https://api.groq.com/openai/v1",
        aggregator=True,
        key_env=("GROQ_API_KEY",),
        max_tokens_field="max_completion_tokens",
    ),
    Provider(
        "CEREBRAS",
        "openai_chat",
        "https://api.cerebras.ai/v1",
        aggregator=True,
        key_env=("CEREBRAS_API_KEY",),
        max_tokens_field="max_completion_tokens",
    ),
    Provider(
        "TOGETHER",
        "openai_chat",
        "https://api.together.ai/v1",
        aggregator=True,
        key_env=("TOGETHER_API_KEY",),
    ),
    Provider(
        "FIREWORKS",
        "openai_chat",
        "https://api.fireworks.ai/inference/v1",
        aggregator=True,
        key_env=("FIREWORKS_API_KEY",),
        session_header="x-session-affinity",
    ),
    Provider(
        "ZAI_CODING",
        "openai_chat",
        "https://api.z.ai/api/coding/paas/v4",
        subscription=True,
        key_env=("ZAI_CODING_API_KEY",),
        tool_stream=True,
    ),
)
_REPLACEABLE = {row.name for row in _REPLACEABLE_ROWS} | {"CHATGPT"}
BUILT_IN = {row.name: replace(row, like=row.name) for row in (*_ROWS, *_REPLACEABLE_ROWS)}
ALIASES = {"ANTHROPIC": "CLAUDEAI", "GOOGLE": "GOOGLEAI", "GEMINI": "GOOGLEAI", "OPENAI_ASSISTANT": "OPENAI"}
RETIRED = "GITHUB_MODELS"


def canonical(name: str) -> str:
    """A provider's name as the table has it, from any case or alias."""
    name = name.strip().upper()
    return ALIASES.get(name, name)


def retirement() -> str:
    """What to tell someone who names the retired provider."""
    return _("GitHub retired GitHub Models on 2026-07-30. Use COPILOT instead, with GITHUB_COPILOT_TOKEN.")


def load_providers(settings: Settings) -> dict[str, Provider]:
    """Every provider by name: the built-in ones in order, then the user's own."""
    providers = dict(BUILT_IN)
    built_in = set(BUILT_IN)
    for written, table in settings.providers.items():
        name = canonical(written)
        if name not in providers or (name in _REPLACEABLE and _defines_another(name, table)):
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
    if provider.account == "azure":  # the portal shows the resource's address, or one deployment's
        url = re.sub(r"^(https?://[^/?]+)(/|/openai(/.*|\?.*)?)?$", r"\1/openai/v1", url)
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
