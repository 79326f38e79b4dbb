"""Keeps the lead from starting more costly work while a message from the user is waiting."""

from collections.abc import Sized

from gearshift.agent.hooks.base import Hook
from gearshift.messages import ToolCall
from gearshift.text import tool_name


class Steering(Hook):
    """Vetoes workers, delegates, switches and skills that were planned before the user's latest message."""

    def __init__(self, inbox: Sized) -> None:
        self._inbox = inbox

    async def before_tool(self, call: ToolCall) -> str | None:
        if len(self._inbox) and tool_name(call.name) in ("model", "skill"):
            return "Not run: the user has sent a message. Read it, then call again if this is still wanted."
        return None
