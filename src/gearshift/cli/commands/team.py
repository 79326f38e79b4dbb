"""`gearshift team`."""

import asyncio
from contextlib import closing
from decimal import Decimal, InvalidOperation
from typing import TYPE_CHECKING

import click

from gearshift.cli.options import json_option, settings_from
from gearshift.display.tables import caps_table
from gearshift.errors import UsageError
from gearshift.events import to_json
from gearshift.i18n import _
from gearshift.metering.opening import catch_up_with_team
from gearshift.settings.schema import Settings
from gearshift.store.database import Store

if TYPE_CHECKING:
    from gearshift.metering.ledgers.base import Standings
    from gearshift.metering.team.admin import TeamCap

_LARGEST_CAP = 10**9


@click.group("team", help=_("Set up the team's ledger, and its caps."), subcommand_metavar=_("COMMAND"))
def command() -> None:
    pass


@command.command(
    "init",
    options_metavar=_("[OPTIONS]"),
    help=_("Make or migrate the tables in the database at GEARSHIFT_LEDGER_URL."),
)
@click.option(
    "--zone", metavar=_("ZONE"), help=_("The time zone of the team's days. By default, this machine's.")
)
def init(zone: str | None) -> None:
    settings = settings_from({}, quiet=True)
    from gearshift.metering.team.admin import set_up

    zone = set_up(settings.env, zone)
    _standings(settings)
    click.echo(_("The team's ledger is ready. Its days begin at midnight in {zone}.").format(zone=zone))


@command.command(
    "cap",
    options_metavar=_("[OPTIONS]"),
    help=_("Show the team's hard caps, or change them. Give off to remove one."),
)
@click.option("--day", metavar="USD", help=_("What the whole team may spend in a day."))
@click.option("--month", metavar="USD", help=_("What the whole team may spend in a calendar month."))
@click.option("--user-day", metavar="USD", help=_("What each user may spend in a day."))
@json_option
def cap(day: str | None, month: str | None, user_day: str | None, as_json: bool) -> None:
    settings = settings_from({}, quiet=True)
    given: dict[TeamCap, str | None] = {"day": day, "month": month, "user_day": user_day}
    if changes := {name: _amount(name, text) for name, text in given.items() if text is not None}:
        from gearshift.metering.team.admin import set_caps

        set_caps(settings.env, changes)
    standings = _standings(settings)
    if as_json:
        click.echo(to_json(standings))
    else:
        click.echo(caps_table(standings) if standings else _("The team has no cap."))


def _standings(settings: Settings) -> "Standings":
    with closing(Store(settings.paths.data)) as store:
        return asyncio.run(catch_up_with_team(settings, store))


def _amount(name: str, text: str) -> Decimal | None:
    if text.strip().lower() == "off":
        return None
    try:
        if 0 <= (usd := Decimal(text.strip().removeprefix("$"))) <= _LARGEST_CAP:
            return usd
    except InvalidOperation:
        pass
    message = _("{option} is {value!r}. Give dollars, as in {option} 250, or off.")
    raise UsageError(message.format(option=f"--{name.replace('_', '-')}", value=text))
