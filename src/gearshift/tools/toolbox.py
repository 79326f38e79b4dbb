"""Runs the calls of a reply, and turns whatever they return or raise into results for the model."""

import asyncio
from collections.abc import Callable, Iterator, Sequence

from gearshift.errors import HandleError, LimitError, ToolError, UsageError
from gearshift.events import Emit, ToolFinished, ToolStarted
from gearshift.i18n import _
from gearshift.messages import ToolCall, ToolResult, ToolSpec
from gearshift.tools.base import Output, Tool, all_of
from gearshift.tools.edit import Edit
from gearshift.tools.keep import keep
from gearshift.tools.read import Read
from gearshift.tools.search.tool import Search
from gearshift.tools.shell import Shell
from gearshift.tools.stubs import copied_stub
from gearshift.tools.workspace import Workspace
from gearshift.tools.write import Write
from gearshift.workspace.permissions.permissions import READ_ONLY


def builtin_tools(workspace: Workspace) -> list[Tool]:
    """`read`, `write`, `edit`, `search` and `shell`."""
    return [Read(workspace), Write(workspace), Edit(workspace), Search(workspace), Shell(workspace)]


class Toolbox:
    """The tools of one conversation. `by` names the worker or panel member whose they are."""

    def __init__(
        self, tools: Sequence[Tool], workspace: Workspace, emit: Emit, by: str | None = None
    ) -> None:
        self._tools: dict[str, Tool] = {}
        self._workspace = workspace
        self._emit = emit
        self._by = by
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
                if len(batch) == 1:
                    await run_one(batch[0])
                else:
                    await all_of(map(run_one, batch))
        finally:
            for call in waiting.values():
                done(ToolResult(call.id, call.name, "Not run: the task was stopped.", is_error=True))

    def _offered(self, tool: Tool) -> bool:
        return tool.in_read_only_mode or self._workspace.permissions.mode != "ask"

    def _tool(self, call: ToolCall) -> Tool | None:
        return self._tools.get(call.name.removeprefix("@"))

    def _batches(self, calls: Sequence[ToolCall]) -> Iterator[list[int]]:
        batch: list[int] = []
        for index, call in enumerate(calls):
            tool = self._tool(call)
            if len(calls) > 1 and tool and not call.error and tool.parallel(call.args):
                batch.append(index)
                continue
            if batch:
                yield batch
            batch = []
            yield [index]
        if batch:
            yield batch

    async def _run(self, call: ToolCall, done: Callable[[ToolResult], None]) -> None:
        name, tool = call.name.removeprefix("@"), self._tool(call)
        result = ToolResult(call.id, call.name, "Cancelled before it finished.", is_error=True)
        diff = ""
        try:
            summary = self._workspace.mask(tool.summary(call.args)) if tool else ""
            self._emit(ToolStarted(call.id, name, summary, call.args, self._by))
            output = await self._output(call, tool)
            result = ToolResult(
                call.id, call.name, "It ran, but its output could not be kept.", is_error=True
            )
            text, number = keep(self._workspace, output)
            result = ToolResult(call.id, call.name, text, output.is_error, number, output.images)
            diff = output.diff
        except (LimitError, asyncio.CancelledError) as stop:
            if progress := getattr(stop, "__notes__", None):
                text, number = keep(self._workspace, Output("\n".join([result.text, *progress])))
                result = ToolResult(call.id, call.name, text, is_error=True, output=number)
            raise
        finally:
            done(result)
            self._emit(
                ToolFinished(call.id, name, result.text, result.is_error, diff, result.output, self._by)
            )

    async def _output(self, call: ToolCall, tool: Tool | None) -> Output:
        if call.error:
            problem = call.error
        elif tool is None:
            problem = f"Unknown tool {call.name}. The tools are: {', '.join(s.name for s in self.specs)}."
        elif not self._offered(tool):
            problem = READ_ONLY
        elif (copied := copied_stub(call.args, self._workspace.outputs)) and tool.effect(call.args) != "read":
            problem = copied
        else:
            try:
                return await tool.run(call.args)
            except (ToolError, HandleError) as error:
                problem = str(error)
            except UnicodeEncodeError:
                problem = "The arguments hold half of a surrogate pair. Send whole characters."
            except OSError as error:
                problem = f"{error.strerror}: {error.filename}" if error.filename else str(error)
        return Output(problem, is_error=True)
