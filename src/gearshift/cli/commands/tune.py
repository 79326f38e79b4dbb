"""`gearshift tune`."""

import asyncio
import os
from math import inf, isnan
from typing import TYPE_CHECKING, Any

import click

from gearshift.cli import signals
from gearshift.cli.options import config_option, json_option, settings_from
from gearshift.errors import INTERRUPTED, UsageError
from gearshift.events import to_json
from gearshift.i18n import _
from gearshift.settings.schema import Settings
from gearshift.text import printable

if TYPE_CHECKING:
    from gearshift.tune.plan import TunePlan
    from gearshift.tune.report import TuneReport

_COUNT = click.IntRange(min=1)
_SECONDS = click.FloatRange(min=0, max=inf, min_open=True, max_open=True)


@click.command("tune", help=_("Measure gears on this repository's own commits, with its tests as the judge."))
@click.option(
    "--check",
    required=True,
    metavar=_("COMMAND"),
    help=_("The command that runs the tests. {tests} stands for a commit's own."),
)
@click.option(
    "--gear",
    "gears",
    multiple=True,
    metavar=_("GEAR"),
    help=_("A gear to measure. Repeat it; the others are compared with the first."),
)
@click.option(
    "--budget", metavar="USD", help=_("A hard cap on the whole run. Required, except for a dry run.")
)
@click.option("--dry-run", is_flag=True, help=_("Find the tasks and quote the cost. No model is called."))
@click.option("--tasks", type=_COUNT, default=40, metavar="N", help=_("How many tasks to look for (40)."))
@click.option("--jobs", type=click.IntRange(1, 64), metavar="N", help=_("How many trials run at a time."))
@click.option("--tests", "globs", multiple=True, metavar="GLOB", help=_("Which files are tests."))
@click.option("--setup", metavar=_("COMMAND"), help=_("Install dependencies in each copy, with the network."))
@click.option("--share", multiple=True, metavar=_("PATH"), help=_("An untracked path that each copy needs."))
@click.option(
    "--check-timeout", type=_SECONDS, default=300, metavar=_("SECONDS"), help=_("The check's time (300).")
)
@click.option(
    "--timeout", type=_SECONDS, default=3600, metavar=_("SECONDS"), help=_("A trial's time (3600).")
)
@click.option("--max-turns", type=_COUNT, metavar="N", help=_("The most turns in a trial."))
@click.option("--write-briefs", is_flag=True, help=_("Have the top gear rewrite short commit messages."))
@click.option("--fresh", is_flag=True, help=_("First forget this repository's stored tasks and trials."))
@click.option("--save", is_flag=True, help=_("Make the recommendation this repository's first gear."))
@json_option
@config_option
def command(as_json: bool, **options: Any) -> int:
    from gearshift.display.tune import report_text

    settings = settings_from(options | {"budget": None})
    caught: list[int] = []
    try:
        report = asyncio.run(_tune(settings, _plan(options), caught))
    except asyncio.CancelledError:
        return 128 + caught[0]
    click.echo(to_json(report.as_json()) if as_json else report_text(report))
    if options["save"]:
        click.echo(printable(_save(report, settings)), err=True)
    if report.stopped is None:
        return 0
    click.echo(f"gearshift: {printable(str(report.stopped))}", err=True)
    return 128 + caught[0] if report.stopped.exit_status == INTERRUPTED else report.stopped.exit_status


def _plan(options: dict[str, Any]) -> "TunePlan":
    from gearshift.tune.plan import Judge, TunePlan

    if not options["check"].strip():
        raise UsageError(
            _('--check is empty. Give the command that runs the tests, as in --check "pytest -q".')
        )
    if options["budget"] is None and not options["dry_run"]:
        raise UsageError(
            _("Give --budget USD, the most that this run may cost. --dry-run quotes it for free.")
        )
    if isnan(options["timeout"] + options["check_timeout"]):
        raise UsageError(_("Give a time limit in seconds, as in --timeout 600."))
    if options["fresh"] and options["dry_run"]:
        raise UsageError(_("--fresh forgets trials that were paid for, so a dry run does not take it."))
    globs = tuple(glob.removeprefix("./") + "**" * glob.endswith("/") for glob in options["globs"])
    return TunePlan(
        judge=Judge(options["check"], options["setup"], globs, options["share"], options["check_timeout"]),
        gears=options["gears"],
        tasks=options["tasks"],
        budget=None if options["dry_run"] else settings_from(options, quiet=True).budget.task_usd,
        jobs=options["jobs"] or min(4, os.cpu_count() or 1),
        seconds=options["timeout"],
        write_briefs=options["write_briefs"],
        fresh=options["fresh"],
    )


async def _tune(settings: Settings, plan: "TunePlan", caught: list[int]) -> "TuneReport":
    """Run until the end or the first signal, which is added to `caught`."""
    from gearshift.display.tune_progress import showing_progress
    from gearshift.tune.tuning import tune

    loop = asyncio.get_running_loop()

    def stop(number: int) -> None:
        signals.ignore()
        caught.append(number)
        loop.call_soon_threadsafe(running.cancel)

    with showing_progress() as emit:
        running = asyncio.create_task(tune(settings, plan, emit))
        signals.on_stop(stop)
        try:
            return await running
        finally:
            signals.ignore()


def _save(report: "TuneReport", settings: Settings) -> str:
    """Save the recommendation, and say what came of it."""
    if report.recommended is None:
        return _("Nothing was saved, because no gear is recommended.")
    if report.save() is None:
        return _("Nothing was saved, because the recommendation changes settings. Put them in config.toml.")
    saved = _("{gear} is now this repository's first gear.").format(gear=report.recommended.gear)
    if settings.model or "first" in settings.gears:
        saved += " " + _("Your settings name another gear to start in, and they come first.")
    return saved
