"""What an onlooker may read from the store. No query here touches a title, an entry, an output or a file."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from decimal import Decimal
from typing import Literal

import msgspec
from msgspec import Struct

from gearshift.events import Call, Total
from gearshift.messages import Json
from gearshift.metering.ledger import CALL_COLUMNS, Ledger, Scope, to_call, to_usd
from gearshift.store.database import Row, Store
from gearshift.store.locks import is_open

State = Literal["running", "idle", "ended", "killed"]
_SESSION = "id, folder, model, tasks, updated"
_ACTIVITY = "id, session, task, time, kind, data"
_decode = msgspec.json.Decoder(Json, float_hook=Decimal).decode


class Activity(Struct, frozen=True):
    """An event's metadata. `kind` is the event's JSON `type`."""

    id: int
    session: str
    task: int
    time: float
    kind: str
    data: Json


class Booked(Struct, frozen=True):
    """A row of the ledger. One that is still `open` holds the estimate made when it was sent."""

    id: int
    project: str
    open: bool
    call: Call


class Watched(Struct, frozen=True):
    """A session as an onlooker sees it. `latest` holds its newest activity of each kind that sets a state."""

    id: str
    folder: str
    model: str
    task: int
    updated: float
    state: State
    latest: dict[str, Activity]


class Overview:
    """Reads what all of the user's processes are doing. It makes its connection read-only."""

    def __init__(self, store: Store) -> None:
        store.execute("PRAGMA query_only = ON")
        self.ledger = Ledger(store)
        self._store = store

    def version(self) -> int:
        """A number that changes whenever anyone commits. Asking reads no table."""
        version: int = self._store.execute("PRAGMA data_version")[0][0]
        return version

    def open_sessions(self) -> frozenset[str]:
        """The sessions that a living process holds. A death changes this, but not `version`."""
        try:
            names = os.listdir(self._store.folder / "locks")  # noqa: PTH208
            return frozenset(name for name in names if is_open(self._store, name))
        except FileNotFoundError:
            return frozenset()
        except OSError as error:
            raise self._store.explain(error) from None

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Make the queries inside agree with one another. No writer waits for it."""
        self._store.execute("BEGIN")
        try:
            yield
        finally:
            self._store.execute("ROLLBACK")

    def sessions(self, held: Collection[str], least: int, chosen: str | None = None) -> list[Watched]:
        """The `held` sessions, the `chosen` one, and enough of the latest others to make `least`.

        Held ones come first, and within each group the one that last began a task.
        """
        named = "id IN (SELECT value FROM json_each(?))"
        ids = (msgspec.json.encode([*held, chosen or ""]).decode(),)
        rows = self._store.execute(f"SELECT {_SESSION} FROM sessions WHERE {named}", ids)
        rows += self._store.execute(
            f"SELECT {_SESSION} FROM sessions WHERE tasks AND NOT {named} ORDER BY updated DESC LIMIT ?",
            (*ids, max(0, least - len(rows))),
        )
        rows.sort(key=lambda row: (row[0] not in held, -row[4]))
        return [self._watched(row, row[0] in held) for row in rows]

    def folders(self, sessions: Collection[str]) -> dict[str, str]:
        """The folder of each of these sessions that has not been deleted."""
        sql = "SELECT id, folder FROM sessions WHERE id IN (SELECT value FROM json_each(?))"
        return dict(self._store.execute(sql, (msgspec.json.encode(list(sessions)).decode(),)))

    def activity(self, scope: Scope, kinds: Collection[str], most: int) -> list[Activity]:
        """The latest activity of these kinds in a session, a task or the whole store, newest first."""
        where, values = scope.where()
        latest = f"""SELECT id FROM activity WHERE {where} AND kind IN ({", ".join("?" * len(kinds))})
            ORDER BY id DESC LIMIT ?"""
        sql = f"SELECT {_ACTIVITY} FROM activity WHERE id IN ({latest}) ORDER BY id DESC"
        rows = self._store.execute(sql, (*values, *kinds, most))
        return [Activity(row[0], row[1], row[2], row[3], row[4], _decode(row[5])) for row in rows]

    def calls(self, scope: Scope, most: int) -> list[Booked]:
        """The latest calls, newest first."""
        where, values = scope.where()
        order = "task DESC, id DESC" if scope.session else "id DESC"  # the same order, as each index has it
        sql = f"SELECT id, project, reserved IS NOT NULL, {CALL_COLUMNS} FROM calls WHERE {where}"
        rows = self._store.execute(f"{sql} ORDER BY {order} LIMIT ?", (*values, most))
        return [Booked(row[0], row[1], bool(row[2]), to_call(row[3:])) for row in rows]

    def daily_costs(self, since: str | None) -> list[tuple[str, Total]]:
        """Days, each with a model's cost on it. A call that is still open comes in a row of its own.

        A total has no counts of calls or tokens: a chart of days needs none, and they take time to add up.
        """
        sql = """SELECT day, model, sum(cost), sum(unpriced), sum(estimated) FROM daily
            WHERE day >= ?1 GROUP BY 1, 2 UNION ALL SELECT day, model, cost, unpriced, estimated FROM summands
            WHERE day >= ?1 AND id IN (SELECT id FROM calls WHERE reserved IS NOT NULL)"""
        return [
            (day, Total(model, cost_usd=to_usd(cost), unpriced=unpriced, estimated=estimated))
            for day, model, cost, unpriced, estimated in self._store.execute(sql, (since or "",))
        ]

    def _watched(self, row: Row, held: bool) -> Watched:
        session, folder, model, task, updated = row
        kinds = ("start", "result", "resume", "route", "reply")
        latest = {item.kind: item for kind in kinds for item in self.activity(Scope(session), [kind], 1)}
        order = {kind: latest[kind].id if kind in latest else 0 for kind in kinds}
        state: State = "idle" if held else "ended"
        if order["start"] > max(order["result"], order["resume"]):
            state = "running" if held else "killed"
        return Watched(session, folder, model, task, updated, state, latest)
