"""Hard caps on spending. A call's worst case is reserved in the ledger before it is sent."""

import asyncio
import time
from decimal import Decimal

from msgspec import Struct
from msgspec.structs import asdict, replace

from gearshift.catalog.model import Model
from gearshift.errors import HandleError, LimitError
from gearshift.events import Approve, Call, Emit, Notice
from gearshift.i18n import _
from gearshift.metering.exposure import Exposure
from gearshift.metering.ledgers.base import CAPS, Claim, Ledger, Reservation, Standing, Standings
from gearshift.metering.pause import POLL_SECONDS, Pause
from gearshift.metering.totals import Scope
from gearshift.settings.schema import Settings
from gearshift.text import dollars

_WARN_AT = Decimal("0.8")
_QUIET_SECONDS = 2
_LONGEST_POLL_SECONDS = 0.25
_NO_WAIT_SECONDS = 0.5


class Ticket(Struct, frozen=True):
    """Permission to make one call. `standings` is where the caps stood just before; empty with no cap."""

    reservation: Reservation
    exposure: Exposure
    standings: Standings


class Budget:
    """The caps that hold for one task. All its calls share them, and other processes share the wider ones."""

    def __init__(self, settings: Settings, ledger: Ledger, task: Scope, approve: Approve | None) -> None:
        given = asdict(settings.budget)
        self.caps: dict[str, Decimal] = {key: cap for key, cap in given.items() if cap is not None}
        self._root = settings.root
        self._ledger = ledger
        self._task = task
        self._held = Decimal(0)
        self._warned: set[str] = set()
        self._pause = Pause(approve)

    @property
    def spent(self) -> Decimal:
        """What the task's calls of known price have cost."""
        return self._pause.spent

    def left(self) -> dict[str, Decimal]:
        """What remains under each cap, by the cap's name."""
        return {key: standing.left for key, standing in self._standings().items()}

    def require_price(self, model: Model) -> None:
        """Raise HandleError for a model that a cap cannot cover."""
        if not model.price and self._standings():
            raise _unpriced(model)

    async def reserve(self, exposure: Exposure, estimate: Call, emit: Emit) -> Ticket:
        """Open a call's row, or raise LimitError. It waits while other reservations keep it from fitting."""
        began, explained = time.monotonic(), False
        while True:
            if not self.caps:
                await self._pause.wait()
            ticket, standings = await self._attempt(exposure, estimate)
            if (least := exposure.least) is None and not ticket:
                raise _unpriced(exposure.model)
            self._warn(standings, least or Decimal(0), emit)
            if ticket:
                if ticket.reservation.warning and "ledger" not in self._warned:
                    self._warned.add("ledger")
                    emit(Notice(ticket.reservation.warning, "warning"))
                return ticket
            key = min(standings, key=lambda key: standings[key].left)
            if least and standings[key].left < least:
                raise _exhausted(key, standings[key], least, exposure)
            waited = time.monotonic() - began
            if waited > _QUIET_SECONDS and not explained:
                explained = self._explain_wait(standings, emit)
            await asyncio.sleep(min(POLL_SECONDS + waited / 20, _LONGEST_POLL_SECONDS))

    async def reserve_now(self, exposure: Exposure, estimate: Call) -> Ticket | None:
        """Open a call's row only if that needs no wait and no question."""
        if not self.caps and not self._pause.has_room(exposure.full):
            return None
        try:
            async with asyncio.timeout(_NO_WAIT_SECONDS):
                return (await self._attempt(exposure, estimate))[0]
        except TimeoutError:
            return None

    def revise(self, ticket: Ticket, estimate: Call) -> None:
        """Change how a call's row should read if this process dies."""
        self._ledger.revise(ticket.reservation, estimate)

    def book(self, ticket: Ticket, call: Call, emit: Emit) -> None:
        """Close a call's row without waiting. Warn of each cap that it took to 80%, or past its end."""
        self._pause.under_way -= ticket.exposure.full
        self._pause.count(ticket.exposure.model, call)
        self._held -= ticket.reservation.amount
        self._ledger.book(ticket.reservation, call)
        if not (ticket.standings and call.cost_usd):
            return
        standings = self._standings()
        for key in standings.keys() & ticket.standings.keys():
            # The ledger does not show this call yet if its write has to wait.
            at_least = ticket.standings[key].spent + call.cost_usd
            standings[key] = replace(standings[key], spent=max(standings[key].spent, at_least))
        self._warn(standings, Decimal(0), emit)
        for key, standing in standings.items():
            if standing.left < 0:
                emit(Notice(_passed(key, standing, call), "warning"))

    async def _attempt(self, exposure: Exposure, estimate: Call) -> tuple[Ticket | None, Standings]:
        claim = Claim(
            estimate=replace(estimate, time=time.time()),
            root=self._root,
            caps=self.caps,
            least=exposure.least,
            most=exposure.most,
        )
        reservation = None
        self._pause.under_way += exposure.full  # before the wait, so that the next call counts this one
        try:
            reservation, standings = await self._ledger.reserve(claim)
        finally:
            if reservation is None:
                self._pause.under_way -= exposure.full
        if reservation is None:
            return None, standings
        self._held += reservation.amount
        return Ticket(reservation, exposure, standings), standings

    def _standings(self) -> Standings:
        return self._ledger.standings(self.caps, self._task)

    def _explain_wait(self, standings: Standings, emit: Emit) -> bool:
        """Say when other sessions are the cause, since a suspended one would otherwise look like a hang."""
        key = min(standings, key=lambda key: standings[key].left - standings[key].reserved)
        if (others := standings[key].reserved - self._held) <= 0:
            return False
        notice = _(
            "Waiting: calls of other Gearshift sessions hold {amount} of the {scope} budget. "
            "If one is suspended, resume or end it."
        )
        emit(Notice(notice.format(amount=dollars(others), scope=_(CAPS[key].label))))
        return True

    def _warn(self, standings: Standings, needed: Decimal, emit: Emit) -> None:
        """Count what the next call needs, or a large prompt would stop the task before any warning."""
        for key, standing in standings.items():
            near = standing.spent + needed >= standing.cap * _WARN_AT > 0
            if near and needed <= standing.left and key not in self._warned:
                self._warned.add(key)
                warning = _(
                    "80% of the {scope} budget is spent or needed for the next call: {spent} of {cap} so far."
                )
                amounts = {"spent": dollars(standing.spent), "cap": dollars(standing.cap)}
                emit(Notice(warning.format(scope=_(CAPS[key].label), **amounts), "warning"))


def _unpriced(model: Model) -> HandleError:
    message = _(
        "The price of {model} is unknown, so a budget cannot cover it. Set input_usd_per_1m and "
        'output_usd_per_1m under [models."{model}"] in config.toml, or run without a budget.'
    )
    return HandleError(message.format(model=model.handle))


def _exhausted(key: str, standing: Standing, needed: Decimal, exposure: Exposure) -> LimitError:
    message = _(
        "The {scope} budget of {cap} is reached: {left} is left, and the next call could cost {needed}. "
        "Raise {setting} to go on."
    ).format(
        scope=_(CAPS[key].label),
        cap=dollars(standing.cap),
        left=dollars(max(standing.left, Decimal(0))),
        needed=dollars(needed),
        setting=CAPS[key].setting,
    )
    if not exposure.bounded:
        reason = _("{model} obeys no limit on what it writes or reasons, so each call needs its worst case.")
        message += " " + reason.format(model=exposure.model.handle)
    return LimitError(message, "budget")


def _passed(key: str, standing: Standing, call: Call) -> str:
    message = _("The {scope} budget of {cap} was passed by {over}, after a call to {model} that cost {cost}.")
    amounts = {"cap": standing.cap, "over": -standing.left, "cost": call.cost_usd}
    named = {name: dollars(usd) for name, usd in amounts.items()}
    return message.format(scope=_(CAPS[key].label), model=call.model, **named)
