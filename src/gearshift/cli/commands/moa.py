"""`gearshift moa`."""

from typing import Any

import click

from gearshift.agent.session import Session
from gearshift.cli.headless import perform
from gearshift.cli.options import control_options, settings_from, task_options
from gearshift.cli.piped import task_and_attachment
from gearshift.i18n import _


@click.command("moa", help=_("Put one prompt to a panel of models, and merge their answers."))
@click.argument("words", nargs=-1, metavar="PROMPT")
@click.option(
    "--model", "-m", "members", multiple=True, metavar="HANDLE", help=_("A member of the panel. Repeat it.")
)
@control_options
@task_options
def command(words: tuple[str, ...], members: tuple[str, ...], **options: Any) -> int:
    session = Session(settings=settings_from(options, quiet=True), yes=options["yes"])
    prompt, attachment = task_and_attachment(words)
    return perform(
        session,
        lambda session: session.panel(prompt, members, attachment=attachment, timeout=options["timeout"]),
        as_json=options["as_json"],
    )
