"""Watches a conversation for what wastes money quietly: going in circles, and a cache that never hits."""

from collections import defaultdict
from collections.abc import Sequence

import msgspec

from gearshift.catalog.caching import SURELY_CACHED
from gearshift.i18n import _
from gearshift.messages import ToolCall, ToolResult
from gearshift.metering.gateway import Order, Served

REPEATS = 3
_MISSES = 3


class Circles:
    """Finds the same calls with the same results three times over, in a cycle of any length."""

    def __init__(self) -> None:
        self._turn = 0
        self._seen: defaultdict[int, list[int]] = defaultdict(list)
        self._runs: dict[int, int] = {}  # for each period, how many turns in a row it has held

    def closed_by(self, calls: Sequence[ToolCall], results: Sequence[ToolResult]) -> bool:
        """Add a turn. Returns whether it completes the third round of a cycle."""
        by_id = {result.call_id: result for result in results}
        turn = hash(tuple(_essence(call, by_id[call.id]) for call in calls))
        self._turn += 1
        periods = (self._turn - earlier for earlier in self._seen[turn])
        self._runs = {period: self._runs.get(period, 0) + 1 for period in periods}
        self._seen[turn].append(self._turn)
        return any(run >= period * (REPEATS - 1) for period, run in self._runs.items())


def _essence(call: ToolCall, result: ToolResult) -> tuple[str, bytes, str]:
    """A call and its result, without what differs however little has changed: output names and quotes."""
    args = msgspec.json.encode(call.args, order="sorted")
    if call.name.lstrip("@") == "model" and not any(cmd in args for cmd in (b'"delegate"', b'"task"')):
        return call.name, args, ""
    return call.name, args, result.text.replace(f"output:{result.output}", "")


class CacheMisses:
    """Compares each call's cache counts with what was sent, and warns once for each model."""

    def __init__(self) -> None:
        self._misses: dict[str, int] = {}
        self._warned: set[str] = set()

    def warning(self, order: Order, served: Served, caches: bool) -> str | None:
        """What the user should be told about this call, if anything."""
        model, usage = order.model, served.reply.usage
        if usage is None or order.tokens < SURELY_CACHED or model.handle in self._warned:
            return None
        misses = 0 if usage.cache_read else 1 + (self._misses.get(model.handle, 0) if order.warm else 0)
        self._misses[model.handle] = misses
        if caches and misses >= _MISSES and not model.local:
            text = _(
                "{model} reported no cache reads for three large turns, so the whole conversation is billed "
                "again each turn. A proxy may be dropping cache markers or changing requests."
            )
            self._warned.add(model.handle)
            return text.format(model=model.handle)
        return None
