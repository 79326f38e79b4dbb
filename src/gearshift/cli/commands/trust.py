"""`gearshift trust`."""

from contextlib import closing

import click

from gearshift.cli.options import settings_from
from gearshift.errors import SettingsError
from gearshift.i18n import _
from gearshift.settings.load import folders_between, project_file
from gearshift.settings.mcp import servers_file
from gearshift.settings.trust import set_folder_trust, set_trust, trusted_folder
from gearshift.store.database import Store
from gearshift.store.grants import revoke_grants
from gearshift.text import printable, read_text


@click.command("trust", help=_("Trust this folder, and its settings and .mcp.json as they are now."))
@click.option(
    "--revoke", is_flag=True, help=_('Take back the trust, and every answer of "always" given here.')
)
def command(revoke: bool) -> None:
    settings = settings_from({}, quiet=True)
    folders = folders_between(settings.root, settings.folder)
    files = filter(None, (project_file(settings.folder, settings.root), servers_file(folders)))
    set_folder_trust(settings, trusted=not revoke)
    if revoke:
        for file in files:
            set_trust(settings.paths, file, None)
        with closing(Store(settings.paths.data)) as store:
            revoke_grants(store, settings.root)
        click.echo(_("This folder is not trusted, and nothing is always allowed in it."))
        return
    for file in files:
        try:
            text = read_text(file)
        except SettingsError as error:
            click.echo(f"! {printable(str(error))}", err=True)
            continue
        set_trust(settings.paths, file, text)
        click.echo(printable(text.strip()) + "\n")
        click.echo(printable(_("Trusted {path}, shown above, until it changes.").format(path=file)))
    done = _("Trusted the folder {path}. Your MCP servers now start in it, and may run its code.")
    click.echo(printable(done.format(path=trusted_folder(settings))))
