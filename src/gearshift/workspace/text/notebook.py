"""Jupyter notebooks, as the model reads and edits them: cells and text outputs, not the JSON around them."""

import json
import os
import re
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Raw, Struct

from gearshift.errors import ToolError
from gearshift.workspace.files import utf8_view
from gearshift.workspace.mask import Masker
from gearshift.workspace.text.document import Replacement

_HEADING = "[notebook: edit one cell at a time; a line such as [cell: code] in new starts another]"
_CELL_LINE = re.compile(r"^\[cell( \d+)?: (code|markdown|raw)\]$\n?", re.MULTILINE)
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
_STRING_OR_CONSTANT = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|(NaN|Infinity)')
_OUTPUT_WIDTH = 2000


class _Output(Struct):
    output_type: str = ""
    text: str | list[str] = ""
    data: dict[str, Raw] = {}
    ename: str = ""
    evalue: str = ""
    traceback: list[str] = []


class _Cell(Struct):
    cell_type: str
    source: str | list[str]
    outputs: list[_Output] = []


class _File(Struct):
    cells: list[Raw]
    nbformat_minor: int = 0


class Notebook:
    """A notebook of format 4, read from its JSON. `cells` has each cell's heading and source."""

    def __init__(self, view: bytes) -> None:
        self._view = view
        self._strict = _as_strict_json(view)
        self._file = msgspec.json.decode(self._strict, type=_File)
        self._cells = [msgspec.json.decode(raw, type=_Cell) for raw in self._file.cells]
        self.cells = [
            f"[cell {number}: {cell.cell_type}]\n{_joined(cell.source)}"
            for number, cell in enumerate(self._cells, 1)
        ]

    @classmethod
    def of(cls, data: bytes) -> "Notebook | None":
        """The notebook in a file. One that is damaged, as by a merge, gives None and is treated as text."""
        try:
            return cls(utf8_view(data))
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            return None

    def text(self, masker: Masker) -> str:
        """The cells, each followed by its outputs. Pictures and HTML are only named."""
        parts = [_HEADING]
        for text, cell in zip(self.cells, self._cells, strict=True):
            parts += [text, *(_output_text(output, masker) for output in cell.outputs)]
        return "\n".join(parts) + "\n"

    def replacements(self, edited: dict[int, str]) -> Iterator[Replacement]:
        """The changes to the JSON that give cells, by index, new headings and sources.

        A text with several headings becomes several cells, and one with nothing in it deletes its cell.
        """
        spans = list(self._spans())
        first, last = spans[0][0], spans[-1][1]
        space = self._view[self._view.rfind(b"[", 0, first) + 1 : first].decode()
        cells: list[bytes] = []
        for index, (start, end) in enumerate(spans):
            if index in edited:
                made = self._cells_from(edited[index], json.loads(self._view[start:end]))
                cells += (self._dumped(cell, space) for cell in made)
            else:
                cells.append(self._view[start:end])
        separator = self._view[spans[0][1] : spans[1][0]] if len(spans) > 1 else f",{space}".encode()
        yield first, last, separator.join(cells)

    def _spans(self) -> Iterator[tuple[int, int]]:
        end = 0
        for raw in self._file.cells:
            start = self._strict.index(bytes(raw), end)
            end = start + len(raw)
            yield start, end

    def _cells_from(self, text: str, old: dict[str, Any]) -> Iterator[dict[str, Any]]:
        """The cells that a text describes. The one with the numbered heading keeps the old cell's outputs."""
        before, *parts = _CELL_LINE.split(text)
        found = list(zip(parts[::3], parts[1::3], parts[2::3], strict=True))
        if before.strip():  # the edit took the heading away, or put text before it
            found.insert(0, (not any(parts[::3]), old["cell_type"], before))
        reused = False
        for position, (numbered, kind, source) in enumerate(found, 1):
            source = source if position == len(found) else source.removesuffix("\n")
            lines = re.findall(r"[^\n]*\n|[^\n]+", source)
            if numbered and kind == old["cell_type"] and not reused:
                reused = True
                yield old | {"source": source if isinstance(old["source"], str) else lines}
                continue
            cell: dict[str, Any] = {"cell_type": kind, "metadata": {}, "source": lines}
            if kind == "code":
                cell |= {"execution_count": None, "outputs": []}
            if self._file.nbformat_minor >= 5:  # earlier formats forbid ids
                cell["id"] = os.urandom(4).hex()
            yield dict(sorted(cell.items()))

    def _dumped(self, cell: dict[str, Any], space: str) -> bytes:
        """A cell as JSON in the file's own layout. `space` is what comes before a cell, two levels deep."""
        margin = space.rpartition("\n")[2]
        indent = margin[: len(margin) // 2] if "\n" in space else None
        separators = (",", ":") if b'"cell_type":"' in self._view else None
        escaped = self._view.isascii() and re.search(rb"\\u(?!00[0-7])", self._view) is not None
        text = json.dumps(cell, indent=indent, separators=separators, ensure_ascii=escaped)
        return text.replace("\n", f"\n{margin}").encode()


def names_cell(text: str) -> bool:
    """Whether a text holds the start of a cell's heading."""
    return re.search(r"^\[cell \d", text, re.MULTILINE) is not None


def check_stays_valid(name: str, before: bytes | None, after: bytes) -> None:
    """Raise `ToolError` if a change leaves a notebook that cannot be opened, unless it already was one."""
    if Notebook.of(after) is None and (not before or Notebook.of(before)):
        raise ToolError(
            f"{name} would not be a valid notebook. Use edit on the text of a cell, or write the whole JSON."
        )


def _as_strict_json(view: bytes) -> bytes:
    """Python writes NaN and Infinity into outputs, and JSON has neither. Each becomes a number as long."""
    if b"NaN" not in view and b"Infinity" not in view:
        return view
    return _STRING_OR_CONSTANT.sub(lambda found: b"1" * len(found[1]) if found[1] else found[0], view)


def _joined(text: str | list[str]) -> str:
    return text if isinstance(text, str) else "".join(text)


def _output_text(output: _Output, masker: Masker) -> str:
    text = _joined(output.text) or "\n".join(output.traceback)
    if output.ename and not text:
        text = f"{output.ename}: {output.evalue}"
    shown = next((kind for kind in ("text/markdown", "text/plain") if kind in output.data), None)
    if shown:
        value = msgspec.json.decode(output.data[shown])
        text = "".join(map(str, value)) if isinstance(value, list) else str(value)
    text = masker.text(_COLOURS.sub("", text)).rstrip("\n")
    if len(text) > _OUTPUT_WIDTH:
        half = _OUTPUT_WIDTH // 2
        text = f"{text[:half]}\n[{len(text) - _OUTPUT_WIDTH:,} characters not shown]\n{text[-half:]}"
    others = ", ".join(kind for kind in output.data if kind not in (shown, "text/plain"))
    heading = f"[output, with {others} not shown]" if others else "[output]"
    return f"{heading}\n{text}" if text else heading
