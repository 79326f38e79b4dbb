"""Reads the team's ledger."""

from collections.abc import Iterator, Mapping
from datetime import date

from gearshift.events import Call, Total
from gearshift.metering.ledgers.rows import CALL_COLUMNS, GEAR, SUMS, to_call, to_daily_cost, to_total
from gearshift.metering.team.address import Address, require_format
from gearshift.metering.team.database import Database
from gearshift.metering.totals import Grouping, Scope, TaskCounts

_KEYS = {"gear": (GEAR, "model, effort"), "user": ("member", "member"), "day": ("day::text", "day")}
_AS_STORED_LOCALLY = {"time": "extract(epoch FROM time)::float8", "effort": "nullif(effort, '')"}


class TeamReports:
    """The `Reports` of the database that `GEARSHIFT_LEDGER_URL` names. It connects on the first read."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self._database = Database(Address(env))

    def today(self) -> date:
        """The day by the database's clock, in the team's time zone."""
        sql = "SELECT format, (now() AT TIME ZONE zone)::date::text FROM gearshift.settings"
        found, day = self._database.execute(sql)[0]
        require_format(found)
        return date.fromisoformat(day)

    def calls(self, scope: Scope) -> Iterator[Call]:
        """The calls, oldest first. One that is still open reads as interrupted and estimated."""
        where, values = scope.where("%s")
        columns = ", ".join(_AS_STORED_LOCALLY.get(name, name) for name in CALL_COLUMNS.split(", "))
        sql = f"SELECT {columns} FROM gearshift.all_calls WHERE {where} ORDER BY time, id"
        return map(to_call, self._database.iterate(sql, values))

    def totals(self, scope: Scope, by: Grouping) -> list[Total]:
        """The calls added up: days in order, and anything else dearest first."""
        where, values = scope.where("%s")
        source = f"gearshift.totals WHERE {where}"
        if scope.session:
            calls = f"(SELECT * FROM gearshift.all_calls WHERE {where}) c"
            source = f"(SELECT s.* FROM {calls}, gearshift.summands(ROW(c.*)::gearshift.calls) s) t"
        key, columns = _KEYS.get(by, (by, by))
        order = "1" if by == "day" else f'sum(cost) DESC, {key} COLLATE "C"'
        sql = f"SELECT {key}, {SUMS} FROM {source} GROUP BY {columns} ORDER BY {order}"
        return list(map(to_total, self._database.execute(sql, values)))

    def daily_costs(self, since: str | None) -> list[tuple[str, Total]]:
        """Each day with each gear's cost on it. These totals have no counts of calls or tokens."""
        where, values = Scope(since=since).where("%s")
        sql = f"""SELECT day::text, {GEAR}, sum(cost), sum(unpriced), sum(estimated) FROM gearshift.totals
            WHERE {where} GROUP BY day, model, effort"""
        return list(map(to_daily_cost, self._database.execute(sql, values)))

    def task_counts(self, since: str | None) -> TaskCounts:
        """The tasks that finished a call on or after this day."""
        where, values = Scope(since=since).where("%s")
        counts = "count(*), count(*) FILTER (WHERE shifted), count(*) FILTER (WHERE retried)"
        sql = f"SELECT {counts} FROM gearshift.tasks WHERE {where}"
        return TaskCounts(*self._database.execute(sql, values)[0])

    def close(self) -> None:
        """Close the connection."""
        self._database.close()
