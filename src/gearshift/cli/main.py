"""Finds the command, runs it, and turns what it raises into a message and an exit status."""

import errno
import io
import os
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from gearshift import __version__
from gearshift.cli import signals
from gearshift.cli.language import heed_language_setting, language_for
from gearshift.cli.options import session_options
from gearshift.errors import INTERRUPTED, GearshiftError, UsageError
from gearshift.i18n import _
from gearshift.text import printable

_FILES = Path(__file__).with_name("commands").iterdir()
COMMANDS = sorted(file.stem for file in _FILES if file.suffix == ".py" and file.stem != "__init__")
_TASKS = (["run"], ["moa"])


class _Commands(click.Group):
    """Imports a command's module only when that command is wanted, and so after the language is known."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if " " in cmd_name.strip() and not ctx.resilient_parsing:
            raise UsageError(_('To run a task, put run before it: gearshift run "TASK"'))
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"gearshift.cli.commands.{cmd_name}").command
        command.options_metavar = _("[OPTIONS]")
        return command


def dispatch(args: list[str]) -> int:
    """Run a command line and return its exit status."""
    for name in ("stdout", "stderr"):
        if (stream := getattr(sys, name)) is None:  # closed by the caller
            setattr(sys, name, stream := os.fdopen(os.open(os.devnull, os.O_WRONLY), "w"))
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace", encoding="utf-8" if "--json" in args else None)
    try:
        with language_for(args):
            return _run(args)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EPIPE):
            raise
        message = _("Cannot write to {path}: {cause}.")
        with suppress(OSError):
            text = message.format(path=error.filename or "stdout", cause=error.strerror)
            click.echo(f"gearshift: {printable(text)}", err=True)
        return 1
    finally:
        for stream in (sys.stdout, sys.stderr):
            try:
                stream.flush()
            except OSError:  # Python would try again as it exits, and change the exit status
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _run(args: list[str]) -> int:
    if args[:1] in _TASKS:
        signals.raise_on_stop()
    try:
        settings = heed_language_setting()
        if settings and args[:1] in _TASKS:
            from gearshift.providers.warm_up import warm_up_tls

            warm_up_tls(settings)
        status = _group().main(args, prog_name="gearshift", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        return _ended(args, UsageError(error.format_message()))
    except GearshiftError as error:
        click.echo(f"gearshift: {printable(str(error))}", err=True)
        return _ended(args, error)
    except (click.Abort, KeyboardInterrupt):
        return _ended(args, INTERRUPTED)
    except signals.Stopped as stop:
        return _ended(args, stop.exit_status)
    return status or 0


def _group() -> click.Group:
    about = _("A coding agent that routes itself across models. With no command, it opens the terminal.")

    @click.group(
        cls=_Commands,
        help=about,
        options_metavar=_("[OPTIONS]"),
        subcommand_metavar=_("[COMMAND] [ARGS]..."),
        invoke_without_command=True,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    @click.version_option(__version__, message="gearshift %(version)s", help=_("Show the version and exit."))
    @session_options
    @click.pass_context
    def group(context: click.Context, /, **options: Any) -> int | None:
        if context.invoked_subcommand is None:
            from gearshift.cli.interactive import open_terminal

            signals.release()
            return open_terminal(options)
        signals.release()  # the command's module has been imported
        if any(options.values()):
            message = _("Put options after the command, as in: gearshift {command} --OPTION.")
            raise UsageError(message.format(command=context.invoked_subcommand))
        return None

    return group


def _ended(args: list[str], cause: GearshiftError | int) -> int:
    """`--json` promises a result line however a task ends, even one that an error or a signal forestalls."""
    signals.ignore()
    if args[:1] in _TASKS and "--json" in args:
        from gearshift.agent.lifecycle.event_stream import failure
        from gearshift.events import Result, to_json

        result = Result(status="interrupted", exit_status=cause) if isinstance(cause, int) else failure(cause)
        click.echo(to_json(result))
    return cause if isinstance(cause, int) else cause.exit_status
