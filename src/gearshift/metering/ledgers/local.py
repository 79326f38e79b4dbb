"""The ledger in the user's own store."""

import os
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from decimal import Decimal

from gearshift.errors import StoreError
from gearshift.events import Call
from gearshift.metering.ledgers.base import Claim, Reservation, Standing, Standings
from gearshift.metering.ledgers.rows import CALL_COLUMNS, RESULT_COLUMNS, head_of, result_of, to_pico, to_usd
from gearshift.metering.totals import Scope, day_of
from gearshift.store.database import Store
from gearshift.store.locks import SessionLock, forget, is_open
from gearshift.store.sessions import folder_name

_LEASE_PREFIX = "ledger-"


def _marks(columns: str) -> str:
    return ", ".join("?" for _name in columns.split(","))


_OPENED = f"{CALL_COLUMNS}, day, project, user, lease, reserved"
_OPEN = f"INSERT INTO calls ({_OPENED}) VALUES ({_marks(_OPENED)}) RETURNING id"
_SET_RESULT = f"UPDATE calls SET ({RESULT_COLUMNS}) = ({_marks(RESULT_COLUMNS)})"
_REVISE = f"{_SET_RESULT} WHERE id = ? AND reserved IS NOT NULL"
_CLOSE = f"{_SET_RESULT}, reserved = NULL WHERE id = ? AND reserved IS NOT NULL"
_OPEN_CALLS = "calls INDEXED BY open_calls WHERE reserved IS NOT NULL"
_LEASE = "ifnull(lease, session)"  # a row of format 1 stands while its session is open


class LocalLedger:
    """A `Ledger` that all of one user's processes share.

    Its lease is a lock of the kernel's. It ends the moment that the process dies, and never while it sleeps.
    """

    def __init__(self, store: Store, user: str) -> None:
        self.store, self.user = store, user
        self._lease = _LEASE_PREFIX + os.urandom(8).hex()
        self._lock: SessionLock | None = None
        self._unbooked: dict[int, Call] = {}

    async def reserve(
        self, claim: Claim, also: Callable[[int], None] | None = None
    ) -> tuple[Reservation | None, Standings]:
        """Open a row if the claim fits under every cap now. Also returns where the caps stood before.

        `also` is called with the new row, in the same transaction.
        """
        if self._lock is None:
            self._lock = SessionLock(self.store, self._lease)
            self.settle()
        self._write_unbooked()
        reservation, standings = await self.store.transact(lambda: self._open(claim, also))
        if reservation is None:
            self.settle()
        return reservation, standings

    def revise(self, reservation: Reservation, estimate: Call) -> None:
        """Change how an open row should read if this process dies."""
        with suppress(StoreError):  # booking the call meets the same failure, and reports it
            self.store.write(_REVISE, (*result_of(estimate), reservation.row))

    async def confirm(self, reservation: Reservation, estimate: Call) -> None:
        """Like `revise`, but return only once it is written."""
        self.store.write(_REVISE, (*result_of(estimate), reservation.row))
        await self.store.flush()

    def withdraw(self, reservation: Reservation) -> None:
        """Delete the open row of a call that will not be made."""
        self.store.write("DELETE FROM calls WHERE id = ? AND lease = ?", (reservation.row, self._lease))

    def book(self, reservation: Reservation, call: Call) -> None:
        """Close a row. If the disk fails, this raises, and the row is closed before the next one opens."""
        self._unbooked[reservation.row] = call
        self._write_unbooked()

    def standings(self, caps: Mapping[str, Decimal], task: Scope) -> Standings:
        """Where these caps stand for a task."""
        sources = {
            "task_usd": ("task_totals", task),
            "session_usd": ("session_totals", Scope(task.session)),
            "day_usd": ("daily", Scope(since=day_of(time.time()))),
        }
        return {key: self._standing(cap, *sources[key]) for key, cap in caps.items()}

    def price_factor(self, handle: str) -> Decimal | None:
        """The multiple of its list price that a model last charged, or None if it has never replied."""
        rows = self.store.execute("SELECT factor FROM price_factors WHERE model = ?", (handle,))
        return Decimal(rows[0][0]) if rows else None

    def learn_price_factor(self, handle: str, factor: Decimal) -> None:
        """Keep the multiple of its list price that a model has just charged."""
        if factor != self.price_factor(handle):
            self.store.write("INSERT OR REPLACE INTO price_factors VALUES (?, ?)", (handle, str(factor)))

    def settle(self) -> None:
        """Close, at their estimates, the calls that dead processes left open."""
        for (lease,) in self.store.execute(f"SELECT DISTINCT {_LEASE} FROM {_OPEN_CALLS}"):
            if lease != self._lease and not is_open(self.store, lease):
                self._settle(lease)

    async def aclose(self) -> None:
        """Give up the lease, and clear away those of dead processes."""
        if self._lock is None:
            return
        with suppress(StoreError):  # the next process settles what is left
            self._write_unbooked()
            self.settle()
        self._lock.release()
        self._lock = None
        for path in (self.store.folder / "locks").glob(f"{_LEASE_PREFIX}*"):
            forget(self.store, path.name)

    def _open(
        self, claim: Claim, also: Callable[[int], None] | None = None
    ) -> tuple[Reservation | None, Standings]:
        call = claim.estimate
        standings = self.standings(claim.caps, Scope(call.session, call.task))
        if (amount := claim.share(standings)) is None:
            return None, standings
        origin = (day_of(call.time), folder_name(claim.root), self.user, self._lease)
        rows = self.store.execute(_OPEN, (*head_of(call), *result_of(call), *origin, to_pico(amount)))
        if also:
            also(rows[0][0])
        return Reservation(rows[0][0], amount), standings

    def _standing(self, cap: Decimal, table: str, scope: Scope) -> Standing:
        where, values = scope.where()
        closed = f"SELECT sum(cost) FROM {table} WHERE {where}"
        opened = f"SELECT sum(reserved) FROM {_OPEN_CALLS} AND {where}"
        spent, reserved = self.store.execute(f"SELECT ({closed}), ({opened})", values * 2)[0]
        return Standing(cap, to_usd(spent or 0), to_usd(reserved or 0))

    def _settle(self, lease: str) -> None:
        sql = f"UPDATE calls SET reserved = NULL WHERE reserved IS NOT NULL AND {_LEASE} = ?"
        self.store.write(sql, (lease,))

    def _write_unbooked(self) -> None:
        for row, call in list(self._unbooked.items()):
            self.store.write(_CLOSE, (*result_of(call), row))
            del self._unbooked[row]
