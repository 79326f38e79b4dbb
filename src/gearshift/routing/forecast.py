"""What a conversation's next turns will cost, and the one rule for when pruning it pays.

Everything here is a pure function of sizes and prices. The pruner asks about the next turn, and a quote
plays the same rule forward, so the two cannot disagree.
"""

from decimal import Decimal
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from gearshift.catalog.caching import cached_usage
from gearshift.catalog.model import FREE, MILLION, Caching, Model, Price, Rates
from gearshift.messages import CacheTtl, Usage

_Number = TypeVar("_Number", int, float)

KEPT_TURNS = 10
_CACHE_SECONDS: dict[CacheTtl, int] = {"5m": 300, "1h": 3600}
_PAID_REWRITES = 2  # once for the rewrite, and once for reading back what turns out to be needed
_WORTH_A_FREE_MOMENT = 0.15  # of what is rewritten: a checkpoint also costs the model its reasoning
_TURNS_BELOW_A_STEP = 5

# Stand-ins, of which only the ratios count. An unknown price is taken to have the usual ones. A local model
# pays in time: reading a prompt again is slow, and carrying a cached one slows each reply only a little.
_USUAL = Price(Rates(*map(Decimal, ("1", "5", "0.1", "1.25", "2"))))
_LOCAL = Price(Rates(*map(Decimal, ("1", "5", "0.02", "1", "1"))))


class Outlook(Struct, frozen=True):
    """A conversation's size in tokens, and what each of its turns is expected to add, write and take."""

    tokens: int
    growth: int
    output: int
    seconds: float
    ttl: CacheTtl


class Backlog(Struct, frozen=True):
    """What pruning would do now, in tokens.

    It would take out `saving`, on which `reread` tokens have been paid for so far, and leave the first
    `settled` as they are. `turns` have passed since the last pruning.
    """

    saving: int
    reread: int
    settled: int
    turns: int


class Reader(Struct, frozen=True):
    """A model as one conversation finds it: it has had the first `cached` tokens for `idle` seconds."""

    model: Model
    cached: int = 0
    idle: float = 0

    def warm(self, ttl: CacheTtl) -> int:
        """How many tokens of the next prompt it will read from its cache."""
        cache = self.model.cache
        alive = cache and self.cached >= cache.minimum and self.idle < lifetime(cache, ttl)
        return self.cached if alive else 0

    def usage(self, prompt: int, ttl: CacheTtl, output: int = 0) -> Usage:
        """The counts that it will report for a prompt of this size."""
        cache = self.model.cache
        if cache is None or prompt < cache.minimum:
            return cached_usage(prompt, 0, None, output)
        return cached_usage(prompt, self.warm(ttl), ttl if cache.seconds is None else "5m", output)

    def after_pruning(self, backlog: Backlog) -> "Reader":
        """The same model, left with the part of its cache that pruning does not touch."""
        return replace(self, cached=min(self.cached, backlog.settled))


def middle(values: list[_Number]) -> _Number:
    """The median, which one huge turn does not move. `statistics` is too slow to import at launch."""
    return sorted(values)[len(values) // 2]


def lifetime(cache: Caching, ttl: CacheTtl) -> int:
    """The seconds for which a cache outlives its last use, under this `cache_ttl` setting."""
    return cache.seconds or _CACHE_SECONDS[ttl]


def pruning_pays(outlook: Outlook, backlog: Backlog, reader: Reader, home: Reader) -> bool:
    """Whether to prune before a turn on `reader`, in a conversation that will go back to `home`.

    Nobody knows how long a conversation will last, so this is rent or buy: the rewrite is bought once the
    rereads that it would have spared have cost a multiple of it.
    """
    if not backlog.saving or backlog.turns < KEPT_TURNS or _leaves_too_little(outlook, backlog, reader):
        return False
    price, rewrite = _weights(reader.model), _rewrite(outlook, backlog, reader)
    if home.model.handle != reader.model.handle:
        way_back = max(_rewrite(outlook, backlog, home), Decimal(0))
        if way_back and price is not reader.model.price:  # stand-ins cannot be weighed against money
            return pruning_pays(outlook, backlog, home, home)
        if _weights(home.model) is home.model.price:
            rewrite += way_back
    if rewrite < _spared_by_a_lower_step(outlook, backlog, reader):
        return True
    if rewrite <= 0:
        return backlog.saving >= (outlook.tokens - backlog.settled) * _WORTH_A_FREE_MOMENT
    return backlog.reread * price.rates(outlook.tokens).cache_read >= _PAID_REWRITES * rewrite * MILLION


def _weights(model: Model) -> Price:
    if model.price and model.price != FREE:
        return model.price
    return _LOCAL if model.local else _USUAL


def _leaves_too_little(outlook: Outlook, backlog: Backlog, reader: Reader) -> bool:
    """Whether the pruned prompt would be too short to cache, and so cost more than the whole one does."""
    cache, rates, left = reader.model.cache, _weights(reader.model).base, outlook.tokens - backlog.saving
    return bool(cache and left < cache.minimum and left * rates.input > outlook.tokens * rates.cache_read)


def _rewrite(outlook: Outlook, backlog: Backlog, reader: Reader) -> Decimal:
    """How much dearer the next prompt is on this model if it is pruned first."""
    price, tokens, ttl = _weights(reader.model), outlook.tokens, outlook.ttl
    pruned = reader.after_pruning(backlog).usage(tokens - backlog.saving, ttl)
    return price.cost(pruned) - price.cost(reader.usage(tokens, ttl))


def _spared_by_a_lower_step(outlook: Outlook, backlog: Backlog, reader: Reader) -> Decimal:
    """What the next few turns save, if pruning keeps them below a size at which all prices rise."""
    price, tokens = _weights(reader.model), outlook.tokens
    lower = tokens - backlog.saving + _TURNS_BELOW_A_STEP * outlook.growth
    if lower >= tokens or price.rates(lower) == price.rates(tokens):
        return Decimal("-Infinity")
    whole, pruned = (
        price.cost(Reader(reader.model, size - outlook.growth).usage(size, outlook.ttl, outlook.output))
        for size in (tokens, lower)
    )
    return _TURNS_BELOW_A_STEP * (whole - pruned)
