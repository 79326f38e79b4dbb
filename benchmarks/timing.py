"""What the timed benchmarks share: a home to run in, a meter for a process, sample text and tables."""

import os
import platform
import random
import subprocess
import sys
import sysconfig
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

import msgspec

import gearshift

GEARSHIFT = str(Path(sys.executable).with_name("gearshift"))
TIMEOUT_SECONDS = 120

# Linux counts a parent's memory into its child's peak, so a bare interpreter starts what is measured.
_METER = f"""
import os, signal, sys, time
report, *command = sys.argv[1:]
began = time.monotonic()
pid = os.posix_spawn(command[0], command, os.environ, setsigdef=[signal.SIGPIPE])
signal.signal(signal.SIGALRM, lambda *_: os.kill(pid, signal.SIGKILL))
signal.alarm({TIMEOUT_SECONDS})
_, status, used = os.wait4(pid, 0)
figures = [status, began, time.monotonic() - began, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024]
with open(report, "w") as file:
    file.write(repr(figures))
"""


class Used(msgspec.Struct, frozen=True, array_like=True):
    """What a process took. `cpu` includes its children, and `mebibytes` is the peak of the largest one."""

    status: int
    began: float
    seconds: float
    cpu: float
    mebibytes: float


class Place:
    """A home and a working folder, with nothing of the real environment but PATH.

    Unless `yes`, Gearshift runs there without `--yes`, and so confines its commands.
    """

    def __init__(self, root: Path, env: dict[str, str], work: Path | None = None) -> None:
        self.root, self.home, self.work = root, root / "home", work or root / "work"
        self.home.mkdir(parents=True)
        self.work.mkdir(exist_ok=True)
        usual = {
            "PATH": os.environ["PATH"],
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
            "SHELL": "/bin/bash",
        }
        self.env = usual | {"HOME": str(self.home)} | env
        self.output, self.yes = root / "output", True
        git(self.work, "init")

    def metered(self, *command: str | Path) -> list[str]:
        """A command line that runs this one, after which `used` says what it took."""
        return [sys.executable, "-I", "-S", "-c", _METER, str(self.root / "used"), *map(str, command)]

    def used(self) -> Used:
        """What the last metered command took. One that failed ends the benchmark."""
        used = msgspec.json.decode((self.root / "used").read_bytes(), type=Used)
        self.require(used.status == 0, f"it ended with status {os.waitstatus_to_exitcode(used.status)}")
        return used

    def run(self, *command: str | Path) -> Used:
        """Run a command, with all that it prints going to `output`."""
        with self.output.open("wb") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            subprocess.run(self.metered(*command), cwd=self.work, env=self.env, check=True, **streams)
        return self.used()

    def require(self, holds: object, problem: str) -> None:
        """End the benchmark unless the work was really done."""
        if not holds:
            printed = (
                self.output.read_bytes()[-2000:].decode(errors="replace") if self.output.exists() else ""
            )
            sys.exit(f"{self.root.name}: {problem}.\n{printed}")


def write(path: Path, text: str) -> Path:
    """Write a file, and the folders above it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def git(folder: Path, *args: str) -> None:
    """Run git with none of the user's settings."""
    settings = ("user.name=Benchmark", "user.email=benchmark@localhost", "gc.auto=0")
    command = ["git", *(part for setting in settings for part in ("-c", setting)), *args]
    subprocess.run(command, cwd=folder, env={"PATH": os.environ["PATH"]}, check=True, capture_output=True)


def source(size: int, seed: int = 0) -> str:
    """Whole lines of real code, up to this many characters, from a seeded place in the standard library."""
    text = _standard_library()
    start = text.index("\n", random.Random(seed).randrange(len(text) - 1)) + 1
    cut = text[start : start + size]
    while len(cut) < size:
        cut += text[: size - len(cut)]
    return cut[: cut.rfind("\n") + 1]


@cache
def _standard_library() -> str:
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    return "".join(file.read_text(errors="replace") for file in files)


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A Markdown table."""
    lines = [f"| {' | '.join(row)} |" for row in (head, *rows)]
    return "\n".join([lines[0], "|---" * len(head) + "|", *lines[1:]])


def machine() -> str:
    """What the figures were measured on, and how busy it was."""
    facts = dict(line.partition("\t: ")[::2] for line in Path("/proc/cpuinfo").read_text().splitlines())
    processor = facts.get("model name", platform.machine())
    software = f"Gearshift {gearshift.__version__}, Python {platform.python_version()}, Linux"
    return f"{software}, {os.cpu_count()} cores of {processor}; load average {os.getloadavg()[0]:.1f}."
