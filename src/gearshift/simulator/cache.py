"""Prompt caches: by marker, as Anthropic has it, and automatic, as OpenAI and Google have it."""

from msgspec import Struct

from gearshift.simulator.billing import Usage
from gearshift.simulator.request import Request

LIFETIMES = {"5m": 300, "30m": 1800, "1h": 3600, "12h": 43200}
LOOKBACK = 20


class CacheRules(Struct, frozen=True):
    """How a service caches one request."""

    minimum: int
    """Tokens in the shortest prefix that is kept."""
    automatic: int = 0
    """Seconds for which every prefix is kept, or 0 to keep only those that end at a marker."""
    bills_writes: bool = True
    settings: bytes = b""
    """Request settings which, when changed, lose the messages but not the tools and system prompt."""
    uncached_end: int = 0
    """How many of the last blocks are never cached."""


class PromptCache:
    """The cached prefixes of one model at one provider."""

    def __init__(self) -> None:
        self._entries: dict[bytes, tuple[float, int]] = {}  # key: (last use, lifetime)

    def expire(self, now: float) -> None:
        """Forget the prefixes whose time is up."""
        self._entries = {key: entry for key, entry in self._entries.items() if sum(entry) > now}

    def use(self, request: Request, caching: CacheRules, now: float) -> Usage:
        """Read and write the cache for this request, and count its prompt."""
        lengths, count = request.lengths, len(request.blocks)

        def key(end: int) -> bytes:
            digest = request.digests[end]
            return digest if request.blocks[end - 1].role == "system" else digest + caching.settings

        marks = [
            (end, caching.automatic or block.marker)
            for end, block in enumerate(request.blocks, 1)
            if (caching.automatic or block.marker)
            and lengths[end] >= caching.minimum
            and end <= count - caching.uncached_end
        ]
        reach = 0 if caching.automatic else LOOKBACK
        candidates = (end for mark, _ in reversed(marks) for end in range(mark, max(0, mark - reach - 1), -1))
        hit = next((end for end in candidates if key(end) in self._entries), 0)
        if hit:
            self._entries[key(hit)] = (now, self._entries[key(hit)][1])

        kept, for_an_hour = hit, 0
        for end, lifetime in marks:
            if end != hit:
                self._entries[key(end)] = (now, lifetime)
            if end > hit and caching.bills_writes:
                if lifetime == LIFETIMES["1h"]:
                    for_an_hour += lengths[end] - lengths[kept]
                kept = end
        return Usage(
            input=lengths[count] - lengths[kept],
            cache_read=lengths[hit],
            cache_write=lengths[kept] - lengths[hit],
            cache_write_1h=for_an_hour,
        )
