"""Spend over a period: by model, day and project, with the cache hit rate and what routing saved or lost."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date, timedelta
from decimal import Decimal
from typing import Literal

from msgspec.structs import replace

from gearshift.dashboard.overview import Overview
from gearshift.dashboard.words import short_name
from gearshift.display.tables import total_cost
from gearshift.events import Total
from gearshift.i18n import _, ngettext
from gearshift.messages import Json
from gearshift.metering.ledger import Scope, first_of_last, grand_total
from gearshift.text import count, dollars

Period = Literal["today", "week", "month", "all"]
_DAYS = {"today": 1, "week": 7, "month": 30}
_MOST_ROWS = 8
_MOST_DAYS = 62  # a longer period is drawn by month


def spend(overview: Overview, period: Period) -> Json:
    """The figures for a period that ends today. They are the ledger's, so `gearshift cost` agrees."""
    today = date.today()
    since = first_of_last(_DAYS[period]) if period in _DAYS else None
    models = overview.ledger.totals(Scope(since=since), "model")
    projects = overview.ledger.totals(Scope(since=since), "project")
    whole = grand_total(models)
    return {
        "period": period,
        "calls": whole.calls,
        "total": {"value": total_cost(whole), "notes": _notes(whole)},
        "alone": _alone(whole),
        "cache": _cache(whole),
        "models": _rows(models),
        "projects": _named(_rows(projects)),
        **_columns(overview, since, today),
    }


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
        "value": _hit_rate(whole),
        "parts": [{"text": f"{count(n)} {label}", "share": n / max(1, whole.prompt)} for label, n in parts],
    }


def _hit_rate(total: Total) -> str:
    return f"{total.cache_hit_rate:.0%}" if total.prompt else "–"


def _rows(totals: Sequence[Total]) -> list[Json]:
    """The dearest totals, and the rest as one row, which has a name and no key."""
    shown, rest = list(totals), totals[_MOST_ROWS - 1 :]
    if len(rest) > 1:
        shown[_MOST_ROWS - 1 :] = [replace(grand_total(rest), key="")]
    most = max((total.priced_usd for total in shown), default=Decimal(0))
    return [
        {
            "key": total.key,
            "name": None if total.key else _("{count} others").format(count=len(rest)),
            "calls": f"{total.calls:,}",
            "cache": _hit_rate(total),
            "cost": total_cost(total),
            "share": _share(total.priced_usd, most),
        }
        for total in shown
    ]


def _named(projects: list[Json]) -> list[Json]:
    """Projects under their folders' names, or under their whole paths where two names are the same."""
    names = [row["name"] or short_name(row["key"]) for row in projects]
    return [
        row | {"name": name if names.count(name) == 1 else row["key"]}
        for row, name in zip(projects, names, strict=True)
    ]


def _columns(overview: Overview, since: str | None, today: date) -> Json:
    """A column for each day or month, also those with no calls, split by model."""
    days = overview.daily_costs(since)
    ends = [today, *(date.fromisoformat(day) for day in {since, *dict(days)} if day)]
    first, length = min(ends), (max(ends) - min(ends)).days + 1
    width = len("YYYY-MM" if length > _MOST_DAYS else "YYYY-MM-DD")
    groups: dict[str, list[Total]] = {(first + timedelta(n)).isoformat()[:width]: [] for n in range(length)}
    split: dict[str, dict[str, Decimal]] = {key: defaultdict(Decimal) for key in groups}
    for day, total in days:
        groups[day[:width]].append(total)
        if total.priced_usd:
            split[day[:width]][total.key] += total.priced_usd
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
