"""The outcome of an undo or a redo."""

from typing import Literal

from msgspec import Struct


class Undone(Struct, frozen=True):
    """`restored` names the files that were put back, and `declined` those that could not be.

    If it was `refused`, nothing at all was changed. `outcome` says more:

    - `done`: the task, or the undo, is taken back. If no file is named, it had changed none.
    - `nothing`: there is nothing left to take back.
    - `conflict`: the declined files have changed since, or cannot be written for the `cause` given.
    - `branch`: the repository has left `branch`.

    `kept` names the files that changed during the task while none of its tools or commands was running, and
    `too_large` those that it changed but no snapshot holds. `no_snapshot` says why commands are not undone.
    `removed` names those of `restored` that were put back by deleting them.
    """

    restored: list[str]
    declined: list[str]
    outcome: Literal["done", "nothing", "conflict", "branch"] = "done"
    is_redo: bool = False
    cause: str | None = None
    branch: str = ""
    kept: list[str] = []
    too_large: list[str] = []
    no_snapshot: str | None = None
    removed: list[str] = []

    @property
    def refused(self) -> bool:
        """Whether a conflict or another branch kept it from changing anything."""
        return self.outcome in ("conflict", "branch")
