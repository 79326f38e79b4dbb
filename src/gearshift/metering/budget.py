"""Hard caps on spending. A call's worst case is reserved in the store before it is sent."""

import asyncio
import time
from decimal import Decimal
from itertools import count

import msgspec

from gearshift.catalog.model import MILLION, Model
from gearshift.errors import HandleError, LimitError
from gearshift.events import Approve, Call, Emit, Notice
from gearshift.i18n import N_, _
from gearshift.metering.ledger import Ledger, Scope, day_of
from gearshift.metering.pause import POLL_SECONDS, Pause
from gearshift.settings.schema import Settings
from gearshift.store.sessions import folder_name
from gearshift.text import dollars

OUTPUT_FLOOR = 1024
_WARN_AT = Decimal("0.8")
_QUIET_POLLS = 80
_NAMES = {"task_usd": N_("task"), "session_usd": N_("session"), "day_usd": N_("day")}


class Budget:
    """The caps that hold for one task, shared by all its calls and, for the day, with other processes."""

    def __init__(
        self, settings: Settings, ledger: Ledger, task: Scope, emit: Emit, approve: Approve | None
    ) -> None:
        given = msgspec.structs.asdict(settings.budget)
        self.caps: dict[str, Decimal] = {key: cap for key, cap in given.items() if cap is not None}
        self._project = folder_name(settings.root)
        self._ledger = ledger
        self._task = task
        self._emit = emit
        self._warned: set[str] = set()
        self._pause = Pause(approve)

    @property
    def spent(self) -> Decimal:
        """What the task's calls of known price have cost."""
        return self._pause.spent

    def require_price(self, model: Model) -> None:
        """Raise HandleError for a model that a cap cannot cover."""
        if self.caps and not model.price:
            message = _(
                "The price of {model} is unknown, so a budget cannot cover it. Set input_usd_per_1m and "
                'output_usd_per_1m under [models."{model}"] in config.toml, or run without a budget.'
            )
            raise HandleError(message.format(model=model.handle))

    def left(self) -> dict[str, Decimal]:
        """What remains under each cap, by the cap's name in settings."""
        return {key: cap - self._exposure(key)[0] for key, cap in self.caps.items()}

    async def reserve(
        self, model: Model, estimate: Call, prompt_usd: Decimal, output: int
    ) -> tuple[int, int]:
        """Open a ledger row for a call. Returns the row, and how much of `output` the money left buys.

        A call waits while other calls' reservations are all that keeps it from its whole share.
        """
        self.require_price(model)
        rate = model.price.rates(estimate.prompt).output / MILLION if model.price else Decimal(0)
        if not self.caps or not (prompt_usd or rate):
            if not self.caps:
                await self._pause.wait()
            row = self._ledger.open(estimate, self._project, prompt_usd + rate * output)
            self._pause.opened(row, model, estimate.prompt, output)
            return row, output
        least = prompt_usd + rate * min(output, OUTPUT_FLOOR)
        polls = count(1)
        while True:
            with self._ledger.store.transaction():
                exposure = {key: self._exposure(key) for key in self.caps}
                remaining = {key: cap - exposure[key][0] for key, cap in self.caps.items()}
                self._warn(remaining, least)
                left, tightest = min((usd, key) for key, usd in remaining.items())
                if left < least:
                    raise self._exhausted(tightest, left, least)
                bought = min(output, int((left - prompt_usd) / rate)) if rate else output
                worst = prompt_usd + rate * bought
                if all(sum(exposure[key]) + worst <= cap for key, cap in self.caps.items()):
                    estimate = msgspec.structs.replace(estimate, time=time.time())
                    return self._ledger.open(estimate, self._project, worst), bought
            self._ledger.settle()
            if next(polls) == _QUIET_POLLS:
                self._explain_wait()
            await asyncio.sleep(POLL_SECONDS)

    def book(self, row: int, call: Call, model: Model) -> None:
        """Close a row, and warn once for each cap that is 80% spent."""
        self._pause.closed(row, model, call)
        self._ledger.close(row, call)
        self._warn(self.left(), Decimal(0))

    def _explain_wait(self) -> None:
        """A suspended process holds its share until it goes on, and that must not look like a hang."""
        own = self._ledger.exposure(Scope(self._task.session))[1]
        if "day_usd" in self.caps and (others := self._exposure("day_usd")[1] - own) > 0:
            notice = _(
                "Waiting: calls of other Gearshift sessions hold {amount} of the day budget. "
                "If one is suspended, resume or end it."
            )
            self._emit(Notice(notice.format(amount=dollars(others))))

    def _warn(self, remaining: dict[str, Decimal], needed: Decimal) -> None:
        """Count what the next call needs, or a large prompt would stop the task before any warning."""
        for key, left in remaining.items():
            cap = self.caps[key]
            if key not in self._warned and needed <= left and cap - left + needed >= cap * _WARN_AT > 0:
                self._warned.add(key)
                warning = _(
                    "80% of the {scope} budget is spent or needed for the next call: {spent} of {cap} so far."
                )
                text = warning.format(scope=_(_NAMES[key]), spent=dollars(cap - left), cap=dollars(cap))
                self._emit(Notice(text, "warning"))

    def _exposure(self, key: str) -> tuple[Decimal, Decimal]:
        if key == "day_usd":
            return self._ledger.exposure(Scope(since=day_of(time.time())))
        return self._ledger.exposure(self._task if key == "task_usd" else Scope(self._task.session))

    def _exhausted(self, key: str, left: Decimal, needed: Decimal) -> LimitError:
        message = _(
            "The {scope} budget of {cap} is reached: {left} is left, and the next call could cost {needed}. "
            "Raise {setting} to go on."
        )
        return LimitError(
            message.format(
                scope=_(_NAMES[key]),
                cap=dollars(self.caps[key]),
                left=dollars(max(left, Decimal(0))),
                needed=dollars(needed),
                setting="--budget" if key == "task_usd" else f"budget.{key}",
            ),
            "budget",
        )
