"""A card for each session: its state, route, context and spend."""

import time
from collections.abc import Sequence
from decimal import Decimal

from gearshift.dashboard.overview import Overview, Watched
from gearshift.dashboard.words import STATES, STATUSES, short_name
from gearshift.display.tables import total_cost
from gearshift.events import Total
from gearshift.i18n import _
from gearshift.messages import Json
from gearshift.metering.ledger import Scope, day_of
from gearshift.text import count, dollars


def cards(overview: Overview, sessions: Sequence[Watched]) -> list[Json]:
    """The cards of these sessions."""
    today = overview.ledger.total(Scope(since=day_of(time.time())))
    return [_card(overview, session, today) for session in sessions]


def _card(overview: Overview, session: Watched, today: Total) -> Json:
    start, result = session.latest.get("start"), session.latest.get("result")
    caps = start.data["budget"] if start else {}
    finished = result and result.task == session.task and result.data["status"]
    meters = [
        _context(session),
        _money(_("This task"), overview.ledger.total(Scope(session.id, session.task)), caps.get("task_usd")),
        _money(_("This session"), overview.ledger.total(Scope(session.id)), caps.get("session_usd")),
    ]
    if "day_usd" in caps:
        meters.append(_money(_("All of today"), today, caps["day_usd"]))
    task = _("Task {number}").format(number=session.task) if session.task else _("No task yet")
    return {
        "id": session.id,
        "name": short_name(session.folder),
        "folder": session.folder,
        "state": session.state,
        "state_text": _(STATES[session.state]),
        "task": f"{task}: {_(STATUSES[finished])}" if finished else task,
        "troubled": finished in ("failed", "refused", "limit"),
        "time": max([session.updated, *(item.time for item in session.latest.values())]),
        "model": session.model,
        "route": _route(overview, session),
        "meters": meters,
    }


def _route(overview: Overview, session: Watched) -> Json:
    """The task's latest route. A call counts as well as an announcement: a delegate makes only the call."""
    routes = [(0.0, session.model, "session")]
    routes += [
        (item.time, item.data["model"], item.data.get("via", "session"))
        for item in map(session.latest.get, ("start", "route"))
        if item and item.task == session.task
    ]
    routes += [
        (row.call.time, row.call.requested, row.call.via)
        for row in overview.calls(Scope(session.id, session.task), 1)
    ]
    _time, model, via = max(routes)
    return {"model": model, "via": via}


def _context(session: Watched) -> Json:
    reply = session.latest.get("reply")
    if not reply:
        return _meter(_("Context"), "–")
    tokens, window = reply.data["context"], reply.data["window"]
    if not window:
        return _meter(_("Context"), count(tokens))
    return _meter(_("Context"), count(tokens), count(window), tokens / window)


def _money(label: str, spent: Total, cap: Decimal | int | None) -> Json:
    if cap is None:
        return _meter(label, total_cost(spent))
    return _meter(
        label, total_cost(spent), dollars(Decimal(cap)), float(spent.priced_usd / cap) if cap else 1
    )


def _meter(label: str, value: str, limit: str | None = None, share: float | None = None) -> Json:
    limit = limit and _("of {limit}").format(limit=limit)
    return {"label": label, "value": value, "limit": limit, "share": share}
