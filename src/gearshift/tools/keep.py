"""Keeps an output whole, and gives the part of it that may enter a prompt."""

from gearshift.text import CHARS_PER_TOKEN, well_formed
from gearshift.tools.base import Output
from gearshift.tools.workspace import Workspace
from gearshift.workspace.capture import MOST_KEPT, Capture, Excerpt

_NOTE_BYTES = 120  # a cut that saves less than its own note is not made


def keep(workspace: Workspace, output: Output) -> tuple[str, int]:
    """The masked text for the prompt, cut to the output's limit, and the number it is kept under."""
    text = well_formed(workspace.mask(output.text))
    data = text.encode()
    size = max(len(data), output.size or 0)
    if len(data) > MOST_KEPT:
        capture = Capture()
        capture.add(data)
        data = capture.value()
    number = workspace.outputs.keep(data) if output.kept is None else output.kept
    if output.limit is not None and len(data) > (room := output.limit * CHARS_PER_TOKEN) + _NOTE_BYTES:
        excerpt = Excerpt.of(data, room // 2, room // 2)
        offset = excerpt.start.count(b"\n") + 1
        text = excerpt.around(
            f"cut from {size:,} bytes; search output:{number}, or read it at offset {offset}"
        )
    return text, number
