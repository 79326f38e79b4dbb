"""`gearshift cost`."""

import asyncio
import csv
import sys
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing, suppress
from datetime import date
from decimal import Decimal
from typing import Any, get_args

import click
from msgspec.structs import asdict

from gearshift.cli.options import json_option, settings_from
from gearshift.display.tables import calls_table, cost_table
from gearshift.errors import StoreError, UsageError
from gearshift.events import Call, Total, to_json
from gearshift.i18n import _
from gearshift.messages import Json
from gearshift.metering.ledgers.base import Reports
from gearshift.metering.ledgers.reports import LocalReports
from gearshift.metering.opening import catch_up_with_team
from gearshift.metering.totals import Grouping, Scope, first_of_last, grand_total
from gearshift.settings.schema import Settings
from gearshift.store.database import Store
from gearshift.store.sessions import find_session
from gearshift.text import printable

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
# Newer columns come last, so that the others keep their places in people's spreadsheets.
_NEWER_FIELDS = ("effort", "agent", "status", "fault")
_CALL_FIELDS = sorted(Call.__struct_fields__, key=lambda name: name in _NEWER_FIELDS)


@click.command("cost", help=_("Show what was spent, from the ledger."))
@click.option("--session", metavar="ID", help=_("Only this session."))
@click.option(
    "--since",
    metavar=_("DAY"),
    help=_("From this day on: 2027-01-31, today, month, or 7d for the last 7 days."),
)
@click.option("--by", type=click.Choice(get_args(Grouping)), default="model", help=_("What to add up by."))
@click.option("--calls", is_flag=True, help=_("List each call, oldest first."))
@click.option("--team", is_flag=True, help=_("Read the team's ledger, at GEARSHIFT_LEDGER_URL."))
@json_option
@click.option("--csv", "as_csv", is_flag=True, help=_("Print CSV."))
def command(session: str | None, since: str | None, by: Grouping, team: bool, **show: bool) -> None:
    if show["as_json"] and show["as_csv"]:
        raise UsageError(_("Give either --json or --csv."))
    settings = settings_from({}, quiet=True)
    with ExitStack() as stack:
        store = stack.enter_context(closing(Store(settings.paths.data)))
        reports = _team_reports(stack, settings, store) if team else LocalReports(store)
        if session and not reports.totals(Scope(session), "via"):
            session = find_session(store, session).id  # a deleted session is known only by its whole id
        scope = Scope(session or None, since=_day(since, reports.today()) if since else None)
        totals = reports.totals(scope, by)
        if show["as_csv"] and show["calls"]:
            _csv(_CALL_FIELDS, map(asdict, reports.calls(scope)))
        elif show["as_csv"]:
            _csv([by, *Total.__struct_fields__[1:], "cache_hit_rate"], (_row(total, by) for total in totals))
        elif show["as_json"]:
            _json(totals, by, reports.calls(scope) if show["calls"] else None)
        elif not totals:
            click.echo(_("No calls are booked here yet."))
        else:
            if show["calls"]:
                click.echo(calls_table(reports.calls(scope)) + "\n")
            click.echo(cost_table(totals, by))


def _team_reports(stack: ExitStack, settings: Settings, store: Store) -> Reports:
    """The team's ledger, once it has been sent any rows that this machine still owes it."""
    from gearshift.metering.team.reports import TeamReports

    reports = stack.enter_context(closing(TeamReports(settings.env)))
    reports.today()  # this fails at once if the database is down or not set up
    with suppress(StoreError):  # a role that may only read owes nothing
        asyncio.run(catch_up_with_team(settings, store))
    return reports


def _day(text: str, today: date) -> str:
    word = text.strip().lower()
    if word == "month":
        return today.replace(day=1).isoformat()
    days = {"today": "1d", "yesterday": "2d"}.get(word, word).removesuffix("d")
    try:
        if days != word and days.isdecimal() and int(days):
            return first_of_last(int(days), today)
        return date.fromisoformat(word).isoformat()
    except ValueError:
        message = _("--since is {value!r}. Give a day as 2027-01-31, today, month or 7d.")
        raise UsageError(message.format(value=text)) from None


def _row(total: Total, by: str) -> Json:
    fields = asdict(total) | {"cache_hit_rate": round(total.cache_hit_rate, 4)}
    return {by: fields.pop("key")} | fields


def _json(totals: Sequence[Total], by: str, calls: Iterable[Call] | None) -> None:
    whole = grand_total(totals)
    report = {
        "total_usd": whole.cost_usd,
        "unpriced_calls": whole.unpriced,
        "cache_hit_rate": round(whole.cache_hit_rate, 4),
        "session_model_alone_usd": whole.alone_usd,
        "totals": [_row(total, by) for total in totals],
    }
    if calls is None:
        click.echo(to_json(report))
        return
    sys.stdout.write(to_json(report)[:-1] + ',"calls":[')  # streamed, so that memory stays flat
    sys.stdout.writelines(("," if n else "") + to_json(call) for n, call in enumerate(calls))
    sys.stdout.write("]}\n")


def _csv(columns: Sequence[str], rows: Iterable[Json]) -> None:
    writer = csv.writer(sys.stdout)
    writer.writerow(columns)
    writer.writerows([_cell(row[column]) for column in columns] for row in rows)


def _cell(value: Any) -> Any:
    """A value that a spreadsheet will read as data, and never as a formula."""
    if isinstance(value, str):
        text = printable(value)
        return f"'{text}" if value.lstrip().startswith(_FORMULA_STARTS) else text
    return f"{value:f}" if isinstance(value, Decimal) else value
