"""What a switch of model costs, and after how many turns it pays back."""

from decimal import Decimal

from msgspec import Struct

from gearshift.catalog.model import Model, Price
from gearshift.messages import CacheTtl, Usage

CACHE_SECONDS: dict[CacheTtl, int] = {"5m": 300, "1h": 3600}
HORIZON = 200


class Outlook(Struct, frozen=True):
    """A conversation's size in tokens, and what each of its turns is expected to add, write and take."""

    tokens: int
    growth: int
    output: int
    seconds: float
    ttl: CacheTtl


class Quote(Struct, frozen=True):
    """The next prompt's cost on the target and where it is now, and the turns until the switch has paid.

    `payback` counts the return trip, and is None when the switch does not pay within `HORIZON` turns.
    """

    first_usd: Decimal
    staying_usd: Decimal
    payback: int | None


def cached_usage(prompt: int, warm: int, ttl: CacheTtl | None, output: int = 0) -> Usage:
    """The counts of a prompt whose first `warm` tokens are cached, and whose rest is written if it caches."""
    if ttl is None:
        return Usage(input=prompt, output=output)
    read = min(warm, prompt)
    written = prompt - read
    return Usage(0, read, written, output, written if ttl == "1h" else 0)


def quote(outlook: Outlook, home: Model, home_warm: int, target: Model, target_warm: int) -> Quote | None:
    """Compare staying with leaving for some turns and coming back. None when a price is unknown."""
    if not (home.price and target.price):
        return None

    def turn(price: Price, n: int, warm: int, output: int = 0) -> Decimal:
        return price.cost(cached_usage(outlook.tokens + n * outlook.growth, warm, outlook.ttl, output))

    first, staying = turn(target.price, 0, target_warm), turn(home.price, 0, home_warm)
    saved, warm_here, warm_there = Decimal(0), home_warm, target_warm
    for n in range(HORIZON):
        saved += turn(home.price, n, warm_here, outlook.output) - turn(
            target.price, n, warm_there, outlook.output
        )
        warm_here = warm_there = outlook.tokens + n * outlook.growth
        if target.context_window and warm_there > target.context_window:
            break
        survives = (n + 2) * outlook.seconds < CACHE_SECONDS[outlook.ttl]
        return_trip = turn(home.price, n + 1, home_warm if survives else 0) - turn(
            home.price, n + 1, warm_here
        )
        if saved > return_trip:
            return Quote(first, staying, n + 1)
    return Quote(first, staying, None)
