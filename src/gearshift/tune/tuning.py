"""One run of `gearshift tune`, from finding the tasks to the report."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable
from decimal import Decimal
from typing import TypeVar

from gearshift.agent.runtime import Runtime
from gearshift.concurrency import all_of
from gearshift.errors import INTERRUPTED, GearshiftError, LimitError, ProviderError, UsageError
from gearshift.events import Emit, Notice, Progress
from gearshift.i18n import _
from gearshift.models.gear import Gear
from gearshift.models.handles.resolver import role_gear
from gearshift.settings.schema import Settings
from gearshift.store.trials import TuneRecords
from gearshift.text import dollars
from gearshift.tune.brief_writer import with_request, write_request
from gearshift.tune.candidates import (
    Candidate,
    TrialQuote,
    default_candidates,
    named_candidates,
    quote,
    require_usable,
)
from gearshift.tune.copies import Copies
from gearshift.tune.plan import TunePlan, fingerprint
from gearshift.tune.releases import installed_release
from gearshift.tune.report import TuneReport
from gearshift.tune.repository import Repository
from gearshift.tune.scores import score_gears
from gearshift.tune.scratch import scratch_folder
from gearshift.tune.spending import Spending
from gearshift.tune.tasks import CommitTask, FoundTasks, TaskFinder
from gearshift.tune.trial import run_trial

T = TypeVar("T")
_FAILURES_IN_A_ROW = 2  # of one gear's provider, after which the other gears' trials would be paid in vain


class TuneInterruptedError(GearshiftError):
    """The run was cancelled while its trials were under way."""

    exit_status = INTERRUPTED


async def tune(settings: Settings, plan: TunePlan, emit: Emit) -> TuneReport:
    """Find tasks, and run the trials that are not stored yet. `emit` gets `Progress` and `Notice` events.

    A problem that is found before any trial raises. Once trials have begun there is always a report, even
    if the run is cancelled.
    """
    repository = await Repository.open(settings)
    async with Runtime(settings) as runtime:
        store = await runtime.open_store()
        candidates = await _candidates(runtime, plan)
        writer = await _writer(runtime, candidates) if plan.write_briefs and candidates else None
        async with scratch_folder(settings, store) as scratch:
            records = TuneRecords(store, settings.root)
            copies = await Copies.open(runtime, repository, plan.judge, scratch)
            if release := installed_release(repository.root, copies.original.dependencies):
                warning = _(
                    "Trials can read {path}, a release of this project that may hold the answers. To keep "
                    "it from them, install each commit's own dependencies with --setup."
                )
                emit(Notice(warning.format(path=release), "warning"))
            if plan.fresh:
                await records.forget()
            finder = TaskFinder(copies, records, emit)
            found = await finder.find(plan.tasks, plan.jobs)
            tuning = _Tuning(copies, records, plan, found, candidates, emit)
            if plan.budget is not None:
                await tuning.run(finder, Spending(runtime, plan.budget), writer)
            await store.flush()
            return tuning.report()


async def _candidates(runtime: Runtime, plan: TunePlan) -> list[Candidate]:
    candidates = await (named_candidates(runtime, plan.gears) if plan.gears else default_candidates(runtime))
    if not candidates and plan.budget is not None:
        raise UsageError(_("There is no gear to measure. Set a provider's key, or name gears with --gear."))
    return candidates


async def _writer(runtime: Runtime, candidates: list[Candidate]) -> Gear:
    """The gear that writes briefs: the reference's `top`, or else the reference."""
    gear = await role_gear(runtime.registry, "top", candidates[0].gear) or candidates[0].gear
    require_usable(runtime, gear)
    return gear


class _Tuning:
    """The trials of one run: those that are stored, and those that it adds."""

    def __init__(
        self,
        copies: Copies,
        records: TuneRecords,
        plan: TunePlan,
        found: FoundTasks,
        candidates: list[Candidate],
        emit: Emit,
    ) -> None:
        self._copies, self._records, self._plan, self._emit = copies, records, plan, emit
        self._found, self._candidates = found, candidates
        self._trials = {each.name: records.trials(each.fingerprint(plan.seconds)) for each in candidates}
        self._spent = Decimal(0)
        self._stopped: GearshiftError | None = None
        self._last_failure: ProviderError | None = None
        if plan.write_briefs:
            found.tasks = [with_request(task, records.brief(task.commit.hash)) for task in found.tasks]

    async def run(self, finder: TaskFinder, spending: Spending, writer: Gear | None) -> None:
        """Run what is missing, task by task, until it is done or something stops it."""
        unwritten = [t for t in self._found.tasks if writer and self._records.brief(t.commit.hash) is None]
        unwritten = [task for task in unwritten if task.brief.is_short]
        unfinished = [task for task in self._found.tasks if self._missing(task) or task in unwritten]
        await self._each(unfinished, finder.confirm)
        try:
            if writer:
                await self._write_briefs(unwritten, spending, writer)
            await self._run_trials(spending)
        except asyncio.CancelledError:
            self._stopped = TuneInterruptedError(_("Interrupted. Run the command again to go on."))
        if isinstance(self._stopped, LimitError):
            self._stopped = spending.explain(self._stopped)
        self._spent = spending.spent

    def report(self) -> TuneReport:
        """The report on the trials so far."""
        keys = {task.commit.hash: self._key(task) for task in self._found.tasks}
        compared = [self._key(task) for task in self._found.tasks if not self._missing(task)]
        paired = {name: [own[key] for key in compared] for name, own in self._trials.items()}
        return TuneReport(
            found=self._found,
            candidates=self._candidates,
            trials={
                commit: {name: own[key] for name, own in self._trials.items() if key in own}
                for commit, key in keys.items()
            },
            scores=score_gears(paired) if paired else [],
            quotes=self._quotes(),
            is_dry_run=self._plan.budget is None,
            spent_usd=self._spent,
            stopped=self._stopped or self._last_failure,
        )

    async def _write_briefs(self, tasks: list[CommitTask], spending: Spending, gear: Gear) -> None:
        written: dict[str, str] = {}

        async def write(task: CommitTask) -> None:
            try:
                written[task.commit.hash] = await write_request(self._copies, spending, gear, task)
                self._records.keep_brief(task.commit.hash, written[task.commit.hash])
            except GearshiftError as error:
                self._stopped = self._stopped or error
            self._emit(Progress(_("Writing briefs"), len(written), len(tasks)))

        await self._each(tasks, write)
        self._found.tasks = [with_request(task, written.get(task.commit.hash)) for task in self._found.tasks]

    async def _run_trials(self, spending: Spending) -> None:
        missing = [(task, candidate) for task in self._found.tasks for candidate in self._missing(task)]
        if not missing or self._stopped:
            return
        notice = _("Trials to run: {count}, for about {quote}. The budget is {budget}.")
        quoted = sum((each.usd for each in self._quotes()), Decimal(0))
        self._emit(
            Notice(
                notice.format(count=len(missing), quote=dollars(quoted), budget=dollars(self._plan.budget))
            )
        )
        self._emit(Progress(_("Running trials"), 0, len(missing)))
        failures, finished = Counter[str](), 0

        async def attempt(pair: tuple[CommitTask, Candidate]) -> None:
            nonlocal finished
            task, candidate = pair
            try:
                trial = await run_trial(self._copies, spending, task, candidate, self._plan.seconds)
                self._records.keep_trial(self._key(task), candidate.fingerprint(self._plan.seconds), trial)
            except ProviderError as error:
                failures[candidate.name] += 1
                self._last_failure = error
                warning = _("A trial of {gear} is not counted: {cause}")
                self._emit(Notice(warning.format(gear=candidate.name, cause=error), "warning"))
                may_pass = error.fault in ("transient", "invalid", "image")
                if failures[candidate.name] >= _FAILURES_IN_A_ROW or not may_pass:
                    self._stopped = self._stopped or error
            except GearshiftError as error:
                self._stopped = self._stopped or error
            else:
                self._trials[candidate.name][self._key(task)] = trial
                failures[candidate.name], finished = 0, finished + 1
                self._emit(Progress(_("Running trials"), finished, len(missing)))

        await self._each(missing, attempt)

    async def _each(self, items: Iterable[T], do: Callable[[T], Awaitable[None]]) -> None:
        """Work through items in order, `jobs` at a time. After a stop, those under way may still finish."""
        waiting = iter(items)

        async def work() -> None:
            for item in waiting:
                if self._stopped:
                    return
                await do(item)

        await all_of(work() for _job in range(self._plan.jobs))

    def _quotes(self) -> list[TrialQuote]:
        left = Counter(candidate.name for task in self._found.tasks for candidate in self._missing(task))
        return [quote(each, left[each.name], self._trials[each.name].values()) for each in self._candidates]

    def _missing(self, task: CommitTask) -> list[Candidate]:
        key = self._key(task)
        return [candidate for candidate in self._candidates if key not in self._trials[candidate.name]]

    def _key(self, task: CommitTask) -> str:
        """What a task's trials are stored under."""
        return fingerprint(self._copies.conditions, task.commit.hash, task.check, task.brief.text)
