"""`gearshift trust`."""

from contextlib import closing

import click

from gearshift.cli.options import settings_from
from gearshift.i18n import _
from gearshift.settings.load import project_file
from gearshift.settings.trust import set_trust
from gearshift.store.database import Store
from gearshift.store.grants import revoke_grants
from gearshift.text import printable, read_text


@click.command("trust", help=_("Trust this folder's .gearshift/config.toml, as it is now."))
@click.option(
    "--revoke", is_flag=True, help=_('Take back the trust, and every answer of "always" given here.')
)
def command(revoke: bool) -> None:
    settings = settings_from({}, quiet=True)
    file = project_file(settings.folder, settings.root)
    if revoke:
        if file:
            set_trust(settings.paths, file, None)
        with closing(Store(settings.paths.data)) as store:
            revoke_grants(store, settings.root)
        click.echo(_("This folder is not trusted, and nothing is always allowed in it."))
    elif file:
        text = read_text(file)
        set_trust(settings.paths, file, text)
        click.echo(printable(text.strip()) + "\n")
        click.echo(printable(_("Trusted {path}, shown above, until it changes.").format(path=file)))
    else:
        click.echo(_("This folder has no .gearshift/config.toml, so there is nothing to trust."))
