"""Measure what Gearshift is billed: replayed conversations, and scripted routing scenarios.

    [GEARSHIFT_WORKLOADS=FOLDER] python -m benchmarks.bill [--publish]

Without GEARSHIFT_WORKLOADS, three invented conversations are replayed. Exits 1 if pruning makes a pooled
bill dearer, or any one conversation more than 10% dearer.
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
from benchmarks.chart import Panel, draw
from benchmarks.replay import FIXED_PROMPTS, Replayed, baseline, replay
from benchmarks.stage import FABLE, OPUS, OPUS_5_5, PRICES, BenchmarkError
from benchmarks.workloads import Turn

SHEETS = {"0.1": OPUS, "0.05": OPUS_5_5, "0.025": FABLE}
MOST_LOSS = Decimal("1.1")
_DOCS = Path(__file__).parent.parent / "docs"
_LENGTHS = ((1, 24), (25, 99), (100, None))
_CAPTION = "Simulated providers. The actions are held fixed, and quality is not measured."


class Bills(Struct, frozen=True):
    """One conversation's bills at one price sheet."""

    turns: int
    codex: Decimal
    pi: Decimal
    whole: Decimal
    pruned: Decimal
    replayed: Replayed


Replays = dict[tuple[str, bool], list[Bills]]


async def replay_all(conversations: dict[str, list[Turn]]) -> Replays:
    """Every conversation's bills, by price sheet and by whether the recorded pauses are kept."""
    found: Replays = {(sheet, pauses): [] for pauses in (False, True) for sheet in SHEETS}
    for name, turns in conversations.items():
        print(f"{name}: {len(turns)} turns", file=sys.stderr)
        for pauses in (False, True):
            # With pruning off no request depends on a price, so one replay serves every sheet.
            whole = await replay(turns, OPUS, prune=False, pauses=pauses)
            for sheet, model in SHEETS.items():
                prices, pruned = PRICES[model], await replay(turns, model, prune=True, pauses=pauses)
                codex, pi = (
                    baseline(turns, fixed, prices, pauses=pauses) for fixed in FIXED_PROMPTS.values()
                )
                bills = Bills(len(turns), codex, pi, whole.cost(prices), pruned.cost(prices), pruned)
                found[sheet, pauses].append(bills)
    return found


async def run_scenarios() -> dict[str, list[Decimal]]:
    """Each job's bill in each way."""
    ways = range(len(scenarios.WAYS))
    return {
        name: [await scenarios.cost(job, way) for way in ways] for name, job in scenarios.scenarios().items()
    }


def losses(replays: Replays) -> list[str]:
    """Where pruning cost more than it may."""
    return [
        f"Pruning loses money at reads of {sheet}, {'with' if pauses else 'without'} pauses."
        for (sheet, pauses), bills in replays.items()
        if _pooled(bills)[3] > _pooled(bills)[2] or any(b.pruned > b.whole * MOST_LOSS for b in bills)
    ]


def tables(replays: Replays, jobs: dict[str, list[Decimal]]) -> dict[str, str]:
    """The results in Markdown, by the name of their place in the documentation."""
    sheets = [["Cache reads", "Pauses", *FIXED_PROMPTS, "Pruning off", "Gearshift", "Of Codex CLI", "Of pi"]]
    pruning = [["Cache reads", "Pauses", "Pooled", "Median", "Best", "Worst", "Made dearer", "Recalls"]]
    for (sheet, pauses), bills in replays.items():
        codex, pi, whole, pruned = pooled = _pooled(bills)
        label, ratios = [f"{sheet}×", "yes" if pauses else "no"], [b.pruned / b.whole for b in bills]
        sheets.append([*label, *(f"${usd:.2f}" for usd in pooled), *_ratios(pruned / codex, pruned / pi)])
        spread = _ratios(pruned / whole, statistics.median(ratios), min(ratios), max(ratios))
        dearer = f"{sum(ratio > Decimal('1.001') for ratio in ratios)} of {len(bills)}"
        pruning.append([*label, *spread, dearer, _recalls(bills)])

    usual = replays["0.1", False]
    lengths = [["Turns", "Conversations", "Of Codex CLI", "Of pi", "Of pruning off", "Recalls"]]
    for least, most in _LENGTHS:
        if bills := [b for b in usual if least <= b.turns <= (most or b.turns)]:
            *others, pruned = _pooled(bills)
            label = [f"{least} to {most}" if most else f"{least} or more", str(len(bills))]
            lengths.append([*label, *_ratios(*(pruned / other for other in others)), _recalls(bills)])

    kinds, total = (
        {"cache_read": "Cache reads", "cache_write": "Cache writes", "output": "Output"},
        _pooled(usual)[3],
    )
    counts = {k: sum(getattr(usage, k) for b in usual for usage in b.replayed.usages) for k in kinds}
    shares = [
        list(kinds.values()),
        [f"{n * PRICES[OPUS].per_token(k) / total:.0%}" for k, n in counts.items()],
    ]

    routing = [["Job", *scenarios.WAYS]]
    for name, (alone, *others) in jobs.items():
        cells = (f"${usd:.3f} ({usd / alone:.2f}{', a loss' * (usd > alone)})" for usd in others)
        routing.append([name, f"${alone:.3f}", *cells])
    found = {"sheets": sheets, "pruning": pruning, "lengths": lengths, "shares": shares, "routing": routing}
    return {name: _markdown(rows) for name, rows in found.items()}


def chart(replays: Replays, jobs: dict[str, list[Decimal]]) -> str:
    """Both results as one image."""
    pooled = {f"Reads at {s}×{', with pauses' * pauses}": _pooled(b) for (s, pauses), b in replays.items()}
    agents = (*(f"{name} baseline" for name in FIXED_PROMPTS), "Gearshift, pruning off", "Gearshift")
    panels = [
        Panel("Replayed conversations: the bill, against the Codex CLI baseline", agents, _shares(pooled)),
        Panel("Scripted jobs: the bill, against the session model alone", scenarios.WAYS, _shares(jobs)),
    ]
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
    replays, jobs = asyncio.run(replay_all(conversations)), asyncio.run(run_scenarios())
    parts, turns = tables(replays, jobs), sum(map(len, conversations.values()))
    source = f"{len(conversations)} {'recorded' if folder else 'invented'} conversations of {turns:,} turns."
    print(f"{source} {_CAPTION}", *parts.values(), *losses(replays), sep="\n\n")
    if publish:
        page = _DOCS / "benchmarks.md"
        page.write_text(filled(page.read_text("utf-8"), parts), "utf-8")
        (_DOCS / "images" / "bill.svg").write_text(chart(replays, jobs), "utf-8")
    return 1 if losses(replays) else 0


def _pooled(bills: list[Bills]) -> list[Decimal]:
    rows = ((b.codex, b.pi, b.whole, b.pruned) for b in bills)
    return [sum(column, Decimal(0)) for column in zip(*rows, strict=True)]


def _recalls(bills: list[Bills]) -> str:
    return f"{sum(b.replayed.recalls for b in bills) / sum(b.turns for b in bills):.1%}"


def _ratios(*values: Decimal) -> list[str]:
    return [f"{value:.2f}" for value in values]


def _shares(groups: dict[str, list[Decimal]]) -> dict[str, list[float]]:
    return {name: [float(usd / bills[0]) for usd in bills] for name, bills in groups.items()}


def _markdown(rows: list[list[str]]) -> str:
    head, *body = (f"| {' | '.join(row)} |" for row in rows)
    return "\n".join([head, "|---" * len(rows[0]) + "|", *body])


if __name__ == "__main__":
    try:
        sys.exit(main())
    except BenchmarkError as error:
        sys.exit(str(error))
