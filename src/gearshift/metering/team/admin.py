"""What the owner of the team's database does: make its tables, and set its caps."""

import os
from collections.abc import Mapping
from contextlib import closing
from decimal import Decimal
from pathlib import Path
from typing import Literal

from gearshift.errors import UsageError
from gearshift.i18n import _
from gearshift.metering.ledgers.rows import to_pico
from gearshift.metering.team.address import FORMAT, Address, require_format
from gearshift.metering.team.database import Database
from gearshift.metering.team.outbox import storable

TeamCap = Literal["day", "month", "user_day"]
_MIGRATIONS = ("schema.sql",)  # format N is what the first N build, and a released one is never edited


def set_up(env: Mapping[str, str], zone: str | None = None) -> str:
    """Make or migrate the tables, and return the team's time zone.

    Without `zone`, a new team gets this machine's zone and an existing one keeps its own.
    """
    with closing(Database(Address(env))) as database, database.transaction() as connection:

        def value(sql: str, *values: object) -> object:
            row = connection.execute(sql, values).fetchone()
            return row and row[0]

        def known(name: str) -> object:
            return value("SELECT name FROM pg_timezone_names WHERE lower(name) = lower(%s)", storable(name))

        if (chosen := zone is not None and known(zone)) is None:
            message = _("--zone is {value!r}. Give a time zone as in --zone America/Sao_Paulo.")
            raise UsageError(message.format(value=zone))
        value("SELECT pg_advisory_xact_lock(hashtext('gearshift'))")
        found = 0
        if value("SELECT to_regclass('gearshift.settings')"):
            found = int(str(value("SELECT format FROM gearshift.settings")))
            require_format(max(found, FORMAT))
        elif not value("SELECT to_regnamespace('gearshift')"):
            connection.execute("CREATE SCHEMA gearshift")
        for name in _MIGRATIONS[found:]:
            connection.execute(Path(__file__).with_name(name).read_text("utf-8"))
        if not found:
            first = chosen or known(_local_zone(env)) or "UTC"
            connection.execute("INSERT INTO gearshift.settings (format, zone) VALUES (0, %s)", [first])
        sql = "UPDATE gearshift.settings SET format = %s, zone = coalesce(%s, zone) RETURNING zone"
        return str(value(sql, FORMAT, chosen or None))


def set_caps(env: Mapping[str, str], caps: Mapping[TeamCap, Decimal | None]) -> None:
    """Change these caps, and leave the others as they are. None removes a cap."""
    changes = ", ".join(f"{name}_cap = %s" for name in caps)
    with closing(Database(Address(env))) as database:
        require_format(database.execute("SELECT format FROM gearshift.settings")[0][0])
        database.execute(f"UPDATE gearshift.settings SET {changes}", list(map(to_pico, caps.values())))


def _local_zone(env: Mapping[str, str]) -> str:
    return (env.get("TZ", "").lstrip(":") or os.path.realpath("/etc/localtime")).rpartition("zoneinfo/")[2]
