"""Books all the calls of a run as one session, so that one hard cap covers the trials that run together."""

import os
from decimal import Decimal

from msgspec.structs import replace

from gearshift.agent.runtime import Runtime
from gearshift.catalog.model import Model
from gearshift.errors import HandleError, LimitError
from gearshift.events import Event
from gearshift.i18n import _
from gearshift.metering.gateway import Gateway
from gearshift.metering.ledgers.base import CAPS
from gearshift.metering.order import Order, Served
from gearshift.metering.totals import grand_total, totals_of
from gearshift.settings.schema import Settings
from gearshift.text import dollars


def unheard(event: Event) -> None:
    """Drop an event. Several trials run at once, so only their results are shown."""


class TuneGateway(Gateway):
    """A gateway to one model only, so that no fallback does a trial's work. It books its calls via `tune`."""

    def __init__(self, runtime: Runtime, settings: Settings, session: str, task: int, model: Model) -> None:
        super().__init__(
            settings=settings,
            registry=runtime.registry,
            ledger=runtime.ledger,
            session=session,
            task=task,
            session_model=model,
            emit=unheard,
            approve=None,
        )
        self._only = model.handle

    @property
    def spent(self) -> Decimal:
        """What its calls have cost."""
        return grand_total(totals_of(self.calls)).priced_usd

    def check(self, model: Model) -> None:
        if model.handle != self._only:
            raise HandleError(_("A trial calls only {model}.").format(model=self._only))
        super().check(model)

    async def call(self, order: Order) -> Served:
        return await super().call(replace(order, via="tune"))

    async def try_call(self, order: Order) -> Served | None:
        return await super().try_call(replace(order, via="tune"))


class Spending:
    """One run's money. `cap` is its session's cap and each trial is a task, so the user's caps hold too."""

    def __init__(self, runtime: Runtime, cap: Decimal) -> None:
        self._runtime, self._settings, self._cap = runtime, runtime.settings, cap
        caps = self._settings.budget
        if caps.session_usd is None or cap < caps.session_usd:
            self._settings = replace(self._settings, budget=replace(caps, session_usd=cap))
        self._session = os.urandom(6).hex()
        self._gateways: list[TuneGateway] = []

    @property
    def spent(self) -> Decimal:
        """What the run has cost, stopped trials and briefs included."""
        return sum((gateway.spent for gateway in self._gateways), Decimal(0))

    def gateway(self, model: Model) -> TuneGateway:
        """The gateway for one trial or brief."""
        task = len(self._gateways) + 1
        self._gateways.append(TuneGateway(self._runtime, self._settings, self._session, task, model))
        return self._gateways[-1]

    def explain(self, error: LimitError) -> LimitError:
        """A cap's error in the words of this command, where `--budget` caps the session and not the task."""
        if self._settings.budget.session_usd == self._cap and CAPS["session_usd"].setting in str(error):
            message = _("The budget of {cap} does not cover the next call. Run the command again to go on.")
            return LimitError(message.format(cap=dollars(self._cap)), "budget")
        return LimitError(str(error).replace(CAPS["task_usd"].setting, "budget.task_usd"), error.limit)
