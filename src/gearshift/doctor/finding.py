"""What a check found."""

from typing import Literal

from msgspec import Struct

Status = Literal["ok", "warning", "broken", "off"]
"""It works; it may not, or could not be proven; it does not; it is not configured."""


class Finding(Struct, frozen=True):
    """The state of one thing. A provider's `credential` says where that came from, never what it is."""

    name: str
    status: Status
    detail: str
    fix: str | None = None
    credential: str | None = None
    endpoint: str | None = None


Report = dict[str, list[Finding]]
"""The findings of each section."""
