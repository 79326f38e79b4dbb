"""A ledger whose rows also go to the team's database, and whose calls also answer to the team's caps."""

import asyncio
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from gearshift.errors import GearshiftError, StoreError
from gearshift.events import Call
from gearshift.i18n import _
from gearshift.messages import Json
from gearshift.metering.ledgers.base import Claim, Reservation, Standing, Standings
from gearshift.metering.ledgers.local import LocalLedger
from gearshift.metering.ledgers.rows import to_pico, to_usd
from gearshift.metering.team.address import Address, UnreachableError
from gearshift.metering.team.link import Link, TeamAnswer
from gearshift.metering.team.outbox import BATCH, Outbox, as_sent, storable
from gearshift.metering.team.project import project_name
from gearshift.metering.totals import Scope

RENEWAL_SECONDS = 1.0
PATIENCE_SECONDS = 15.0
"""How long a call under a cap waits for a database that has answered before, such as one that restarts."""
FIRST_PATIENCE_SECONDS = 3.0
_RETRY_SECONDS = 0.25
_OFFLINE_SECONDS = 60  # with no cap, how long calls go on without waiting for a database that has failed
_LAST_WORD_SECONDS, _HURRIED_SECONDS = 5.0, 0.5


class _Leased(Struct):
    """A call of this process that is under way."""

    id: str
    project: str
    estimate: Call


class TeamLedger:
    """A `Ledger` that writes each row to the user's store first, and then to the team's database.

    A reservation takes one round trip. Bookings and the renewals of leases are sent in the background.
    """

    def __init__(self, local: LocalLedger, env: Mapping[str, str]) -> None:
        address = Address(env)
        self._local, self._env = local, env
        self._outbox, self._link = Outbox(local.store, address.key), Link(address)
        self._projects: dict[Path, str] = {}
        self._leased: dict[int, _Leased] = {}  # by row
        self._standings: Standings = {}
        self._turn = asyncio.Lock()
        self._wake = asyncio.Event()
        self._sender: asyncio.Task[None] | None = None
        self._failure: StoreError | None = None
        self._answered = False
        self._renewed_at = self._settled_at = self._failed_at = self._last_word = -float("inf")

    async def reserve(self, claim: Claim) -> tuple[Reservation | None, Standings]:
        """Open a row if the claim fits under the task's caps and the team's.

        Raises StoreError if the database is down, unless the team was last seen to have no cap.
        """
        if claim.root not in self._projects:
            self._projects[claim.root] = await project_name(claim.root, self._env)
        id = f"{time.time_ns():016x}{os.urandom(8).hex()}"
        leased = _Leased(id, self._projects[claim.root], claim.estimate)
        # Until the team has agreed, the row reads as free: if this process dies, the call was never made.
        reservation, standings = await self._local.reserve(
            replace(claim, estimate=_unsent(claim.estimate)),
            also=lambda row: self._outbox.add(leased.id, row, leased.project),
        )
        if reservation is None:
            return None, standings
        self._sender = self._sender or asyncio.create_task(self._keep_sending())
        try:
            granted = await self._ask(claim, reservation, leased)
            if granted:
                await self._local.confirm(reservation, claim.estimate)
        except BaseException:
            with suppress(StoreError):
                self._outbox.withdraw(leased.id)
                self._local.withdraw(reservation)
            self._wake.set()
            raise
        if granted:
            self._leased[reservation.row] = leased
        else:
            self._outbox.remove([leased.id])
            self._local.withdraw(reservation)
            self._local.settle()  # a process that died here need not be waited for until its lease ends
        return granted, standings | self._standings

    def revise(self, reservation: Reservation, estimate: Call) -> None:
        """Change how an open row should read if this process dies. The next renewal tells the team."""
        self._leased[reservation.row].estimate = estimate
        self._local.revise(reservation, estimate)

    def book(self, reservation: Reservation, call: Call) -> None:
        """Close a row here now, and in the team's database as soon as possible."""
        del self._leased[reservation.row]
        self._last_word = time.monotonic() + (0 if call.outcome == "interrupted" else _LAST_WORD_SECONDS)
        self._wake.set()
        self._local.book(reservation, call)

    def standings(self, caps: Mapping[str, Decimal], task: Scope) -> Standings:
        """Where the task's caps stand, and where the team's stood when its database last answered."""
        return self._local.standings(caps, task) | self._standings

    def price_factor(self, handle: str) -> Decimal | None:
        """The multiple of its list price that a model last charged on this machine."""
        return self._local.price_factor(handle)

    def learn_price_factor(self, handle: str, factor: Decimal) -> None:
        """Keep the multiple of its list price that a model has just charged."""
        self._local.learn_price_factor(handle, factor)

    async def catch_up(self) -> Standings:
        """Send every row that this machine still owes. Returns where the team's caps then stand."""
        self._local.settle()
        await self._exchange()
        return self._standings

    async def aclose(self) -> None:
        """Give the last rows a moment to arrive. Any that do not are sent by this machine's next run."""
        try:
            if self._sender:
                seconds = max(_HURRIED_SECONDS, self._last_word - time.monotonic())
                with suppress(TimeoutError, GearshiftError):
                    async with asyncio.timeout(_HURRIED_SECONDS if self._failure else seconds):
                        await self._local.store.flush()
                        await self._exchange(only_if_owed=True)
        finally:
            if self._sender:
                self._sender.cancel()
            self._link.close()
            await self._local.aclose()

    async def _ask(self, claim: Claim, held: Reservation, leased: _Leased) -> Reservation | None:
        """Reserve with the team no more than the task's own caps have allowed."""
        began = time.monotonic()
        amounts = {"least": to_pico(claim.least), "most": to_pico(held.amount)}
        while True:
            if self._failure and began - self._failed_at < _OFFLINE_SECONDS and self._outbox.seen_uncapped():
                warning = _("The team has no cap, so work goes on, and its rows are sent later.")
                return replace(held, warning=f"{self._failure} {warning}")
            try:
                verdict = await self._exchange({"call": self._sent(leased) | {"age": 0}, **amounts})
            except StoreError as error:
                if error is not self._failure:
                    raise  # it is the user's own store that failed
                if not self._outbox.seen_uncapped():
                    await self._wait_to_retry(error, began)
            else:
                return None if verdict.granted is None else replace(held, amount=to_usd(verdict.granted))

    async def _wait_to_retry(self, error: StoreError, began: float) -> None:
        patience = PATIENCE_SECONDS if self._answered else FIRST_PATIENCE_SECONDS
        if not isinstance(error, UnreachableError):
            raise error
        if time.monotonic() - began > patience:
            reason = _("No call is made until it answers, because the team may have a cap to count it under.")
            raise StoreError(f"{error} {reason}") from None
        await asyncio.sleep(_RETRY_SECONDS)

    async def _keep_sending(self) -> None:
        """Renew leases, and send rows as they close or once the database is back."""
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(RENEWAL_SECONDS):
                    await self._wake.wait()
            self._wake.clear()
            with suppress(GearshiftError):  # the next reservation reports it
                await self._exchange(only_if_owed=True)
            if self._failure:
                await asyncio.sleep(RENEWAL_SECONDS)

    async def _exchange(self, claim: Json | None = None, *, only_if_owed: bool = False) -> TeamAnswer:
        """Send what is owed, and then any claim, so that the caps count this machine's own calls."""
        waited_from = time.monotonic()
        async with self._turn:
            if self._failure and self._failed_at > waited_from:
                raise self._failure  # or the time-outs of a queue of calls would add up
            while True:
                batch, now = self._outbox.ready(), time.monotonic()
                message: Json = {"closed": batch.closed, "withdrawn": batch.withdrawn}
                if self._leased and now - self._renewed_at >= RENEWAL_SECONDS:
                    message["renewed"], self._renewed_at = list(map(self._sent, self._leased.values())), now
                if only_if_owed and not any(message.values()):
                    return TeamAnswer(0)
                if now - self._settled_at >= RENEWAL_SECONDS:
                    message["settle"], self._settled_at = True, now
                last = len(batch.ids) < BATCH
                verdict = await self._send(message | ({"claim": claim} if claim and last else {}))
                self._outbox.remove(batch.ids)
                if last:
                    return verdict
                await self._local.store.flush()

    async def _send(self, message: Json) -> TeamAnswer:
        try:
            verdict = await self._link.exchange({"member": storable(self._local.user), **message})
        except StoreError as error:
            self._failure, self._failed_at = error, time.monotonic()
            raise
        self._failure, self._answered = None, True
        self._standings = {key: Standing(*map(to_usd, pico)) for key, pico in verdict.standings.items()}
        self._outbox.remember(capped=bool(self._standings))
        return verdict

    def _sent(self, leased: _Leased) -> Json:
        return as_sent(leased.id, leased.project, self._local.user, leased.estimate)


def _unsent(call: Call) -> Call:
    free = Decimal(0)
    return replace(call, input=0, cache_read=0, cache_write=0, output=0, cost_usd=free, alone_usd=free)
