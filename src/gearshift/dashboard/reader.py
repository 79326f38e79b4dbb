"""The dashboard's queries on the local store. None reads a title, a message, a tool's output or a file."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from gearshift.events import LEAD, Call, Total
from gearshift.messages import Effort, Json, Via
from gearshift.metering.ledgers.reports import LocalReports
from gearshift.metering.ledgers.rows import CALL_COLUMNS, GEAR, SUM_COLUMNS, SUMS, to_call, to_total, to_usd
from gearshift.metering.totals import Grouping, Scope, grand_total
from gearshift.store.database import Store

SessionState = Literal["running", "idle", "ended", "killed", "deleted"]
SessionOrder = Literal["cost", "newest"]
_IN_LIST = "IN (SELECT value FROM json_each(?))"
_SEARCHED_CALLS = 50_000  # `via` has no index, so a search of the whole ledger by it stops after this many
_decode = msgspec.json.Decoder(Json, float_hook=Decimal).decode


class Activity(Struct, frozen=True):
    """A row of the activity log. `kind` is the event's JSON `type`, and `data` is its metadata."""

    id: int
    session: str
    task: int
    time: float
    kind: str
    data: Json


class LedgerRow(Struct, frozen=True):
    """A call with its id in the ledger. One that is still `open` holds an estimate."""

    id: int
    open: bool
    call: Call


class SessionSummary(Struct, frozen=True):
    """A session's present state. `latest` holds its newest activity of each kind that a card shows."""

    id: str
    folder: str
    model: str
    effort: Effort | None
    task: int
    began: float
    """When its latest task began."""
    last_active: float
    state: SessionState
    latest: dict[str, Activity]


class SessionCost(Struct, frozen=True):
    """What a session spent. A deleted session has only its `folder` and `spent`, which the ledger keeps."""

    id: str
    folder: str
    model: str | None
    effort: Effort | None
    updated: float | None
    spent: Total


class KilledTask(Struct, frozen=True):
    """A task whose process died. `time` is its last sign of life."""

    session: str
    task: int
    time: float


class StoreReader:
    """Reads what all of the user's processes are doing.

    `open_sessions` names the sessions that a living process holds. `last_seen_open` says when the dashboard
    last saw each session held.
    """

    def __init__(
        self, store: Store, open_sessions: Collection[str], last_seen_open: Mapping[str, float]
    ) -> None:
        self.ledger = LocalReports(store)
        self.open_sessions = open_sessions
        self._last_seen_open = last_seen_open
        self._store = store

    def sessions(self, ids: Collection[str]) -> list[SessionSummary]:
        """The sessions with these ids, in no order. One that was deleted is described from the ledger."""
        summaries = (self._stored_session(session) or self._deleted_session(session) for session in ids)
        return [summary for summary in summaries if summary]

    def recent_sessions(self, most: int) -> set[str]:
        """The ids of the sessions that last began a task, and of those that last ended one."""
        began = "SELECT id FROM sessions WHERE tasks ORDER BY updated DESC LIMIT ?1"
        ended = "SELECT session FROM activity WHERE kind = 'result' ORDER BY id DESC LIMIT ?1"
        rows = self._store.execute(f"SELECT * FROM ({began}) UNION SELECT * FROM ({ended})", (most,))
        return {session for (session,) in rows}

    def sessions_starting_with(self, prefix: str) -> list[str]:
        """The ids that start so, deleted sessions included. It stops at two, which shows an ambiguity."""
        sql = """SELECT id FROM sessions WHERE id >= ?1 AND id < ?2
            UNION SELECT session FROM calls WHERE session >= ?1 AND session < ?2 ORDER BY 1 LIMIT 2"""
        return [session for (session,) in self._store.execute(sql, (prefix, prefix + "\U0010ffff"))]

    def session_costs(
        self, since: str | None, project: str | None, search: str, order: SessionOrder, rows: range
    ) -> tuple[list[SessionCost], int]:
        """These `rows` of the sessions that were at work since a day, and how many there are in all.

        `search` matches the start of an id, or any part of a folder or a model.
        """
        first = "cost DESC" if order == "cost" else "ifnull(updated, strftime('%s', day) + 0) DESC"
        sql = f"""WITH parts AS (
                SELECT session, day, project, calls, cost, unpriced, estimated FROM task_totals
                UNION ALL SELECT session, day, project, 1, ifnull(cost, 0), cost IS NULL, estimated
                FROM calls INDEXED BY open_calls WHERE reserved IS NOT NULL
                UNION ALL SELECT id, date(updated, 'unixepoch', 'localtime'), NULL, 0, 0, 0, 0
                FROM sessions WHERE tasks AND NOT EXISTS (SELECT 1 FROM task_totals WHERE session = id)
            ), spent AS (
                SELECT session, max(day) AS day, max(project) AS project, sum(calls) AS calls,
                    sum(cost) AS cost, sum(unpriced) AS unpriced, sum(estimated) AS estimated
                FROM parts WHERE day >= ?1 AND (?2 IS NULL OR project = ?2) GROUP BY session
            )
            SELECT count(*) OVER (), session, ifnull(folder, project) AS place, model, effort, updated,
                calls, cost, unpriced, estimated
            FROM spent LEFT JOIN sessions ON id = session
            WHERE instr(session, lower(?3)) = 1 OR instr(lower(place), lower(?3))
                OR instr(lower(model), lower(?3))
            ORDER BY {first}, unpriced DESC, session LIMIT ?4 OFFSET ?5"""
        found = self._store.execute(sql, (since or "", project, search, len(rows), rows.start))
        costs = []
        for _count, session, folder, model, effort, updated, calls, cost, unpriced, estimated in found:
            spent = Total(session, calls, cost_usd=to_usd(cost), unpriced=unpriced, estimated=estimated)
            costs.append(SessionCost(session, folder, model, effort, updated, spent))
        return costs, found[0][0] if found else 0

    def spend_totals(self, since: str | None) -> dict[Grouping, list[Total]]:
        """The totals by gear, via and project since a day. One pass over the days serves all three."""
        columns = f"project, model, effort, via, {SUM_COLUMNS}"
        sql = f"""SELECT {GEAR}, via, project, {SUMS} FROM (
                SELECT {columns} FROM daily WHERE day >= ?1
                UNION ALL SELECT {columns} FROM summands
                WHERE day >= ?1 AND id IN (SELECT id FROM calls WHERE reserved IS NOT NULL)
            ) GROUP BY project, model, effort, via"""
        parts = [(row, to_total(row[2:])) for row in self._store.execute(sql, (since or "",))]
        groupings: tuple[Grouping, ...] = ("gear", "via", "project")
        return {by: add_up((row[n], total) for row, total in parts) for n, by in enumerate(groupings)}

    def killed_tasks(self, since: float, session: str | None) -> list[KilledTask]:
        """The tasks that died in one session, or else in any that was at work since a time. Newest first."""
        sessions = "?1" if session else "SELECT id FROM sessions WHERE updated >= ?1"
        sql = f"""SELECT session, task, max(iif(kind = 'start', id, 0)) AS start FROM activity
            WHERE session IN ({sessions}) AND kind IN ('start', 'result')
            GROUP BY session, task HAVING start > max(iif(kind = 'result', id, 0))"""
        killed = []
        for session_id, task, start in self._store.execute(sql, (session or since,)):
            [latest] = self.activity(Scope(session_id), ["start", "resume"], 1)
            if latest.id != start:
                killed.append(KilledTask(session_id, task, self._last_write(session_id, task)))
            elif session_id not in self.open_sessions:
                last_sign = max(self._last_write(session_id, task), self._last_seen_open.get(session_id, 0))
                killed.append(KilledTask(session_id, task, last_sign))
        return sorted(killed, key=lambda task: task.time, reverse=True)

    def all_folders(self) -> list[str]:
        """Every folder that has a session."""
        return [folder for (folder,) in self._store.execute("SELECT DISTINCT folder FROM sessions")]

    def folders(self, sessions: Collection[str]) -> dict[str, str]:
        """The folder of each of these sessions. For a deleted one it is the project that the ledger names."""
        sql = """SELECT value, ifnull((SELECT folder FROM sessions WHERE sessions.id = value),
            (SELECT project FROM calls WHERE session = value)) FROM json_each(?)"""
        rows = self._store.execute(sql, (_as_list(sessions),))
        return {session: folder for session, folder in rows if folder is not None}

    def activity(self, scope: Scope, kinds: Collection[str], most: int) -> list[Activity]:
        """The latest activity of these kinds in a session, a task or the whole store, newest first."""
        where, values = scope.where()
        latest = f"SELECT id FROM activity WHERE {where} AND kind {_IN_LIST} ORDER BY id DESC LIMIT ?"
        sql = f"""SELECT id, session, task, time, kind, data FROM activity
            WHERE id IN ({latest}) ORDER BY id DESC"""
        rows = self._store.execute(sql, (*values, _as_list(kinds), most))
        return [Activity(row[0], row[1], row[2], row[3], row[4], _decode(row[5])) for row in rows]

    def latest_calls(self, scope: Scope, most: int, vias: Collection[Via] = ()) -> list[LedgerRow]:
        """The latest calls, newest first. With `vias`, only those that were made for these reasons."""
        where, values = scope.where()
        if vias:
            where, values = f"{where} AND via {_IN_LIST}", [*values, _as_list(vias)]
        if vias and not scope.session:
            where += f" AND id > (SELECT max(id) FROM calls) - {_SEARCHED_CALLS}"
        order = "task DESC, id DESC" if scope.session else "id DESC"  # the same order, as each index has it
        return self._calls(f"{where} ORDER BY {order} LIMIT ?", (*values, most))

    def costliest_calls(self, scope: Scope, most: int) -> list[LedgerRow]:
        """The `most` costliest calls, and also the costliest of each gear and `via`."""
        where, values = scope.where()
        overall = f"SELECT id FROM calls WHERE {where} ORDER BY cost DESC LIMIT ?"
        of_each = f"SELECT id, max(ifnull(cost, 0)) FROM calls WHERE {where} GROUP BY model, effort, via"
        return self._calls(
            f"id IN ({overall}) OR id IN (SELECT id FROM ({of_each}))", (*values, most, *values)
        )

    def effort_before(self, item: Activity) -> Effort | None:
        """The effort of the call that a retry or a refusal is about. Those events name only its model."""
        sql = """SELECT effort FROM calls WHERE session = ? AND task = ? AND time <= ? AND agent = ?
            AND ? IN (model, requested) ORDER BY id DESC LIMIT 1"""
        values = (item.session, item.task, item.time, item.data.get("agent", LEAD), item.data["model"])
        rows = self._store.execute(sql, values)
        return rows[0][0] if rows else None

    def _calls(self, condition: str, values: Sequence[object]) -> list[LedgerRow]:
        sql = f"SELECT id, reserved IS NOT NULL, {CALL_COLUMNS} FROM calls WHERE {condition}"
        return [LedgerRow(row[0], bool(row[1]), to_call(row[2:])) for row in self._store.execute(sql, values)]

    def _last_write(self, session: str, task: int) -> float:
        """When a task last wrote to the activity log or the ledger."""
        sql = """SELECT max(time) FROM (
            SELECT time FROM activity WHERE session = ?1 AND task = ?2 AND kind != 'resume'
            UNION ALL SELECT time + seconds FROM calls WHERE session = ?1 AND task = ?2)"""
        moment: float = self._store.execute(sql, (session, task))[0][0]
        return moment

    def _stored_session(self, session: str) -> SessionSummary | None:
        sql = "SELECT folder, model, effort, tasks, updated FROM sessions WHERE id = ?"
        rows = self._store.execute(sql, (session,))
        if not rows:
            return None
        folder, model, effort, task, updated = rows[0]
        kinds = ("start", "result", "resume", "route", "reply")
        latest = {item.kind: item for kind in kinds for item in self.activity(Scope(session), [kind], 1)}
        order = {kind: latest[kind].id if kind in latest else 0 for kind in kinds}
        is_open = session in self.open_sessions
        state: SessionState = "idle" if is_open else "ended"
        if order["start"] > max(order["result"], order["resume"]):
            state = "running" if is_open else "killed"
        began = latest["start"].time if "start" in latest else updated
        last_active = max([updated, *(item.time for item in latest.values())])
        return SessionSummary(session, folder, model, effort, task, began, last_active, state, latest)

    def _deleted_session(self, session: str) -> SessionSummary | None:
        rows = self.latest_calls(Scope(session), 1)
        if not rows:
            return None
        call, folder = rows[0].call, self.folders([session])[session]
        return SessionSummary(session, folder, "", None, call.task, call.time, call.time, "deleted", {})


def add_up(keyed: Iterable[tuple[str, Total]]) -> list[Total]:
    """One total for each key, costliest first."""
    groups = defaultdict(list)
    for key, total in keyed:
        groups[key].append(total)
    totals = [replace(grand_total(group), key=key) for key, group in groups.items()]
    return sorted(totals, key=lambda total: (-total.priced_usd, total.key))


def _as_list(items: Collection[str]) -> str:
    return msgspec.json.encode(list(items)).decode()
