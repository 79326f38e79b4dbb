"""`gearshift run`."""

from typing import Any

import click

from gearshift.agent.session import Events, Session
from gearshift.cli.headless import perform
from gearshift.cli.options import resumed, session_options, settings_from, task_options
from gearshift.cli.piped import task_and_attachment
from gearshift.i18n import _


@click.command(
    "run", help=_("Do one task. Piped input is attached to it; - reads the task itself from there.")
)
@click.argument("words", nargs=-1, metavar=_("TASK"))
@session_options
@task_options
@click.option("--skill", "skills", multiple=True, metavar=_("NAME"), help=_("Load a skill first."))
@click.option("--check", metavar=_("COMMAND"), help=_("A command that must pass for the task to be done."))
@click.option(
    "--cascade", is_flag=True, help=_("Start on the cheapest tier, and move up while the check fails.")
)
def command(words: tuple[str, ...], **options: Any) -> int:
    settings = settings_from(options, quiet=True)
    session = Session(options["model"], settings=settings, resume=resumed(options), yes=options["yes"])
    task, attachment = task_and_attachment(words)

    def start(session: Session) -> Events:
        chosen = {name: options[name] for name in ("skills", "check", "cascade", "timeout")}
        if task.startswith("/"):  # `/NAME` loads a skill, as it does in the terminal
            name = task.split(maxsplit=1)[0][1:].lower()
            chosen["skills"] += tuple(skill.name for skill in session.skills() if skill.name.lower() == name)
        return session.stream(
            task, mode="ask" if options["read_only"] else "coder", attachment=attachment, **chosen
        )

    return perform(session, start, as_json=options["as_json"])
