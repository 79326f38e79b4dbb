"""The hooks that the user's set-up gives every agent: the lead, workers and panel members."""

from gearshift.agent.context.history import History
from gearshift.agent.hooks.base import Hook
from gearshift.agent.hooks.nested_instructions import NestedInstructions
from gearshift.agent.task import Task
from gearshift.events import Emit
from gearshift.tools.base import ToolContext


def configured_hooks(
    task: Task, agent: str, context: ToolContext, history: History, emit: Emit
) -> list[Hook]:
    """The hooks of the agent with this id, context and history."""
    hooks: list[Hook] = [
        NestedInstructions(task.equipment.instruction_files, context.worktree, history, emit)
    ]
    if task.settings.hooks:
        from gearshift.agent.hooks.command import CommandHooks

        hooks.append(CommandHooks(task.session, agent, context, emit))
    return hooks
