"""`gearshift doctor`."""

import asyncio
from collections.abc import Iterator, Mapping
from contextlib import AsyncExitStack, aclosing, closing
from typing import Any

import click

from gearshift.agent.tracing.setup import open_tracing
from gearshift.cli.options import config_option, json_option, settings_from
from gearshift.display.tables import table
from gearshift.errors import SettingsError, StoreError
from gearshift.events import to_json
from gearshift.i18n import N_, _
from gearshift.models.health import Finding, Health
from gearshift.providers.client import Providers
from gearshift.settings.schema import Settings
from gearshift.store.database import Store
from gearshift.workspace.permissions.rules import check_rules
from gearshift.workspace.process import find_program

Report = dict[str, list[Finding]]
_TITLES = {"providers": N_("Providers"), "models": N_("Models"), "setup": N_("Set-up")}
_PARTS = {"settings": N_("settings"), "store": N_("store"), "tracing": N_("tracing")}
_MARKS = {"ok": "✓", "warning": "!", "broken": "✗", "off": "-"}
_LARGEST_CHECKED = 256 << 20  # a check reads the whole store
_LOCK_MILLISECONDS = 3000


@click.command("doctor", help=_("Check providers, settings and the store. It spends no tokens."))
@click.argument("provider", required=False, metavar=_("[PROVIDER]"))
@json_option
@config_option
def command(provider: str | None, as_json: bool, **options: Any) -> int:
    report = _examine(options, provider)
    broken = sum(finding.status == "broken" for findings in report.values() for finding in findings)
    click.echo(to_json({"ok": not broken, **report}) if as_json else _text(report))
    return int(broken > 0)


def _examine(options: Mapping[str, Any], only: str | None) -> Report:
    try:
        return asyncio.run(_findings(settings_from(options, quiet=True), only))
    except SettingsError as error:
        return {"providers": [], "models": [], "setup": [Finding("settings", "broken", str(error))]}


async def _findings(settings: Settings, only: str | None) -> Report:
    async with aclosing(Providers(settings)) as providers:
        health = Health(providers, settings)
        if only is not None:
            return {"providers": await health.providers(only), "models": [], "setup": []}
        probed, store = await asyncio.gather(health.providers(), asyncio.to_thread(_store, settings))
        setup = [*_settings(settings), store, *_programs(settings), *_tracing(settings)]
        return {"providers": probed, "models": await health.models(), "setup": setup}


def _settings(settings: Settings) -> Iterator[Finding]:
    try:
        check_rules(settings)
    except SettingsError as error:
        yield Finding("settings", "broken", str(error))
    else:
        sources = dict.fromkeys(part for source in settings.sources.values() for part in source.split(", "))
        yield Finding("settings", "ok", ", ".join(sources) or _("all at their defaults"))
    yield from (Finding("settings", "warning", warning) for warning in settings.warnings)


def _store(settings: Settings) -> Finding:
    try:
        with closing(Store(settings.paths.data)) as store:
            store.execute(f"PRAGMA busy_timeout = {_LOCK_MILLISECONDS}")
            with store.transaction():
                small = store.path.stat().st_size <= _LARGEST_CHECKED
            if small and store.execute("PRAGMA quick_check(1)") != [("ok",)]:
                fix = _("Restore it from a backup, rescue it with sqlite3's .recover, or move it aside.")
                return Finding("store", "broken", _("{path} is damaged").format(path=store.path), fix)
    except StoreError as error:
        return Finding("store", "broken", str(error))
    return Finding("store", "ok", str(store.path))


def _programs(settings: Settings) -> Iterator[Finding]:
    fixes = {
        "rg": _("Install ripgrep. Without it, search needs git and is slower."),
        "git": _("Install git. Without it, a worker's report leaves out what its commands changed."),
    }
    for name, fix in fixes.items():
        path = find_program(name, settings)
        yield Finding(name, "ok", path) if path else Finding(name, "warning", _("not on PATH"), fix)


def _tracing(settings: Settings) -> Iterator[Finding]:
    warnings: list[str] = []
    if open_tracing(AsyncExitStack(), settings.env, warnings.append):
        yield Finding("tracing", "ok", _("on; the collector is not checked"))
    yield from (Finding("tracing", "warning", warning) for warning in warnings)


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
