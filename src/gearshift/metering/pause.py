"""With no cap set, only a person can take a task past each $10."""

import asyncio
from decimal import Decimal

from gearshift.catalog.model import Model
from gearshift.errors import LimitError
from gearshift.events import Approve, Call, Question, decision
from gearshift.i18n import _
from gearshift.metering.exposure import presumed_cost
from gearshift.settings.schema import PAUSE_USD
from gearshift.text import dollars

POLL_SECONDS = 0.025


class Pause:
    """Follows what one task has spent, and what its open calls may still cost.

    `spent` is what its calls of known price have cost.
    """

    def __init__(self, approve: Approve | None) -> None:
        self.spent = Decimal(0)
        self.under_way = Decimal(0)
        self._approve = approve
        self._presumed = Decimal(0)
        self._next = PAUSE_USD
        self._declined = False
        self._asking = asyncio.Lock()

    def count(self, model: Model, call: Call) -> None:
        """Count a call that has ended."""
        if call.cost_usd is None:
            self._presumed += presumed_cost(model, call.usage)
        else:
            self.spent += call.cost_usd

    def has_room(self, amount: Decimal = Decimal(0)) -> bool:
        """Whether the task stays below the pause if its open calls use their whole limits, plus this."""
        return self.spent + self._presumed + self.under_way + amount < self._next

    async def wait(self) -> None:
        """Return when one more call may be made, or raise LimitError.

        A call waits while those under way may reach the pause, so that at most one call passes it.
        """
        async with self._asking:
            while not self.has_room():
                if self.spent + self._presumed >= self._next:
                    await self._ask()
                else:
                    await asyncio.sleep(POLL_SECONDS)

    async def _ask(self) -> None:
        likely = self.spent + self._presumed
        spent = _("This task has spent {spent}.").format(spent=dollars(self.spent))
        advice = _("With no budget set, it pauses at each $10. Set one with --budget to go further.")
        if self._presumed:
            guess = _("This task used a model of unknown price, and at usual prices has spent {spent}.")
            spent = guess.format(spent=dollars(likely))
            advice = _("It pauses at each $10. To go further, give the model's price under [models].")
        question = Question("spend", _("Go on spending?"), spent)
        answer = (
            decision(await self._approve(question)).answer if self._approve and not self._declined else "no"
        )
        if answer not in ("once", "session", "always"):
            self._declined = True  # also for the calls that wait behind this one
            raise LimitError(f"{spent} {advice}", "pause")
        self._next = (likely // PAUSE_USD + 1) * PAUSE_USD
