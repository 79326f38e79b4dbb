"""Markdown, diffs and the footer, without a terminal."""

import re
from itertools import cycle

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from gearshift.terminal.footer import SEPARATOR, Footer, footer_rows
from gearshift.terminal.rendering.blocks import Context, read_line
from gearshift.terminal.rendering.markdown import MarkdownStream
from gearshift.terminal.rendering.paint import Painter, diff_rows

STYLE = re.compile(r"\x1b\[[\d;]*m")
PIECES = [
    "word ",
    "**",
    "*",
    "`",
    "```",
    "```python\n",
    "\n",
    "\n\n",
    "- ",
    "1. ",
    "> ",
    "# ",
    "| a ",
    "|---",
    "\t",
]
PIECES += [
    "    ",
    "[a](b)",
    "![",
    "](",
    "<http://a/%1B%0A>",
    "&#27;",
    "&#x202e;",
    "\x1b[2J",
    "漢",
    "__a__",
    "~~",
]
PIECES += ["long " * 130, "x" * 700, '"""']
DOCUMENTS = st.lists(st.sampled_from(PIECES), max_size=25).map("".join)
LEADS = ["> ", ">", "- ", "* ", "1. ", "10) ", "-   ", " ", "  ", "   ", "    "]
LEAVES = [
    "",
    "",
    "a",
    "a*b*c",
    "```",
    "```py",
    "~~~~",
    "# h",
    "---",
    "===",
    "-",
    "| a | b |",
    "|-|-|",
    "a | b",
]
LINES = st.tuples(st.lists(st.sampled_from(LEADS), max_size=3).map("".join), st.sampled_from(LEAVES))
NESTED = st.lists(LINES.map("".join), max_size=10)
KINDS = {
    "paragraph_open": ("text", "more text"),
    "heading_open": ("heading", "underline"),
    "fence": ("fence", "code", "fence end"),
    "code_block": ("indented",),
    "table_open": ("table", "row"),
    "hr": ("rule",),
}


def stream(width=60, styled=False):
    return MarkdownStream(Painter(styled=styled, colour=True), lambda: width)


def rendered(text, step=None, **options):
    markdown, step, rows = stream(**options), step or len(text) or 1, []
    for start in range(0, len(text), step):
        rows += markdown.feed(text[start : start + step])
    return [*rows, *markdown.finish()]


@pytest.mark.parametrize(
    ("source", "rows"),
    [
        ("\n## Title\n\n\n\nA **b** `c*d`\n", ["Title", "", "A b c*d"]),
        ("Use Vec<T> in __init__.py\n<div>kept</div>", ["Use Vec<T> in __init__.py", "<div>kept</div>"]),
        ("[safe.org](http://evil.test)", ["safe.org (http://evil.test)"]),
        ("10. " + "word " * 6 + "\n    - inner", ["10. word word word word word", "    word", "    • inner"]),
        ("> quoted\n\n    a * b * c", ["│ quoted", "", "    a * b * c"]),
        ("````md\n```\n# **no**\n````\n*x*", ["````md", "```", "# **no**", "````", "x"]),
        ("| a | b |\n|---|--:|\n| x | 100 |", ["a     b", "───────", "x   100"]),
        ("| not a table\n| at all", ["| not a table", "| at all"]),
        ("> ```\n> a*b*c\n> ```\n*x*", ["│ ```", "│ a*b*c", "│ ```", "x"]),
        ("- ```\n  a*b*c\n  ```\n- *x*", ["• ```", "  a*b*c", "  ```", "• x"]),
        ("> ```\n> a*b*c\n*x*", ["│ ```", "│ a*b*c", "x"]),
        ("1. a\n\n   ```\n   \tb\n\n   ```", ["1. a", "", "   ```", "   \tb", "", "   ```"]),
        ("```\n    ```\n*x*", ["```", "    ```", "*x*"]),
        ("- a\n    ```\n   *b*", ["• a", "  ```", "  *b*"]),
        ("> a\nlazy\n>\n> b", ["│ a", "│ lazy", "│", "│ b"]),
        ("Title\n===\n## Two ##\n**one\ntwo**", ["Title", "Two", "one", "two"]),
        ("So:\na | b\n-|-:\nx | 100", ["So:", "a     b", "───────", "x   100"]),
        ("> | a |\n> |---|\n> | x |", ["│ a", "│ ─", "│ x"]),
        ("-\n  a\n-\n\n  b", ["•", "  a", "•", "", "b"]),
        ("[a]: http://b.test", ["[a]: http://b.test"]),
        ("a\r\n\r\n- b\r\n", ["a", "", "• b"]),
    ],
)
def test_markdown_reads_as_it_was_meant(source, rows):
    assert [row.rstrip() for row in rendered(source, width=30)] == rows


def test_a_string_keeps_its_colour_across_the_parts_of_a_fence():
    rows = rendered('```python\ntext = """\n' + "import os\n" * 20 + '"""\nimport re\n```', styled=True)
    assert set(rows[2:22]) == {"\x1b[32mimport os\x1b[0m"}
    assert rows[23].startswith("\x1b[35mimport")


@given(DOCUMENTS | NESTED.map("\n".join), st.lists(st.integers(1, 700) | st.integers(1, 5), min_size=1))
def test_the_result_does_not_depend_on_how_the_stream_was_split(text, sizes):
    markdown, rows, rest = stream(styled=True), [], text
    for number, size in enumerate(cycle(sizes)):
        if not rest:
            break
        rows += markdown.feed(rest[:size])
        rest = rest[size:]
        if number < 20:
            markdown.tail()
    assert rows + markdown.finish() == rendered(text, styled=True)


@given(NESTED)
def test_each_line_is_read_as_a_parse_of_the_whole_reply_reads_it(lines):
    parser = MarkdownIt("commonmark", {"html": False, "maxNesting": 100}).enable("table")
    context = Context()
    for number, source in enumerate(lines):
        line = read_line(context, source)
        context = line.context
        whole = parser.parse("\n".join(lines[: number + 1]) + "\n")
        tokens = [token for token in whole if token.map and token.map[0] <= number < token.map[1]]
        containers = [t.info + t.markup for t in tokens if t.type in ("blockquote_open", "list_item_open")]
        if line.kind == "blank":
            assert not any(token.type in KINDS for token in tokens)
            continue
        block = next(token for token in tokens if token.type in KINDS)
        assert line.kind in KINDS[block.type]
        assert [container.marker for container in context.containers] == containers
        if line.kind == "code":
            assert line.text == block.content.split("\n")[-2]


def test_text_in_very_deep_quotes_is_still_shown():
    assert "deep" in "".join(rendered("> " * 200 + "deep"))


@given(DOCUMENTS, st.integers(1, 120))
def test_only_styles_reach_the_terminal(text, width):
    markdown = stream(width, styled=True)
    rows = [*markdown.feed(text), *markdown.tail(), *markdown.finish()]
    assert STYLE.sub("", "".join(rows)).replace("\t", "").isprintable()


@pytest.mark.parametrize(
    ("opening", "unit"),
    [
        ("", "w{} **b** "),
        ("", "w{}"),
        ("", "- w{}\n"),
        ("", "w{}\n"),
        ("> - ```\n", ">   w{}\n"),
        ("```python\n", "w{} = 1\n"),
        ("```\n", "w{} "),
        ("| a | b |\n|-|-|\n", "| w{} | x |\n"),
    ],
)
def test_a_long_block_loses_nothing_and_its_open_tail_stays_small(opening, unit):
    markdown = stream()
    rows = markdown.feed(opening)
    for number in range(1500):
        rows += markdown.feed(unit.format(number))
        if number % 97 == 0:
            assert len("".join(markdown.tail())) < 800
    last = markdown.finish()
    assert len(last) < 50
    assert re.findall(r"w(\d+)", "".join(rows + last)) == [str(number) for number in range(1500)]


def test_a_long_paragraph_wraps_as_if_it_had_come_whole():
    assert rendered("word `a b` " * 300, 7, width=26) == ["word a b word a b word a b"] * 100


def test_a_changed_line_that_looks_like_a_header_is_coloured_as_a_change():
    diff = "--- a/x\n+++ b/x\n@@ -1,2 +1,2 @@\n same\n--- old\n+++ new\n--- a/y\n"
    assert [row.style for row in diff_rows(diff)] == ["bold", "bold", "cyan", "", "red", "green", "bold"]


@pytest.mark.parametrize("width", [160, 110, 80, 50, 30])
def test_the_footer_fits_and_keeps_the_route_and_the_dollars(width):
    footer = Footer(
        "~/work/shop", "ask", "CLAUDEAI:sonnet", "CLAUDEAI:haiku", "use", 50_000, 200_000, 0.9, "$1.25"
    )
    rows = [SEPARATOR.join(text for _kind, text in row) for row in footer_rows(footer, width)]
    assert max(map(len, rows)) <= width
    assert "haiku via use" in rows[0]
    assert rows[-1].endswith("$1.25")
    assert ("~/work/shop" in rows[0]) == (width >= 110)
