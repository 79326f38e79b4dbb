"""Where the team's database is. The URL is a credential, and no message quotes it."""

import hashlib
import re
from collections.abc import Mapping

from gearshift.errors import SettingsError, StoreError
from gearshift.i18n import _

FORMAT = 1
"""The format of the team's tables that this version reads and writes."""
_URL = re.compile(r"postgres(?:ql)?://(?:[^@/]*@)?(?P<place>[^@?]*)(?:\?(?P<query>.*))?")


class UnreachableError(StoreError):
    """The team's database gave no answer, and may give one later."""


class Address:
    """The database that `GEARSHIFT_LEDGER_URL` names.

    `key` tells one database from another in the user's store, and stays the same when a password changes.
    """

    def __init__(self, env: Mapping[str, str]) -> None:
        self.url = env.get("GEARSHIFT_LEDGER_URL", "").strip()
        if not self.url:
            raise SettingsError(
                _("GEARSHIFT_LEDGER_URL is not set. Set it to the URL of the team's PostgreSQL database.")
            )
        # With an unescaped @ or / in the password, part of it would be read, and shown, as the host.
        if not (parts := _URL.fullmatch(self.url)):
            raise malformed()
        in_query = re.findall(r"(?:^|&)((?:host|hostaddr|port|dbname|service)=[^&]*)", parts["query"] or "")
        place = " ".join([parts["place"], *sorted(in_query)])
        self.key = hashlib.sha256(place.encode(errors="replace")).hexdigest()[:16]


def malformed() -> SettingsError:
    """The error for a URL that cannot be read."""
    return SettingsError(
        _(
            "GEARSHIFT_LEDGER_URL cannot be read. Write it as postgresql://USER:PASSWORD@HOST/DATABASE, "
            "with any @, /, % or space in the password percent-encoded."
        )
    )


def unreachable(cause: str) -> UnreachableError:
    """The error for a database that gave no answer."""
    message = _("The team's ledger cannot be reached: {cause}. Check the database and GEARSHIFT_LEDGER_URL.")
    return UnreachableError(message.format(cause=cause))


def require_format(found: int) -> None:
    """Raise unless this version can use tables of this format."""
    if found > FORMAT:
        raise StoreError(_("The team's ledger was set up by a newer Gearshift. Upgrade Gearshift."))
    if found < FORMAT:
        raise StoreError(_("The team's ledger is not set up for this version. Run: gearshift team init"))
