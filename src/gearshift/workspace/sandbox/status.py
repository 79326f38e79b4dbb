"""Whether there is a sandbox."""

from typing import Literal

from msgspec import Struct


class SandboxStatus(Struct, frozen=True):
    """Whether commands are confined. When it is `unavailable`, `cause` and `fix` are for the user."""

    state: Literal["on", "off", "unavailable"]
    cause: str = ""
    fix: str = ""


class SandboxError(Exception):
    """The sandbox could not be set up. The message is what its program said."""
