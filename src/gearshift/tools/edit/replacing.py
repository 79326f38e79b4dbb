"""Works out what a file holds after an `edit`. Everything here blocks, and changes nothing."""

from itertools import islice

from gearshift.errors import ToolError
from gearshift.tools.edit.nearest import nearest_text
from gearshift.workspace import files
from gearshift.workspace.mask import Masker
from gearshift.workspace.text.document import Document, occurrences
from gearshift.workspace.text.lines import line_number
from gearshift.workspace.text.lookalikes import carried_over, find_alike

_MOST_PLACES = 10


def replaced(document: Document, old: str, new: str, masker: Masker, *, every: bool) -> tuple[bytes, int]:
    """The file with `old` replaced, and the number of places. There must be one, unless `every` is set."""
    if "\r" in old and old.encode() not in document.body:
        old, new = old.replace("\r\n", "\n"), new.replace("\r\n", "\n")
    wanted, text = old.encode(), document.body if "\r" in old else document.view
    if (first := text.find(wanted)) < 0:
        return _replaced_alike(document, old, new, masker), 1
    count = text.count(wanted)
    if not every and (second := text.find(wanted, first + 1)) >= 0:
        starts = list(islice(occurrences(text, wanted), _MOST_PLACES)) if count > 1 else [first, second]
        lines = ", ".join(str(line_number(text, at)) for at in starts) + "…" * (count > _MOST_PLACES)
        raise ToolError(f"old matches {max(count, 2)} times, at lines {lines}. Add context, or set all.")
    if len(text) + count * (len(new) - len(old)) > files.MOST_EDITED:
        raise ToolError("The file would pass the limit of 32 MiB.")
    return document.replaced(wanted, new.encode()), count


def replaced_in_notebook(
    document: Document, old: str, new: str, masker: Masker, *, every: bool
) -> tuple[bytes, int]:
    """The same for the cells of a notebook. Text that is in no cell, such as metadata, is edited as JSON."""
    from gearshift.workspace.text.notebook import Notebook, names_cell

    if (notebook := Notebook.of(document.view)) is None:
        return replaced(document, old, new, masker, every=every)
    # As in `read`, each cell ends with a line break that is not part of its source.
    cells = [f"{text}\n".encode() for text in notebook.cells]
    # A heading is searched only when `old` names one, or renaming a variable `code` would change them all.
    headings = [b"" if names_cell(old) else cell[: cell.index(b"\n") + 1] for cell in cells]
    cells = [cell.removeprefix(heading) for cell, heading in zip(cells, headings, strict=True)]
    holding = [index for index, cell in enumerate(cells) if old.encode() in cell]
    holding = holding or [index for index, cell in enumerate(cells) if find_alike(cell, old)]
    if not holding and old.encode() in document.view and '"' in old:
        return replaced(document, old, new, masker, every=every)
    if not holding:
        near = nearest_text(masker.data(notebook.text(masker).encode()), old)
        raise ToolError(f"old is not within the source of one cell. {near}")
    if len(holding) > 1 and not every:
        numbers = ", ".join(str(index + 1) for index in holding[:_MOST_PLACES])
        raise ToolError(f"old matches in cells {numbers}. Add context, or set all.")
    edited, places = {}, 0
    for index in holding:
        text, count = replaced(Document(cells[index], "The cell"), old, new, masker, every=every)
        edited[index], places = (headings[index] + text).decode().removesuffix("\n"), places + count
    return document.edited(notebook.replacements(edited)), places


def _replaced_alike(document: Document, old: str, new: str, masker: Masker) -> bytes:
    """The file after an edit of the one text that differs from `old` only in what cannot be seen."""
    view = document.view
    spans = find_alike(view, old)
    if not spans and old.endswith((" ", "\t")):  # these blanks may be meant as the end of a line
        spans, old, new = find_alike(view, f"{old}\n"), f"{old}\n", f"{new}\n"
    if len(spans) != 1:
        raise _no_match(document, old, masker, alike=[line_number(view, start) for start, _end in spans])
    [(start, end)] = spans
    actual = view[start:end].decode(errors="surrogateescape")
    changed = carried_over(actual, old, new.replace("\r\n", "\n"))
    return document.edited([(start, end, changed.encode(errors="surrogateescape"))])


def _no_match(document: Document, old: str, masker: Masker, alike: list[int]) -> ToolError:
    masked = masker.data(document.view)
    if old.encode() in masked:
        return ToolError("old holds a masked key. Edit around it.")
    if "\ufffd" in old and document.has_legacy_bytes:
        return ToolError("\ufffd in old stands for bytes that are not UTF-8. Edit around them.")
    problem = "old is not in the file."
    if alike:
        problem = (
            f"old differs in invisible characters or trailing blanks from lines {alike[0]} and {alike[1]}. "
            "Add context."
        )
    return ToolError(f"{problem} {nearest_text(masked, old)}")
