"""A card for each session: its state, route, context and spend."""

import time
from collections.abc import Sequence
from decimal import Decimal

from gearshift.dashboard.projects import ProjectNames
from gearshift.dashboard.reader import SessionSummary, StoreReader
from gearshift.dashboard.words import STATES, task_ending
from gearshift.display.tables import total_cost
from gearshift.events import Total
from gearshift.i18n import _
from gearshift.messages import Json
from gearshift.metering.totals import Scope, day_of
from gearshift.text import count, dollars

_WARN_AT = 0.8


def cards(reader: StoreReader, sessions: Sequence[SessionSummary], names: ProjectNames) -> list[Json]:
    """The cards of these sessions."""
    today = reader.ledger.total(Scope(since=day_of(time.time())))
    return [_card(reader, session, today) | {"name": names.of(session.folder)} for session in sessions]


def _card(reader: StoreReader, session: SessionSummary, today: Total) -> Json:
    start, result = session.latest.get("start"), session.latest.get("result")
    caps = start.data["budget"] if start else {}
    meters = [
        _context(session),
        _money(_("This task"), reader.ledger.total(Scope(session.id, session.task)), caps.get("task_usd")),
        _money(_("This session"), reader.ledger.total(Scope(session.id)), caps.get("session_usd")),
    ]
    if "day_usd" in caps:
        meters.append(_money(_("All of today"), today, caps["day_usd"]))
    task = _("Task {number}").format(number=session.task) if session.task else _("No task yet")
    troubled = False
    if result and result.task == session.task:
        task = task_ending(result.task, result.data)
        troubled = result.data["status"] in ("failed", "refused", "limit")
    return {
        "id": session.id,
        "folder": session.folder,
        "state": session.state,
        "state_text": _(STATES[session.state]),
        "task": task,
        "troubled": troubled,
        "time": session.last_active,
        "model": session.model,
        "effort": session.effort,
        "route": _route(reader, session),
        "meters": meters,
    }


def _route(reader: StoreReader, session: SessionSummary) -> Json:
    """The task's latest route, from its events or its last call. A delegate has a call but no event."""
    routes = [(0.0, session.model, session.effort, "session")]
    for item in map(session.latest.get, ("start", "route")):
        if item and item.task == session.task:
            data = item.data
            routes.append((item.time, data["model"], data.get("effort"), data.get("via", "session")))
    for row in reader.latest_calls(Scope(session.id, session.task), 1):
        routes.append((row.call.time, row.call.requested, row.call.effort, row.call.via))
    _time, model, effort, via = max(routes, key=lambda route: route[0])
    return {"model": model, "effort": effort, "via": via}


def _context(session: SessionSummary) -> Json:
    reply = session.latest.get("reply")
    tokens, window = (reply.data["context"], reply.data["window"]) if reply else (None, None)
    meter = {"label": _("Context"), "value": count(tokens) if tokens else "–"}
    if not (tokens and window):
        return meter
    return meter | _gauge(count(window), tokens / window, _("{share:.0%} of the context window is used"))


def _money(label: str, spent: Total, cap: Decimal | int | None) -> Json:
    meter = {"label": label, "value": total_cost(spent)}
    if cap is None:
        return meter
    share = float(spent.priced_usd / cap) if cap else 1
    return meter | _gauge(dollars(Decimal(cap)), share, _("{share:.0%} of this budget is spent"))


def _gauge(limit: str, share: float, warning: str) -> Json:
    """The fields of a meter that has a limit. Near the limit it also has a warning in words."""
    return {
        "limit": _("of {limit}").format(limit=limit),
        "share": share,
        "warning": warning.format(share=share) if share >= _WARN_AT else None,
    }
