"""The connection to the team's database. PostgreSQL's errors are translated here and nowhere else."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from gearshift.errors import SettingsError, StoreError
from gearshift.i18n import _
from gearshift.metering.team.address import Address, malformed, require_format, unreachable
from gearshift.store.database import Row
from gearshift.text import one_line, printable

try:
    import psycopg
    from psycopg.conninfo import conninfo_to_dict
except ImportError:
    raise SettingsError(
        _("GEARSHIFT_LEDGER_URL is set, but psycopg is missing. Reinstall from the clone as '.[team]'.")
    ) from None

# The URL can override these. Without them, a server that has vanished would be waited for for minutes.
_DEFAULTS = {
    "application_name": "gearshift",
    "connect_timeout": "5",
    "keepalives_idle": "20",
    "keepalives_interval": "5",
    "tcp_user_timeout": "15000",
}
_MISSING = (psycopg.errors.InvalidSchemaName, psycopg.errors.UndefinedTable, psycopg.errors.UndefinedFunction)


class Database:
    """One connection, made on first use and again after a failure. Every method blocks."""

    def __init__(self, address: Address) -> None:
        try:
            given = conninfo_to_dict(address.url)
        except (psycopg.Error, UnicodeError):  # its message would quote the URL
            raise malformed() from None
        self._options: dict[str, Any] = {**_DEFAULTS, **given, "client_encoding": "UTF8"}
        self._connection: psycopg.Connection[Row] | None = None

    def execute(self, sql: str, values: Sequence[object] | None = None) -> list[Row]:
        """Run a statement that is safe to repeat, and return its rows.

        It is repeated once if the server has closed the connection since it was last used.
        """
        with self._explained():
            if self._connection and not self._connection.closed:
                try:
                    return _rows(self._connection.execute(sql, values))
                except psycopg.OperationalError:
                    if not self._connection.broken:
                        raise
            return _rows(self._connect().execute(sql, values))

    def iterate(self, sql: str, values: Sequence[object]) -> Iterator[Row]:
        """The rows of a query, a batch at a time."""
        with self.transaction() as connection, connection.cursor("rows") as cursor:
            cursor.itersize = 2000
            yield from cursor.execute(sql, values)

    @contextmanager
    def transaction(self) -> Iterator["psycopg.Connection[Row]"]:
        """A connection whose statements are all committed, or none."""
        with self._explained():
            connection = self._connect()
            with connection.transaction():
                yield connection

    def close(self) -> None:
        """Close the connection, if there is one."""
        if self._connection:
            self._connection.close()

    def _connect(self) -> "psycopg.Connection[Row]":
        if self._connection is None or self._connection.closed:
            self._connection = psycopg.connect(autocommit=True, prepare_threshold=None, **self._options)
            # Under a stricter default, an exchange would not see what the one before it reserved.
            self._connection.execute("SET default_transaction_isolation = 'read committed'")
        return self._connection

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except _MISSING:
            require_format(0)
        except psycopg.Error as error:
            cause = (error.diag.message_primary or str(error)).partition("\n")[0]
            if password := self._options.get("password"):
                cause = cause.replace(password, "***")
            cause = printable(one_line(cause, 300)).rstrip(".")
            if isinstance(error, psycopg.OperationalError):
                raise unreachable(cause) from None
            message = _("The team's database refused: {cause}.")
            if isinstance(error, psycopg.errors.InsufficientPrivilege):
                message = _("The team's database refused: {cause}. Ask its owner to grant your role that.")
            raise StoreError(message.format(cause=cause)) from None


def _rows(cursor: "psycopg.Cursor[Row]") -> list[Row]:
    return cursor.fetchall() if cursor.rownumber is not None else []
