"""The old place of `open_ledger`, until its callers have moved."""

from gearshift.metering.opening import open_ledger

__all__ = ["open_ledger"]
