"""`gearshift config`."""

from contextlib import closing
from typing import Any

import click

from gearshift.cli.options import config_option, json_option, settings_from
from gearshift.display.config import config_text, settings_in
from gearshift.events import to_json
from gearshift.i18n import _
from gearshift.store.database import Store
from gearshift.store.grants import grants
from gearshift.text import printable


@click.command("config", help=_("Show each setting with its source."))
@click.argument("section", required=False, metavar=_("[SECTION]"))
@json_option
@config_option
def command(section: str | None, as_json: bool, **options: Any) -> None:
    settings = settings_from(options)
    if as_json:
        click.echo(to_json([row for rows in settings_in(settings, section).values() for row in rows]))
        return
    click.echo(config_text(settings, section))
    if section in (None, "permissions"):
        with closing(Store(settings.paths.data)) as store:
            if rules := grants(store, settings.root):
                title = _("Always allowed in this folder (`gearshift trust --revoke` takes them back):")
                click.echo(printable("\n  ".join([f"\n{title}", *rules])))
    click.echo("\n" + printable(_("Your settings file: {path}").format(path=settings.paths.config_file)))
