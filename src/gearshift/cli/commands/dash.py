"""`gearshift dash`."""

import os
import signal
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress

import click

from gearshift.cli.options import settings_from
from gearshift.i18n import _
from gearshift.metering.ledgers.base import Reports
from gearshift.settings.schema import Paths


@click.command("dash", help=_("Watch all your sessions live, in a browser."))
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=0,
    metavar="N",
    help=_("The port; any free one if not given."),
)
@click.option("--no-open", is_flag=True, help=_("Only print the link."))
@click.option("--team", is_flag=True, help=_("Read the team's ledger, at GEARSHIFT_LEDGER_URL."))
def command(port: int, no_open: bool, team: bool) -> None:
    settings = settings_from({}, quiet=True)
    with ExitStack() as stack:
        ledger = None
        if team:
            from gearshift.metering.team.reports import TeamReports

            ledger = stack.enter_context(closing(TeamReports(settings.env)))
            ledger.today()  # a wrong URL or a missing table is reported here, before a link is printed
        stack.enter_context(
            dashboard_until_interrupted(settings.paths, port, browser=not no_open, team=ledger)
        )


@contextmanager
def dashboard_until_interrupted(
    paths: Paths, port: int = 0, *, browser: bool = True, team: Reports | None = None
) -> Iterator[None]:
    """Serve the dashboard during the block, and after it until Ctrl-C or SIGTERM."""
    from gearshift.dashboard.server import Dashboard

    with Dashboard(paths, port, team=team) as dashboard, suppress(KeyboardInterrupt):
        click.echo(dashboard.url)
        click.echo(
            _("The dashboard is at this link until you press Ctrl-C. Keep the link private."), err=True
        )
        if browser:
            dashboard.open_browser(os.environ)
        yield
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        while True:
            signal.pause()
