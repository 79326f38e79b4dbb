"""`gearshift cost`."""

import csv
import sys
from collections.abc import Iterable, Sequence
from contextlib import closing
from datetime import date
from decimal import Decimal
from typing import Any, get_args

import click
from msgspec.structs import asdict

from gearshift.cli.options import json_option, settings_from
from gearshift.display.tables import calls_table, cost_table
from gearshift.errors import UsageError
from gearshift.events import Call, Total, to_json
from gearshift.i18n import _
from gearshift.messages import Json
from gearshift.metering.ledger import Grouping, Ledger, Scope, first_of_last, grand_total
from gearshift.store.database import Store
from gearshift.store.sessions import find_session
from gearshift.text import printable

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@click.command("cost", help=_("Show what was spent, from the ledger."))
@click.option("--session", metavar="ID", help=_("Only this session."))
@click.option(
    "--since", metavar=_("DAY"), help=_("From this day on: 2027-01-31, today, or 7d for the last 7 days.")
)
@click.option("--by", type=click.Choice(get_args(Grouping)), default="model", help=_("What to add up by."))
@click.option("--calls", is_flag=True, help=_("List each call, oldest first."))
@json_option
@click.option("--csv", "as_csv", is_flag=True, help=_("Print CSV."))
def command(session: str | None, since: str | None, by: Grouping, **show: bool) -> None:
    if show["as_json"] and show["as_csv"]:
        raise UsageError(_("Give either --json or --csv."))
    with closing(Store(settings_from({}, quiet=True).paths.data)) as store:
        ledger = Ledger(store)
        scope = Scope(session and _session(ledger, session), since=since and _day(since))
        totals = ledger.totals(scope, by)
        if show["as_csv"] and show["calls"]:
            _csv(Call.__struct_fields__, map(asdict, ledger.calls(scope)))
        elif show["as_csv"]:
            _csv([by, *Total.__struct_fields__[1:], "cache_hit_rate"], (_row(total, by) for total in totals))
        elif show["as_json"]:
            _json(totals, by, ledger.calls(scope) if show["calls"] else None)
        elif not totals:
            click.echo(_("No calls are booked here yet."))
        else:
            if show["calls"]:
                click.echo(calls_table(ledger.calls(scope)) + "\n")
            click.echo(cost_table(totals, by))


def _session(ledger: Ledger, name: str) -> str:
    """A deleted session is still in the ledger, under its whole id."""
    return name if ledger.totals(Scope(name), "via") else find_session(ledger.store, name).id


def _day(text: str) -> str:
    word = text.strip().lower()
    days = {"today": "1d", "yesterday": "2d"}.get(word, word).removesuffix("d")
    try:
        if days != word and days.isdecimal() and int(days):
            return first_of_last(int(days))
        return date.fromisoformat(word).isoformat()
    except ValueError:
        raise UsageError(
            _("--since is {value!r}. Give a day as 2027-01-31, today or 7d.").format(value=text)
        ) from None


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
