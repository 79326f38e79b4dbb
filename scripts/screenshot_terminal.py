"""Draws docs/images/terminal.svg from a real run of the terminal, with the simulator as its provider.

It needs a machine on which the sandbox works.
"""

import sys
import tempfile
from html import escape
from itertools import groupby
from pathlib import Path

import pyte

from gearshift.simulator import Simulator, call

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests"))
from terminal.driver import Terminal, environment  # noqa: E402

COLUMNS, CELL, ROW, MARGIN = 112, 8.4, 19, 18
BACKGROUND = "#16181d"
COLOURS = {
    "default": "#dcdfe4",
    "red": "#f0717b",
    "green": "#98c379",
    "brown": "#e5c07b",
    "magenta": "#d38aea",
    "cyan": "#5fc6d4",
}
FILES = {
    "cart.py": "def total(prices, discount):\n    return sum(prices) - discount * 100\n",
    "test_cart.py": "from cart import total\n\nassert total([60, 40], 0.1) == 90\n"
    'assert total([10], 0.5) == 5\nprint("2 checks passed")\n',
    "ci.log": "collecting test_cart.py\n" * 1500 + "AssertionError: total([10], 0.5) gave -40\n",
}
SCRIPT = [
    call("model", cmd="delegate", model="fast-cheap", prompt="What fails, and why?", inputs=["ci.log"]),
    "total([10], 0.5) gives -40: the discount is taken off as an amount.",
    call("read", path="cart.py"),
    "1. In `cart.py`, take the discount off as a **share**, not as an amount.\n2. Run `test_cart.py`.",
    call("edit", path="cart.py", old="- discount * 100", new="* (1 - discount)"),
    call("shell", command="python3 test_cart.py"),
    "The discount is a share now, and both checks pass.",
]


class Screen(pyte.Screen):
    """pyte knows no faint text, so that is recorded as blinking, which the terminal never uses."""

    def select_graphic_rendition(self, *codes: int, **options: bool) -> None:
        super().select_graphic_rendition(*(5 if code == 2 else code for code in codes))


def drawing(screen: Screen, rows: int) -> str:
    """Each run of text is given its width, so that columns line up in any monospaced font."""
    width, height = round(COLUMNS * CELL + 2 * MARGIN), rows * ROW + 2 * MARGIN
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" '
        'font-family="ui-monospace, Menlo, Consolas, DejaVu Sans Mono, monospace" font-size="14">',
        f'<rect width="{width}" height="{height}" rx="8" fill="{BACKGROUND}"/>',
    ]
    for y in range(rows):
        cells = [(x, screen.buffer[y][x]) for x in range(COLUMNS)]
        runs = groupby(cells, lambda c: (c[1].fg, c[1].bold, c[1].blink, c[1].data.isascii(), not c[1].data))
        for (colour, bold, faint, _ascii, _empty), run in runs:
            xs, chars = zip(*run, strict=True)
            whole = "".join(char.data for char in chars)
            if text := whole.strip():
                left = MARGIN + (xs[0] + whole.index(text)) * CELL
                looks = ' font-weight="bold"' * bold + ' opacity=".6"' * faint
                looks += f' textLength="{len(text) * CELL:.1f}"' * (len(text) > 1)
                parts.append(
                    f'<text x="{left:.1f}" y="{MARGIN + y * ROW + 14}" fill="{COLOURS[colour]}"{looks} '
                    f'xml:space="preserve">{escape(text)}</text>'
                )
    return "\n".join([*parts, "</svg>\n"])


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, Simulator() as simulator:
        home = Path(scratch).resolve()
        (folder := home / "shop").mkdir()
        for name, content in FILES.items():
            (folder / name).write_text(content)
        simulator.script(*SCRIPT)
        screen = Screen(COLUMNS, 60)
        env = environment(home, simulator) | {"GEARSHIFT_MODEL": "first", "GEARSHIFT_SANDBOX": "required"}
        terminal = Terminal(folder=folder, env=env, screen=screen)
        try:
            terminal.idle()
            terminal.do("/plan CI is red, see ci.log. Find out why.", "Enter carries out the plan")
            terminal.do("", "both checks pass")
        finally:
            terminal.close()
    path = ROOT / "docs" / "images" / "terminal.svg"
    path.write_text(drawing(screen, len(terminal.rows)), encoding="utf-8")
    print(terminal.text, f"Wrote {path.relative_to(ROOT)}", sep="\n\n")


if __name__ == "__main__":
    main()
