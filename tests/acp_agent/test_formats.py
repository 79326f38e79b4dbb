"""The diffs and the Markdown that an editor is sent."""

from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from gearshift.acp.diffs import hunks
from gearshift.acp.markdown import fenced, quoted
from gearshift.workspace.diff import describe

LINES = st.sampled_from(
    ["a\n", "b\n", "\n", "-- a/x\n", "++ b/x\n", "@@ -1,1 +1,1 @@\n", "\\ No\n", "é\x0c\n"]
)
FILES = st.builds(
    lambda lines, end: "".join(lines) + end, st.lists(LINES, max_size=30), st.sampled_from(["", "z"])
)
MARKUP = st.lists(st.sampled_from([*"`*_[]()<>!\\&#~a b", "```", "&amp;", "<b>", "~~"]), max_size=12).map(
    "".join
)
PARSER = MarkdownIt().enable("strikethrough")


@settings(max_examples=150)
@given(FILES, FILES)
def test_the_hunks_turn_the_old_file_into_the_new(old, new):
    diff = describe("a b.txt", old.encode(), new.encode()).diff
    text = old
    for hunk in hunks(diff):
        assert hunk.name == "a b.txt"
        start = sum(len(line) + 1 for line in text.split("\n")[: hunk.line - 1])
        assert text.startswith(hunk.old, start)
        text = text[:start] + hunk.new + text[start + len(hunk.old) :]
    assert text == new


def test_a_diff_of_several_files_keeps_them_apart():
    changes = [("made", None, b"-- x\n"), ("binary", b"\0", b"\0\1"), ("gone", b"x\n", None)]
    found = hunks("".join(describe(*change).diff for change in changes))
    assert [(hunk.name, hunk.old, hunk.new) for hunk in found] == [
        ("made", None, "-- x\n"),
        ("gone", "x\n", ""),
    ]


@settings(max_examples=150)
@given(MARKUP)
def test_text_stays_text(markup):
    text = f"x{markup}x"
    [inline] = [token for token in PARSER.parse(quoted([text])) if token.type == "inline"]
    assert [(token.type, token.content) for token in inline.children] == [("text", text)]
    [block] = PARSER.parse(fenced(f"{markup}\n{markup}x"))
    assert block.content == f"{markup}\n{markup}x\n"
