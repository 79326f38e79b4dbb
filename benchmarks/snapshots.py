"""Time snapshots of a large repository. Exits 1 if one after the first takes over twice `git status`.

    python benchmarks/snapshots.py [--files 100000] [--work FOLDER]

The files are invented: small ones, 25 to a folder, all committed. A `--work` folder that already holds the
repository is used as it is. Each figure is a median, and the kinds of run take turns.
"""

import argparse
import asyncio
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import closing, contextmanager
from pathlib import Path

from gearshift import load_settings
from gearshift.store.database import Store
from gearshift.store.log import SessionLog
from gearshift.workspace.files import FileEdit
from gearshift.workspace.snapshots.snapshots import Snapshots
from gearshift.workspace.snapshots.undoing.undoer import Undoer

RUNS, COMMANDS, CHANGED, LIMIT = 7, 200, 20, 2
STATUS, BEFORE, AFTER = "git status", "Snapshot, nothing changed", f"Snapshot, {CHANGED} files changed"
times = defaultdict(list)


@contextmanager
def timed(name, repeats=1):
    began = time.perf_counter()
    yield
    times[name].append((time.perf_counter() - began) / repeats)


def file_at(work, n):
    return work / f"package-{n // 2500}" / f"module-{n // 25}" / f"file-{n}.py"


def fill(work, files):
    """The commit is made by `git fast-import`, which packs it as a clone would be."""
    subprocess.run(["git", "init", "-qb", "main", work], check=True)
    stream = ["commit refs/heads/main\ncommitter Benchmark <benchmark@example.invalid> 0 +0000\ndata 0\n"]
    contents = {file_at(Path(), n): f"VALUE = {n}\n" * 20 for n in range(files)}
    for name, content in {**contents, ".gitignore": ".venv/\n"}.items():
        stream.append(f"M 644 inline {name}\ndata {len(content)}\n{content}")
    subprocess.run(["git", "fast-import", "--quiet"], cwd=work, input="".join(stream), text=True, check=True)
    subprocess.run(["git", "reset", "-q", "--hard"], cwd=work, check=True)
    (work / ".venv").mkdir()
    time.sleep(2)  # git reads a file again for as long as it is no older than the index


async def measure(settings, store, session, files):
    work, snapshots = settings.folder, Snapshots(settings, store, session)
    for task in range(RUNS + 1):
        with timed(STATUS):
            subprocess.run(["git", "status", "--porcelain"], cwd=work, check=True, capture_output=True)
        snapshots.begin_task(2 * task)
        with timed(BEFORE if task else "The first snapshot"):
            await snapshots.prepare()
        with timed("Added to each command", COMMANDS):
            for _ in range(COMMANDS):
                async with snapshots.running():
                    pass
        edit = FileEdit(work / "written.py", None, b"VALUE = %d\n" % task)
        with timed("Added to a write of a new file"):
            async with snapshots.writing([edit]):
                edit.path.write_bytes(edit.after)
        async with snapshots.running():
            for n in range(CHANGED):
                file_at(work, n * files // CHANGED).write_text(f"TASK = {task}\n")
        with timed(AFTER):
            changed = await snapshots.end_task()
        with timed(f"Undo of {CHANGED} files"):
            undone = Undoer(settings, store, session).undo()
        if not len(changed) == len(undone.restored) == CHANGED + 1:
            sys.exit(f"Expected {CHANGED + 1} files, but {len(changed)} changed and undo gave {undone}.")
        snapshots.begin_task(2 * task + 1)  # takes in the undo, so that the next run finds no change
        await snapshots.prepare()
        await snapshots.end_task()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--files", type=int, default=100_000)
    parser.add_argument("--work", type=Path)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        work, home = (args.work or Path(scratch, "work")).resolve(), Path(scratch, "home")
        if not (work / ".git").exists():
            fill(work, args.files)
        env = {"PATH": os.environ["PATH"], "HOME": str(home), "GEARSHIFT_HOME": str(home)}
        with closing(Store(home)) as store, closing(SessionLog.create(store, work)) as log:
            asyncio.run(measure(load_settings(work, env=env), store, log.id, args.files))
    medians = {name: statistics.median(values) for name, values in times.items()}
    for name, seconds in medians.items():
        print(f"{name:32} {seconds * 1000:9.2f} ms {seconds / medians[STATUS]:6.2f} × git status")
    return max(medians[BEFORE], medians[AFTER]) > LIMIT * medians[STATUS]


if __name__ == "__main__":
    sys.exit(main())
