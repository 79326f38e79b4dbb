"""The providers that are simulated, and the knobs that a test may turn on them."""

from collections.abc import Mapping

from msgspec import Struct

from gearshift.simulator.billing import FREE, Prices
from gearshift.simulator.models import traits


class Host(Struct, frozen=True):
    """A provider. The defaults describe a custom one."""

    protocol: str = "openai_chat"
    key_variable: str | None = None
    models: str = "big small"
    seller: str | None = None
    """Its id in genai-prices."""
    url_variables: tuple[str, ...] = ()
    """Where its base URL is read from, if not `<NAME>_BASE_URL`."""
    env: Mapping[str, str] = {}


HOSTS = {
    "CLAUDEAI": Host(
        "anthropic",
        "ANTHROPIC_API_KEY",
        "claude-fable-5-2 claude-fable-5-1 claude-opus-5-6 claude-opus-5-5 claude-opus-5 claude-sonnet-5-6"
        " claude-sonnet-5-5 claude-sonnet-5 claude-haiku-5-5 claude-haiku-4-5-20251001",
        "anthropic",
        ("ANTHROPIC_BASE_URL",),
    ),
    "OPENAI": Host(
        "openai_responses",
        "OPENAI_API_KEY",
        "gpt-6.3-astra gpt-6.2-sol gpt-6.1-terra gpt-6-luna gpt-5.6-sol gpt-5.6-terra gpt-4o-mini o3",
        "openai",
    ),
    "GOOGLEAI": Host(
        "gemini",
        "GEMINI_API_KEY",
        "gemini-4-carbon gemini-4-neon gemini-4-hydrogen gemini-3.8-flash gemini-3.5-flash-lite"
        " gemini-2.5-pro gemini-2.5-flash",
        "google",
        ("GOOGLE_GEMINI_BASE_URL",),
    ),
    "BEDROCK": Host(
        "bedrock",
        "AWS_BEARER_TOKEN_BEDROCK",
        "global.anthropic.claude-opus-5-6 global.anthropic.claude-sonnet-5-6 global.anthropic.claude-sonnet-5"
        " global.anthropic.claude-haiku-5-5 global.anthropic.claude-haiku-4-5-20251001-v1:0"
        " amazon.nova-pro-v1:0",
        "aws",
        env={"AWS_REGION": "us-east-1"},
    ),
    "OPENROUTER": Host(
        "openai_chat",
        "OPENROUTER_API_KEY",
        "anthropic/claude-sonnet-5 anthropic/claude-haiku-4.5 openai/gpt-5.6-terra"
        " google/gemini-3.5-flash-lite",
        "openrouter",
    ),
    "XAI": Host("openai_responses", "XAI_API_KEY", "grok-4.7 grok-4.3", "x-ai"),
    "ZAI": Host("openai_chat", "ZAI_API_KEY", "glm-5.4 glm-5.3-flash", "zai"),
    "MOONSHOT": Host("openai_chat", "MOONSHOT_API_KEY", "kimi-k3.1-pro kimi-k3.2-flash", "moonshotai"),
    "MINIMAX": Host("anthropic", "MINIMAX_API_KEY", "MiniMax-M3 MiniMax-M3.1-Flash", "minimax"),
    "DEEPSEEK": Host("openai_chat", "DEEPSEEK_API_KEY", "deepseek-v4-pro deepseek-flash", "deepseek"),
    "COPILOT": Host(
        "openai_chat",
        "GITHUB_COPILOT_TOKEN",
        "claude-sonnet-5 claude-haiku-4.5 gpt-5.6-terra gemini-3.8-flash",
        "github-copilot",
    ),
    "OLLAMA": Host("ollama", models="qwen2.5:14b llama3.2:3b", url_variables=("OLLAMA_HOST",)),
    "STACKSPOT": Host(
        "stackspot",
        "STACKSPOT_CLIENT_KEY",
        "agent",
        url_variables=("STACKSPOT_BASE_URL", "STACKSPOT_AUTH_URL"),
        env={"STACKSPOT_CLIENT_ID": "client", "STACKSPOT_REALM": "realm", "STACKSPOT_AGENT_ID": "agent"},
    ),
    "CHATGPT": Host("openai_responses", None, "gpt-6.3-astra gpt-6.2-sol gpt-6.1-terra gpt-6-luna", "openai"),
    "VERTEX": Host(
        "gemini",
        "VERTEX_ACCESS_TOKEN",
        "gemini-4-neon gemini-4-hydrogen gemini-3.5-flash-lite claude-opus-5-6 claude-sonnet-5-6"
        " claude-sonnet-5 claude-haiku-5-5 claude-haiku-4-5@20251001",
        "google",
        env={"GOOGLE_CLOUD_PROJECT": "simulated-project"},
    ),
    "AZURE": Host(
        "openai_responses",
        "AZURE_OPENAI_API_KEY",
        "gpt-6.3-astra gpt-6.2-sol gpt-6.1-terra gpt-6-luna gpt-5.6-terra",
        "azure",
    ),
    "MISTRAL": Host(
        "openai_chat", "MISTRAL_API_KEY", "mistral-large-4 mistral-5-flash mistral-5-nano", "mistral"
    ),
    "GROQ": Host(
        "openai_chat", "GROQ_API_KEY", "openai/gpt-oss-120b openai/gpt-oss-20b qwen/qwen3.8-27b", "groq"
    ),
    "CEREBRAS": Host("openai_chat", "CEREBRAS_API_KEY", "gpt-oss-120b qwen-3.8-27b", "cerebras"),
    "TOGETHER": Host(
        "openai_chat",
        "TOGETHER_API_KEY",
        "moonshotai/Kimi-K3.1-Pro zai-org/GLM-5.3 zai-org/GLM-5.3-Flash",
        "together",
    ),
    "FIREWORKS": Host(
        "openai_chat",
        "FIREWORKS_API_KEY",
        "accounts/fireworks/models/kimi-k3p1-pro accounts/fireworks/models/glm-5p4"
        " accounts/fireworks/models/glm-5p3-flash",
        "fireworks",
    ),
    "ZAI_CODING": Host("openai_chat", "ZAI_CODING_API_KEY", "glm-5.4 glm-5.3-flash", "zai"),
}
CUSTOM = Host()

# OpenRouter charges what its own listing says.
_OPENROUTER_PRICES = {
    "anthropic/claude-sonnet-5": Prices(2, 10, 0.2, 2.5),
    "anthropic/claude-haiku-4.5": Prices(1, 5, 0.1, 1.25),
    "openai/gpt-5.6-terra": Prices(2, 12, 0.2, 2.5),
    "google/gemini-3.5-flash-lite": Prices(0.3, 2.5, 0.03),
}


def fake_key(provider: str) -> str:
    """The key that the simulator hands out for a provider."""
    return f"simulated-{provider.lower()}-key"


class _Served(dict[str, list[str]]):
    def __missing__(self, provider: str) -> list[str]:
        return self.setdefault(provider, HOSTS.get(provider, CUSTOM).models.split())


class Setup:
    """What the simulated services offer. Any of it may be changed while they run."""

    def __init__(self) -> None:
        self.served: dict[str, list[str]] = _Served()
        """By provider, the models that its listing gives and its calls accept."""
        self.windows: dict[str, int] = {}
        """By model, a context window in place of the usual one."""
        self.prices: dict[str, Prices] = {}
        """By model, rates in place of those of genai-prices, for calls made from now on."""
        self.capabilities: dict[str, list[str]] = {}
        """By model, which of Ollama's `completion`, `tools`, `thinking` and `vision` it has."""
        self.keys: dict[str, str] = {}
        """By provider, the only key that it accepts."""
        self.strict_templates: set[str] = set()
        """Providers that take one leading system message and no two user messages in a row."""
        self.workspaces: dict[str, str] = {}
        """By provider, the workspace that its key must name in `anthropic-workspace-id`."""
        self.chat_only: set[str] = set()
        """Providers that have no `/responses`."""
        self.old_gateways: set[str] = set()
        """Providers that reject betas and newer optional fields."""
        self.tokens_per_minute: dict[str, int] = {}
        """By provider, the most that one request's prompt and output limit may add up to."""
        self.profiles: dict[str, str] = {}
        """By the ARN of a Bedrock application profile, the model behind it."""
        self.page_size = 1000
        """The most rows in a page of a listing, whatever the client asks for."""
        self.now = 0.0
        """Seconds on the clock of caches and access tokens. It moves only through `advance`."""

    def window(self, model: str) -> int | None:
        """A model's context window, or None when it has no limit here."""
        return self.windows.get(model) or traits(model).window

    def rates(self, provider: str, model: str) -> Prices | None:
        """A model's rates, where they do not come from genai-prices."""
        usual = {"OLLAMA": FREE, "OPENROUTER": _OPENROUTER_PRICES.get(model)}.get(provider)
        return self.prices.get(model, usual)
