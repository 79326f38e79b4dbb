"""Which chat models exist, what they can do and when they shut down.

`scripts/update_capabilities.py` generates the data from litellm's model table (MIT; see `data/NOTICE`).
"""

from collections.abc import Mapping
from datetime import UTC, date, datetime
from functools import cache, lru_cache
from pathlib import Path

import msgspec
from msgspec import Struct

from gearshift.catalog import curated, names


class Entry(Struct, frozen=True, array_like=True):
    """What the catalog says of one model, apart from its price."""

    capabilities: tuple[str, ...]
    context_window: int | None = None
    max_output: int | None = None
    shutdown: date | None = None

    def retired(self, at: float) -> bool:
        """Whether the provider has shut the model down by this Unix time."""
        return self.shutdown is not None and self.shutdown <= datetime.fromtimestamp(at, UTC).date()


# GPT-5 and later set part of their window aside for output, so a prompt may fill only the rest.
_GPT_INPUT_LIMITS = {400_000: 272_000, 1_000_000: 922_000, 1_050_000: 922_000}


def input_limit(id: str, window: int) -> int:
    """The longest prompt that a model with this advertised window accepts."""
    is_recent_gpt = curated.family(id) == "OPENAI" and names.version(id) >= (5,)
    return _GPT_INPUT_LIMITS.get(window, window) if is_recent_gpt else window


@cache
def entries(provider: str) -> Mapping[str, Entry]:
    """A built-in provider's chat models, by id."""
    raw = _file().get(curated.RESELLERS.get(provider, provider)) if provider else None
    return msgspec.json.decode(raw, type=dict[str, Entry]) if raw else {}


@lru_cache(maxsize=4096)
def find(provider: str, id: str) -> Entry | None:
    """The entry for an id, or for another spelling or snapshot of it."""
    table = entries(provider)
    if id in table:
        return table[id]
    core = names.core(id)
    return next((entry for other, entry in table.items() if names.core(other) == core), None)


@lru_cache(maxsize=4096)
def infer(id: str) -> Entry | None:
    """A guess for a model that its provider's entries lack: its maker's entry, else its forerunner's."""
    maker = curated.family(id) or ""
    entry = find(maker, id)
    return msgspec.structs.replace(entry, shutdown=None) if entry else forerunner(entries(maker), id)


def forerunner(table: Mapping[str, Entry], id: str) -> Entry | None:
    """The abilities of the latest earlier model of the same line, which a new version keeps."""
    line, version = names.words(id), names.version(id)
    earlier = [other for other in table if names.words(other) == line and names.version(other) <= version]
    if not earlier:
        return None
    entry = table[max(earlier, key=names.version)]
    return Entry(entry.capabilities, max_output=entry.max_output)


@cache
def _file() -> dict[str, msgspec.Raw]:
    file = Path(__file__).with_name("data") / "capabilities.json"
    return msgspec.json.decode(file.read_bytes(), type=dict[str, msgspec.Raw])
