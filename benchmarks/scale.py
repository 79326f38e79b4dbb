"""Every feature at a usual size and at ten times that, against scripted models on loopback. Needs Linux.

    python -m benchmarks.scale [--cpu] [--front FRONT]... [NAME ...]

It exits 1 if anything takes over 11 times the CPU for ten times the size.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import median

from msgspec.structs import replace

from benchmarks import fronts, ledger
from benchmarks.jobs import DONE, JOBS, Job, Script, perform, repository
from benchmarks.stub import Stub
from benchmarks.timing import GEARSHIFT, Place, Used, machine, source, table, write
from gearshift.simulator import Prices, Reply
from gearshift.store.database import Store

MOST_GROWTH = 11
MOST_RUNS, ENOUGH_SECONDS = 3, 0.7
# The window lets a 5 MB argument stay in the conversation, where a hosted model's would force a compaction.
SETTINGS = """\
model = "CLAUDEAI:claude-sonnet-5"
max_turns = 10000
budget.task_usd = 10000
models."CLAUDEAI:claude-sonnet-5".context_window = 4000000
"""
Action = Callable[[], Used]


class Bench:
    """Makes places that are set up for one stub, and keeps the figures."""

    def __init__(self, root: Path, stub: Stub, *, cpu: bool) -> None:
        self.root, self.stub, self._cpu = root, stub, cpu
        self.steep: list[str] = []

    def place(self, name: str, work: Path | None = None) -> Place:
        """A new home in which the stub is Anthropic, and also Ollama, which would else be looked for."""
        place = Place(self.root / name, self.stub.env | {"OLLAMA_HOST": self.stub.url}, work)
        place.env["GEARSHIFT_HOME"] = str(place.home)
        write(place.home / "config.toml", SETTINGS)
        return place

    def measure(self, action: Action) -> Used:
        """One run of a long action, or the middle one of three, without the time that the stub took."""
        runs: list[Used] = []
        while len(runs) < MOST_RUNS and not any(run.cpu > ENOUGH_SECONDS for run in runs):
            self.stub.script([])
            used = action()
            waited = sum(exchange.answered - exchange.arrived for exchange in self.stub.exchanges)
            runs.append(replace(used, seconds=used.seconds - waited))
        return replace(runs[-1], seconds=median(r.seconds for r in runs), cpu=median(r.cpu for r in runs))

    def cell(self, used: Used) -> str:
        """Time and peak memory."""
        return f"{used.cpu if self._cpu else used.seconds:.2f} s, {used.mebibytes:.0f} MiB"

    def compare(self, name: str, usual: Used, large: Used) -> None:
        """Note what grows faster than its job."""
        if large.cpu > usual.cpu * MOST_GROWTH:
            self.steep.append(
                f"{name} took {large.cpu / usual.cpu:.1f} times the CPU for ten times the size."
            )


def task_rows(bench: Bench, name: str, job: Job, chosen: list[str]) -> list[list[str]]:
    """A task at both sizes, through each of the chosen front ends."""
    rows, figures = [], []
    for size in (job.size, job.size * 10):
        place = bench.place(f"{name}-{size}", repository(bench.root, size) if job.in_repository else None)
        script = job.script(place, bench.stub, size)
        runs = [partial(perform, place, bench.stub, script, fronts.FRONTS[front]) for front in chosen]
        figures.append([bench.measure(run) for run in runs])
        rows.append(
            [job.title if size == job.size else "", f"{size:,} {job.unit}", *map(bench.cell, figures[-1])]
        )
    for front, usual, large in zip(chosen, *figures, strict=True):
        bench.compare(f"{job.title} ({front})", usual, large)
    return rows


def printing(place: Place, proof: str, *args: str) -> Action:
    """A command whose output must hold some text."""

    def action() -> Used:
        used = place.run(GEARSHIFT, *args)
        place.require(proof in place.output.read_text(), f"its output lacks {proof!r}")
        return used

    return action


def with_history(bench: Bench, name: str, calls: int) -> Place:
    place = bench.place(f"{name}-{calls}")
    with closing(Store(place.home)) as store:
        ledger.fill(store, calls)
    return place


def cost(bench: Bench, calls: int) -> Action:
    return printing(with_history(bench, "cost", calls), "OPENAI:model-1", "cost")


def export(bench: Bench, calls: int) -> Action:
    return printing(with_history(bench, "export", calls), "OPENAI:model-1", "cost", "--calls", "--json")


def sessions(bench: Bench, calls: int) -> Action:
    return printing(with_history(bench, "sessions", calls), ":model-", "sessions", "--all")


def after_history(bench: Bench, calls: int) -> Action:
    place = with_history(bench, "history", calls)
    write(place.home / "config.toml", f"{SETTINGS}budget.day_usd = 100000\n")
    return lambda: perform(place, bench.stub, Script([DONE], fronts.TASK), fronts.command)


def listing(bench: Bench, count: int, *, cached: bool = False) -> Action:
    """OpenRouter's real ids, as far as genai-prices knows them, and then later versions of them."""
    from genai_prices.data import providers

    real = [model.id for provider in providers if provider.id == "openrouter" for model in provider.models]
    ids = [real[n % len(real)] + (f"-v{n // len(real) + 1}" if n >= len(real) else "") for n in range(count)]
    place, offer = bench.place(f"models-{count}-{cached}"), bench.stub.offer
    offer.served["OPENROUTER"] = ids
    offer.windows |= dict.fromkeys(ids, 131_072)
    offer.prices |= {id: Prices(1 + n % 7, 5 + n % 31, 0.1) for n, id in enumerate(ids)}
    place.env["OPENROUTER_API_KEY"] = "not-a-key"
    place.env["OPENROUTER_BASE_URL"] = bench.stub.base_url("OPENROUTER", "openai_chat")
    show = printing(place, "api+catalog", "models", "OPENROUTER", "--json")

    def afresh() -> Used:
        for file in place.home.glob("cache/**/*.json"):
            file.unlink()
        return show()

    afresh()
    place.require(len(json.loads(place.output.read_bytes())) > count * 0.8, "models are missing")
    return show if cached else afresh


def undo(bench: Bench, files: int) -> Action:
    place, old = (
        bench.place(f"undo-{files}"),
        {f"m{n}.py": f"n = {n}\n{source(8000, n)}" for n in range(files)},
    )
    edits = [
        ("edit", {"path": f"m{n}.py", "old": f"n = {n}\n", "new": "", "all": True}) for n in range(files)
    ]

    def action() -> Used:
        perform(place, bench.stub, Script([Reply(calls=edits), DONE], "Edited", old), fronts.command)
        bench.stub.script([])
        used = place.run(GEARSHIFT, "undo")
        place.require(all((place.work / n).read_text() == text for n, text in old.items()), "files differ")
        return used

    return action


def completion(bench: Bench, files: int) -> Action:
    place = bench.place(f"completion-{files}", repository(bench.root, files))

    def action() -> Used:
        with fronts.screen(place) as child:
            child.send("@module_777")
            child.expect_exact(b"package_7/module_777.py")
        return place.used()

    return action


def mcp_calls(bench: Bench, calls: int) -> Action:
    place = bench.place(f"mcp-{calls}")

    def action() -> Used:
        bench.stub.script([DONE] * calls)
        with fronts.server(place) as ask:
            for _call in range(calls):
                ask("ask", {"prompt": fronts.TASK})
        return place.used()

    return action


def with_rules(bench: Bench, name: str, rules: int) -> Place:
    place, allowed = bench.place(f"{name}-{rules}"), [f"shell(tool{n} *)" for n in range(rules)]
    write(place.home / "config.toml", f"{SETTINGS}permissions.allow = {json.dumps(allowed)}\n")
    return place


def config(bench: Bench, rules: int) -> Action:
    return printing(with_rules(bench, "config", rules), "tool1", "config")


def usage(bench: Bench, rules: int) -> Action:
    return printing(with_rules(bench, "help", rules), "sessions", "--help")


OTHERS = {
    "help": ("`--help`", 20, "rules", usage),
    "config": ("`config`", 20, "rules", config),
    "models": ("`models`, with no cache", 500, "models", listing),
    "cached": ("`models`, again", 500, "models", lambda bench, count: listing(bench, count, cached=True)),
    "cost": ("`cost`", 10_000, "calls", cost),
    "export": ("`cost --calls --json`", 10_000, "calls", export),
    "sessions": ("`sessions --all`", 10_000, "calls", sessions),
    "history": ("`run` under a daily budget", 10_000, "calls", after_history),
    "undo": ("`undo`", 20, "files", undo),
    "completion": ("The terminal, to complete an `@`", 10_000, "files", completion),
    "mcp": ("`mcp`, with `ask` calls in a row", 10, "calls", mcp_calls),
}


def other_row(bench: Bench, name: str) -> list[str]:
    """Something that only one front end does, at both sizes."""
    title, size, unit, prepare = OTHERS[name]
    usual, large = (bench.measure(prepare(bench, each)) for each in (size, size * 10))
    bench.compare(title, usual, large)
    return [title, f"{size:,} {unit}", bench.cell(usual), bench.cell(large)]


def main(options: argparse.Namespace) -> int:
    names = options.names or [*JOBS, *OTHERS]
    if unknown := set(names) - {*JOBS, *OTHERS}:
        sys.exit(f"There is no {unknown.pop()}. The names are: {', '.join([*JOBS, *OTHERS])}.")
    with tempfile.TemporaryDirectory() as root, Stub() as stub:
        bench = Bench(Path(root), stub, cpu=options.cpu)
        chosen, jobs = options.front or list(fronts.FRONTS), [name for name in names if name in JOBS]
        if tasks := [row for name in jobs for row in task_rows(bench, name, JOBS[name], chosen)]:
            print(table(["Task", "Size", *chosen], tasks), end="\n\n", flush=True)
        if others := [other_row(bench, name) for name in names if name in OTHERS]:
            print(table(["", "Usual size", "At that size", "At ten times"], others), end="\n\n")
    print(machine(), *bench.steep, sep="\n")
    return int(bool(bench.steep))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join([*JOBS, *OTHERS]))
    parser.add_argument("--cpu", action="store_true", help="give CPU time, which suits a busy machine")
    parser.add_argument("--front", action="append", choices=fronts.FRONTS, help="time only this front end")
    sys.exit(main(parser.parse_args()))
