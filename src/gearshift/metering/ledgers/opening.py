"""Chooses the ledger that a process books its calls in."""

import os
import pwd
from collections.abc import Mapping

from gearshift.metering.ledgers.base import Ledger
from gearshift.metering.ledgers.local import LocalLedger
from gearshift.settings.schema import Settings
from gearshift.store.database import Store


def open_ledger(settings: Settings, store: Store) -> Ledger:
    """The ledger for these settings. This does no I/O. Await its `aclose` before closing the store."""
    return LocalLedger(store, user_name(settings.env))


def user_name(env: Mapping[str, str]) -> str:
    """Whose calls these are: `GEARSHIFT_USER`, or else the login name."""
    for variable in ("GEARSHIFT_USER", "LOGNAME", "USER"):
        if name := env.get(variable, "").strip():
            return name
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # a container can run as a user that has no name
        return str(os.getuid())
