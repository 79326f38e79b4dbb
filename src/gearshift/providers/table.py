"""The built-in providers and their quirks, as data."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from gearshift.i18n import _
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
    usual_output: int | None = None
    """The output limit when none is asked for, where the whole limit counts against the rate limit."""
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
        usual_output=16_384,  # its own advice: github.com/cline/cline/pull/7881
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
        key_path="/models",
        listing=False,  # `/models` lacks many models, and is a 500 for an account that has deployed none
        reasoning_placeholder="",  # for Kimi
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
REPLACEABLE = {row.name for row in _REPLACEABLE_ROWS} | {"CHATGPT"}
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
