"""The choices that no price table can make: defaults, each tier's models, families and refusal ladders."""

from functools import cache

from gearshift.catalog import names
from gearshift.settings.schema import TIERS, Tier

# For each provider, the models of each tier in order of preference. The first one served wins.
PREFERRED: dict[str, dict[Tier, str]] = {
    "CLAUDEAI": {
        "fast-cheap": "claude-haiku-5-5 claude-haiku-4-5-20251001",
        "balanced": "claude-sonnet-5-6 claude-sonnet-5-5 claude-sonnet-5 claude-sonnet-4-6",
        "frontier": "claude-opus-5-6 claude-opus-5-5 claude-fable-5-2 claude-opus-5 claude-fable-5-1 "
        "claude-fable-5 claude-opus-4-8",
    },
    "OPENAI": {
        "fast-cheap": "gpt-6-luna gpt-6.1-terra gpt-5.6-luna gpt-5.4-mini gpt-4o-mini",
        "balanced": "gpt-6.2-sol gpt-6.1-sol gpt-6-sol gpt-5.6-terra gpt-5.4",
        "frontier": "gpt-6.3-astra gpt-6.2-astra gpt-6-astra gpt-5.6-sol gpt-5.5 o3",
    },
    "GOOGLEAI": {
        "fast-cheap": "gemini-3.5-flash-lite gemini-3.1-flash-lite gemini-2.5-flash gemini-2.5-flash-lite",
        "balanced": "gemini-4-neon gemini-4-hydrogen gemini-3.8-flash gemini-3.1-pro-preview gemini-2.5-pro",
        "frontier": "gemini-4-neon gemini-4-carbon",  # Neon solves more than Carbon, for less
    },
    "XAI": {"fast-cheap": "grok-4.3", "balanced": "grok-4.7 grok-4.6 grok-4.5"},
    "ZAI": {"fast-cheap": "glm-5.3-flash glm-4.5-air", "balanced": "glm-5.4 glm-5.3 glm-5.2"},
    "MOONSHOT": {"fast-cheap": "kimi-k3.2-flash kimi-k2.6", "balanced": "kimi-k3.1-pro kimi-k3"},
    "MINIMAX": {"fast-cheap": "MiniMax-M3.1-Flash", "balanced": "MiniMax-M3 MiniMax-M4 MiniMax-M2.7"},
    "DEEPSEEK": {"fast-cheap": "deepseek-flash", "balanced": "deepseek-v4-pro"},
    "MISTRAL": {
        "fast-cheap": "mistral-5-flash mistral-small-latest",
        "balanced": "mistral-large-4 mistral-medium-latest",
    },
    "GROQ": {"fast-cheap": "openai/gpt-oss-20b", "balanced": "openai/gpt-oss-120b qwen/qwen3.8-27b"},
    "CEREBRAS": {"fast-cheap": "gpt-oss-120b", "balanced": "gpt-oss-120b qwen-3.8-27b"},
    "TOGETHER": {
        "fast-cheap": "zai-org/GLM-5.3-Flash MiniMaxAI/MiniMax-M3.1-Flash",
        "balanced": "moonshotai/Kimi-K3.1-Pro zai-org/GLM-5.3",
    },
    "FIREWORKS": {
        "fast-cheap": "accounts/fireworks/models/glm-5p3-flash accounts/fireworks/models/minimax-m3p1-flash",
        "balanced": "accounts/fireworks/models/kimi-k3p1-pro accounts/fireworks/models/glm-5p3",
    },
}

# Providers that sell one maker's models under the maker's ids, and so share its catalog, tiers and gears.
RESELLERS = {"AZURE": "OPENAI", "CHATGPT": "OPENAI", "ZAI_CODING": "ZAI"}

# The maker that an aggregator's default comes from, where it is not the first in `PREFERRED`.
# On Vertex each Claude must be enabled by hand, but Gemini is always there.
HOUSE_MAKER = {"VERTEX": "GOOGLEAI"}

# Makers whose models nobody else runs, so a gateway that serves such a name has the maker's limits.
CLOSED_MAKERS = ("CLAUDEAI", "OPENAI", "GOOGLEAI", "XAI")

# Providers where the account picks the model, and the id under which that one model is shown.
SOLE_MODEL = {"STACKSPOT": "agent"}

# Models whose price would put them in the wrong tier. o3's price has fallen since its release.
PINNED: dict[str, Tier] = {"o3": "frontier"}

# The first word of a model's name, and the provider that such a name points to.
_FAMILIES = {
    "CLAUDEAI": "claude sonnet opus haiku fable mythos",
    "OPENAI": "gpt chatgpt codex o1 o3 o4",
    "GOOGLEAI": "gemini",
    "XAI": "grok",
    "ZAI": "glm",
    "MOONSHOT": "kimi moonshot",
    "MINIMAX": "minimax",
    "DEEPSEEK": "deepseek",
    "OLLAMA": "llama codellama qwen qwq gemma mistral mixtral devstral codestral phi granite smollm",
}
FAMILIES = {word: provider for provider, family in _FAMILIES.items() for word in family.split()}

# The siblings that a refused turn moves down to. A model on its own ladder starts below itself.
_SONNETS = ("claude-sonnet-5-5", "claude-sonnet-5")
_HAIKUS = ("claude-haiku-5-5", "claude-haiku-4-5")
_LADDERS = {
    "fable": ("claude-opus-5-5", "claude-opus-5", *_SONNETS),
    "mythos": ("claude-opus-5-5", "claude-opus-5", *_SONNETS),
    "opus": _SONNETS,
    "sonnet": _HAIKUS,
    "haiku": _HAIKUS,
}


def preferred(provider: str, tier: Tier) -> list[str]:
    """A provider's models for a tier, best first."""
    return PREFERRED.get(provider, {}).get(tier, "").split()


@cache
def places() -> dict[str, int]:
    """Each preferred model's place in the list of its tier, by the core of its id."""
    lists = (preferred(provider, tier) for provider in PREFERRED for tier in TIERS)
    return {names.core(id): place for ids in lists for place, id in enumerate(ids)}


def defaults(provider: str) -> list[str]:
    """The models that a session on a provider starts on, best first: balanced, else cheap, else frontier."""
    order: tuple[Tier, ...] = ("balanced", "fast-cheap", "frontier")
    return list(dict.fromkeys(id for tier in order for id in preferred(provider, tier)))


def is_faster_variant(id: str) -> bool:
    """Whether an id sells another model's speed at a higher price, which says nothing of its ability."""
    is_fast = not {"fast", "ultrafast", "highspeed", "lightning"}.isdisjoint(names.words(id)[-1:])
    return is_fast and family(id) != "XAI"  # xAI's "fast" models are its small ones


def family(id: str) -> str | None:
    """The provider that a name points to: CLAUDEAI for `sonnet` and `anthropic/claude-opus-5`."""
    first = names.core(id).replace(":", "-").partition("-")[0]
    return FAMILIES.get(first) or FAMILIES.get(first.rstrip("0123456789"))


def vendor(id: str) -> str:
    """A key that is equal for the ids of one maker on the same host. It is not a name to show."""
    prefix = names.split(id)[0].replace("/", ".").rstrip(".")
    return prefix.rpartition(".")[2] or family(id) or names.core(id).partition("-")[0]


def ladder(id: str) -> list[str]:
    """The siblings below a Claude model, nearest first. Other models have none."""
    if family(id) != "CLAUDEAI":
        return []
    line = next((word for word in names.words(id) if word in _LADDERS), "")
    rungs = _LADDERS.get(line, ())
    return [rung for rung in rungs if line not in rung or names.version(rung) < names.version(id)]
