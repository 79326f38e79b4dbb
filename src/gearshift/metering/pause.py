"""With no cap set, only a person can take a task past each $10."""

import asyncio
from decimal import Decimal

from gearshift.catalog.model import Model, Price, Rates
from gearshift.errors import LimitError
from gearshift.events import Approve, Call, Question
from gearshift.i18n import _
from gearshift.messages import Usage
from gearshift.settings.schema import PAUSE_USD
from gearshift.text import dollars

POLL_SECONDS = 0.025
# Only for the pause, a model of unknown price is taken to cost what a mid-priced one does.
_PRESUMED = Price(Rates(*map(Decimal, ("3", "15", "0.3", "3.75", "6"))))
_USUAL_OUTPUT = 8192


class Pause:
    """Follows one task's calls, by their ledger rows. `spent` is what those of known price have cost."""

    def __init__(self, approve: Approve | None) -> None:
        self.spent = Decimal(0)
        self._approve = approve
        self._presumed = Decimal(0)
        self._under_way: dict[int, Decimal] = {}  # what each open row will likely cost
        self._next = PAUSE_USD
        self._declined = False
        self._asking = asyncio.Lock()

    def opened(self, row: int, model: Model, prompt: int, output: int) -> None:
        """Count a call that is about to be sent, with at most this much output."""
        self._under_way[row] = _likely_cost(model, Usage(prompt, output=min(output, _USUAL_OUTPUT)))

    def closed(self, row: int, model: Model, call: Call) -> None:
        """Count a call that has ended."""
        self._under_way.pop(row, None)
        if call.cost_usd is None:
            self._presumed += _likely_cost(model, call.usage)
        else:
            self.spent += call.cost_usd

    async def wait(self) -> None:
        """Return when one more call may be made, or raise LimitError.

        A call waits while those under way may reach the pause, or many at once would pass it by far.
        """
        async with self._asking:
            while (likely := self.spent + self._presumed) < self._next:
                if likely + sum(self._under_way.values()) < self._next:
                    return
                await asyncio.sleep(POLL_SECONDS)
            spent = _("This task has spent {spent}.").format(spent=dollars(self.spent))
            advice = _("With no budget set, it pauses at each $10. Set one with --budget to go further.")
            if self._presumed:
                guess = _("This task used a model of unknown price, and at usual prices has spent {spent}.")
                spent = guess.format(spent=dollars(likely))
                advice = _("It pauses at each $10. To go further, give the model's price under [models].")
            question = Question("spend", _("Go on spending?"), spent)
            if self._declined or not self._approve or await self._approve(question) == "no":
                self._declined = True  # also for the calls that wait behind this one
                raise LimitError(f"{spent} {advice}", "pause")
            self._next = (likely // PAUSE_USD + 1) * PAUSE_USD


def _likely_cost(model: Model, usage: Usage) -> Decimal:
    return Decimal(0) if model.unmetered == "subscription" else (model.price or _PRESUMED).cost(usage)
