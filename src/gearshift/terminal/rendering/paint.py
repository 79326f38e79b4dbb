"""Turns styled text into what a terminal shows. Nothing else writes an escape sequence for a style."""

from collections.abc import Iterable, Iterator

from rich.color import ColorSystem
from rich.console import Console, RenderableType
from rich.segment import Segment
from rich.text import Text

from gearshift.text import printable


class Painter:
    """Renders rows. Styles become escape sequences, and control characters in the text never do."""

    def __init__(self, *, styled: bool, colour: bool) -> None:
        self._styled = styled
        self._colour = colour
        self._console = Console(color_system=None, markup=False, emoji=False, highlight=False, tab_size=4)

    def row(self, text: Text) -> str:
        """Paint a text as one row, and leave any wrapping to the terminal."""
        return self._paint(Text.assemble(text).render(self._console))

    def wrap(self, text: Text, width: int) -> list[Text]:
        """Break a text between words into rows of at most `width` columns."""
        return list(text.wrap(self._console, max(width, 4), overflow="fold"))

    def block(self, renderable: RenderableType, width: int) -> list[str]:
        """Paint a rich object, such as a table, as rows."""
        options = self._console.options.update_width(width)
        return [self._paint(row) for row in self._console.render_lines(renderable, options, pad=False)]

    def _paint(self, segments: Iterable[Segment]) -> str:
        parts = []
        for text, style, _control in segments:
            safe = printable(text)
            if style and self._styled:
                safe = (style if self._colour else style.without_color).render(
                    safe, color_system=ColorSystem.STANDARD
                )
            parts.append(safe)
        return "".join(parts)


def diff_rows(diff: str) -> Iterator[Text]:
    """Colour a unified diff. Inside a hunk, a line that looks like a file header counts as a change."""
    left = 0
    for line in map(printable, diff.rstrip("\n").split("\n")):
        if line.startswith("@@ "):
            sizes = (span.partition(",")[2] or "1" for span in line.split()[1:3])
            style, left = "cyan", sum(int(size) for size in sizes if size.isdecimal())
        elif left > 0:
            style, used = {"+": ("green", 1), "-": ("red", 1), " ": ("", 2)}.get(line[:1], ("dim", 0))
            left -= used
        else:
            style = "bold" if line.startswith(("--- ", "+++ ")) else "dim"
        yield Text(line, style)
