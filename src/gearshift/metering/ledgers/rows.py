"""Calls and totals as rows of a database. Money is stored in whole picodollars."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from gearshift.events import LEAD, Call, Total
from gearshift.store.database import Row

_PICO = Decimal(10) ** 12
HEAD_COLUMNS = "session, task, time, requested, effort, via, agent"
"""What is known of a call before it is sent."""
RESULT_COLUMNS = (
    "seconds, model, outcome, status, fault, input, cache_read, cache_write, output, cost, estimated, alone"
)
"""What changes while a call is under way."""
CALL_COLUMNS = f"{HEAD_COLUMNS}, {RESULT_COLUMNS}"
SUM_COLUMNS = "calls, input, cache_read, cache_write, output, cost, unpriced, estimated, alone, uncompared"
SUMS = ", ".join(f"sum({name})" for name in SUM_COLUMNS.split(", "))
GEAR = "CASE effort WHEN '' THEN model ELSE model || '@' || effort END"

_CALL_NAMES = CALL_COLUMNS.split(", ")


def to_pico(usd: Decimal | None) -> int | None:
    """Dollars, as they are stored."""
    return None if usd is None else round(usd * _PICO)


def to_usd(pico: int | Decimal) -> Decimal:
    """Stored money, in dollars."""
    return pico / _PICO


def head_of(call: Call) -> Row:
    """The values of `HEAD_COLUMNS`."""
    return (call.session, call.task, call.time, call.requested, call.effort, call.via, call.agent)


def result_of(call: Call) -> Row:
    """The values of `RESULT_COLUMNS`."""
    counts = (call.input, call.cache_read, call.cache_write, call.output)
    money = (to_pico(call.cost_usd), call.estimated, to_pico(call.alone_usd))
    return (call.seconds, call.model, call.outcome, call.status, call.fault, *counts, *money)


def to_call(row: Sequence[Any]) -> Call:
    """The call in a row of `CALL_COLUMNS`."""
    fields = dict(zip(_CALL_NAMES, row, strict=True))
    cost, alone = fields.pop("cost"), fields.pop("alone")
    return Call(
        cost_usd=None if cost is None else to_usd(cost),
        alone_usd=None if alone is None else to_usd(alone),
        estimated=bool(fields.pop("estimated")),
        agent=fields.pop("agent") or LEAD,
        **fields,
    )


def to_total(row: Row) -> Total:
    """The total in a row that holds a key and then `SUMS`."""
    calls, fresh, read, written, output, cost, unpriced, estimated, alone, uncompared = map(int, row[1:])
    alone_usd = None if uncompared else to_usd(alone)
    return Total(row[0], calls, fresh, read, written, output, to_usd(cost), unpriced, estimated, alone_usd)


def to_daily_cost(row: Row) -> tuple[str, Total]:
    """A day and a gear's cost on it, from a row of day, gear, cost, unpriced and estimated."""
    day, gear, cost, unpriced, estimated = row
    return day, Total(gear, cost_usd=to_usd(cost), unpriced=int(unpriced), estimated=int(estimated))
