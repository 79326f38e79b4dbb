"""Turns what the user gave for a task into the message that the model gets."""

from gearshift.agent.task import Task
from gearshift.messages import User
from gearshift.text import well_formed
from gearshift.tools.outputs import Output

_ATTACHMENT_TOKENS = 50_000


async def user_message(task: Task, text: str, attachment: str = "") -> User:
    """The user's text with no key in it. An attachment too large for the prompt is kept, and cut there."""
    message = task.mask(well_formed(text))
    if attachment.strip():
        window = task.gear.model.context_window or 4 * _ATTACHMENT_TOKENS
        shown, _number = task.context.outputs.keep(
            Output(attachment, limit=min(_ATTACHMENT_TOKENS, window // 4))
        )
        message += f"\n\n<input>\n{shown}\n</input>"
    return User(message)
