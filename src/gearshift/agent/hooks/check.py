"""The check: a command that must pass before an agent's answer is accepted."""

from collections.abc import Callable

from gearshift.agent.hooks.base import Hook
from gearshift.errors import TaskError
from gearshift.events import Checked, Emit, ToolFinished, ToolStarted
from gearshift.i18n import _
from gearshift.tools.base import ToolContext
from gearshift.tools.outputs import Output
from gearshift.workspace.files import FileEdit
from gearshift.workspace.permissions.access import ShellAccess
from gearshift.workspace.snapshots.snapshots import Mark

CHECK_SECONDS = 600
TRIES = 2


class CheckError(TaskError):
    """The check still fails after a gear's second try. `detail` is what the next gear should see."""

    def __init__(self, message: str, detail: str, answer: str) -> None:
        super().__init__(message)
        self.detail, self.answer = detail, answer


class WeakenedTestsError(CheckError):
    """A cheaper gear made the check pass by changing the tests, which have been restored."""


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

    While `is_cheaper` says that a gear below the session's is serving, a pass must not rest on changes to
    the tests that existed at `since`, or else at the start of the task.
    """

    def __init__(
        self,
        command: str,
        context: ToolContext,
        emit: Emit,
        is_cheaper: Callable[[], bool],
        since: Mark | None = None,
    ) -> None:
        self._command, self._context, self._emit = command, context, emit
        self._is_cheaper, self._since = is_cheaper, since
        self._failures = 0

    def shifted(self) -> None:
        self._failures = 0

    async def stop(self, answer: str) -> str | None:
        code, output = await run_check(self._command, self._context, self._emit)
        if code == 0:
            if self._is_cheaper():
                await self._verify_tests(answer)
            return None
        self._failures += 1
        if self._failures < TRIES:
            return f"The check `{self._command}` failed. Fix the cause, not the check.\n{output}"
        message = _("The check `{command}` did not pass.").format(command=self._command)
        raise CheckError(message, f"The check `{self._command}` failed.\n{output}", answer)

    async def _verify_tests(self, answer: str) -> None:
        """Run the check again on the tests as they were. If it passes, the changes to them are put back."""
        from gearshift.workspace.test_edits import doubtful_edits

        worktree = self._context.worktree
        edits = doubtful_edits(await worktree.snapshots.edits(self._since), worktree.root, self._command)
        if not edits:
            return
        await worktree.write([FileEdit(edit.path, edit.after, edit.before) for edit in edits])
        code: int | None = 0  # if the run is interrupted, the gear's own edits are kept
        try:
            code, output = await run_check(self._command, self._context, self._emit)
        finally:
            if code == 0:
                await worktree.write(edits)
        if code != 0:
            names = ", ".join(worktree.name(edit.path) for edit in edits)
            message = _("The check passed only because tests were changed, so these were restored: {files}.")
            detail = (
                f"The check passed only after changes to {names}, which were restored. It fails:\n{output}"
            )
            raise WeakenedTestsError(message.format(files=names), detail, answer)
