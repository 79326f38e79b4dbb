"""Fills the transcripts of docs/tutorial.md from a real run, with the simulator as its provider.

It needs a working sandbox, since the tutorial shows one.
"""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pyte

from gearshift.simulator import Simulator, call

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests"))
from terminal.driver import ARMED, ENTER, Terminal  # noqa: E402

PAGE = ROOT / "docs" / "tutorial.md"
COLUMNS, ROWS = 200, 120  # large enough that nothing wraps or scrolls away
TEST = "python3 test_cart.py"
TEST_FILE = """\
from cart import total

CASES = [
    ([10], 0.5, 5),
]
for prices, discount, wanted in CASES:
    if (got := total(prices, discount)) != wanted:
        raise SystemExit(f"total({prices}, {discount}) is {got}, not {wanted}")
print("ok")
"""
FILES = {
    "cart.py": "def total(prices, discount):\n    return sum(prices) - discount * 100\n",
    "test_cart.py": TEST_FILE,
    ".gitignore": "__pycache__/\n",
}
FIX = [
    call("shell", command=TEST),
    call("read", path="cart.py"),
    call("edit", path="cart.py", old="- discount * 100", new="* (1 - discount)"),
    call("shell", command=TEST),
    "The discount was taken off as an amount. It is a share now, and the test passes.",
]
PLAN = "1. Round the result of total in cart.py to cents.\n2. Add a case to test_cart.py, and run it."
CARRY_OUT = [
    call(
        "edit",
        path="cart.py",
        old="sum(prices) * (1 - discount)",
        new="round(sum(prices) * (1 - discount), 2)",
    ),
    call("edit", path="test_cart.py", old="5),\n", new="5),\n    ([9.99], 0.15, 8.49),\n"),
    call("shell", command=TEST),
    "Totals are rounded to cents, and the test passes.",
]
PUSH = [call("shell", command="git push"), "I have not pushed anything."]

Transcripts = Iterator[tuple[str, str]]


def since(terminal: Terminal, start: str) -> str:
    """The screen from the last row that holds this text, without the prompt and the footer."""
    rows = terminal.rows
    first = max(number for number, row in enumerate(rows) if start in row)
    return "\n".join(rows[first : terminal.screen.cursor.y - 1]).rstrip()


def log_in(terminal: Terminal) -> Transcripts:
    terminal.see("(hidden):")
    terminal.send("sk-ant-not-a-real-key")
    terminal.see("Number [1]:")
    terminal.send("")
    terminal.exit_status()
    yield "login", f"$ gearshift login anthropic\n{terminal.text}"


def converse(terminal: Terminal, simulator: Simulator) -> Transcripts:
    terminal.idle()
    simulator.script(*FIX)
    terminal.do("test_cart.py fails. Fix it.", "the test passes")
    yield "task", terminal.text

    terminal.do("/undo", "Restored")
    terminal.send("/redo")
    terminal.until(lambda: terminal.text.count("Restored") == 2)
    terminal.idle()
    yield "undo", since(terminal, "› /undo")

    simulator.script(PLAN, *CARRY_OUT)
    terminal.do("/plan Round totals to cents.", "and run it.")
    terminal.type(ENTER)
    terminal.see("Totals are rounded")
    terminal.idle()
    yield "plan", since(terminal, "› /plan")

    simulator.script(*PUSH)
    terminal.send("Push it.")
    terminal.see(ARMED)
    yield "question", terminal.text[terminal.text.index("› Push it.") :]
    terminal.answer("n")
    terminal.see("not pushed")
    terminal.idle()

    terminal.do("/cost", "Estimate on the session model")
    yield "cost", since(terminal, "› /cost")


def record(home: Path) -> dict[str, str]:
    """Each transcript, by the name of its place in the page."""
    (folder := home / "shop").mkdir()
    for name, content in FILES.items():
        (folder / name).write_text(content)
    with Simulator() as simulator:
        env = {
            "PATH": os.environ["PATH"],
            "TERM": "xterm-256color",
            "LANG": "C.UTF-8",
            "HOME": str(home),
            # The fix keeps the file's size and comes within a second, so cached bytecode would look fresh.
            "PYTHONDONTWRITEBYTECODE": "1",
        }
        env |= {"ANTHROPIC_BASE_URL": simulator.base_url("CLAUDEAI"), **simulator.env_for("OLLAMA")}
        git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        for words in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Start"]):
            subprocess.run([*git, *words], cwd=folder, env=env, check=True)

        def start(*args: str) -> closing[Terminal]:
            return closing(Terminal(*args, folder=folder, env=env, screen=pyte.Screen(COLUMNS, ROWS)))

        with start("login", "anthropic") as terminal:
            transcripts = dict(log_in(terminal))
        with start() as terminal:
            transcripts |= converse(terminal, simulator)
    return {name: text.replace(str(home), "~") for name, text in transcripts.items()}


def filled(page: str, transcripts: dict[str, str]) -> str:
    """The page, with each transcript in the block that follows its comment."""
    block = r"(<!-- transcript: (\w+) -->\n```text\n).*?(```\n)"
    return re.sub(block, lambda found: f"{found[1]}{transcripts[found[2]]}\n{found[3]}", page, flags=re.S)


def recorded_page() -> str:
    """The tutorial as it would be with new transcripts."""
    with tempfile.TemporaryDirectory() as scratch:
        return filled(PAGE.read_text("utf-8"), record(Path(scratch).resolve()))


if __name__ == "__main__":
    PAGE.write_text(recorded_page(), "utf-8")
