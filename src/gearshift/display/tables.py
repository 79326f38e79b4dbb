"""Aligned tables of costs, calls, caps and sessions."""

import time
from collections.abc import Iterable, Sequence

from gearshift.events import Call, Total
from gearshift.i18n import N_, _, ngettext
from gearshift.metering.ledgers.base import CAPS, Standings
from gearshift.metering.totals import grand_total
from gearshift.store.sessions import SessionInfo
from gearshift.text import count, dollars, printable

_GROUPINGS = {
    "model": N_("model"),
    "gear": N_("gear"),
    "day": N_("day"),
    "project": N_("project"),
    "user": N_("user"),
}
_USAGE = (N_("input"), N_("cache_read"), N_("cache_write"), N_("output"), N_("cost"))


def table(rows: Iterable[Sequence[str]], right: range = range(0)) -> str:
    """Rows in columns, with those in `right` aligned to the right."""
    cells = [[printable(cell).replace("\n", " ") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = (
        "  ".join(
            cell.rjust(widths[n]) if n in right else cell.ljust(widths[n]) for n, cell in enumerate(row)
        )
        for row in cells
    )
    return "\n".join(line.rstrip() for line in lines)


def total_cost(total: Total) -> str:
    """A total in dollars: `~` marks estimates in it, and `+?` calls of unknown price."""
    if total.cost_usd is None:
        return dollars(None)
    before, after = "~" if total.estimated else "", "+?" if total.unpriced else ""
    return f"{before}{dollars(total.priced_usd)}{after}"


def call_cost(call: Call) -> str:
    """A call in dollars: `~` marks an estimate."""
    cost = dollars(call.cost_usd)
    return f"~{cost}" if call.estimated and call.cost_usd is not None else cost


def cost_table(totals: Sequence[Total], by: str = "model") -> str:
    """Spend under each key, the cache hit rate, and the estimate against the session model alone."""
    whole = grand_total(totals)
    rows = [[_(_GROUPINGS.get(by, by)), _("calls"), *map(_, _USAGE)]]
    for total in [*totals, whole] if len(totals) > 1 else totals:
        counts = map(count, (total.input, total.cache_read, total.cache_write, total.output))
        rows.append([total.key, str(total.calls), *counts, total_cost(total)])
    notes = [_("Cache hit rate: {rate:.0%}.").format(rate=whole.cache_hit_rate)]
    if whole.alone_usd is not None and not whole.unpriced and whole.alone_usd != whole.priced_usd:
        gap = whole.alone_usd - whole.priced_usd
        note = (
            _("Estimate on the session model alone: {alone}, so routing saved {gap}.")
            if gap > 0
            else _("Estimate on the session model alone: {alone}, so routing lost {gap}.")
        )
        notes.append(note.format(alone=dollars(whole.alone_usd), gap=dollars(abs(gap))))
    if whole.estimated:
        note = ngettext("~ {count} call is estimated.", "~ {count} calls are estimated.", whole.estimated)
        notes.append(note.format(count=whole.estimated))
    if whole.unpriced:
        note = ngettext(
            "{count} call has no known price; set one under [models].",
            "{count} calls have no known price; set one under [models].",
            whole.unpriced,
        )
        notes.append(note.format(count=whole.unpriced))
    return "\n".join([table(rows, range(1, 7)), *notes])


def calls_table(calls: Iterable[Call]) -> str:
    """One row for each call."""
    rows = [
        [_("time"), _("session"), _("agent"), _("model"), _("effort"), "via", _("outcome"), *map(_, _USAGE)]
    ]
    for call in calls:
        counts = map(str, (call.input, call.cache_read, call.cache_write, call.output))
        route = [call.model, call.effort or "-", call.via]
        rows.append(
            [moment(call.time), call.session, call.agent, *route, call.outcome, *counts, call_cost(call)]
        )
    return table(rows, range(7, 12))


def caps_table(standings: Standings) -> str:
    """One row for each cap, with what is spent and reserved under it."""
    rows = [[_("budget"), _("cap"), _("spent"), _("reserved")]]
    for key, cap in CAPS.items():
        if standing := standings.get(key):
            rows.append([_(cap.label), *map(dollars, (standing.cap, standing.spent, standing.reserved))])
    return table(rows, range(1, 4))


def sessions_table(sessions: Iterable[tuple[SessionInfo, Total]], *, folders: bool = False) -> str:
    """One row for each session, with what it spent."""
    rows = [["id", _("updated"), _("tasks"), _("cost"), _("model"), _("folder"), _("title")]]
    for info, total in sessions:
        head = [info.id, moment(info.updated), str(info.tasks), total_cost(total), info.model]
        rows.append([*head, info.folder, info.title])
    if not folders:
        rows = [[*head, title] for *head, _folder, title in rows]
    return table(rows, range(2, 4))


def moment(seconds: float) -> str:
    """A time as people read it, in their zone."""
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))
