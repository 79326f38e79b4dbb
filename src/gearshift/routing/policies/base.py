"""What a policy is, what it is told, and what it can ask about."""

from typing import ClassVar, Protocol

from msgspec import Struct

from gearshift.events import Cause
from gearshift.models.gear import Gear
from gearshift.routing.route import Route
from gearshift.settings.schema import Role


class CommandResult(Struct, frozen=True):
    """A command that the model ran in the foreground."""

    command: str
    failed: bool
    output: str


class TurnEnded(Struct, frozen=True):
    """A turn's tools have run. `edited` says whether any of them wrote a file."""

    edited: bool
    commands: tuple[CommandResult, ...]


class Setback(Struct, frozen=True):
    """Evidence that the work is going badly. `reason` says so in words for the user.

    It `is_hopeless` if no gear could do better, as with a check that cannot be run.
    """

    cause: Cause
    reason: str
    is_hopeless: bool = False


class Situation(Protocol):
    """The agent that a policy routes."""

    @property
    def session(self) -> Gear:
        """The session's gear."""

    @property
    def named(self) -> bool:
        """Whether the user named the session's gear, so that nothing may shift above it."""

    @property
    def serving(self) -> Gear:
        """The gear that the next turn would be sent to."""

    @property
    def tokens(self) -> int:
        """About how many tokens the conversation holds."""

    def fits(self, gear: Gear) -> bool:
        """Whether the conversation fits a gear's window, and the gear can see any images in it."""

    async def role(self, role: Role) -> Gear | None:
        """The `first`, `top` or `cheap` gear, if there is one."""

    async def permitted(self, gear: Gear) -> bool:
        """Whether a gear may be called. The user is asked if it needs approval."""


class Policy:
    """Routes one agent through one task. This one never moves: it is the `manual` policy.

    A route with a `cause` is a move up. If its model is another, that model gets a brief in place of the
    task's turns. Every other move keeps the transcript.
    """

    name: ClassVar[str] = "manual"

    def __init__(self, situation: Situation) -> None:
        self.situation = situation

    async def opening_note(self) -> str | None:
        """What to tell the model before its first turn."""
        return None

    async def after_turn(self, turn: TurnEnded) -> Route | None:
        """The route for the rest of the task, or None to stay."""
        return None

    async def after_setback(self, setback: Setback) -> Route | None:
        """The route on which to go on after something that would end the task, or None to let it end."""
        return None
