"""Decides whether a delegate's answer is a whole file. Nobody reads it before it is written.

Small models add prose, leave out what they did not change, refuse, or stop early, in any language. So most
checks compare the answer's shape with the original's. A wrong refusal costs little, since the answer is kept.
"""

import ast
import json
import re
import tomllib
import warnings
from collections.abc import Callable
from itertools import pairwise
from pathlib import PurePosixPath

from gearshift.errors import ToolError
from gearshift.text import one_line
from gearshift.workspace.text.line_matching import LineMatcher

_MARKUP = (".md", ".mdx", ".markdown", ".rmd", ".qmd", ".mdc")
_PROSE = (*_MARKUP, ".txt", ".rst", ".adoc", ".org", ".tex", ".srt", ".csv", ".tsv", "")
_FENCE = re.compile(r"(`{3,}|~{3,})\s*([^`~]*)")
_MARKUP_LANGUAGES = {"md", "markdown", "mdx", "rmd", "rmarkdown", "qmd", "quarto"}
_COMMENT = re.compile(r"#|//|/\*|\{/\*|<!--|<%|--|;|%|\(\*|\{-|\{#|'|!|(?i:rem) |\"\"\"|\" |\.\. |::")
_ASIDE = re.compile(r"<!--|[*_]*[\[(\uff08].*[\])\uff09][*_.]*$")
_ELLIPSIS = re.compile(r"\.\.\.|…|\. \. \.|⋯|⋮")
_LEFT_OUT = re.compile(
    r"(?i)\b(rest|remainder) of\b|\b(unchanged|omitted|truncated|snip|for brevity|and so on)\b"
    r"|\b(same as|as) (before|above|original)\b|\b(remains?|stays?) the same\b"
    r"|\b(existing|remaining|previous|original|other) (code|content|lines|methods|functions|implementation)\b"
)
_CHAT = re.compile(
    r"(?i)(sure|certainly|of course|okay)[,!]|(here(['\u2019]s| is| are)|below is) (the|your|an?) .*"
    r"(file|code|version|translat|content|updated|result).*:$"
    r"|let me know\b|anything else\b|(I )?hope this helps"
)
_REFUSAL = re.compile(
    r"(?i)(I['\u2019]m sorry|I am sorry|sorry,|I apologi[sz]e|unfortunately,|as an AI)"
    r"|I(['\u2019]m| am)? (can['\u2019]?t|cannot|won['\u2019]t|unable|not able|must decline)\b"
)
_CODE_SIGNS = re.compile(r"[=(){}<>\[\]]|\"{3}|^\s*[\w-]+:( |$)", re.MULTILINE)
_PARSERS: dict[str, Callable[[str], object]] = {".py": ast.parse, ".json": json.loads, ".toml": tomllib.loads}
_FEWEST_LINES = 3
"""How many lines must be missing before they count as left out."""
_LONG_FILE = 10


def file_content(answer: str, path: str, original: str, *, in_place: bool) -> str:
    """The file that an answer holds. Raises `ToolError` if it is not a whole one. This blocks.

    `original` is the input that the answer is a new version of, or else empty. With `in_place`, the answer
    replaces that input, so nothing of it may go missing.
    """
    suffix = PurePosixPath(path).suffix.lower()
    if answer.strip() == original.strip():
        return original
    content = _unwrapped(answer, original, suffix)
    if content.strip() == original.strip():
        return original
    old, new = _filled_lines(original), _filled_lines(content)
    problem = _prose(old, new, suffix) or _elision(old, new, suffix) or _damage(original, content, suffix)
    if problem is None and in_place:
        problem = _loss(old, new)
    if problem:
        raise ToolError(problem)
    return content


def _filled_lines(text: str) -> list[str]:
    return [line for line in map(str.rstrip, text.split("\n")) if line]


def _fences(lines: list[str]) -> list[int]:
    """The indexes of the lines that open or close a block of code. A heading's underline is not one."""
    tildes = any(re.fullmatch(r"~{3,}\s*\w+", line) for line in lines) or lines[:1] == ["~~~"]
    return [n for n, line in enumerate(lines) if _FENCE.fullmatch(line) and (tildes or line[0] == "`")]


def _unwrapped(answer: str, original: str, suffix: str) -> str:
    """The answer without the code fence that models like to put round a whole file. A file may own one."""
    lines = answer.strip().split("\n")
    opening = _FENCE.fullmatch(lines[0].rstrip())
    if not opening or len(lines) < 2 or not re.fullmatch(f"{opening[1]}+", lines[-1]):
        return answer
    inner = "\n".join(lines[1:-1]) + "\n"
    if _FENCE.match(original.lstrip()):
        wrapped = bool(_FENCE.match(inner.lstrip()))
    elif suffix in _MARKUP:
        wrapped = opening[2].strip().lower() in _MARKUP_LANGUAGES or (bool(original) and not opening[2])
    else:
        wrapped = True
    return inner if wrapped else answer


def _prose(old: list[str], new: list[str], suffix: str) -> str | None:
    """Words that are meant for the reader of the reply, and not for the file."""
    if not new:
        return "it is empty"
    known = set(old)
    if len(new) <= _LONG_FILE and _REFUSAL.match(new[0]) and not any(map(_REFUSAL.match, old[:1])):
        return f"it is a refusal ({one_line(new[0])})"
    is_code = suffix not in _PROSE and _CODE_SIGNS.search("\n".join(old))
    if is_code and known.isdisjoint(new) and not _CODE_SIGNS.search("\n".join(new)):
        return f"it is a message, not code ({one_line(new[0])})"
    fences = _fences(new)
    if len(fences) > len(_fences(old)) and not _parses(new, suffix):  # then its fences are inside strings
        first, last = fences[0], fences[-1]
        says_markup = new[first].strip("`~ ").lower() in _MARKUP_LANGUAGES
        is_most = last - first > len(new) / 2
        starts_as_old = bool(old) and new[first + 1 : first + 2] == old[:1]
        is_introduced = first <= 2 and len(new) - last <= 4 and not new[0].startswith(("#", "---"))
        if suffix not in _MARKUP or starts_as_old or (is_most and is_introduced and (says_markup or old)):
            return "it has text around a code fence, or a fence that is not closed"
    for line in (new[0], new[-1]):
        if _CHAT.match(line) and not any(map(_CHAT.match, old[:1] + old[-1:])):
            return f"it has words that are not part of the file ({one_line(line)})"
    return None


def _elision(old: list[str], new: list[str], suffix: str) -> str | None:
    """A remark that stands in for lines of the original."""
    was, now = ([line.strip() for line in side] for side in (old, new))
    known = set(was)

    def is_remark(line: str) -> bool:
        is_comment = suffix not in _MARKUP and _COMMENT.match(line)
        return line not in known and bool(is_comment or _ASIDE.match(line) or _ELLIPSIS.match(line))

    def says_so(line: str) -> bool:
        return bool(_ELLIPSIS.search(line) or _LEFT_OUT.search(line))

    if not old:  # with nothing to compare with, only the plainest kind is certain
        marks = [
            line for line in now if is_remark(line) and _ELLIPSIS.search(line) and _LEFT_OUT.search(line)
        ]
        return f"it leaves text out ({one_line(marks[0])})" if marks else None
    for left, right in pairwise([(0, 0, 0), *LineMatcher(was, now).get_matching_blocks()]):
        gone, added = was[left[0] + left[2] : right[0]], now[left[1] + left[2] : right[1]]
        remarks = list(filter(is_remark, added))
        missing = len(gone) - len(added) + len(remarks)
        # A comment that is reworded or translated takes the place of a comment, and not of code.
        missing -= sum(bool(_COMMENT.match(line) or _ASIDE.match(line)) for line in gone)
        marks = [line for line in remarks if says_so(line)]
        marks += [line for line in added if _ELLIPSIS.search(line) and _LEFT_OUT.search(line)]
        if marks and missing > 0:
            return f"it leaves text out ({one_line(marks[0])})"
        remarks = [line for line in remarks if not line.startswith(('"""', "/**"))]  # these document code
        if remarks and missing >= _FEWEST_LINES and missing > len(added):
            return f"a remark stands for {missing} lines ({one_line(remarks[-1])})"
    return None


def _damage(original: str, content: str, suffix: str) -> str | None:
    """Syntax that was whole in the original and is broken in the answer."""
    if parse := _PARSERS.get(suffix):
        if original and (error := _parse_error(parse, content)) and not _parse_error(parse, original):
            return f"it does not parse ({error})"
    elif suffix not in _PROSE and "{" in original:
        was_open, is_open = (text.count("{") - text.count("}") for text in (original, content))
        if is_open > was_open and content.split()[-1] != original.split()[-1]:
            return "it ends inside a block"
    return None


def _parses(lines: list[str], suffix: str) -> bool:
    return suffix in _PARSERS and not _parse_error(_PARSERS[suffix], "\n".join(lines))


def _parse_error(parse: Callable[[str], object], text: str) -> str | None:
    warnings.filterwarnings("ignore", module="<unknown>")  # what the compiler thinks of the user's code
    try:
        parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return one_line(str(error))
    return None


def _loss(old: list[str], new: list[str]) -> str | None:
    """Text that is missing with no remark to say so."""
    if len(old) >= _FEWEST_LINES:
        lines, size = len(new) / len(old), sum(map(len, new)) / sum(map(len, old))
        has_nothing_left = len(new) <= 2 and set(old).isdisjoint(new)
        if lines < 0.5 and (size < 0.5 if len(old) >= _LONG_FILE else has_nothing_left):
            return "more than half of the file is missing"
    *_, last, _end = [(0, 0, 0), *LineMatcher(old, new).get_matching_blocks()]
    old_rest, new_rest = old[last[0] + last[2] :], new[last[1] + last[2] :]
    if len(old_rest) > 1 == len(new_rest) and old_rest[0].startswith(new_rest[0]):
        return "it stops in the middle of a line"
    missing = len(old_rest) - len(new_rest)
    if missing >= max(_FEWEST_LINES, len(old) // 5) and len("".join(new_rest)) < len("".join(old_rest)) / 4:
        return f"the last {missing} lines are missing"
    return None
