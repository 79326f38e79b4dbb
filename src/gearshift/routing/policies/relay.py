"""The `relay` policy: the session's gear plans and makes the first edit, and `cheap` carries on."""

from gearshift.i18n import _
from gearshift.models.gear import Gear
from gearshift.routing.policies.base import Policy, Setback, Situation, TurnEnded
from gearshift.routing.policies.repairs import FailedRepairs
from gearshift.routing.ranking import is_below
from gearshift.routing.route import Route

_PLAN_FIRST = (
    "Before your first edit, write down the whole plan: each file to change, how, and how to check it. "
    "After that edit a cheaper model carries on from this conversation."
)


class Relay(Policy):
    """Hands over once, with the transcript, and takes the task back at the first setback."""

    name = "relay"

    def __init__(self, situation: Situation) -> None:
        super().__init__(situation)
        self._repairs = FailedRepairs()
        self._has_edited = False
        self._cheap: Gear | None = None
        self._has_handed_over = False

    async def opening_note(self) -> str | None:
        cheap = await self.situation.role("cheap")
        self._cheap = cheap if cheap and is_below(cheap, self.situation.session) else None
        return _PLAN_FIRST if self._cheap else None

    async def after_turn(self, turn: TurnEnded) -> Route | None:
        if setback := self._repairs.setback(turn):
            return await self.after_setback(setback)
        if self._has_edited or not turn.edited:
            return None
        self._has_edited = True
        situation, cheap = self.situation, self._cheap
        if cheap is None or situation.serving.handle != situation.session.handle:
            return None
        if not self._has_room(cheap) or not await situation.permitted(cheap):
            return None
        self._has_handed_over = True
        return Route(cheap, "relay", _("the first edit is made"))

    async def after_setback(self, setback: Setback) -> Route | None:
        session = self.situation.session
        if (
            setback.is_hopeless
            or not self._has_handed_over
            or self.situation.serving.handle == session.handle
        ):
            return None
        self._has_handed_over = False
        return Route(session, "shift", setback.reason, setback.cause)

    def _has_room(self, gear: Gear) -> bool:
        """Whether the conversation fits a gear, and is below any size at which its prices rise."""
        price = gear.model.price
        return self.situation.fits(gear) and not (price and price.rates(self.situation.tokens) != price.base)
