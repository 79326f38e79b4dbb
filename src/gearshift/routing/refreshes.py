"""How many times a waiting conversation's cache is worth refreshing."""

from gearshift.routing.forecast import Backlog, Outlook, Reader, pruning_pays

MARGIN_SECONDS = 30
"""How long before a cache would lapse it is refreshed."""
IDLE_SECONDS = 30 * 60
"""For how long a cache is kept alive while the terminal waits for the user."""


def worthwhile_refreshes(reader: Reader, outlook: Outlook, backlog: Backlog | None) -> int:
    """As many as together cost at most half of what a lapse would add to the next turn.

    Nobody knows how long a wait will last. With this limit, a wait that outlasts the refreshes wastes at
    most half a rewrite, and any shorter one saves at least as much. After a lapse, pruning is free, so only
    what it would leave has to be rewritten. `backlog` is None where pruning is turned off.
    """
    model, cold = reader.model, Reader(reader.model)
    rewritten = reader.cached
    if backlog and pruning_pays(outlook, backlog, cold, cold):
        rewritten = max(0, rewritten - backlog.saving)
    read = model.cost(reader.usage(reader.cached, outlook.ttl))
    rewrite = model.cost(cold.usage(rewritten, outlook.ttl))
    return max(0, int((rewrite - read) / 2 / read)) if read and rewrite else 0
