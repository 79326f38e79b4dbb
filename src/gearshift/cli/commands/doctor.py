"""`gearshift doctor`."""

import asyncio
import platform
from collections.abc import Iterator
from typing import Any

import click

from gearshift import __version__
from gearshift.cli.options import config_option, json_option, settings_from
from gearshift.display.tables import table
from gearshift.doctor.examine import examine, unusable_settings
from gearshift.doctor.finding import Finding, Report
from gearshift.errors import SettingsError
from gearshift.events import to_json
from gearshift.i18n import N_, _

_TITLES = {
    "providers": N_("Providers"),
    "models": N_("Models"),
    "setup": N_("Set-up"),
    "live": N_("Live calls"),
}
_PARTS = {"settings": N_("settings"), "store": N_("store"), "tracing": N_("tracing")}
_MARKS = {"ok": "✓", "warning": "!", "broken": "✗", "off": "-"}


@click.command("doctor", help=_("Check providers, settings and the store. It spends nothing without --live."))
@click.argument("provider", required=False, metavar=_("[PROVIDER]"))
@click.option(
    "--live",
    is_flag=True,
    help=_("Also make a tiny call with a tool on each provider, and report for a bug."),
)
@json_option
@config_option
def command(provider: str | None, live: bool, as_json: bool, **options: Any) -> int:
    try:
        report = asyncio.run(examine(settings_from(options, quiet=True), provider, live=live))
    except SettingsError as error:
        report = unusable_settings(error, live=live)
    broken = any(finding.status == "broken" for findings in report.values() for finding in findings)
    if as_json:
        click.echo(to_json({"ok": not broken, **({"versions": _versions()} if live else {}), **report}))
    else:
        click.echo(f"{_versions()}\n\n{_text(report)}" if live else _text(report))
    return int(broken)


def _versions() -> str:
    system = f"{platform.system()} {platform.machine()}"
    return f"Gearshift {__version__}, Python {platform.python_version()}, {system}"


def _text(report: Report) -> str:
    sections = []
    for title, findings in report.items():
        ordered = sorted(findings, key=lambda finding: finding.status == "off")
        if rows := [row for finding in ordered for row in _rows(finding)]:
            sections.append(f"{_(_TITLES[title])}\n{table(rows)}")
    return "\n\n".join(sections)


def _rows(finding: Finding) -> Iterator[tuple[str, str]]:
    name = _(_PARTS[finding.name]) if finding.name in _PARTS else finding.name
    head = f"  {_MARKS[finding.status]} {name}"
    if finding.status == "off":
        yield head, f"{finding.detail}: {finding.fix}"
        return
    yield head, finding.detail
    credential = finding.credential and _("credential from {source}").format(source=finding.credential)
    if origin := "; ".join(filter(None, (finding.endpoint, credential))):
        yield "", origin
    if finding.fix:
        yield "", f"→ {finding.fix}"
