"""`gearshift dash`."""

import signal
from contextlib import suppress

import click

from gearshift.cli.options import settings_from
from gearshift.i18n import _


@click.command("dash", help=_("Watch all your sessions live, in a browser."))
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=0,
    metavar="N",
    help=_("The port; any free one if not given."),
)
@click.option("--no-open", is_flag=True, help=_("Only print the link."))
def command(port: int, no_open: bool) -> None:
    from gearshift.dashboard.server import Dashboard

    settings = settings_from({}, quiet=True)
    with Dashboard(settings.paths, port) as dashboard, suppress(KeyboardInterrupt):
        click.echo(dashboard.url)
        click.echo(
            _("The dashboard is at this link until you press Ctrl-C. Keep the link private."), err=True
        )
        if not no_open:
            dashboard.open_browser(settings.env)
        while True:
            signal.pause()
