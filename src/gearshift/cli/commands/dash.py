"""`gearshift dash`."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import click

from gearshift.cli.options import settings_from
from gearshift.i18n import _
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
def command(port: int, no_open: bool) -> None:
    with dashboard_until_interrupted(settings_from({}, quiet=True).paths, port, browser=not no_open):
        pass


@contextmanager
def dashboard_until_interrupted(paths: Paths, port: int = 0, *, browser: bool = True) -> Iterator[None]:
    """Serve the dashboard during the block, and after it until Ctrl-C or SIGTERM."""
    from gearshift.dashboard.server import Dashboard

    with Dashboard(paths, port) as dashboard, suppress(KeyboardInterrupt):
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
