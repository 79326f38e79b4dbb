"""Chooses the ledger that a process books its calls in."""

import os
import pwd
from collections.abc import Mapping
from contextlib import aclosing

from gearshift.metering.ledgers.base import Ledger, Standings
from gearshift.metering.ledgers.local import LocalLedger
from gearshift.settings.schema import Settings
from gearshift.store.database import Store


def open_ledger(settings: Settings, store: Store) -> Ledger:
    """The ledger for these settings. This does no I/O. Await its `aclose` before closing the store."""
    local = LocalLedger(store, user_name(settings.env))
    if not has_team(settings):
        return local
    from gearshift.metering.team.ledger import TeamLedger

    return TeamLedger(local, settings.env)


def has_team(settings: Settings) -> bool:
    """Whether calls are also booked in a team's ledger."""
    return bool(settings.env.get("GEARSHIFT_LEDGER_URL", "").strip())


async def catch_up_with_team(settings: Settings, store: Store) -> Standings:
    """Send the team's database the rows that this machine owes it, and return where its caps stand."""
    from gearshift.metering.team.ledger import TeamLedger

    async with aclosing(TeamLedger(LocalLedger(store, user_name(settings.env)), settings.env)) as ledger:
        return await ledger.catch_up()


def user_name(env: Mapping[str, str]) -> str:
    """Whose calls these are: `GEARSHIFT_USER`, or else the login name."""
    for variable in ("GEARSHIFT_USER", "LOGNAME", "USER"):
        if name := env.get(variable, "").strip():
            return name
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # a container can run as a user that has no name
        return str(os.getuid())
