"""The ways in which a command can run, and what the permissions need to know of a sandbox to choose one."""

from typing import Literal, Protocol

from msgspec import Struct

from gearshift.errors import ToolError

View = Literal["outside", "write", "read", "git"]
"""Unconfined; confined with the workspace writable; with it read-only; with `.git` writable too."""


class CommandPlan(Struct, frozen=True):
    """How a command line is to run. `changes` is false for one that cannot change any file."""

    view: View = "outside"
    changes: bool = True


class Confiner(Protocol):
    """The part of `Sandbox` that the permissions use."""

    required: bool
    enabled: bool

    async def ready(self) -> bool: ...

    async def can_undo(self) -> bool: ...

    async def can_commit(self) -> bool: ...

    def in_tmp(self, real: str) -> bool: ...

    def refusal(self) -> ToolError: ...
