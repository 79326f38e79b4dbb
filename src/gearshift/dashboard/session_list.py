"""The list of all sessions, which can be searched, sorted and narrowed to a project."""

from datetime import date

from gearshift.dashboard.projects import ProjectNames
from gearshift.dashboard.reader import SessionCost, StoreReader
from gearshift.dashboard.selection import Selection
from gearshift.dashboard.spend import first_day
from gearshift.display.tables import total_cost
from gearshift.i18n import _
from gearshift.messages import Json

_PAGE_SIZE = 10


def session_list(reader: StoreReader, selection: Selection, names: ProjectNames) -> Json:
    """One page of the list. It covers the period chosen for spend, but a search covers all time."""
    search = selection.search.strip()
    period = "all" if search else selection.period
    rows = range((selection.page - 1) * _PAGE_SIZE, selection.page * _PAGE_SIZE)
    since = first_day(period, date.today())
    sessions, matches = reader.session_costs(since, selection.project, search, selection.order, rows)
    position = _("{first} to {last} of {count}").format(
        first=f"{rows.start + 1:,}", last=f"{rows.start + len(sessions):,}", count=f"{matches:,}"
    )
    return {
        "period": period,
        "order": selection.order,
        "project": selection.project and {"folder": selection.project, "name": names.of(selection.project)},
        "page": selection.page,
        "more": matches > rows.stop,
        "position": position if sessions else None,
        "rows": [_row(session, names) for session in sessions],
    }


def _row(session: SessionCost, names: ProjectNames) -> Json:
    return {
        "id": session.id,
        "name": names.of(session.folder),
        "folder": session.folder,
        "model": session.model,
        "effort": session.effort,
        "time": session.updated,
        "calls": f"{session.spent.calls:,}",
        "cost": total_cost(session.spent),
    }
