"""Runs the calls of a reply, and turns whatever they return or raise into results for the model."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from gearshift.concurrency import all_of
from gearshift.errors import HandleError, LimitError, ToolError, UsageError
from gearshift.events import Emit, ToolFinished, ToolStarted
from gearshift.i18n import _
from gearshift.messages import ToolCall, ToolResult, ToolSpec
from gearshift.text import tool_name
from gearshift.tools.base import Pending, Tool, ToolContext
from gearshift.tools.outputs import Output
from gearshift.tools.stubs import copied_stub
from gearshift.workspace.permissions.access import WriteAccess
from gearshift.workspace.permissions.permissions import READ_ONLY, Permissions


class ToolHook:
    """Runs around each tool call. Each method does nothing until a subclass overrides it."""

    async def before_tool(self, call: ToolCall) -> str | None:
        """Return a reason to veto the call. The model gets that reason as the call's result."""
        return None

    async def before_write(self, call: ToolCall, path: Path) -> str | None:
        """The same for each file that the call turns out to change."""
        return None

    async def after_tool(self, call: ToolCall, result: ToolResult) -> str | None:
        """Return text to add to the result of a call that has run."""
        return None


class Toolbox:
    """The tools of one agent. It runs the hooks, gets each call's permissions, and keeps the outputs."""

    def __init__(
        self,
        tools: Sequence[Tool[Any]],
        context: ToolContext,
        emit: Emit,
        hooks: Sequence[ToolHook] = (),
        free_tokens: Callable[[], int] = lambda: 0,
    ) -> None:
        self._tools: dict[str, Tool[Any]] = {}
        self._context = context
        self._emit = emit
        self._hooks = hooks
        self._free_tokens = free_tokens
        for tool in tools:
            if self._tools.setdefault(tool.spec.name, tool) is not tool:
                raise UsageError(_("Two tools are named {name}. Rename one.").format(name=tool.spec.name))

    @property
    def specs(self) -> tuple[ToolSpec, ...]:
        """The tools to offer the model in the current mode."""
        return tuple(tool.spec for tool in self._tools.values() if self._offered(tool))

    async def run(self, calls: Sequence[ToolCall], done: Callable[[ToolResult], None]) -> None:
        """Run the calls in order, with parallel-safe neighbours together, and pass each result to `done`.

        Every call gets a result, also when this is cancelled or one of them raises.
        """
        waiting = dict(enumerate(calls))

        async def run_one(index: int) -> None:
            await self._run(waiting.pop(index), done)

        try:
            for batch in self._batches(calls):
                await self._context.outputs.stored.flush()  # nothing runs before the store knows of it
                if len(batch) == 1:
                    await run_one(batch[0])
                else:
                    await all_of(map(run_one, batch))
        finally:
            for call in waiting.values():
                done(ToolResult(call.id, call.name, "Not run: the task was stopped.", is_error=True))

    def _offered(self, tool: Tool[Any]) -> bool:
        return tool.in_read_only_mode or self._context.permissions.mode != "ask"

    def _batches(self, calls: Sequence[ToolCall]) -> Iterator[list[int]]:
        batch: list[int] = []
        for index, call in enumerate(calls):
            tool = self._tools.get(tool_name(call.name))
            if len(calls) > 1 and tool and not call.error and tool.parallel(call.args):
                batch.append(index)
                continue
            if batch:
                yield batch
            batch = []
            yield [index]
        if batch:
            yield batch

    def _resolve(self, call: ToolCall) -> tuple[ToolCall, Tool[Any] | None]:
        """The call and the tool that hooks, permissions and events see. The result keeps the called name."""
        tool = self._tools.get(tool_name(call.name))
        for candidate in [tool] if tool else self._tools.values():
            if meant := candidate.resolve(call):
                return meant
        return call, tool

    async def _run(self, call: ToolCall, done: Callable[[ToolResult], None]) -> None:
        called, steps = call.name, list[Pending]()
        call, tool = self._resolve(call)
        name = tool_name(call.name)
        keep = partial(self._context.outputs.keep, can_delegate="model" in self._tools)
        result = ToolResult(call.id, called, "Cancelled before it finished.", is_error=True)
        diff = ""
        try:
            summary = self._context.worktree.masker.text(tool.summary(call.args)) if tool else ""
            self._emit(ToolStarted(call.id, name, summary, call.args))
            output = await self._output(call, tool, steps)
            result = ToolResult(call.id, called, "It ran, but its output could not be kept.", True)
            text, number = keep(output, free_tokens=self._free_tokens())
            result = ToolResult(call.id, called, text, output.is_error, number, output.images)
            diff = output.diff
            for hook in self._hooks if steps else ():
                if more := await hook.after_tool(call, result):
                    text += f"\n{more}"
                    result = ToolResult(call.id, called, text, output.is_error, number, output.images)
        except (LimitError, asyncio.CancelledError):
            if result.output is None and steps and (so_far := steps[-1].so_far):
                text, number = keep(Output(f"{result.text}\n{so_far()}"))
                result = ToolResult(call.id, called, text, is_error=True, output=number)
            raise
        finally:
            done(result)
            self._emit(ToolFinished(call.id, name, result.text, result.is_error, diff, result.output))

    async def _output(self, call: ToolCall, tool: Tool[Any] | None, steps: list[Pending]) -> Output:
        """What a call gives, or why it failed. Each step that it begins is added to `steps`."""
        try:
            if call.error:
                raise ToolError(call.error)
            if tool is None:
                names = ", ".join(spec.name for spec in self.specs if not spec.only_for)
                raise ToolError(f"Unknown tool {call.name}. The tools are: {names}.")
            await self._check(call, tool)
            args = tool.parse(call.args)
            first = Pending(tool.access(args), partial(self._run_tool, tool, args))
            return await carry_out(first, self._context.permissions, steps.append, partial(self._vet, call))
        except (ToolError, HandleError) as error:
            problem = str(error)
        except UnicodeEncodeError:
            problem = "The arguments hold half of a surrogate pair. Send whole characters."
        except OSError as error:
            problem = f"{error.strerror}: {error.filename}" if error.filename else str(error)
        return Output(problem, is_error=True)

    async def _run_tool(self, tool: Tool[Any], args: object) -> Output | Pending:
        """What an MCP tool or the user's function changes is the task's doing, as with a command."""
        async with nullcontext() if tool.in_read_only_mode else self._context.worktree.snapshots.running():
            return await tool.run(args)

    async def _check(self, call: ToolCall, tool: Tool[Any]) -> None:
        """Raise `ToolError` for a call that the mode, its arguments or a hook rules out."""
        if not self._offered(tool):
            raise ToolError(READ_ONLY)
        copied = copied_stub(call.args, self._context.outputs.stored)
        if copied and tool.effect(call.args) != "read":
            raise ToolError(copied)
        for hook in self._hooks:
            if veto := await hook.before_tool(call):
                raise ToolError(veto)

    async def _vet(self, call: ToolCall, access: WriteAccess) -> None:
        for hook in self._hooks:
            if veto := await hook.before_write(call, access.path):
                raise ToolError(veto)


async def carry_out(
    step: Output | Pending,
    permissions: Permissions,
    begun: Callable[[Pending], None] | None = None,
    vet: Callable[[WriteAccess], Awaitable[None]] | None = None,
) -> Output:
    """Take a call through its steps, with permission for each. `begun` is told of each step that starts.

    `vet` sees each change of a file before the user is asked about it, and may raise `ToolError`.
    """
    while isinstance(step, Pending):
        for access in step.access:
            if vet and isinstance(access, WriteAccess):
                await vet(access)
            await permissions.require(access)
        if begun:
            begun(step)
        step = await step.then()
    return step
