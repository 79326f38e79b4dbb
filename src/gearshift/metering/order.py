"""What is asked of the gateway, and what it answers."""

from msgspec import Struct

from gearshift.catalog.model import Model
from gearshift.events import LEAD, Call
from gearshift.messages import Reply, Request, Usage, Via


class Order(Struct, frozen=True):
    """A call to be made.

    `tokens` estimates the prompt, and `warm` is how much of it this model is known to have cached.
    `warm_alone` is how much the session model would have cached had it served every turn; None when that
    makes no difference. `shown` streams the reply to the user. `counted` is this model's own count of an
    earlier prompt that this one extends. `agent` is put on the call's row and on its events.
    """

    model: Model
    via: Via
    request: Request
    tokens: int
    warm: int = 0
    warm_alone: int | None = None
    shown: bool = False
    counted: int = 0
    agent: str = LEAD


class Served(Struct, frozen=True):
    """A reply, and its row in the ledger.

    `usage` is the provider's counts, or else estimates of what was sent and seen. Unlike the row, it never
    guesses at unseen reasoning, so it can be taken for the size of the conversation.
    """

    reply: Reply
    call: Call
    usage: Usage
