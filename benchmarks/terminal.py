"""Times the terminal: launch to the first key drawn, the CPU that long answers take, and `@` completion.

The real program runs in a pseudo-terminal against the simulator. CPU is read from /proc, so this needs Linux.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pexpect

from gearshift.settings.load import load_settings
from gearshift.simulator import Reply, Simulator
from gearshift.terminal.files import FileIndex

SHAPES = {
    "mixed": (
        "",
        "## Step\n\nA **bold** claim about `code`.\n\n- one\n- two\n\n```python\nx = f(1)\n```\n\n",
    ),
    "paragraph": ("", "a sentence with **bold** words and `code` that goes on "),
    "list": ("", "- an item with **bold** words and `code`\n"),
    "fence": ("```python\n", "total = add(total, 'one')  # counted\n"),
}
TOKENS = (5_000, 10_000, 20_000, 40_000)
FRAME_END = b"\x1b[?2026l"


def spawn(env: dict[str, str]) -> pexpect.spawn:
    child = pexpect.spawn(
        sys.executable, ["-m", "gearshift"], cwd=env["HOME"], env=env, dimensions=(40, 100), timeout=120
    )
    child.delaybeforesend = child.delayafterread = None
    return child


def start_up(env: dict[str, str]) -> tuple[float, float]:
    """Seconds until a key typed at launch is drawn in the prompt, and until the session is open."""
    began = time.perf_counter()
    child = spawn(env)
    child.send("Q")
    child.expect("›[^\n]*Q".encode())
    typed = time.perf_counter() - began
    child.expect_exact(b"context")
    opened = time.perf_counter() - began
    child.close(force=True)
    return typed, opened


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def streaming(env: dict[str, str], simulator: Simulator, shape: str, tokens: int) -> float:
    """The whole process's CPU seconds for one answer, sent four tokens at a time at about 2,000 a second."""
    opening, unit = SHAPES[shape]
    text = opening + unit * (tokens * 4 // len(unit))
    simulator.script("```python\nx\n```", Reply(text + "\nTHE END\n", chunk=16, pace=0.002))
    child = spawn(env)
    child.send("warm up\r")
    child.expect_exact(" s · $".encode())
    before = cpu_seconds(child.pid)
    child.send("go\r")
    child.expect_exact(" s · $".encode())
    used = cpu_seconds(child.pid) - before
    child.close(force=True)
    return used


def completion(env: dict[str, str]) -> tuple[float, float]:
    """Seconds for the first search of a repository of 100,000 files, and for the slowest later one."""
    folder = Path(env["HOME"], "large")
    for package in range(1000):
        (folder / f"src/package_{package}").mkdir(parents=True)
        for module in range(100):
            (folder / f"src/package_{package}/module_{module}.py").touch()
    subprocess.run(["git", "init", "-q"], cwd=folder, env=env, check=True)
    index, seconds = FileIndex(load_settings(folder, env=env)), []
    for typed in ("m", "mo", "module_7", "77/module_7"):
        began = time.perf_counter()
        list(index.search(typed))
        seconds.append(time.perf_counter() - began)
    return seconds[0], max(seconds[1:])


def main() -> None:
    with tempfile.TemporaryDirectory() as home, Simulator(keep=1) as simulator:
        env = simulator.env_for("CLAUDEAI", "OLLAMA") | {"PATH": os.environ["PATH"], "TERM": "xterm-256color"}
        env |= {"HOME": home, "GEARSHIFT_HOME": f"{home}/data", "GEARSHIFT_MODEL": "CLAUDEAI:claude-sonnet-5"}
        env |= {"LANG": "C.UTF-8", "PYTHONPYCACHEPREFIX": f"{home}/bytecode"}
        start_up(env)  # compiles the bytecode, as an install does
        typed, opened = map(statistics.median, zip(*(start_up(env) for _ in range(15)), strict=True))
        print(f"median of 15 starts: first key {typed * 1e3:.0f} ms, session open {opened * 1e3:.0f} ms")
        print("CPU seconds for", *TOKENS, "tokens")
        for shape in SHAPES:
            print(
                f"  {shape:10}", *(f"{streaming(env, simulator, shape, n):6.2f}" for n in TOKENS), flush=True
            )
        first, later = completion(env)
        print(f"@ in 100,000 files: first {first * 1e3:.0f} ms, later at most {later * 1e3:.0f} ms")


if __name__ == "__main__":
    main()
