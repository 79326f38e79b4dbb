"""What a model's id says about the parameters it takes: its generation, output limit and effort levels."""

import re

from gearshift.catalog.model import Model
from gearshift.messages import Effort, Request, ToolSpec

DEFAULT_OUTPUT = 32_000
MIN_THINKING = 1024
_THINKING_TOKENS: dict[Effort, int] = {
    "low": 1024,
    "medium": 4096,
    "high": 12_000,
    "xhigh": 16_000,
    "max": 24_000,
}

_ALL: tuple[Effort, ...] = ("low", "medium", "high", "xhigh", "max")
_BASIC = _ALL[:3]
# The effort levels that a family accepts from a generation on. The first row that fits applies.
_LEVELS: tuple[tuple[str, tuple[int, int], tuple[Effort, ...]], ...] = (
    ("claude", (4, 7), _ALL),
    ("claude", (4, 6), (*_BASIC, "max")),
    ("gpt", (5, 6), _ALL),
    ("gpt", (5, 2), _ALL[:4]),
    ("gemini", (4, 0), _ALL[:4]),
    ("gemini", (3, 1), _BASIC),
    ("gemini", (3, 0), ("low", "high")),
    ("grok", (4, 6), _ALL[:4]),
    ("grok", (4, 3), _BASIC),
    ("grok", (4, 0), ()),
    ("grok", (3, 0), ("low", "high")),
    ("kimi", (3, 0), ("low", "high", "max")),
    ("kimi", (1, 0), ()),
    ("glm", (5, 2), ("low", "high", "max")),
    ("glm", (1, 0), ()),
    ("deepseek", (4, 0), ("low", "high", "max")),
    ("minimax", (3, 1), _ALL),
    ("mistral", (5, 0), ("low", "high", "max")),
)
# Models that differ from their generation, or whose id names none.
_OWN_LEVELS: tuple[tuple[str, tuple[Effort, ...]], ...] = (
    ("gemini-4-carbon", _BASIC),
    ("deepseek-flash", ("low", "high", "max")),
    (r"gpt-5\.\d-pro", _ALL[1:4]),
    ("magistral|mistral-(small|medium|vibe)", ("high",)),
)
_PER_MESSAGE_EFFORT = {"opus": (5, 0), "fable": (5, 1), "mythos": (5, 1)}  # the other lines have it from 5.5


def is_claude(model_id: str) -> bool:
    """Whether this is a Claude, on any host."""
    return "claude" in model_id.lower()


def generation(model_id: str, family: str) -> tuple[int, int]:
    """The version after a family's name: (5, 6) for `gpt-5.6-sol`, and (0, 0) when there is none.

    Fireworks writes the point as a `p`.
    """
    _before, found, rest = model_id.lower().partition(family)
    version = found and re.match(r"[a-z-]*(\d\d?)(?:[.p-](\d)(?!\d))?(?![\db])", rest)
    return (int(version[1]), int(version[2] or 0)) if version else (0, 0)


def offered_tools(model: Model, tools: tuple[ToolSpec, ...]) -> tuple[ToolSpec, ...]:
    """The tools that this model is offered. Only GPT-5 and later were trained on `apply_patch`."""
    trained = generation(model.underlying_id, "gpt") >= (5, 0)
    return tuple(tool for tool in tools if trained or tool.only_for is None)


def takes_effort_changes(model: Model, protocol: str) -> bool:
    """Whether the model takes a change of effort as an item of the conversation.

    See platform.claude.com/docs/en/build-with-claude/effort-per-message and OpenAI's `configuration_update`.
    """
    if effort_level(model, "high") is None:
        return False
    if protocol == "openai_responses":
        return generation(model.id, "gpt") >= (6, 0) and "-pro" not in model.id
    since = next((since for line, since in _PER_MESSAGE_EFFORT.items() if line in model.id), (5, 5))
    adaptive = "adaptive_thinking" in model.capabilities
    return protocol == "anthropic" and adaptive and generation(model.id, "claude") >= since


def effort_level(model: Model, effort: Effort | None) -> Effort | None:
    """The nearest level to the one asked for that this model accepts, or None when it takes none."""
    if effort is None or not {"reasoning", "adaptive_thinking"} & set(model.capabilities):
        return None
    usual = next((row for family, since, row in _LEVELS if generation(model.id, family) >= since), _BASIC)
    levels = next((row for name, row in _OWN_LEVELS if re.search(name, model.id, re.IGNORECASE)), usual)
    lower = [level for level in levels if _ALL.index(level) <= _ALL.index(effort)]
    return lower[-1] if lower else None


def thinking_budget(model: Model, request: Request, effort: Effort) -> int:
    """The tokens to think for, where effort is a budget. A quarter of the limit is left for the answer."""
    return min(_THINKING_TOKENS[effort], output_limit(model, request) * 3 // 4)


def output_limit(model: Model, request: Request) -> int:
    """The most output that this request may produce.

    The default leaves most of a small window to the prompt, since many servers add the two together.
    """
    window = model.context_window
    usual = min(DEFAULT_OUTPUT, max(1, window // 4)) if window else DEFAULT_OUTPUT
    wanted = usual if request.max_tokens is None else request.max_tokens
    return min(wanted, model.max_output or wanted)


def stated_limit(model: Model, request: Request) -> int | None:
    """The output limit for a protocol that can do without one. An unknown limit is left out, not guessed."""
    return output_limit(model, request) if request.max_tokens is not None or model.max_output else None
