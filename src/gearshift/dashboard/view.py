"""All that the page shows, as JSON. Words and money are made text here; the page only lays them out."""

from collections.abc import Collection
from typing import Annotated

from msgspec import Meta, Struct

from gearshift.dashboard.cards import cards
from gearshift.dashboard.feed import Topic, feed
from gearshift.dashboard.overview import Overview
from gearshift.dashboard.spend import Period, spend
from gearshift.dashboard.timeline import timeline
from gearshift.messages import Json
from gearshift.metering.ledger import Scope

_LEAST_CARDS = 6


class Choice(Struct, frozen=True):
    """What the viewer picked. With no session the page follows the latest; with no task, its latest."""

    session: str | None = None
    task: Annotated[int, Meta(ge=1)] | None = None
    period: Period = "month"
    topic: Topic = "everything"


def view(overview: Overview, held: Collection[str], choice: Choice) -> Json:
    """The page's data. `held` names the sessions that a living process has open."""
    with overview.snapshot():
        sessions = overview.sessions(held, _LEAST_CARDS, choice.session)
        chosen = next((session for session in sessions if session.id == choice.session), None)
        begun = [session for session in sessions if session.task]
        shown = chosen or max(begun, key=lambda one: (one.state == "running", one.updated), default=None)
        running = {(session.id, session.task) for session in sessions if session.state == "running"}
        return {
            "empty": not (sessions or overview.calls(Scope(), 1)),
            "chosen": chosen and chosen.id,
            "sessions": cards(overview, sessions),
            "timeline": shown and timeline(overview, shown, choice.task if chosen else None),
            "feed": feed(overview, chosen.id if chosen else None, choice.topic, running),
            "topic": choice.topic,
            "spend": spend(overview, choice.period),
        }
