"""Times what `gearshift tune` adds to each trial, on repositories of 1,000 and 10,000 files.

Run it with `python -m benchmarks.tune`. The model answers at once and the check is one `test`, so all the
time that is shown is Gearshift's own.
"""

import asyncio
import os
import random
import subprocess
import tempfile
import time
from decimal import Decimal
from pathlib import Path
from statistics import median

from gearshift import load_settings
from gearshift.events import Event, Progress
from gearshift.simulator import Reply, Request, Simulator, call
from gearshift.tune.plan import Judge, TunePlan
from gearshift.tune.tuning import tune

TRIALS = 3


def make_repository(root: Path, files: int) -> None:
    """A packed repository of 2 KB files, a tenth of them tests, with a commit for each trial."""

    def commit(message: str) -> None:
        identity = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "gc.auto=0")
        for args in (("add", "-A"), ("commit", "-qm", message)):
            subprocess.run(["git", *identity, *args], cwd=root, check=True)

    subprocess.run(["git", "init", "-q", root], check=True)
    chance = random.Random(0)
    for number in range(files):
        path = root / ("src" if number % 10 else "tests") / f"part{number // 100}" / f"file{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(f"value_{line} = {chance.random()}\n" for line in range(70)))
    commit("Start")
    for number in range(TRIALS):
        (root / f"feature{number}").write_text("yes\n")
        (root / "tests" / f"test_{number}.py").write_text(f"test -e feature{number}\n")
        commit(f"Add feature{number}")
    subprocess.run(["git", "gc", "-q"], cwd=root, check=True)


async def measure(folder: Path, files: int) -> None:
    """Print the median time of each part of a trial."""
    make_repository(folder / "project", files)
    asked: list[float] = []
    marks: list[float] = []

    def play(request: Request) -> Reply:
        asked.append(time.monotonic())
        return Reply("Done.") if request.results else call("shell", command="touch new")

    def note(event: Event) -> None:
        if isinstance(event, Progress) and event.label == "Running trials":
            marks.append(time.monotonic())

    with Simulator() as simulator:
        simulator.script(then=play)
        env = {"PATH": os.environ["PATH"], "HOME": str(folder / "home"), **simulator.env}
        settings = load_settings(folder / "project", env=env | {"GEARSHIFT_HOME": str(folder / "home")})
        plan = TunePlan(judge=Judge("sh {tests}"), gears=("haiku",), tasks=TRIALS, budget=Decimal(5), jobs=1)
        await tune(settings, plan, note)
    parts = {
        "set-up, to the first call": zip(marks, asked[::2], strict=False),
        "first command": zip(asked[::2], asked[1::2], strict=True),
        "reset, check and removal": zip(asked[1::2], marks[1:], strict=True),
    }
    for name, spans in parts.items():
        print(f"{files:>6} files  {name:<27}{median(end - start for start, end in spans):6.2f} s")


if __name__ == "__main__":
    for size in (1000, 10_000):
        with tempfile.TemporaryDirectory() as scratch:
            asyncio.run(measure(Path(scratch).resolve(), size))
