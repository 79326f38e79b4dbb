"""Reads the ledger in the user's own store."""

from collections.abc import Iterator
from datetime import date

from gearshift.events import Call, Total
from gearshift.metering.ledgers.rows import (
    CALL_COLUMNS,
    GEAR,
    SUM_COLUMNS,
    SUMS,
    to_call,
    to_daily_cost,
    to_total,
)
from gearshift.metering.totals import Grouping, Scope, TaskCounts, grand_total
from gearshift.store.database import Store

_KEYS = {"gear": GEAR, "user": "iif(user = '', 'unknown', user)"}  # format 1 kept no user
_STILL_OPEN = "summands WHERE id IN (SELECT id FROM calls WHERE reserved IS NOT NULL)"


class LocalReports:
    """The `Reports` of a store. Another program's lock never holds them up."""

    def __init__(self, store: Store) -> None:
        self.store = store

    def today(self) -> date:
        """The local day."""
        return date.today()

    def calls(self, scope: Scope) -> Iterator[Call]:
        """The calls, oldest first. One that is still open reads as interrupted and estimated."""
        where, values = scope.where()
        sql = f"SELECT {CALL_COLUMNS} FROM calls WHERE {where} ORDER BY id"
        return map(to_call, self.store.iterate(sql, values))

    def totals(self, scope: Scope, by: Grouping) -> list[Total]:
        """The calls added up: days in order, and anything else dearest first."""
        where, values = scope.where()
        columns = "model, effort" if by == "gear" else by
        source = f"summands WHERE {where}"
        if scope.session is None or (scope == Scope(scope.session) and by in ("model", "gear", "via")):
            table = "daily" if scope.session is None else "session_totals"
            source, values = _with_open_calls(table, f"{columns}, {SUM_COLUMNS}", where), values * 2
        order = "day" if by == "day" else "sum(cost) DESC, 1"
        sql = f"SELECT {_KEYS.get(by, by)}, {SUMS} FROM {source} GROUP BY {columns} ORDER BY {order}"
        return [to_total(row) for row in self.store.execute(sql, values)]

    def total(self, scope: Scope) -> Total:
        """The calls added up into one."""
        return grand_total(self.totals(scope, "via"))

    def daily_costs(self, since: str | None) -> list[tuple[str, Total]]:
        """Each day with each gear's cost on it. These totals have no counts of calls or tokens."""
        source = _with_open_calls("daily", "day, model, effort, cost, unpriced, estimated", "day >= ?1")
        sums = "sum(cost), sum(unpriced), sum(estimated)"
        sql = f"SELECT day, {GEAR}, {sums} FROM {source} GROUP BY day, model, effort"
        return list(map(to_daily_cost, self.store.execute(sql, (since or "",))))

    def task_counts(self, since: str | None) -> TaskCounts:
        """The tasks that finished a call on or after this day."""
        tasks = """SELECT max(shifted) AS shifted, max(retried) AS retried FROM task_totals
            WHERE day >= ? GROUP BY session, task HAVING min(own)"""
        sql = f"SELECT count(*), ifnull(sum(shifted), 0), ifnull(sum(retried), 0) FROM ({tasks})"
        return TaskCounts(*self.store.execute(sql, (since or "",))[0])


def _with_open_calls(table: str, columns: str, where: str) -> str:
    """A table of running totals, together with the calls that are not in it yet."""
    closed = f"SELECT {columns} FROM {table} WHERE {where}"
    return f"({closed} UNION ALL SELECT {columns} FROM {_STILL_OPEN} AND {where})"
