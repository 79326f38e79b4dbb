"""The names that callers still import from here, until they have moved to `totals` and `ledgers`."""

import time
from decimal import Decimal

from gearshift.events import Call
from gearshift.metering.ledgers.base import Claim, Reservation
from gearshift.metering.ledgers.local import LocalLedger
from gearshift.metering.ledgers.reports import LocalReports
from gearshift.metering.ledgers.rows import CALL_COLUMNS, to_call, to_usd
from gearshift.metering.totals import Grouping, Scope, day_of, first_of_last, grand_total
from gearshift.store.database import Store

__all__ = ["CALL_COLUMNS", "Grouping", "Ledger", "Scope", "day_of", "first_of_last", "grand_total"]
__all__ += ["to_call", "to_usd"]


class Ledger(LocalLedger, LocalReports):
    """Reads and writes the calls in a store. Its reservations stand while their session is open."""

    def __init__(self, store: Store) -> None:
        super().__init__(store, "")
        self._lease = self._lock = None  # type: ignore[assignment]

    async def reserve(self, claim: Claim, also=None):  # type: ignore[no-untyped-def]
        """Open a row if the claim fits."""
        answer = await self.store.transact(lambda: self._open(claim))
        if answer[0] is None:
            self.settle()
        return answer

    def open(self, estimate: Call, project: str, reserved: Decimal) -> int:
        """Open a row."""
        from pathlib import Path

        reservation = self._open(Claim(estimate=estimate, root=Path(project), most=reserved))[0]
        return reservation.row if reservation else 0

    def close(self, row: int, call: Call) -> None:
        """Close a row."""
        self.book(Reservation(row, Decimal(0)), call)

    def settle(self, own: str | None = None) -> None:
        """Close the calls that dead processes, and this session's earlier tasks, left open."""
        if own and self.store.execute(
            "SELECT 1 FROM calls WHERE reserved IS NOT NULL AND session = ?", (own,)
        ):
            self._settle(own)
        super().settle()

    def exposure(self, scope: Scope) -> tuple[Decimal, Decimal]:
        """What today's closed calls have spent, and what open ones have reserved."""
        standing = self._standing(Decimal(0), "daily", Scope(since=scope.since or day_of(time.time())))
        return standing.spent, standing.reserved
