"""Whether the settings, the store and the programs that Gearshift runs are in order."""

import asyncio
from collections.abc import Iterator
from contextlib import AsyncExitStack, aclosing, closing, suppress
from typing import Literal

from gearshift.agent.tracing.setup import open_tracing
from gearshift.doctor.finding import Finding
from gearshift.doctor.network import check_network
from gearshift.errors import SettingsError, StoreError
from gearshift.i18n import _
from gearshift.settings.schema import Settings
from gearshift.store import logins
from gearshift.store.database import Store
from gearshift.workspace.permissions.rules import check_rules
from gearshift.workspace.process import find_program
from gearshift.workspace.sandbox.sandbox import Sandbox
from gearshift.workspace.sandbox.status import SandboxStatus

_LARGEST_CHECKED = 256 << 20  # a check reads the whole store
_LOCK_SECONDS = 3


def check_setup(settings: Settings) -> list[Finding]:
    """The findings that need no provider. This blocks."""
    return [
        *_settings(settings),
        _store(settings),
        *_logins(settings),
        *_programs(settings),
        _sandbox(settings),
        *check_network(settings.env),
        *_tracing(settings),
    ]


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
        with closing(Store(settings.paths.data, _LOCK_SECONDS)) as store:
            with store.transaction():
                small = store.path.stat().st_size <= _LARGEST_CHECKED
            if small and store.execute("PRAGMA quick_check(1)") != [("ok",)]:
                fix = _("Restore it from a backup, rescue it with sqlite3's .recover, or move it aside.")
                return Finding("store", "broken", _("{path} is damaged").format(path=store.path), fix)
    except StoreError as error:
        return Finding("store", "broken", str(error))
    return Finding("store", "ok", str(store.path))


def _logins(settings: Settings) -> Iterator[Finding]:
    paths = settings.paths
    for name in (*logins.stored_names(paths), *logins.stored_names(paths, servers=True)):
        file = logins.file(paths, name)
        with suppress(OSError):  # the provider's own finding reports a file that cannot be read
            if file.stat().st_mode & 0o077:
                detail = _("{path} is not private to you").format(path=file)
                yield Finding("login", "warning", detail, _("Run `chmod 600` on it."))


def _programs(settings: Settings) -> Iterator[Finding]:
    fixes = {
        "rg": _("Install ripgrep. Without it, search needs git and is slower."),
        "git": _("Install git. Without it, a worker's report leaves out what its commands changed."),
    }
    for name, fix in fixes.items():
        path = find_program(name, settings)
        yield Finding(name, "ok", path) if path else Finding(name, "warning", _("not on PATH"), fix)


def _sandbox(settings: Settings) -> Finding:
    async def check() -> SandboxStatus:
        async with aclosing(Sandbox(settings)) as sandbox:
            return await sandbox.check()

    status = asyncio.run(check())
    if status.state == "unavailable":
        level: Literal["broken", "warning"] = "broken" if settings.sandbox.mode == "required" else "warning"
        return Finding("sandbox", level, status.cause, status.fix)
    return Finding("sandbox", "ok", _("on") if status.state == "on" else _("off"))


def _tracing(settings: Settings) -> Iterator[Finding]:
    warnings: list[str] = []
    if open_tracing(AsyncExitStack(), settings.env, warnings.append):
        yield Finding("tracing", "ok", _("on; the collector is not checked"))
    yield from (Finding("tracing", "warning", warning) for warning in warnings)
