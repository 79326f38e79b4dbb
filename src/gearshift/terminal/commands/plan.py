"""The offer to carry out a plan with one key."""

from gearshift.events import Result
from gearshift.i18n import _
from gearshift.models.handles.resolver import role_gear
from gearshift.routing.ranking import is_below
from gearshift.terminal.conversation import Conversation


def offer_plan(talk: Conversation, planned: Result | None) -> None:
    """Offer to carry out the plan that a task has just made. It lasts until the conversation changes."""
    has_plan = planned and planned.status == "done" and not planned.files_changed
    if has_plan and talk.ui.attended and not talk.launch.read_only:
        talk.ui.offer = _("Enter carries out the plan. Or type to go on.")


async def carry_out_plan(talk: Conversation, message: str) -> None:
    """Run the plan. A cheaper gear takes over after the first edit, if there is one and the policy allows."""
    session = talk.session
    cheap = (
        None if session.policy == "manual" else await role_gear(talk.runtime.registry, "cheap", session.gear)
    )
    policy = "relay" if cheap and is_below(cheap, session.gear) else None
    mode = "coder" if talk.mode == "ask" else talk.mode
    talk.update_footer(mode=mode, policy=policy or session.policy)
    await talk.follow(session.stream(message, mode=mode, policy=policy))
