"""The ledger: one row for each call, opened before it is sent and closed when it ends."""

import time
from collections.abc import Iterable, Iterator
from datetime import date
from decimal import Decimal
from typing import Literal

from msgspec import Struct

from gearshift.events import Call, Total
from gearshift.store.database import Row, Store
from gearshift.store.locks import is_open

Grouping = Literal["model", "via", "day", "project"]
_PICO = Decimal(10) ** 12
_TOKENS = ("input", "cache_read", "cache_write", "output")
_SUMMED = ("calls", *_TOKENS, "cost", "unpriced", "estimated", "alone", "uncompared")
_RESULT = "seconds, model, outcome, input, cache_read, cache_write, output, cost, estimated, alone"
CALL_COLUMNS = f"session, task, time, requested, via, {_RESULT}"


class Scope(Struct, frozen=True):
    """Which calls to count: a session's, one of its tasks', or those from a local day (`YYYY-MM-DD`) on."""

    session: str | None = None
    task: int | None = None
    since: str | None = None

    def where(self) -> tuple[str, list[object]]:
        """The condition in SQL, and its values."""
        tests = {"session = ?": self.session, "task = ?": self.task, "day >= ?": self.since}
        given = {sql: value for sql, value in tests.items() if value is not None}
        return " AND ".join(given) or "TRUE", list(given.values())


def day_of(moment: float) -> str:
    """The local day that a moment falls in."""
    return time.strftime("%Y-%m-%d", time.localtime(moment))


def first_of_last(days: int) -> str:
    """The first of the last so many local days, of which today is one."""
    return date.fromordinal(max(1, date.today().toordinal() - days + 1)).isoformat()


class Ledger:
    """Reads and writes the calls in a store."""

    def __init__(self, store: Store) -> None:
        self.store = store

    def open(self, estimate: Call, project: str, reserved: Decimal) -> int:
        """Book a call as it should read if this process dies now, and reserve its worst case."""
        head = (estimate.session, estimate.task, estimate.time, day_of(estimate.time), project)
        values = (*head, estimate.requested, estimate.via, *_result(estimate), _pico(reserved))
        sql = f"INSERT INTO calls VALUES (NULL{', ?' * len(values)}{', NULL' * 4}) RETURNING id"
        row: int = self.store.execute(sql, values)[0][0]
        return row

    def close(self, row: int, call: Call) -> None:
        """Book how a call ended, and release what it reserved."""
        sql = f"UPDATE calls SET ({_RESULT}, reserved) = ({'?, ' * 10}NULL) WHERE id = ?"
        self.store.execute(sql, (*_result(call), row))

    def settle(self, own: str | None = None) -> None:
        """Close, at their estimates, the calls that dead processes left open.

        `own` names a session of this process with no call under way, whose open calls are dead too.
        """
        for (session,) in self.store.execute("SELECT DISTINCT session FROM calls WHERE reserved IS NOT NULL"):
            if session == own or not is_open(self.store, session):
                sql = "UPDATE calls SET reserved = NULL WHERE session = ? AND reserved IS NOT NULL"
                self.store.execute(sql, (session,))

    def exposure(self, scope: Scope) -> tuple[Decimal, Decimal]:
        """What closed calls have spent, and what open ones have reserved."""
        where, values = scope.where()
        closed = f"calls WHERE reserved IS NULL AND {where}" if scope.session else f"daily WHERE {where}"
        opened = f"calls INDEXED BY open_calls WHERE reserved IS NOT NULL AND {where}"
        sql = f"SELECT (SELECT sum(cost) FROM {closed}), (SELECT sum(reserved) FROM {opened})"
        spent, reserved = self.store.execute(sql, values * 2)[0]
        return to_usd(spent or 0), to_usd(reserved or 0)

    def calls(self, scope: Scope) -> Iterator[Call]:
        """The calls, oldest first. One that is still open reads as interrupted and estimated."""
        where, values = scope.where()
        sql = f"SELECT {CALL_COLUMNS} FROM calls WHERE {where} ORDER BY id"
        return map(to_call, self.store.iterate(sql, values))

    def totals(self, scope: Scope, by: Grouping) -> list[Total]:
        """The calls added up: days in order, anything else dearest first."""
        where, values = scope.where()
        columns = ", ".join((by, "day", *_SUMMED) if by != "day" else (by, *_SUMMED))
        source = "summands"
        if scope.session is None:
            still_open = "id IN (SELECT id FROM calls WHERE reserved IS NOT NULL)"
            source = (
                f"(SELECT {columns} FROM daily UNION ALL SELECT {columns} FROM summands WHERE {still_open})"
            )
        sums = ", ".join(f"sum({column})" for column in _SUMMED)
        order = "day" if by == "day" else "sum(cost) DESC, 1"
        rows = self.store.execute(
            f"SELECT {by}, {sums} FROM {source} WHERE {where} GROUP BY 1 ORDER BY {order}", values
        )
        return [_total(row) for row in rows]

    def total(self, scope: Scope) -> Total:
        """The calls added up into one."""
        return grand_total(self.totals(scope, "via"))


def grand_total(totals: Iterable[Total]) -> Total:
    """Totals added up into one."""
    parts = list(totals)
    alone = [part.alone_usd for part in parts if part.alone_usd is not None]
    counts = ("calls", *_TOKENS, "unpriced", "estimated")
    return Total(
        "total",
        cost_usd=sum((part.priced_usd for part in parts), Decimal(0)),
        alone_usd=sum(alone, Decimal(0)) if len(alone) == len(parts) else None,
        **{name: sum(getattr(part, name) for part in parts) for name in counts},
    )


def _pico(usd: Decimal | None) -> int | None:
    return None if usd is None else round(usd * _PICO)


def to_usd(pico: int) -> Decimal:
    """Stored money, in dollars."""
    return pico / _PICO


def _result(call: Call) -> Row:
    counts = (call.input, call.cache_read, call.cache_write, call.output)
    money = (_pico(call.cost_usd), call.estimated, _pico(call.alone_usd))
    return (call.seconds, call.model, call.outcome, *counts, *money)


def to_call(row: Row) -> Call:
    """The call in a row of `CALL_COLUMNS`."""
    session, task, began, requested, via, seconds, model, outcome, *counts, cost, estimated, alone = row
    return Call(
        session=session,
        task=task,
        time=began,
        seconds=seconds,
        model=model,
        requested=requested,
        via=via,
        outcome=outcome,
        input=counts[0],
        cache_read=counts[1],
        cache_write=counts[2],
        output=counts[3],
        cost_usd=None if cost is None else to_usd(cost),
        estimated=bool(estimated),
        alone_usd=None if alone is None else to_usd(alone),
    )


def _total(row: Row) -> Total:
    key, calls, fresh, read, written, output, cost, unpriced, estimated, alone, uncompared = row
    alone_usd = None if uncompared else to_usd(alone)
    return Total(key, calls, fresh, read, written, output, to_usd(cost), unpriced, estimated, alone_usd)
