"""What a switch of model costs, and after how many turns it pays back."""

from decimal import Decimal

from msgspec import Struct
from msgspec.structs import replace

from gearshift.routing.forecast import KEPT_TURNS, Backlog, Outlook, Reader, middle, pruning_pays

HORIZON = 200


class Quote(Struct, frozen=True):
    """The next prompt's cost on the target and where it is now, and the turns until the switch has paid.

    `payback` counts the return trip, and is None when the switch does not pay within `HORIZON` turns.
    """

    first_usd: Decimal
    staying_usd: Decimal
    payback: int | None


class Pruning(Struct, frozen=True):
    """What there is to prune now, and the tokens of each of the latest turns: in all, and to prune later."""

    backlog: Backlog
    latest: tuple[tuple[int, int], ...]


class _Future(Struct, frozen=True):
    """One way that a conversation may go on: its state before a turn, and its cost up to there."""

    outlook: Outlook
    pruning: Pruning | None
    readers: tuple[Reader, Reader]
    usd: Decimal = Decimal(0)

    def turn(self, on: int, *, reply: bool = True) -> "_Future":
        """The state after a turn on one of the readers. The first is the one that it returns to."""
        outlook, pruning, readers = self.outlook, self.pruning, self.readers
        tokens = outlook.tokens
        if pruning:
            backlog, latest = pruning.backlog, pruning.latest
            if pruning_pays(outlook, backlog, readers[on], readers[0]):
                tokens -= backlog.saving
                readers = (readers[0].after_pruning(backlog), readers[1].after_pruning(backlog))
                backlog = Backlog(0, 0, tokens - sum(size for size, _later in latest), 0)
            aged = latest[0][1] if len(latest) == KEPT_TURNS else 0
            usual = round(outlook.growth * middle([later / size for size, later in latest if size] or [0.0]))
            pruning = Pruning(
                Backlog(
                    backlog.saving + aged, backlog.reread + backlog.saving, backlog.settled, backlog.turns + 1
                ),
                (*latest, (outlook.growth, usual))[-KEPT_TURNS:],
            )
        reader = readers[on]
        usd = reader.model.cost(reader.usage(tokens, outlook.ttl, outlook.output if reply else 0)) or 0
        used = Reader(reader.model, tokens, outlook.seconds)
        other = replace(readers[1 - on], idle=readers[1 - on].idle + outlook.seconds)
        outlook = replace(outlook, tokens=tokens + outlook.growth)
        return _Future(outlook, pruning, (other, used) if on else (used, other), self.usd + usd)


def quote(outlook: Outlook, home: Reader, target: Reader, pruning: Pruning | None = None) -> Quote | None:
    """Compare staying with leaving for some turns and coming back. None when a price is unknown.

    Both are played forward at the conversation's pace, each with the pruning that it would get.
    """
    if not (home.model.price and target.model.price):
        return None
    leaving = staying = _Future(outlook, pruning, (home, target))
    first_usd, staying_usd = leaving.turn(1, reply=False).usd, staying.turn(0, reply=False).usd
    staying, window = staying.turn(0), target.model.context_window
    for turns in range(1, HORIZON + 1):
        leaving, staying = leaving.turn(1), staying.turn(0)
        if window and leaving.readers[1].cached > window:
            break
        if leaving.turn(0).usd < staying.usd:
            return Quote(first_usd, staying_usd, turns)
    return Quote(first_usd, staying_usd, None)
