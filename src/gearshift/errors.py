"""Every error that Gearshift raises on purpose. A message names the cause and, if there is one, the fix.

GearshiftError
├── UsageError          a wrong flag, argument or input
│   ├── SettingsError   a wrong setting, or a file that cannot be read
│   └── HandleError     a model that cannot be resolved, or that `routing.allow` leaves out
├── StoreError          the store is full, damaged, locked or from a newer version
│   └── StoreLockedError  another program holds its write lock
├── ProviderError       a call failed; `fault` says how
├── LimitError          a budget, time, turn or loop limit was reached
│   └── StuckError      going in circles, or out of rounds: a stronger model may do better
├── RefusedError        the provider refused, and no fallback is left
│   └── PolicyError     an operator's or account's policy stopped the reply; never resent or rerouted
├── TaskError           the model gave no usable reply, or the task's check failed
└── ToolError           a tool failed; the model is told and the task goes on
"""

from typing import Literal

Fault = Literal[
    "transient",  # overload, rate limit, dropped connection, stall, error inside a 200: worth a retry
    "quota",  # credit or quota is spent
    "auth",  # the credential is missing or wrong
    "not_entitled",  # the credential works, but its plan does not include this model
    "unknown_model",
    "image",  # a picture in the request was rejected; the same history without pictures may pass
    "overflow",  # the prompt does not fit the window
    "no_tools",  # the model has no native tool calls
    "stale_reasoning",  # replayed reasoning was rejected; the same history without it passes
    "invalid",  # any other rejected request or unreadable reply
]
Limit = Literal["budget", "pause", "time", "turns", "loop"]

INTERRUPTED = 130
"""The exit status of interrupted work, as a shell gives it after Ctrl-C."""


class GearshiftError(Exception):
    """The root of the tree. `exit_status` is what the command exits with."""

    exit_status = 1


class UsageError(GearshiftError):
    """A wrong flag, argument or input."""

    exit_status = 2


class SettingsError(UsageError):
    """A wrong setting, or a file of the user's that cannot be read."""


class HandleError(UsageError):
    """A model that cannot be resolved or may not be called."""


class StoreError(GearshiftError):
    """The store cannot be opened, read or written."""


class StoreLockedError(StoreError):
    """Another program holds the store's write lock."""


class ProviderError(GearshiftError):
    """One attempt at a call failed."""

    def __init__(
        self,
        message: str,
        fault: Fault,
        *,
        status: int | None = None,
        code: str | None = None,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message)
        self.fault = fault
        self.status = status
        self.code = code
        self.retry_after = retry_after


class LimitError(GearshiftError):
    """A budget, time, turn or loop limit was reached. The session can be resumed."""

    exit_status = 4

    def __init__(self, message: str, limit: Limit) -> None:
        super().__init__(message)
        self.limit = limit


class StuckError(LimitError):
    """A conversation ran out of turns or went round in circles."""


class RefusedError(GearshiftError):
    """The provider refused the turn, and no other model may take it."""

    exit_status = 3


class PolicyError(RefusedError):
    """An operator's or an account's policy stopped the reply. It ends the whole task."""


class TaskError(GearshiftError):
    """The model gave no usable reply, or the task's check failed."""


class ToolError(GearshiftError):
    """A tool call failed. The message goes back to the model as the call's result."""
