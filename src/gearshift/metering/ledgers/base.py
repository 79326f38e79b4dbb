"""What every ledger does: it reserves a call before it is sent, and books it when it ends."""

from collections.abc import Iterator, Mapping
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from gearshift.events import Call, Total
from gearshift.i18n import N_
from gearshift.metering.totals import Grouping, Scope, TaskCounts


class Cap(Struct, frozen=True):
    """What people call a cap, and where they change it."""

    label: str
    setting: str


CAPS = {
    "task_usd": Cap(N_("task"), "--budget"),
    "session_usd": Cap(N_("session"), "budget.session_usd"),
    "day_usd": Cap(N_("day"), "budget.day_usd"),
    "team_day_usd": Cap(N_("team day"), "gearshift team cap --day"),
    "team_month_usd": Cap(N_("team month"), "gearshift team cap --month"),
    "team_user_day_usd": Cap(N_("user day"), "gearshift team cap --user-day"),
}


class Standing(Struct, frozen=True):
    """Where one cap stands: what closed calls have spent, and what open ones have reserved."""

    cap: Decimal
    spent: Decimal
    reserved: Decimal

    @property
    def left(self) -> Decimal:
        """What is not yet spent."""
        return self.cap - self.spent


Standings = dict[str, Standing]
"""By the cap's name in `CAPS`."""


class Claim(Struct, frozen=True, kw_only=True):
    """What a call asks of a ledger.

    `estimate` is how its row should read if the process dies. It cannot be made with less than `least`, and
    cannot cost more than `most`. A `least` of None means that its price is unknown. `caps` are its task's.
    """

    estimate: Call
    root: Path
    caps: Mapping[str, Decimal] = {}
    least: Decimal | None = Decimal(0)
    most: Decimal = Decimal(0)

    def share(self, standings: Standings) -> Decimal | None:
        """How much the call may reserve now, or None if it does not fit.

        A call that gets less than `most` takes all that a cap has left. So it runs alone, and the errors
        of several estimates never add up.
        """
        if not standings or self.least == 0:
            return self.most
        if self.least is None:
            return None
        amount = min(self.most, *(standing.left for standing in standings.values()))
        fits = all(standing.reserved + amount <= standing.left for standing in standings.values())
        return amount if fits and amount >= self.least else None


class Reservation(Struct, frozen=True):
    """An open row, and the money that it holds. `warning` is for the user to read."""

    row: int
    amount: Decimal
    warning: str = ""


class Ledger(Protocol):
    """The calls of one process. No method blocks the event loop, and only the async ones wait.

    A reservation is leased: it stands for as long as its process lives, and is then settled at its estimate.
    """

    async def reserve(self, claim: Claim) -> tuple[Reservation | None, Standings]:
        """Open a row if the claim fits under every cap now. Also returns where the caps stood before."""

    def revise(self, reservation: Reservation, estimate: Call) -> None:
        """Change how an open row should read if this process dies."""

    def book(self, reservation: Reservation, call: Call) -> None:
        """Close a row, and release what it reserved."""

    def standings(self, caps: Mapping[str, Decimal], task: Scope) -> Standings:
        """Where these caps, and any that the ledger keeps itself, are last known to stand."""

    def price_factor(self, handle: str) -> Decimal | None:
        """The multiple of its list price that a model last charged, or None if it has never replied."""

    def learn_price_factor(self, handle: str, factor: Decimal) -> None:
        """Keep the multiple of its list price that a model has just charged."""

    async def aclose(self) -> None:
        """Finish what can be finished in a moment, and give up the lease. The store stays open."""


class Reports(Protocol):
    """Reads a ledger. Every method blocks. A call that is still open counts at its estimate."""

    def today(self) -> date:
        """The day in the ledger's time zone."""

    def calls(self, scope: Scope) -> Iterator[Call]:
        """The calls, oldest first."""

    def totals(self, scope: Scope, by: Grouping) -> list[Total]:
        """The calls added up: days in order, and anything else dearest first."""

    def daily_costs(self, since: str | None) -> list[tuple[str, Total]]:
        """Each day with each gear's cost on it. These totals have no counts of calls or tokens."""

    def task_counts(self, since: str | None) -> TaskCounts:
        """The tasks that finished a call on or after this day."""
