"""Finds the commits that make tasks: the check passes on them, and fails on the parent given their tests."""

import posixpath
import re
from collections import Counter
from collections.abc import AsyncGenerator
from contextlib import aclosing

from msgspec import Struct, field

from gearshift.concurrency import all_of
from gearshift.errors import UsageError
from gearshift.events import Emit, Progress
from gearshift.i18n import N_, _
from gearshift.store.trials import TuneRecords
from gearshift.tune.briefs import Brief, brief_from_message
from gearshift.tune.copies import Copies
from gearshift.tune.plan import fingerprint
from gearshift.tune.repository import ChangedFile, Commit
from gearshift.workspace.commands import Ran
from gearshift.workspace.permissions.permissions import Permissions
from gearshift.workspace.permissions.rulebook import Rulebook

MOST_COMMITS = 2000
MOST_FILES = 40
MOST_LINES = 1000
"""The most lines that a task's commit may change outside its tests."""
_PATIENCE = 25  # checked commits in a row that make no task
_PATIENCE_WITH_FAILURES = 10  # checked commits, before the check has ever passed
_PATIENCE_WITH_HANGS = 2
_SHOWN_LINES = 10  # at each end of the output: some runners print the cause first, and others last
_ADVICE_FOR_MODELS = ("[The sandbox ", "[timed out after ")

DROP_REASONS = {
    "merge": N_("a merge"),
    "no_parent": N_("no parent commit"),
    "no_tests": N_("changes no test"),
    "only_tests": N_("changes only tests"),
    "oversized": N_("too large"),
    "no_runnable_tests": N_("changes no test that can be run by name"),
    "setup_fails": N_("the set-up command fails"),
    "fails": N_("the check fails on the commit itself"),
    "timeout": N_("the check runs out of time"),
    "passes_before": N_("the check passes without the change"),
    "flaky": N_("the check is flaky"),
}


class CommitTask(Struct, frozen=True):
    """A commit to be made again from its parent. `check` is the command that decides a trial.

    `changes` leaves out secret and denied files, so that no brief tells a model of them.
    """

    commit: Commit
    changes: tuple[ChangedFile, ...]
    check: str
    brief: Brief

    @property
    def parent(self) -> str:
        """The commit that a trial starts from."""
        return self.commit.parents[0]


class FoundTasks(Struct):
    """The tasks, newest first, and how many commits were dropped for each of the `DROP_REASONS`.

    `shortfall` says why there are fewer tasks than were wanted.
    """

    tasks: list[CommitTask] = field(default_factory=list)
    dropped: Counter[str] = field(default_factory=Counter)
    shortfall: str = ""


class _Prospect(Struct, frozen=True):
    commit: Commit
    changes: tuple[ChangedFile, ...]
    check: str


class TaskFinder:
    """Searches back through the history. It calls no model."""

    def __init__(self, copies: Copies, records: TuneRecords, emit: Emit) -> None:
        self._copies, self._repository, self._judge = copies, copies.repository, copies.judge
        self._records, self._emit = records, emit
        self._folder = copies.folder
        self._permissions = Permissions(Rulebook(copies.runtime.settings, copies.runtime.store), approve=None)
        self._found = FoundTasks()
        self._passed: set[str] = set()
        self._first_failure: tuple[Commit, Ran] | None = None

    async def find(self, wanted: int, jobs: int) -> FoundTasks:
        """Find this many tasks, checking `jobs` commits at a time. Raises UsageError if there is none."""
        found, misses = self._found, 0
        self._emit(Progress(_("Finding tasks"), 0, wanted))
        async with aclosing(self._prospects()) as prospects:
            while len(found.tasks) < wanted and not self._is_hopeless(misses):
                size = min(jobs, wanted - len(found.tasks))
                batch = [prospect for _n in range(size) if (prospect := await anext(prospects, None))]
                if not batch:
                    break
                for prospect, reason in zip(batch, await all_of(map(self._verify, batch)), strict=True):
                    misses = misses + 1 if reason else 0
                    await self._count(prospect, reason)
                    self._emit(Progress(_("Finding tasks"), len(found.tasks), wanted))
        if not found.tasks:
            raise UsageError(await self._why_none())
        if len(found.tasks) < wanted:
            found.shortfall = self._why_few(misses)
        return found

    async def confirm(self, task: CommitTask) -> None:
        """Raise UsageError unless the check still passes on a task that an earlier run found.

        Trials would otherwise be paid for and counted as failures, when it is the dependencies that broke.
        """
        if task.commit.hash in self._passed:
            return
        self._first_failure = None
        if (
            await self._outcome(_Prospect(task.commit, task.changes, task.check), task.commit.hash)
            != "passes"
        ):
            message = _(
                "The check no longer passes on a commit where it did. Repair the project's dependencies, or "
                "look for tasks again with --fresh."
            )
            raise UsageError(message + self._failure())

    async def _count(self, prospect: _Prospect, dropped_for: str | None) -> None:
        if dropped_for:
            self._found.dropped[dropped_for] += 1
        else:
            root = self._repository.root
            changes = tuple(each for each in prospect.changes if self._permissions.may_read(root / each.name))
            brief = await brief_from_message(self._repository, self._judge, prospect.commit, changes)
            self._found.tasks.append(CommitTask(prospect.commit, changes, prospect.check, brief))

    async def _prospects(self) -> AsyncGenerator[_Prospect, None]:
        """The commits that are worth running the check on."""
        for commit in await self._repository.commits(MOST_COMMITS):
            if len(commit.parents) != 1:
                self._found.dropped["merge" if commit.parents else "no_parent"] += 1
                continue
            changes = await self._repository.changes(commit)
            tests = [change for change in changes if self._judge.is_test(change.name)]
            others = [change for change in changes if not self._judge.is_test(change.name)]
            here = [change.name for change in tests if change.status != "D" and self._is_here(change.name)]
            runnable = list(map(self._from_folder, self._judge.runnable(here)))
            if not here:
                self._found.dropped["no_tests"] += 1
            elif not others:
                self._found.dropped["only_tests"] += 1
            elif len(changes) > MOST_FILES or sum(change.lines for change in others) > MOST_LINES:
                self._found.dropped["oversized"] += 1
            elif self._judge.names_tests and not runnable:
                self._found.dropped["no_runnable_tests"] += 1
            else:
                yield _Prospect(commit, tuple(changes), self._judge.command(runnable))

    def _is_here(self, name: str) -> bool:
        return self._folder == "." or name.startswith(f"{self._folder}/")

    def _from_folder(self, name: str) -> str:
        return posixpath.relpath(f"/{name}", f"/{self._folder}")

    async def _verify(self, prospect: _Prospect) -> str | None:
        """Why a commit makes no task, or None if it does. Each way is run twice, in a new copy each time."""
        commit = prospect.commit
        name = fingerprint(self._copies.conditions, commit.hash, prospect.check)
        flaky = self._records.is_flaky(name)
        if flaky is None:
            if (outcome := await self._outcome(prospect, commit.hash)) != "passes":
                return outcome
            if (outcome := await self._outcome(prospect, commit.parents[0])) != "fails":
                return "passes_before" if outcome == "passes" else outcome
            flaky = (
                await self._outcome(prospect, commit.parents[0]) != "fails"
                or await self._outcome(prospect, commit.hash) != "passes"
            )
            self._records.keep_checked(name, flaky=flaky)
        return "flaky" if flaky else None

    async def _outcome(self, prospect: _Prospect, source: str) -> str:
        """How the check ends on the source of one commit, with the tests of the prospect."""
        async with self._copies.of(source) as copy:
            if ran := await copy.set_up():
                outcome = "setup_fails"
            else:
                if source != prospect.commit.hash:
                    await copy.reset_tests(prospect.commit.hash)
                ran = await copy.check(prospect.check)
                outcome = {0: "passes", None: "timeout"}.get(ran.exit_code, "fails")
        if source == prospect.commit.hash:
            if outcome == "passes":
                self._passed.add(source)
            else:
                self._first_failure = self._first_failure or (prospect.commit, ran)
        return outcome

    def _is_hopeless(self, misses: int) -> bool:
        if self._passed or self._found.tasks:
            return misses >= _PATIENCE
        return misses >= _PATIENCE_WITH_FAILURES or self._found.dropped["timeout"] >= _PATIENCE_WITH_HANGS

    def _why_few(self, misses: int) -> str:
        if misses >= _PATIENCE:
            message = _(
                "The search stopped after {count} checked commits in a row made no task. If older commits "
                "need other dependencies, install those with --setup."
            )
            return message.format(count=misses)
        if self._repository.is_shallow:
            return _("This is a shallow clone. For its whole history, run: git fetch --unshallow")
        if len(self._found.tasks) + self._found.dropped.total() >= MOST_COMMITS:
            return _("Only the latest {count} commits are searched.").format(count=MOST_COMMITS)
        return _("The history has no more commits.")

    async def _why_none(self) -> str:
        dropped = self._found.dropped
        mostly_fails = (
            dropped["fails"] + dropped["timeout"] + dropped["setup_fails"] > dropped["passes_before"]
        )
        failure = self._failure() if mostly_fails else ""
        if failure and dropped["timeout"] and dropped["timeout"] >= dropped["fails"]:
            cause = _(
                "The check did not end within {seconds:g} s. Turn off any watch mode, run fewer tests with "
                "{{tests}}, or raise --check-timeout."
            ).format(seconds=self._judge.seconds)
        elif failure and not dropped["fails"]:
            cause = _("The set-up command keeps failing. It can write only inside the copy.")
        elif failure and self._passed:
            cause = _(
                "The check passes on some commits and fails on most, so older ones may need another test "
                "runner or other dependencies. Give a check that suits them, and install what each needs "
                "with --setup."
            )
        elif failure:
            cause = _(
                "The check fails on the commits themselves. It runs in a copy of the tracked files, with "
                "today's dependencies and no network. Give it other files with --share, or install what "
                "each commit needs with --setup."
            )
            if missing := await self._missing_file():
                hint = _("Its output names an untracked file. If that holds no answer, add: --share {path}")
                cause += "\n" + hint.format(path=missing)
        elif self._repository.is_shallow:
            cause = self._why_few(0)
        elif dropped["passes_before"]:
            cause = _(
                "The check passes without the commits' changes. Make sure that it runs their tests, and on "
                "the project's source, not on an installed release of it."
            )
        else:
            cause = _(
                "A task needs a commit that changes both tests and other files. If this project's tests "
                "have unusual names, give them with --tests GLOB."
            )
        return f"{_('No commit makes a task.')} {cause}\n{dropped_sentence(dropped)}{failure}"

    async def _missing_file(self) -> str | None:
        """An untracked file that the failed check names, such as a generated `_version.py`."""
        words = set(re.findall(r"[\w-]+", self._first_failure[1].text)) if self._first_failure else set()
        for name in await self._repository.untracked():
            path = self._repository.root / name
            is_named = path.name.partition(".")[0] in words
            if is_named and path.is_file() and name not in self._copies.original.dependencies:
                return self._from_folder(name)
        return None

    def _failure(self) -> str:
        if self._first_failure is None:
            return ""
        commit, ran = self._first_failure
        lines = [line[:200] for line in ran.text.splitlines() if not line.startswith(_ADVICE_FOR_MODELS)]
        if len(lines) > 2 * _SHOWN_LINES + 1:
            lines[_SHOWN_LINES:-_SHOWN_LINES] = ["…"]
        return "\n".join(["", _("On {commit} it printed:").format(commit=commit.hash[:10]), *lines])


def dropped_sentence(dropped: Counter[str]) -> str:
    """How many commits were dropped, and why."""
    reasons = "; ".join(f"{_(DROP_REASONS[reason])}: {count}" for reason, count in dropped.most_common())
    return _("Commits dropped: {count} ({reasons}).").format(count=dropped.total(), reasons=reasons)
