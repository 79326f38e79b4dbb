"""What a hook is."""

from collections.abc import Sequence

from gearshift.messages import ToolCall, ToolResult
from gearshift.tools.toolbox import ToolHook


class Hook(ToolHook):
    """Watches one agent through one task. Each method does nothing until a subclass overrides it.

    A hook that raises a `TaskError` or a `StuckError` reports a setback, which the agent's policy may
    answer with a shift.
    """

    async def after_turn(self, calls: Sequence[ToolCall], results: Sequence[ToolResult]) -> None:
        """Look at a turn whose calls have all run. The results are in the order of the calls."""

    async def stop(self, answer: str) -> str | None:
        """Return a reason why the agent may not end with this answer. It is told, and goes on."""
        return None

    def shifted(self) -> None:
        """Start counting afresh, because another gear has taken the task over."""
