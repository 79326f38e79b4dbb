"""How each family of models keeps a prompt cached.

The minimum sizes are from litellm's model table, and OpenAI's lifetime from its prompt caching guide.
"""

from gearshift.catalog import curated, names
from gearshift.catalog.model import Caching
from gearshift.messages import CacheTtl, Usage

SURELY_CACHED = 4096
"""The highest minimum, in tokens, that any provider sets for caching a prompt."""


def caching(id: str, protocol: str) -> Caching | None:
    """The cache of a model when it is reached by this protocol, or None if it has none there."""
    family = curated.family(id)
    if family == "CLAUDEAI":
        return Caching(_claude_minimum(id), seconds=None)
    if protocol == "bedrock":  # only Claude is sent cache points
        return None
    if protocol == "anthropic":
        return Caching(seconds=None)
    if family == "GOOGLEAI":
        return Caching(4096 if names.version(id) >= (3,) else 2048)
    return Caching(seconds=1800) if family == "OPENAI" and names.version(id) >= (5, 6) else Caching()


def _claude_minimum(id: str) -> int:
    name, version = names.core(id), names.version(id)
    if version >= (5, 5) or (version >= (5,) and "sonnet" not in name):
        return 512
    return 4096 if "haiku" in name or ("opus" in name and version >= (4, 5)) else 1024


def cached_usage(prompt: int, warm: int, ttl: CacheTtl | None, output: int = 0) -> Usage:
    """The counts of a prompt whose first `warm` tokens are cached, and whose rest is written if it caches."""
    if ttl is None:
        return Usage(input=prompt, output=output)
    read = min(warm, prompt)
    written = prompt - read
    return Usage(0, read, written, output, written if ttl == "1h" else 0)
