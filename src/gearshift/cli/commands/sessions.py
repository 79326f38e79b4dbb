"""`gearshift sessions`."""

import time
from contextlib import closing

import click
from msgspec.structs import asdict

from gearshift.cli.options import json_option, settings_from
from gearshift.display.tables import sessions_table
from gearshift.events import to_json
from gearshift.i18n import _
from gearshift.metering.ledgers.reports import LocalReports
from gearshift.metering.totals import Scope
from gearshift.settings.schema import Settings
from gearshift.store import snapshots
from gearshift.store.database import Store
from gearshift.store.sessions import delete_session, find_session, list_sessions


@click.command("sessions", help=_("List this folder's sessions, or delete some."))
@click.option("--all", "everywhere", is_flag=True, help=_("List the sessions of every folder."))
@click.option(
    "--limit",
    type=click.IntRange(min=1, max=10**9),
    default=50,
    metavar="N",
    help=_("How many to list, newest first."),
)
@click.option(
    "--delete", multiple=True, metavar="ID", help=_("Erase a session. Its cost stays in the ledger.")
)
@json_option
def command(everywhere: bool, limit: int, delete: tuple[str, ...], as_json: bool) -> None:
    settings = settings_from({}, quiet=True)
    with closing(Store(settings.paths.data)) as store:
        if delete:
            _delete(settings, store, delete)
            return
        found = list_sessions(store, None if everywhere else settings.folder, limit)
        rows = [(info, LocalReports(store).total(Scope(info.id))) for info in found]
    if as_json:
        click.echo(
            to_json([asdict(i) | {"cost_usd": t.cost_usd, "unpriced_calls": t.unpriced} for i, t in rows])
        )
    elif rows:
        click.echo(sessions_table(rows, folders=everywhere))
    else:
        click.echo(_("There are no sessions here yet. --all lists those of every folder."))


def _delete(settings: Settings, store: Store, names: tuple[str, ...]) -> None:
    from gearshift.workspace.snapshots.undoing.sweep import sweep

    try:
        for session in dict.fromkeys(find_session(store, name).id for name in names):
            delete_session(store, session)
            click.echo(_("Deleted session {id}.").format(id=session))
    finally:
        # An index holds the files as the latest task saw them, so it goes too, however new it is.
        rows = snapshots.unwanted_tasks(store, cutoff=0)
        sweep(settings, snapshots.snapshots_folder(store), rows, index_cutoff=time.time())
        snapshots.forget_tasks(store, rows)
        store.purge()
