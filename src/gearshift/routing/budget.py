"""Hard caps on spending. A call's worst case is reserved in the store before it is sent."""

import asyncio
import time
from decimal import Decimal
from itertools import count

import msgspec

from gearshift.catalog.model import MILLION, Model, Price, Rates
from gearshift.errors import HandleError, LimitError
from gearshift.events import Approve, Call, Emit, Notice, Question
from gearshift.i18n import N_, _
from gearshift.messages import Usage
from gearshift.settings.schema import PAUSE_USD, Settings
from gearshift.store.ledger import Ledger, Scope, day_of
from gearshift.store.sessions import folder_name
from gearshift.text import dollars

OUTPUT_FLOOR = 1024
# Only for the pause, a model of unknown price is taken to cost what a mid-priced one does.
_PRESUMED = Price(Rates(*map(Decimal, ("3", "15", "0.3", "3.75", "6"))))
_USUAL_OUTPUT = 8192
_WARN_AT = Decimal("0.8")
_POLL_SECONDS = 0.025
_QUIET_POLLS = 80
_NAMES = {"task_usd": N_("task"), "session_usd": N_("session"), "day_usd": N_("day")}


class Budget:
    """The caps that hold for one task, shared by all its calls and, for the day, with other processes."""

    def __init__(
        self, settings: Settings, ledger: Ledger, task: Scope, emit: Emit, approve: Approve | None
    ) -> None:
        given = msgspec.structs.asdict(settings.budget)
        self.caps: dict[str, Decimal] = {key: cap for key, cap in given.items() if cap is not None}
        self.spent = Decimal(0)
        self._project = folder_name(settings.root)
        self._ledger = ledger
        self._task = task
        self._emit = emit
        self._approve = approve
        self._warned: set[str] = set()
        self._presumed = Decimal(0)
        self._under_way: dict[int, Decimal] = {}  # what each open row will likely cost, with no cap set
        self._next_pause = PAUSE_USD
        self._declined = False
        self._asking = asyncio.Lock()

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
            await self._pause()
            row = self._ledger.open(estimate, self._project, prompt_usd + rate * output)
            self._under_way[row] = _likely_cost(
                model, Usage(estimate.prompt, output=min(output, _USUAL_OUTPUT))
            )
            return row, output
        least = prompt_usd + rate * min(output, OUTPUT_FLOOR)
        self._warn(least)
        polls = count(1)
        while True:
            with self._ledger.store.transaction():
                exposure = {key: self._exposure(key) for key in self.caps}
                left, tightest = min((cap - exposure[key][0], key) for key, cap in self.caps.items())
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
            await asyncio.sleep(_POLL_SECONDS)

    def book(self, row: int, call: Call, model: Model) -> None:
        """Close a row, and warn once for each cap that is 80% spent."""
        self._under_way.pop(row, None)
        self._ledger.close(row, call)
        self.spent += call.cost_usd or 0
        if call.cost_usd is None:
            usage = Usage(call.input, call.cache_read, call.cache_write, call.output)
            self._presumed += _likely_cost(model, usage)
        self._warn(Decimal(0))

    def _explain_wait(self) -> None:
        """A suspended process holds its share until it goes on, and that must not look like a hang."""
        own = self._ledger.exposure(Scope(self._task.session))[1]
        if "day_usd" in self.caps and (others := self._exposure("day_usd")[1] - own) > 0:
            notice = _(
                "Waiting: calls of other Gearshift sessions hold {amount} of the day budget. "
                "If one is suspended, resume or end it."
            )
            self._emit(Notice(notice.format(amount=dollars(others))))

    def _warn(self, needed: Decimal) -> None:
        """Count what the next call needs, or a large prompt would stop the task before any warning."""
        for key, left in self.left().items():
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
            )
        )

    async def _pause(self) -> None:
        """With no cap set, only a person can take a task past each $10.

        A call waits while those under way may get there, or many at once would pass it by far.
        """
        if self.caps:
            return
        async with self._asking:
            while (likely := self.spent + self._presumed) < self._next_pause:
                if likely + sum(self._under_way.values()) < self._next_pause:
                    return
                await asyncio.sleep(_POLL_SECONDS)
            spent = _("This task has spent {spent}.").format(spent=dollars(self.spent))
            advice = _("With no budget set, it pauses at each $10. Set one with --budget to go further.")
            if self._presumed:
                guess = _("This task used a model of unknown price, and at usual prices has spent {spent}.")
                spent = guess.format(spent=dollars(likely))
                advice = _("It pauses at each $10. To go further, give the model's price under [models].")
            question = Question("spend", _("Go on spending?"), spent)
            if self._declined or not self._approve or await self._approve(question) == "no":
                self._declined = True  # also for the calls that wait behind this one
                raise LimitError(f"{spent} {advice}")
            self._next_pause = (likely // PAUSE_USD + 1) * PAUSE_USD


def _likely_cost(model: Model, usage: Usage) -> Decimal:
    return Decimal(0) if model.unmetered == "subscription" else (model.price or _PRESUMED).cost(usage)
