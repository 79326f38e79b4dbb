"""How many times a waiting conversation's cache is worth refreshing."""

from gearshift.messages import CacheTtl
from gearshift.routing.forecast import Reader

MARGIN_SECONDS = 30
"""How long before a cache would lapse it is refreshed."""
IDLE_SECONDS = 30 * 60
"""For how long a cache is kept alive while the terminal waits for the user."""


def worthwhile_refreshes(reader: Reader, ttl: CacheTtl) -> int:
    """As many as together cost at most half of what a rewrite would add to the next turn.

    Nobody knows how long a wait will last. With this limit, a wait that outlasts the refreshes wastes at
    most half a rewrite, and any shorter one saves at least as much.
    """
    model, tokens = reader.model, reader.cached
    read, rewrite = (model.cost(each.usage(tokens, ttl)) for each in (reader, Reader(model)))
    return int((rewrite - read) / 2 / read) if read and rewrite else 0
