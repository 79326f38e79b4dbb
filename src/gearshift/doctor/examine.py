"""Runs the checks, and puts their findings in one report."""

import asyncio
from pathlib import Path

from gearshift.agent.runtime import Runtime
from gearshift.doctor.finding import Finding, Report
from gearshift.doctor.live import check_live
from gearshift.doctor.mcp import check_mcp_servers
from gearshift.doctor.models import check_models
from gearshift.doctor.privacy import anonymous
from gearshift.doctor.providers import check_provider, check_providers
from gearshift.doctor.setup import check_setup
from gearshift.doctor.team import check_team
from gearshift.errors import SettingsError, StoreError
from gearshift.settings.schema import Settings


async def examine(settings: Settings, only: str | None = None, *, live: bool = False) -> Report:
    """Check everything, or `only` one provider. `PROVIDER:model` also names the model of a live call.

    A `live` report is meant for a bug, so it leaves out whatever would identify its user.
    """
    async with Runtime(settings) as runtime:
        providers, registry = runtime.providers, runtime.registry
        name, _colon, model = (only or "").partition(":")
        report: Report = {"providers": [], "models": [], "setup": []}
        if only is None:
            checks = check_providers(registry), asyncio.to_thread(check_setup, settings)
            report["providers"], report["setup"] = await asyncio.gather(*checks)
            report["setup"] += await check_team(runtime, private=live)
            report["setup"] += await check_mcp_servers(settings, providers.secrets())
            broken = [finding.name for finding in report["providers"] if finding.status == "broken"]
            report["models"] = await check_models(registry, broken)
        else:
            report["providers"] = [await check_provider(registry, name)]
        if not live:
            return report
        examined = [providers.all[finding.name] for finding in report["providers"]]
        try:
            callable_ = list(filter(providers.configured, examined))
            report["live"] = await check_live(runtime, callable_, only if model else None)
        except StoreError as error:  # a call that cannot be booked is not made
            report["live"] = [Finding("store", "broken", str(error))]
        report["providers"] = [finding for finding in report["providers"] if finding.status != "off"]
        return anonymous(report, settings, providers)


def unusable_settings(error: SettingsError, *, live: bool) -> Report:
    """The report when the settings cannot be read, so that nothing else can be checked."""
    detail = str(error).replace(f"{Path.home()}/", "~/") if live else str(error)
    return {"providers": [], "models": [], "setup": [Finding("settings", "broken", detail)]}
