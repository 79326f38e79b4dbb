"""The check: a command that must pass before an agent's answer is accepted."""

from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from gearshift.agent.hooks.base import Hook
from gearshift.concurrency import in_daemon_thread
from gearshift.errors import TaskError
from gearshift.events import Checked, Emit, Notice, ToolFinished, ToolStarted
from gearshift.i18n import _
from gearshift.messages import ToolCall
from gearshift.tools.base import ToolContext
from gearshift.tools.outputs import Output
from gearshift.workspace.files import FileEdit
from gearshift.workspace.permissions.access import ShellAccess
from gearshift.workspace.snapshots.snapshots import Mark

CHECK_SECONDS = 600
TRIES = 2
NOT_RUNNABLE = (126, 127)
"""The shell's exit codes for a command that cannot be run, or found."""


class CheckError(TaskError):
    """The check still fails after a gear's second try. `detail` is what the next gear should see."""

    def __init__(self, message: str, detail: str, answer: str) -> None:
        super().__init__(message)
        self.detail, self.answer = detail, answer


class WeakenedTestsError(CheckError):
    """A cheaper gear made the check pass by changing the tests, which have been restored."""


class UnrunnableCheckError(CheckError):
    """The check cannot be run at all, which says nothing about the gear."""


async def run_check(command: str, context: ToolContext, emit: Emit) -> tuple[int | None, str]:
    """Run a check in full view. Returns its exit code, and what a model should see of its output."""
    emit(ToolStarted("check", "check", command, {"command": command}))
    plan = await context.permissions.plan(ShellAccess(command))
    ran = await context.worktree.run(command, CHECK_SECONDS, plan)
    output, number = context.outputs.keep(Output.of_command(ran))
    emit(ToolFinished("check", "check", output, ran.exit_code != 0, output=number))
    emit(Checked(ran.exit_code == 0))
    return ran.exit_code, output


class Check(Hook):
    """Gives each gear two tries at a check.

    A pass must not rest on changes to the tests that were made by a gear below the session's, whichever gear
    is serving by the time the check passes. `is_cheaper` says whether such a gear is serving this agent.
    """

    def __init__(
        self, command: str, context: ToolContext, emit: Emit, is_cheaper: Callable[[], bool]
    ) -> None:
        self._command, self._context, self._emit = command, context, emit
        self._is_cheaper = is_cheaper
        self._failures = 0
        self._cheaper_since: Mark | None = None
        self._suspects: dict[Path, FileEdit] = {}

    def shifted(self) -> None:
        self._failures = 0

    async def before_tool(self, call: ToolCall) -> str | None:
        await self.before_edits(self._is_cheaper())
        return None

    async def before_edits(self, cheaper: bool) -> None:
        """Note whether the changes to files from now on are those of a gear below the session's."""
        if not cheaper:
            await self._collect_suspects()
        elif self._cheaper_since is None:
            self._cheaper_since = await self._context.worktree.snapshots.mark()

    async def stop(self, answer: str) -> str | None:
        code, output = await run_check(self._command, self._context, self._emit)
        if code == 0:
            return await self._verify_tests(answer)
        self._failures += 1
        if self._failures < TRIES:
            return f"The check `{self._command}` failed. Fix the cause, not the check.\n{output}"
        detail = f"The check `{self._command}` failed.\n{output}"
        if code in NOT_RUNNABLE:
            message = _("The check `{command}` could not run. Correct it, or install what it needs.")
            raise UnrunnableCheckError(message.format(command=self._command), detail, answer)
        raise CheckError(
            _("The check `{command}` did not pass.").format(command=self._command), detail, answer
        )

    async def _collect_suspects(self) -> None:
        """Note what has changed since a cheaper gear took over, if one has."""
        since, self._cheaper_since = self._cheaper_since, None
        for edit in await self._context.worktree.snapshots.edits(since) if since else ():
            earlier = self._suspects.get(edit.path)
            before = earlier.before if earlier and earlier.after == edit.before else edit.before
            self._suspects[edit.path] = replace(edit, before=before)

    async def _verify_tests(self, answer: str) -> str | None:
        """Run the check again on the tests as they were. If it passes, the changes to them are put back."""
        await self._collect_suspects()
        if not self._suspects:
            return None
        from gearshift.workspace.test_edits import doubtful_edits

        worktree, suspects = self._context.worktree, list(self._suspects.values())
        everything = await worktree.snapshots.edits()
        edits = await in_daemon_thread(doubtful_edits, suspects, everything, worktree.root, self._command)
        if not edits:
            return None
        code: int | None = 0  # if this is interrupted, the gear's own edits are kept
        try:
            await worktree.write([FileEdit(edit.path, edit.after, edit.before) for edit in edits])
            code, output = await run_check(self._command, self._context, self._emit)
        finally:
            if code == 0:
                await worktree.write(edits)
        if code == 0:
            return None
        self._suspects.clear()
        names = ", ".join(worktree.name(edit.path) for edit in edits)
        message = _("The check passed only because tests were changed, so these were restored: {files}.")
        detail = f"The check passed only after changes to {names}, which were restored. It fails:\n{output}"
        if self._is_cheaper():
            raise WeakenedTestsError(message.format(files=names), detail, answer)
        self._emit(Notice(message.format(files=names), "warning"))
        return f"{detail}\nA cheaper model made them. If the task calls for them, make them again yourself."
