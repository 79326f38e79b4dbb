"""Times the CPU that the terminal takes for an answer which arrives at a model's pace. Needs Linux.

python -m benchmarks.terminal
"""

import os
import sys
import tempfile
from pathlib import Path

import pexpect

from benchmarks.timing import machine, table
from gearshift.simulator import Reply, Simulator

SHAPES = {
    "mixed": (
        "",
        "## Step\n\nA **bold** claim about `code`.\n\n- one\n- two\n\n```python\nx = f(1)\n```\n\n",
    ),
    "paragraph": ("", "a sentence with **bold** words and `code` that goes on "),
    "list": ("", "- an item with **bold** words and `code`\n"),
    "fence": ("```python\n", "total = add(total, 'one')  # counted\n"),
}
TOKENS = (2_000, 20_000)


def spawn(env: dict[str, str]) -> pexpect.spawn:
    child = pexpect.spawn(
        sys.executable, ["-m", "gearshift"], cwd=env["HOME"], env=env, dimensions=(40, 100), timeout=120
    )
    child.delaybeforesend = child.delayafterread = None
    return child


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


def main() -> None:
    with tempfile.TemporaryDirectory() as home, Simulator(keep=1) as simulator:
        env = simulator.env_for("CLAUDEAI", "OLLAMA") | {"PATH": os.environ["PATH"], "TERM": "xterm-256color"}
        env |= {"HOME": home, "GEARSHIFT_HOME": f"{home}/data", "GEARSHIFT_MODEL": "CLAUDEAI:claude-sonnet-5"}
        env |= {"LANG": "C.UTF-8"}
        rows = [
            [shape, *(f"{streaming(env, simulator, shape, n):.2f} s" for n in TOKENS)] for shape in SHAPES
        ]
    print(table(["Answer", *(f"{n:,} tokens" for n in TOKENS)], rows), machine(), sep="\n\n")


if __name__ == "__main__":
    main()
