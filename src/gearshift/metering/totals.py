"""Which calls to count, and how calls and totals add up."""

import time
from collections import defaultdict
from collections.abc import Iterable
from datetime import date
from decimal import Decimal
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from gearshift.events import Call, Total
from gearshift.text import gear_name

Grouping = Literal["model", "gear", "via", "day", "project", "user"]
_COUNTS = ("calls", "input", "cache_read", "cache_write", "output", "unpriced", "estimated")


class Scope(Struct, frozen=True):
    """Which calls to count: a session's, one of its tasks', or those from a day (`YYYY-MM-DD`) on."""

    session: str | None = None
    task: int | None = None
    since: str | None = None

    def where(self, placeholder: str = "?") -> tuple[str, list[object]]:
        """The condition in SQL, and its values."""
        tests = {"session =": self.session, "task =": self.task, "day >=": self.since}
        given = {f"{sql} {placeholder}": value for sql, value in tests.items() if value is not None}
        return " AND ".join(given) or "TRUE", list(given.values())


class TaskCounts(Struct, frozen=True):
    """How many tasks made a call, and how many of them shifted up or were a retry."""

    tasks: int
    shifted: int
    retried: int


def day_of(moment: float) -> str:
    """The local day that a moment falls in."""
    return time.strftime("%Y-%m-%d", time.localtime(moment))


def first_of_last(days: int, today: date | None = None) -> str:
    """The first of the last so many days, of which today is one."""
    return date.fromordinal(max(1, (today or date.today()).toordinal() - days + 1)).isoformat()


def totals_of(calls: Iterable[Call], by: Literal["model", "gear", "via", "agent"] = "model") -> list[Total]:
    """The calls added up in memory, dearest first."""
    groups: defaultdict[str, list[Total]] = defaultdict(list)
    for call in calls:
        key = gear_name(call.model, call.effort) if by == "gear" else getattr(call, by)
        groups[key].append(_as_total(call))
    totals = (replace(grand_total(parts), key=key) for key, parts in groups.items())
    return sorted(totals, key=lambda total: (-total.priced_usd, total.key))


def grand_total(totals: Iterable[Total]) -> Total:
    """Totals added up into one."""
    parts = list(totals)
    alone = [part.alone_usd for part in parts if part.alone_usd is not None]
    return Total(
        "total",
        cost_usd=sum((part.priced_usd for part in parts), Decimal(0)),
        alone_usd=sum(alone, Decimal(0)) if len(alone) == len(parts) else None,
        **{name: sum(getattr(part, name) for part in parts) for name in _COUNTS},
    )


def _as_total(call: Call) -> Total:
    priced = call.cost_usd is not None
    return Total(
        call.model,
        calls=1,
        input=call.input,
        cache_read=call.cache_read,
        cache_write=call.cache_write,
        output=call.output,
        cost_usd=call.cost_usd,
        unpriced=int(not priced),
        estimated=int(call.estimated),
        alone_usd=call.alone_usd if priced else Decimal(0),
    )
