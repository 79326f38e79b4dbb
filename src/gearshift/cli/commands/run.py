"""`gearshift run`."""

from pathlib import Path
from typing import Any

import click

from gearshift.agent.context.mentions import named_pictures
from gearshift.agent.session import Events, Session
from gearshift.cli.headless import perform
from gearshift.cli.options import resumed, session_options, settings_from, task_options
from gearshift.cli.piped import read_task
from gearshift.errors import UsageError
from gearshift.i18n import _
from gearshift.messages import Json
from gearshift.text import read_text


@click.command(
    "run", help=_("Do one task. Piped input is attached to it; - reads the task itself from there.")
)
@click.argument("words", nargs=-1, metavar=_("TASK"))
@session_options
@task_options
@click.option("--skill", "skills", multiple=True, metavar=_("NAME"), help=_("Load a skill first."))
@click.option("--check", metavar=_("COMMAND"), help=_("A command that must pass for the task to be done."))
@click.option(
    "--cascade",
    is_flag=True,
    help=_("Start in a cheap gear where the check can judge it, and move up if it fails."),
)
@click.option(
    "--output-schema", metavar=_("FILE"), help=_("Answer with only JSON that fits this JSON Schema.")
)
def command(words: tuple[str, ...], output_schema: str | None, **options: Any) -> int:
    settings = settings_from(options, quiet=True)
    schema = None if output_schema is None else _read_schema(settings.folder / output_schema)
    session = Session(options["model"], settings=settings, resume=resumed(options), yes=options["yes"])
    given = read_task(words)
    named = named_pictures(given.task, settings) if given.typed else []

    def start(session: Session) -> Events:
        return session.stream(
            given.task,
            mode="ask" if options["read_only"] else "coder",
            attachment=given.attachment,
            images=[given.picture, *named] if given.picture else named,
            output_schema=schema,
            stop_background=True,
            **{name: options[name] for name in ("skills", "check", "cascade", "timeout")},
        )

    return perform(session, start, as_json=options["as_json"])


def _read_schema(path: Path) -> Json:
    import json

    try:
        schema = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise UsageError(_("{path} is not JSON: {cause}").format(path=path, cause=error)) from None
    if not isinstance(schema, dict):
        raise UsageError(_("{path} is not a JSON Schema. It must hold one object.").format(path=path))
    return schema
