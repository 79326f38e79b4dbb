"""Spend over a period: by day, gear, model, project and reason, and what caching and routing did to it."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from datetime import date, timedelta
from decimal import Decimal

from gearshift.dashboard.projects import ProjectNames
from gearshift.dashboard.reader import add_up
from gearshift.dashboard.selection import Period
from gearshift.display.tables import total_cost
from gearshift.events import Total
from gearshift.i18n import _, ngettext
from gearshift.messages import Json
from gearshift.metering.ledgers.base import Reports
from gearshift.metering.totals import Grouping, TaskCounts, first_of_last, grand_total
from gearshift.models.gear import split_effort
from gearshift.text import count, dollars

_DAYS = {"today": 1, "week": 7, "month": 30}
_MOST_ROWS = 8
_MOST_USERS = 50
_MOST_DAYS = 62  # a longer period is drawn by month


def first_day(period: Period, today: date) -> str | None:
    """The first day of a period that ends today, or None for all time."""
    return first_of_last(_DAYS[period], today) if period in _DAYS else None


def spend(
    ledger: Reports, period: Period, today: date, totals: Mapping[Grouping, list[Total]], names: ProjectNames
) -> Json:
    """The figures for a period, which agree with those of `gearshift cost`.

    `totals` holds the period's totals by gear, via and project, and for a team also by user.
    """
    since, gears = first_day(period, today), totals["gear"]
    models = add_up((split_effort(total.key)[0], total) for total in gears)
    whole = grand_total(gears)
    return {
        "period": period,
        "calls": whole.calls,
        "total": {"value": total_cost(whole), "notes": _notes(whole)},
        "alone": _alone(whole),
        "cache": _cache(whole),
        "shifts": _shifts(ledger.task_counts(since)),
        "gears": _ranking(gears, _gear_label),
        "models": _ranking(models, _gear_label),
        "projects": _ranking(totals["project"], lambda folder: {"name": names.of(folder)}),
        "vias": _ranking(totals["via"], lambda via: {"via": via}),
        "users": _ranking(totals.get("user", []), lambda user: {"name": user}, _MOST_USERS),
        **_columns(ledger.daily_costs(since), since, today),
    }


def _ranking(
    totals: Sequence[Total], label: Callable[[str], Json], most_rows: int = _MOST_ROWS
) -> list[Json]:
    """A row for each of the costliest totals, labelled from its key. The rest share one row with no key."""
    rows = [({"key": total.key, **label(total.key)}, total) for total in totals]
    if len(totals) > most_rows:
        rest = totals[most_rows - 1 :]
        rows[most_rows - 1 :] = [({"name": _("{count} others").format(count=len(rest))}, grand_total(rest))]
    most = max((total.priced_usd for _row, total in rows), default=Decimal(0))
    return [
        row | {"detail": _detail(total), "cost": total_cost(total), "share": _share(total.priced_usd, most)}
        for row, total in rows
    ]


def _detail(total: Total) -> str:
    calls = ngettext("{count} call", "{count} calls", total.calls).format(count=f"{total.calls:,}")
    cached = _("{share:.0%} cached").format(share=total.cache_hit_rate)
    return f"{calls} · {cached}" if total.prompt else calls


def _gear_label(gear: str) -> Json:
    model, effort = split_effort(gear)
    return {"model": model, "effort": effort}


def _shifts(counts: TaskCounts) -> Json:
    """How often the first gear was not enough, as the policy judged it and as the user did."""
    if not counts.tasks:
        return {"value": "–"}
    shifted = ngettext(
        "{part} of {count} task shifted up", "{part} of {count} tasks shifted up", counts.tasks
    )
    retried = ngettext("{part} was retried ({share})", "{part} were retried ({share})", counts.retried)
    return {
        "value": _percent(counts.shifted / counts.tasks),
        "notes": [
            shifted.format(part=f"{counts.shifted:,}", count=f"{counts.tasks:,}"),
            retried.format(part=f"{counts.retried:,}", share=_percent(counts.retried / counts.tasks)),
        ],
    }


def _percent(share: float) -> str:
    return "<1%" if 0 < share < 0.01 else f"{share:.0%}"


def _notes(whole: Total) -> list[str]:
    calls = ngettext("{count} call", "{count} calls", whole.calls)
    estimated = ngettext("~ includes {count} estimate", "~ includes {count} estimates", whole.estimated)
    unpriced = ngettext("? {count} call of unknown price", "? {count} calls of unknown price", whole.unpriced)
    notes = ((calls, whole.calls), (estimated, whole.estimated), (unpriced, whole.unpriced))
    return [text.format(count=f"{number:,}") for text, number in notes if number]


def _alone(whole: Total) -> Json:
    """The estimate against the session model alone. It covers the calls whose price is known."""
    if whole.alone_usd is None or whole.cost_usd is None:
        return {"value": _("Unknown"), "notes": [_("The comparison needs prices that are not known.")]}
    gap, most = whole.alone_usd - whole.priced_usd, max(whole.alone_usd, whole.priced_usd)
    value = _("~{amount} saved") if gap > 0 else _("~{amount} lost") if gap else _("No difference")
    return {
        "value": value.format(amount=dollars(abs(gap))),
        "tone": "good" if gap > 0 else "bad" if gap else None,
        "bars": [
            {"label": label, "value": mark + dollars(usd), "share": _share(usd, most)}
            for label, mark, usd in (
                (_("Routed"), "~" if whole.estimated else "", whole.priced_usd),
                (_("Alone"), "~", whole.alone_usd),
            )
        ],
        "notes": [_("Calls of unknown price are left out.")] if whole.unpriced else [],
    }


def _cache(whole: Total) -> Json:
    parts = ((_("read"), whole.cache_read), (_("written"), whole.cache_write), (_("uncached"), whole.input))
    return {
        "value": f"{whole.cache_hit_rate:.0%}" if whole.prompt else "–",
        "parts": [{"text": f"{count(n)} {label}", "share": n / max(1, whole.prompt)} for label, n in parts],
    }


def _columns(days: Sequence[tuple[str, Total]], since: str | None, today: date) -> Json:
    """A column for each day or month, also those with no calls, split by model."""
    ends = [today, *(date.fromisoformat(day) for day in {since, *dict(days)} if day)]
    first, length = min(ends), (max(ends) - min(ends)).days + 1
    width = len("YYYY-MM" if length > _MOST_DAYS else "YYYY-MM-DD")
    groups: dict[str, list[Total]] = {(first + timedelta(n)).isoformat()[:width]: [] for n in range(length)}
    split: dict[str, dict[str, Decimal]] = {key: defaultdict(Decimal) for key in groups}
    for day, total in days:
        groups[day[:width]].append(total)
        if total.priced_usd:
            split[day[:width]][split_effort(total.key)[0]] += total.priced_usd
    totals = {key: grand_total(group) for key, group in groups.items()}
    most = max(total.priced_usd for total in totals.values())
    return {
        "columns_title": _("By month") if length > _MOST_DAYS else _("By day"),
        "scale": [dollars(most), dollars(most / 2), dollars(Decimal(0))] if most else [],
        "columns": [
            {
                "key": key,
                "cost": total_cost(total),
                "unpriced": bool(total.unpriced),
                "parts": [
                    {"model": model, "share": _share(usd, most)} for model, usd in sorted(split[key].items())
                ],
            }
            for key, total in totals.items()
        ],
    }


def _share(part: Decimal, whole: Decimal) -> float:
    return round(float(part / whole), 4) if whole else 0.0
