"""All that the page shows, as JSON. Words and money become text here, and the page only lays them out."""

import time
from collections.abc import Sequence
from datetime import date

from gearshift.dashboard.cards import cards
from gearshift.dashboard.feed import feed
from gearshift.dashboard.projects import ProjectNames
from gearshift.dashboard.reader import KilledTask, SessionSummary, StoreReader
from gearshift.dashboard.selection import Selection
from gearshift.dashboard.session_list import session_list
from gearshift.dashboard.spend import first_day, spend
from gearshift.dashboard.timeline import timeline
from gearshift.i18n import _
from gearshift.messages import Json
from gearshift.metering.ledgers.base import Reports
from gearshift.metering.totals import Grouping, Scope

_CARDS = 6
_TEAM_GROUPINGS: tuple[Grouping, ...] = ("gear", "via", "project", "user")
_KILLED_SHOWN_SECONDS = 3 * 86400  # long enough to be seen after a weekend


def local_view(reader: StoreReader, selection: Selection) -> Json:
    """The page's data for the user's own store."""
    chosen, problem = _chosen_session(reader, selection.session)
    killed = reader.killed_tasks(time.time() - _KILLED_SHOWN_SECONDS, None)
    sessions = _sessions_with_cards(reader, killed, chosen)
    shown = None if problem else chosen or _session_to_follow(sessions)
    task = selection.task if chosen else None
    if chosen and task and task > chosen.task:
        shown, problem = None, _("Session {id} has no task {number}.").format(id=chosen.id, number=task)

    today = date.today()
    totals = reader.spend_totals(first_day(selection.period, today))
    names = ProjectNames([*reader.all_folders(), *(project.key for project in totals["project"])])
    running = {(session.id, session.task) for session in sessions if session.state == "running"}
    lines = []
    if chosen or not problem:
        session = chosen.id if chosen else None
        killed = reader.killed_tasks(0, session) if session else killed
        lines = feed(reader, session, selection.topic, running, killed, names)
    return {
        "empty": not (sessions or reader.latest_calls(Scope(), 1)),
        "chosen": chosen and chosen.id,
        "not_found": problem,
        "sessions": cards(reader, sessions, names),
        "timeline": shown and timeline(reader, shown, task, names),
        "feed": lines,
        "topic": selection.topic,
        "spend": spend(reader.ledger, selection.period, today, totals, names),
        "session_list": session_list(reader, selection, names),
    }


def team_view(ledger: Reports, selection: Selection) -> Json:
    """The page's data for a team. Sessions stay on each member's machine, so it has only spend."""
    today = ledger.today()
    scope = Scope(since=first_day(selection.period, today))
    totals = {by: ledger.totals(scope, by) for by in _TEAM_GROUPINGS}
    names = ProjectNames(project.key for project in totals["project"])
    return {"team": True, "spend": spend(ledger, selection.period, today, totals, names)}


def _chosen_session(reader: StoreReader, prefix: str | None) -> tuple[SessionSummary | None, str | None]:
    """The session that the address names by its id or the start of it, or else why there is none."""
    if not prefix or not prefix.strip():
        return None, None
    start = prefix.strip().lower()
    ids = reader.sessions_starting_with(start)
    if len(ids) > 1 and start not in ids:
        return None, _("Several sessions start with {id}. Give more of the id.").format(id=prefix)
    if sessions := reader.sessions(ids[:1]):
        return sessions[0], None
    return None, _("There is no session {id}. `gearshift sessions --all` lists them.").format(id=prefix)


def _sessions_with_cards(
    reader: StoreReader, killed: Sequence[KilledTask], chosen: SessionSummary | None
) -> list[SessionSummary]:
    """The open sessions, those killed lately, the chosen one, and as many recent ones as fill the row."""
    pinned = {*reader.open_sessions, *([chosen.id] if chosen else [])}
    ids = pinned | {task.session for task in killed} | reader.recent_sessions(_CARDS)
    candidates = sorted(reader.sessions(ids), key=_card_order)
    kept = {session.id for session in candidates if session.id in pinned}
    kept.update([session.id for session in candidates if session.state == "killed"][:_CARDS])
    recent = [session.id for session in candidates if session.id not in kept]
    kept.update(recent[: max(0, _CARDS - len(kept))])
    return [session for session in candidates if session.id in kept]


def _card_order(session: SessionSummary) -> tuple[int, float]:
    """Open sessions, then killed ones, then the rest. Open ones do not trade places at each reply."""
    if session.state in ("running", "idle"):
        return 0, -session.began
    return 1 if session.state == "killed" else 2, -session.last_active


def _session_to_follow(sessions: Sequence[SessionSummary]) -> SessionSummary | None:
    """The running session that began its task last, or else the one that was last at work."""
    running = [session for session in sessions if session.state == "running"]
    if running:
        return max(running, key=lambda session: session.began)
    with_tasks = [session for session in sessions if session.task]
    return max(with_tasks, key=lambda session: session.last_active, default=None)
