"""The options that several commands share, and the settings that they lead to."""

from collections.abc import Callable, Mapping
from decimal import Decimal, InvalidOperation
from typing import Any, TypeVar, get_args

import click

from gearshift.errors import UsageError
from gearshift.i18n import _, locale_language, use_language
from gearshift.messages import Effort, Json
from gearshift.settings.load import load_settings
from gearshift.settings.schema import Settings
from gearshift.text import printable

F = TypeVar("F", bound=Callable[..., Any])


def config_option(command: F) -> F:
    """`--config FILE`."""
    return click.option(
        "--config", metavar=_("FILE"), help=_("One more settings file, above the project's.")
    )(command)


def control_options(command: F) -> F:
    """What a task may do and spend."""
    options = [
        click.option(
            "--yes", "-y", is_flag=True, help=_("Answer every question with yes. Deny rules still hold.")
        ),
        click.option(
            "--allow", multiple=True, metavar=_("RULE"), help=_("Allow calls, as in 'shell(pytest *)'.")
        ),
        click.option("--deny", multiple=True, metavar=_("RULE"), help=_("Forbid calls. Deny beats allow.")),
        click.option("--budget", metavar="USD", help=_("A hard cap on each task's spend.")),
        click.option(
            "--max-turns", type=click.IntRange(min=1), metavar="N", help=_("The most turns in a task.")
        ),
        click.option(
            "--effort",
            type=click.Choice(get_args(Effort), case_sensitive=False),
            help=_("How hard models reason."),
        ),
        click.option("--policy", metavar=_("NAME"), help=_("How tasks shift gears: auto, relay or manual.")),
        config_option,
    ]
    for option in reversed(options):
        command = option(command)
    return command


def session_options(command: F) -> F:
    """Which session to open, on which model, and under what policy."""
    options = [
        click.option(
            "--model",
            "-m",
            metavar="HANDLE",
            shell_complete=_complete,
            help=_("The session's gear: a model, family or tier, with an optional @effort."),
        ),
        click.option(
            "--continue", "-c", "latest", is_flag=True, help=_("Continue this folder's latest session.")
        ),
        click.option(
            "--resume", metavar="ID", shell_complete=_complete, help=_("Continue the session with this id.")
        ),
        click.option("--read-only", is_flag=True, help=_("Change no files.")),
        control_options,
    ]
    for option in reversed(options):
        command = option(command)
    return command


def task_options(command: F) -> F:
    """How a task that runs without the terminal ends and reports."""
    timeout = click.option(
        "--timeout",
        type=float,
        callback=_seconds,
        metavar=_("SECONDS"),
        help=_("Stop the task after this long."),
    )
    as_json = click.option("--json", "as_json", is_flag=True, help=_("Print one JSON event a line."))
    return timeout(as_json(command))


def json_option(command: F) -> F:
    """`--json`, for a command that reports."""
    return click.option("--json", "as_json", is_flag=True, help=_("Print JSON."))(command)


def flags_from(options: Mapping[str, Any]) -> Json:
    """The settings that these options give, in the shape of a config file."""
    flags: Json = {key: options[key] for key in ("max_turns", "effort") if options.get(key)}
    if rules := {key: list(options[key]) for key in ("allow", "deny") if options.get(key)}:
        flags["permissions"] = rules
    if options.get("policy"):
        flags["routing"] = {"policy": options["policy"]}
    if options.get("budget") is not None:
        flags["budget"] = {"task_usd": _amount(options["budget"])}
    return flags


def settings_from(options: Mapping[str, Any], *, quiet: bool = False) -> Settings:
    """The settings under these options, with their language in use. Unless `quiet`, warnings are printed."""
    flags = flags_from(options)
    settings = load_settings(config=options.get("config"), flags=flags)
    use_language(settings.language or locale_language(settings.env))
    if settings.warnings and settings.language:  # they were worded before the language was known
        settings = load_settings(config=options.get("config"), flags=flags)
    for warning in () if quiet else settings.warnings:
        click.echo(f"! {printable(warning)}", err=True)
    return settings


def resumed(options: Mapping[str, Any]) -> str | bool:
    """The `resume` argument of a `Session`."""
    if options["resume"] is not None and (options["latest"] or not options["resume"]):
        raise UsageError(_("Give --continue, or --resume with a session's id, but not both."))
    resume: str | bool = options["resume"] or options["latest"]
    return resume


def _complete(context: click.Context, option: click.Parameter, typed: str) -> list[Any]:
    from gearshift.cli.completion import completions

    return completions(str(option.name), typed)


def _seconds(context: click.Context, option: click.Parameter, value: float | None) -> float | None:
    if value is not None and not 0 < value < float("inf"):
        raise UsageError(_("--timeout is {value:g}. Give seconds, as in --timeout 600.").format(value=value))
    return value


def _amount(text: str) -> Decimal:
    try:
        return Decimal(text.strip().removeprefix("$"))
    except InvalidOperation:
        raise UsageError(
            _("--budget is {value!r}. Give dollars, as in --budget 2.50.").format(value=text)
        ) from None
