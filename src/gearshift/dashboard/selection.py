"""What the viewer has picked. The page keeps it in its address."""

from collections.abc import Mapping
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from gearshift.dashboard.reader import SessionOrder

Period = Literal["today", "week", "month", "all"]
FeedFilter = Literal["everything", "routing"]
_Number = Annotated[int, Meta(ge=1, le=10**9)]


class Selection(Struct, frozen=True):
    """With no `session` the timeline follows the latest one, and with no `task` its latest task.

    `project`, `search`, `order` and `page` apply to the list of sessions.
    """

    session: str | None = None
    task: _Number | None = None
    period: Period = "month"
    topic: FeedFilter = "everything"
    project: str | None = None
    search: str = ""
    order: SessionOrder = "cost"
    page: _Number = 1


def wrong_fields(query: Mapping[str, str]) -> list[str]:
    """The fields of a query whose values `Selection` does not accept."""
    wrong = []
    for name, value in query.items():
        try:
            parse_choice({name: value})
        except msgspec.ValidationError:
            wrong.append(name)
    return wrong


def parse_choice(query: Mapping[str, str]) -> Selection:
    """The selection in a query. Unknown fields are ignored."""
    return msgspec.convert(dict(query), Selection, strict=False)
