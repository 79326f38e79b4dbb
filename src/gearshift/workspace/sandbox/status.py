"""Whether there is a sandbox, and the ways in which a command can run."""

from typing import Literal

from msgspec import Struct

View = Literal["outside", "write", "read", "git"]
"""Unconfined; confined with the workspace writable; with it read-only; with `.git` writable too."""


class CommandPlan(Struct, frozen=True):
    """How a command line is to run. `changes` is false for one that cannot change any file."""

    view: View = "outside"
    changes: bool = True


class SandboxStatus(Struct, frozen=True):
    """Whether commands are confined. When it is `unavailable`, `cause` and `fix` are for the user."""

    state: Literal["on", "off", "unavailable"]
    cause: str = ""
    fix: str = ""


class SandboxError(Exception):
    """The sandbox could not be set up. The message is what its program said."""
