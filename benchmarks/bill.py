"""Measure what Gearshift is billed: replayed conversations, and scripted routing scenarios.

    [GEARSHIFT_WORKLOADS=FOLDER] python -m benchmarks.bill [--publish]

Without GEARSHIFT_WORKLOADS, three invented conversations are replayed. Exits 1 if pruning or keep-alive makes
a pooled bill dearer, or any one conversation is more than 5% dearer than pi's baseline.
"""

import argparse
import asyncio
import os
import re
import statistics
import sys
from decimal import Decimal
from pathlib import Path

from msgspec import Struct

from benchmarks import scenarios, workloads
from benchmarks.baselines import codex_bill, pi_bill
from benchmarks.chart import Panel, draw
from benchmarks.replay import SHORT_WAIT, Replayed, replay
from benchmarks.stage import FABLE, OPUS, OPUS_5_5, PRICES, BenchmarkError
from benchmarks.workloads import Turn, gaps

SHEETS = {"0.1": OPUS, "0.05": OPUS_5_5, "0.025": FABLE}
MOST_OF_PI = Decimal("1.05")
_DOCS = Path(__file__).parent.parent / "docs"
_LENGTHS = ((1, 24), (25, 99), (100, None))
_CAPTION = (
    "Simulated providers and computed baselines. The actions are held fixed, and quality is not measured."
)

Rows = list[list[str]]


class Bills(Struct, frozen=True):
    """One conversation's bills at one price sheet.

    `without` is Gearshift's with one saving turned off: keep-alive where the pauses are kept, and otherwise
    pruning. `stops` has its share of pi's bill at the end of each task.
    """

    turns: int
    has_pauses: bool
    codex: Decimal
    pi: Decimal
    without: Decimal
    gearshift: Decimal
    stops: list[Decimal]
    replayed: Replayed


class Jobs(Struct, frozen=True):
    """The scripted bills: each job's in each way, and a hard bug's without and with a shift to each `top`."""

    ways: dict[str, list[Decimal]]
    shifts: dict[str, tuple[Decimal, Decimal]]


Replays = dict[tuple[str, bool], list[Bills]]


async def replay_all(conversations: dict[str, list[Turn]]) -> Replays:
    """Every conversation's bills, by price sheet and by whether the recorded pauses are kept."""
    found: Replays = {(sheet, pauses): [] for pauses in (False, True) for sheet in SHEETS}
    for name, turns in conversations.items():
        # With pruning off no request depends on a price, so one replay serves every sheet.
        unpruned = await replay(turns, OPUS, settings="routing.prune = false")
        for sheet, model in SHEETS.items():
            warm = lapsing = unpaused = await replay(turns, model)
            if _has_pauses(turns):
                warm = await replay(turns, model, pauses=True)
                lapsing = await replay(turns, model, pauses=True, settings="routing.keep_alive = false")
            found[sheet, False].append(_bills(turns, model, unpaused, unpruned, pauses=False))
            found[sheet, True].append(_bills(turns, model, warm, lapsing, pauses=True))
        shares = _ratios(*(bills[-1].gearshift / bills[-1].pi for bills in found.values()))
        print(f"{name}: {len(turns)} turns; of pi's bill: {', '.join(shares)}", file=sys.stderr)
    return found


async def run_jobs() -> Jobs:
    """Play every script."""
    ways = {
        name: [await scenarios.cost(job, way) for way in range(len(job.scripts))]
        for name, job in scenarios.scenarios().items()
    }
    return Jobs(ways, {name: await scenarios.shift(top) for name, top in scenarios.TOP_GEARS.items()})


def losses(replays: Replays) -> list[str]:
    """Where Gearshift cost more than it may."""
    found = []
    for (sheet, pauses), bills in replays.items():
        where = f"at reads of {sheet}, {'with' if pauses else 'without'} pauses"
        if _total(bills, "gearshift") > _total(bills, "without"):
            found.append(f"{'Keep-alive' if pauses else 'Pruning'} loses money {where}.")
        if (worst := max(_shares(bills, "pi"))) > MOST_OF_PI:
            found.append(f"A conversation costs {worst:.3f} of pi's bill {where}.")
    return found


def tables(replays: Replays, jobs: Jobs) -> dict[str, str]:
    """The results in Markdown, by the name of their place in the documentation."""
    usual = replays["0.1", False]
    found = {
        "sheets": _sheets(replays),
        "stops": _stops(replays),
        "pruning": _pruning(replays),
        "keep-alive": _keep_alive(replays),
        "lengths": _lengths(usual),
        "shares": _kinds_of_token(usual),
        "routing": _routing(jobs),
        "shifts": _shifts(jobs),
    }
    return {name: _markdown(rows) for name, rows in found.items()}


def chart(replays: Replays, jobs: Jobs) -> str:
    """The main results as one image."""
    series = ("Pooled", "Median conversation", "Worst conversation")
    panels = []
    for title, other in (("Codex CLI", "codex"), ("pi", "pi")):
        groups = {
            f"Reads at {sheet}×{', with pauses' * pauses}": list(map(float, _spread(bills, other)))
            for (sheet, pauses), bills in replays.items()
        }
        panels.append(
            Panel(f"Replayed conversations: the bill as a share of the {title} baseline", series, groups)
        )
    shares = {name: [float(usd / alone) for usd in others] for name, (alone, *others) in jobs.ways.items()}
    panels.append(Panel("Scripted jobs: the bill as a share of one model's", scenarios.WAYS[1:], shares))
    return draw(panels, _CAPTION)


def filled(page: str, parts: dict[str, str]) -> str:
    """A page with each table put between its `<!-- name -->` and `<!-- /name -->`."""
    for name, table in parts.items():
        page, places = re.subn(rf"(?s)(<!-- {name} -->).*?(<!-- /{name} -->)", rf"\1\n{table}\n\2", page)
        if places != 1:
            raise BenchmarkError(f"The page needs one <!-- {name} --> and one <!-- /{name} -->.")
    return page


def main() -> int:
    """Run everything, print the tables and return the exit status."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--publish", action="store_true", help="put the tables and the chart in docs/")
    publish, folder = parser.parse_args().publish, os.environ.get("GEARSHIFT_WORKLOADS")
    if publish and not folder:
        parser.error("The published figures are of recorded conversations. Set GEARSHIFT_WORKLOADS.")
    conversations = workloads.load(Path(folder)) if folder else workloads.synthetic()
    replays, jobs = asyncio.run(replay_all(conversations)), asyncio.run(run_jobs())
    parts, turns = tables(replays, jobs), sum(map(len, conversations.values()))
    source = f"{len(conversations)} {'recorded' if folder else 'invented'} conversations of {turns:,} turns."
    print(f"{source} {_CAPTION}", *parts.values(), *losses(replays), sep="\n\n")
    if publish:
        page = _DOCS / "benchmarks.md"
        page.write_text(filled(page.read_text("utf-8"), parts), "utf-8")
        (_DOCS / "images" / "bill.svg").write_text(chart(replays, jobs), "utf-8")
    return 1 if losses(replays) else 0


def _has_pauses(turns: list[Turn]) -> bool:
    return max(gaps(turns, pauses=True)) > SHORT_WAIT


def _bills(turns: list[Turn], model: str, replayed: Replayed, without: Replayed, *, pauses: bool) -> Bills:
    prices = PRICES[model]
    return Bills(
        turns=len(turns),
        has_pauses=_has_pauses(turns),
        codex=codex_bill(turns, prices, pauses=pauses),
        pi=pi_bill(turns, prices, pauses=pauses),
        without=without.cost(prices),
        gearshift=replayed.cost(prices),
        stops=[usd / pi_bill(turns[:end], prices, pauses=pauses) for end, usd in replayed.so_far.items()],
        replayed=replayed,
    )


def _sheets(replays: Replays) -> Rows:
    shares = ["Of Codex CLI: pooled", "Median", "Worst", "Of pi: pooled", "Median", "Worst"]
    rows = [["Cache reads", "Pauses", "Codex CLI", "pi", "Gearshift", *shares]]
    for (sheet, pauses), bills in replays.items():
        totals = (f"${_total(bills, agent):.2f}" for agent in ("codex", "pi", "gearshift"))
        spreads = _ratios(*_spread(bills, "codex"), *_spread(bills, "pi"))
        rows.append([f"{sheet}×", "yes" if pauses else "no", *totals, *spreads])
    return rows


def _stops(replays: Replays) -> Rows:
    rows = [["Cache reads", "Pauses", "Median", "Worst", "More than 5% dearer"]]
    for (sheet, pauses), bills in replays.items():
        stops = [share for one in bills for share in one.stops]
        dearer = f"{sum(share > MOST_OF_PI for share in stops)} of {len(stops)}"
        rows.append(
            [f"{sheet}×", "yes" if pauses else "no", *_ratios(statistics.median(stops), max(stops)), dearer]
        )
    return rows


def _pruning(replays: Replays) -> Rows:
    rows = [["Cache reads", "Pooled", "Median", "Worst", "Made dearer", "Recalls"]]
    for sheet in SHEETS:
        bills = replays[sheet, False]
        rows.append([f"{sheet}×", *_saving(bills), _recalls(bills)])
    return rows


def _keep_alive(replays: Replays) -> Rows:
    rows = [
        ["Cache reads", "Off", "On", "Pooled", "Median", "Worst", "Made dearer", "Refreshes", "Left open"]
    ]
    for sheet in SHEETS:
        if bills := [one for one in replays[sheet, True] if one.has_pauses]:
            totals = (f"${_total(bills, way):.2f}" for way in ("without", "gearshift"))
            refreshes = sum(call.via == "keep-alive" for one in bills for call in one.replayed.calls)
            every = replays[sheet, True]
            left_open = sum(one.gearshift + one.replayed.left_open for one in every) / _total(
                every, "without"
            )
            rows.append([f"{sheet}×", *totals, *_saving(bills), str(refreshes), *_ratios(left_open)])
    return rows


def _lengths(every: list[Bills]) -> Rows:
    rows = [["Turns", "Conversations", "Of Codex CLI", "Of pi", "Of pruning off", "Recalls"]]
    for least, most in _LENGTHS:
        if bills := [one for one in every if least <= one.turns <= (most or one.turns)]:
            label = f"{least} to {most}" if most else f"{least} or more"
            pooled = (_spread(bills, other)[0] for other in ("codex", "pi", "without"))
            rows.append([label, str(len(bills)), *_ratios(*pooled), _recalls(bills)])
    return rows


def _kinds_of_token(bills: list[Bills]) -> Rows:
    kinds = {"cache_read": "Cache reads", "cache_write": "Cache writes", "output": "Output"}
    calls = [call for one in bills for call in one.replayed.calls]
    costs = (sum(getattr(call, kind) for call in calls) * PRICES[OPUS].per_token(kind) for kind in kinds)
    return [list(kinds.values()), [f"{usd / _total(bills, 'gearshift'):.0%}" for usd in costs]]


def _routing(jobs: Jobs) -> Rows:
    rows = [["Job", *scenarios.WAYS]]
    for name, (alone, *others) in jobs.ways.items():
        cells = [f"${usd:.3f} ({usd / alone:.2f}{', a loss' * (usd > alone)})" for usd in others]
        not_run = ["not run"] * (len(scenarios.WAYS) - 1 - len(cells))
        rows.append([name, f"${alone:.3f}", *cells, *not_run])
    return rows


def _shifts(jobs: Jobs) -> Rows:
    rows = [["`top` is", "Sent to `top` at once", "Two failed tries, then a shift"]]
    for name, (direct, shifted) in jobs.shifts.items():
        rows.append([name, f"${direct:.3f}", f"${shifted:.3f} ({shifted / direct:.2f})"])
    return rows


def _total(bills: list[Bills], field: str) -> Decimal:
    return sum((getattr(one, field) for one in bills), Decimal(0))


def _shares(bills: list[Bills], other: str) -> list[Decimal]:
    return [one.gearshift / getattr(one, other) for one in bills]


def _spread(bills: list[Bills], other: str) -> list[Decimal]:
    """Gearshift's bill as a share of another: pooled, in the median conversation, and in the worst."""
    shares = _shares(bills, other)
    return [_total(bills, "gearshift") / _total(bills, other), statistics.median(shares), max(shares)]


def _saving(bills: list[Bills]) -> list[str]:
    dearer = sum(share > Decimal("1.001") for share in _shares(bills, "without"))
    return [*_ratios(*_spread(bills, "without")), f"{dearer} of {len(bills)}"]


def _recalls(bills: list[Bills]) -> str:
    return f"{sum(one.replayed.recalls for one in bills) / sum(one.turns for one in bills):.1%}"


def _ratios(*values: Decimal) -> list[str]:
    return [f"{value:.2f}" for value in values]


def _markdown(rows: Rows) -> str:
    head, *body = (f"| {' | '.join(row)} |" for row in rows)
    return "\n".join([head, "|---" * len(rows[0]) + "|", *body])


if __name__ == "__main__":
    try:
        sys.exit(main())
    except BenchmarkError as error:
        sys.exit(str(error))
