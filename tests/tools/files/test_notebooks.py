import json

import pytest


def notebook():
    outputs = [
        {"output_type": "stream", "name": "stdout", "text": ["é\n"]},
        {"output_type": "display_data", "metadata": {}, "data": {"image/png": "QUFB" * 20_000}},
        {"output_type": "error", "ename": "E", "evalue": "no", "traceback": ["\x1b[31mE\x1b[0m: no"]},
    ]
    code = {
        "cell_type": "code",
        "execution_count": 1,
        "id": "b",
        "metadata": {"loss": float("nan")},
        "outputs": outputs,
    }
    cells = [
        {"cell_type": "markdown", "id": "a", "metadata": {}, "source": "# Plots"},
        code | {"source": ["x = 1\n", 'print("é")']},
    ]
    return {
        "cells": cells,
        "metadata": {"kernelspec": {"name": "python3"}},
        "nbformat": 4,
        "nbformat_minor": 5,
    }


@pytest.fixture
def path(b):
    return b.file("n.ipynb", json.dumps(notebook(), indent=1))


async def test_a_notebook_shows_its_cells_and_text_outputs(b, path):
    assert (await b.ok("read", path="n.ipynb")).partition("\n")[2] == (
        '[cell 1: markdown]\n# Plots\n[cell 2: code]\nx = 1\nprint("é")\n'
        "[output]\né\n[output, with image/png not shown]\n[output]\nE: no\n"
    )


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "layout", [{"indent": 1, "ensure_ascii": False}, {"indent": "\t"}, {}, {"separators": (",", ":")}]
)
async def test_an_edit_of_a_cell_changes_only_its_source(b, layout, ending):
    def saved(content):
        return (json.dumps(content, **layout) + "\n").replace("\n", ending).encode()

    content = notebook()
    path = b.file("n.ipynb", saved(content))
    await b.ok("read", path="n.ipynb")
    await b.ok("edit", path="n.ipynb", old='1\nprint("é")', new='"\\\\"\ny = 2\nprint("é")')
    content["cells"][1]["source"] = ['x = "\\\\"\n', "y = 2\n", 'print("é")']
    assert path.read_bytes() == saved(content)


async def test_cells_are_added_and_deleted_by_their_headings(b, path):
    await b.ok("edit", path="n.ipynb", old='print("é")', new="x\n[cell: code]\nplot(x)")
    await b.ok("edit", path="n.ipynb", old="[cell 1: markdown]\n# Plots\n", new="")
    kept, added = json.loads(path.read_text())["cells"]
    assert (kept["id"], kept["source"], len(kept["outputs"])) == ("b", ["x = 1\n", "x"], 3)
    assert len(added.pop("id")) == 8
    empty = {"cell_type": "code", "execution_count": None, "metadata": {}, "outputs": []}
    assert added == empty | {"source": ["plot(x)"]}


async def test_no_change_leaves_a_notebook_broken(b, path):
    before, shown = path.read_bytes(), await b.ok("read", path="n.ipynb")
    assert "valid notebook" in await b.fails("write", path="n.ipynb", content=shown)
    assert "valid notebook" in await b.fails("edit", path="n.ipynb", old='"python3"', new='"python3')
    assert "one cell" in await b.fails("edit", path="n.ipynb", old="Plots\n[cell 2: code]", new="")
    assert "cells 1, 2" in await b.fails("edit", path="n.ipynb", old="t", new="")
    assert path.read_bytes() == before
    await b.ok("edit", path="n.ipynb", old='"python3"', new='"julia"')


async def test_a_notebook_that_a_merge_broke_is_read_and_mended_as_text(b, path):
    path.write_text('<<<<<<<\n{"cells": []}')
    assert (await b.ok("read", path="n.ipynb")).startswith("<<<<<<<")
    await b.ok("edit", path="n.ipynb", old="<<<<<<<\n", new="")


@pytest.mark.parametrize(("name", "every"), [("code", True), ("cell", True), ("2", False)])
async def test_a_word_of_the_headings_is_edited_only_in_the_sources(b, path, name, every):
    await b.ok("edit", path="n.ipynb", old="x = 1", new=f"x = {name}")
    assert await b.ok("edit", path="n.ipynb", old=name, new="y", all=every) == "Edited."
    sources = [cell["source"] for cell in json.loads(path.read_text())["cells"]]
    assert sources == ["# Plots", ["x = y\n", 'print("é")']]
