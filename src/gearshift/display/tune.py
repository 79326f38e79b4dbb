"""The report of `gearshift tune`, as people read it."""

from collections.abc import Iterator
from decimal import Decimal

from gearshift.display.tables import table
from gearshift.display.tune_chart import chart, letter
from gearshift.i18n import N_, _, ngettext
from gearshift.text import dollars, one_line, printable
from gearshift.tune.briefs import SHORT_WORDS
from gearshift.tune.report import TuneReport
from gearshift.tune.scores import FEWEST_TASKS, MARGIN, Score
from gearshift.tune.tasks import FoundTasks, dropped_sentence

_BASES = {
    "measured": N_("earlier trials here"),
    "published": N_("published results"),
    "prices": N_("list prices, for a task of about 30 turns"),
}


def report_text(report: TuneReport) -> str:
    """The tasks, the scores with their chart, the recommendation, and what is left to run."""
    parts = [_task_list(report.found)] if report.is_dry_run else []
    parts.append("\n".join(_yield(report.found)))
    if report.scores and report.scores[0].trials:
        parts += [_score_table(report), chart(report.scores), "\n".join(_advice(report))]
    elif not report.is_dry_run:
        parts.append(_("No task was finished by every gear, so there is nothing to compare yet."))
    if any(quote.trials for quote in report.quotes):
        parts.append(_quote_table(report))
    if not report.candidates:
        parts.append(_("There is no gear to quote. Set a provider's key, or name gears with --gear."))
    if not report.is_dry_run:
        parts.append(_("This run cost {cost}.").format(cost=dollars(report.spent_usd)))
    return printable("\n\n".join(filter(None, parts)))


def _task_list(found: FoundTasks) -> str:
    marks = {True: _("(model-written brief)"), False: ""}
    return table(
        [task.commit.hash[:10], one_line(task.brief.subject, 72), marks[task.brief.is_model_written]]
        for task in found.tasks
    )


def _yield(found: FoundTasks) -> Iterator[str]:
    tasks = len(found.tasks)
    line = ngettext("{count} task from {commits} commits.", "{count} tasks from {commits} commits.", tasks)
    yield f"{line.format(count=tasks, commits=tasks + found.dropped.total())} {found.shortfall}".rstrip()
    if found.dropped:
        yield dropped_sentence(found.dropped)
    if written := sum(task.brief.is_model_written for task in found.tasks):
        yield _("Model-written briefs: {count}.").format(count=written)
    elif short := sum(task.brief.is_short for task in found.tasks):
        line = _(
            "Commit messages under {words} words: {count}. With --write-briefs, a model writes fuller ones."
        )
        yield line.format(words=SHORT_WORDS, count=short)


def _score_table(report: TuneReport) -> str:
    head = [_("gear"), _("solved"), _("rate"), _("against A"), _("per task"), _("per solved"), _("duration")]
    rows = [["", *head], *([letter(n), *_score_row(score)] for n, score in enumerate(report.scores))]
    note = _(
        "In brackets: 80% intervals. The difference is in points, on the same tasks. Duration is per task."
    )
    return f"{table(rows, range(2, 8))}\n{note}"


def _score_row(score: Score) -> list[str]:
    rate, gap = score.rate, score.difference
    minutes, seconds = divmod(round(score.seconds / score.trials), 60)
    return [
        score.gear,
        f"{score.solved}/{score.trials}",
        f"{rate.value:.0%} [{100 * rate.low:.0f}, {100 * rate.high:.0f}]" if rate else "-",
        f"{100 * gap.value:+.0f} [{100 * gap.low:+.0f}, {100 * gap.high:+.0f}]" if gap else "-",
        dollars(score.usd_per_task),
        dollars(score.usd_per_solved) if score.solved else "-",
        f"{minutes}:{seconds:02}",
    ]


def _advice(report: TuneReport) -> Iterator[str]:
    (reference, *others), best = report.scores, report.recommended
    if not any(score.solved for score in report.scores):
        yield _("No gear solved a task, so none is recommended. Read the briefs with --dry-run --json.")
        return
    if best:
        yield _("Recommended: {gear}").format(gear=best.gear)
    elif others:
        yield _("The evidence supports no cheaper gear than {gear}.").format(gear=reference.gear)
    for score in others:
        share = score.cost_usd / reference.cost_usd if reference.cost_usd else Decimal(1)
        facts = {"margin": round(100 * MARGIN), "more": score.more_tasks, "fewest": FEWEST_TASKS}
        yield "  " + _finding(score).format(gear=score.gear, share=f"{share:.0%}", **facts)


def _finding(score: Score) -> str:
    if score.finding == "good enough":
        return _("{gear} costs {share} as much, and is less than {margin} points behind with 90% confidence.")
    if score.finding == "worse":
        return _("{gear} costs {share} as much, but solves clearly fewer tasks.")
    if score.finding == "better":
        return _("{gear} is not clearly cheaper, but solves clearly more tasks.")
    if score.finding == "not cheaper":
        return _("{gear} is not clearly cheaper.")
    if score.more_tasks:
        return ngettext(
            "{gear} costs {share} as much. At these rates, {more} more task would show it good enough.",
            "{gear} costs {share} as much. At these rates, {more} more tasks would show it good enough.",
            score.more_tasks,
        )
    if score.trials < FEWEST_TASKS:
        return _("{gear} costs {share} as much, but is far behind so far. It takes {fewest} tasks to judge.")
    return _("{gear} costs {share} as much, but at these rates no number of tasks would show it good enough.")


def _quote_table(report: TuneReport) -> str:
    rows = [[_("gear"), _("trials to run"), _("each"), _("total"), _("estimated from")]]
    for quote in report.quotes:
        costs = (f"~{dollars(quote.usd_per_trial)}", f"~{dollars(quote.usd)}")
        rows.append([quote.gear, str(quote.trials), *costs, _(_BASES[quote.basis])])
    total = sum((quote.usd for quote in report.quotes), Decimal(0))
    note = _("About {total} in all. That is a rough guess; only --budget is a limit.")
    return f"{table(rows, range(1, 4))}\n{note.format(total=dollars(total))}"
