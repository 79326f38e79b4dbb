"""Decides whether a delegate's answer is a whole file. Nobody reads it before it is written.

Small models add prose, leave out what they did not change, refuse, or stop early, in any language. So most
checks compare the answer's shape with the original's. A wrong refusal costs little, since the answer is kept.
"""

import ast
import json
import re
import tomllib
import warnings
from collections import Counter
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
_BLOCK_COMMENT = re.compile(r"(?s)(?:^|(?<=\n))\s*(?:/\*.*?(?:\*/|$)|<!--.*?(?:-->|$))")
_DIRECTIVE = re.compile(r"#(\[|\s*(include|define|undef|pragma|ifn?def|endif)\b)")
_ASIDE = re.compile(r"<!--|[*_]*[\[(\uff08].*[\])\uff09][*_.]*$")
# Three dots before a name or a bracket spread a value, as in `...options,`.
_ELLIPSIS = re.compile(r"\.\.\.(?![(\[{]|[\w$]+([,()\[\]}]|\.\w|$))|…|\. \. \.|⋯|⋮")
_SENTENCE = re.compile(r"[A-Z][^ =;{}]* [^=;{}]*[.:!?]|[^\x00-\x7f][^=;{}]*[.:!?。\uff01\uff1a]")
_PATCH = re.compile(r"@@( .*)? @@|<{7} SEARCH|\*{3} Begin Patch")
_INPUT_TAG = re.compile(r'(?s)\s*<input name="[^\n]*">\n(.*\n)</input>\s*')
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
    file = PurePosixPath(path)
    suffix = (file.suffix or ("" if file.name.isupper() else file.name)).lower()  # a README, or a Makefile
    if answer.strip() == original.strip():
        return original
    if (echo := _INPUT_TAG.fullmatch(answer)) and not _INPUT_TAG.fullmatch(original):
        answer = echo[1].rstrip("\n") + "\n"  # the prompt's own wrapping of the input
    content = _unwrapped(answer, original, suffix)
    if content.strip() == original.strip():
        return original
    old, new = _filled_lines(original), _filled_lines(content)
    problem = _not_a_file(old, new, suffix) or _chat(old, new, suffix)
    problem = problem or _elision(old, new, suffix) or _damage(original, content, suffix)
    if problem is None and in_place and (problem := _loss(old, new)) and (code := _code(old, suffix)):
        problem = _loss(code, _code(new, suffix))  # comments may go
    if problem:
        raise ToolError(problem)
    return content


def _filled_lines(text: str) -> list[str]:
    return [line for line in map(str.rstrip, text.split("\n")) if line]


def _code(lines: list[str], suffix: str) -> list[str]:
    """The lines that are not comments. Prose has none to leave out."""
    if suffix in _PROSE:
        return lines
    lines = _filled_lines(_BLOCK_COMMENT.sub("", "\n".join(lines)))
    return [line for line in lines if not _is_comment(line.lstrip())]


def _is_comment(line: str) -> bool:
    return bool(_COMMENT.match(line)) and not _DIRECTIVE.match(line)


def _rests(old: list[str], new: list[str]) -> tuple[list[str], list[str]]:
    """What each side has after the last line that they share."""
    *_, last, _end = [(0, 0, 0), *LineMatcher(old, new).get_matching_blocks()]
    return old[last[0] + last[2] :], new[last[1] + last[2] :]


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


def _not_a_file(old: list[str], new: list[str], suffix: str) -> str | None:
    """A refusal, a message or a patch in place of the file, or a reply with the file somewhere inside it."""
    if not new:
        return "it is empty"
    if old and any(map(_PATCH.match, new)) and not any(map(_PATCH.match, old)):
        return "it is a patch, not the whole file"
    if len(new) <= _LONG_FILE and _REFUSAL.match(new[0]) and not any(map(_REFUSAL.match, old[:1])):
        return f"it is a refusal ({one_line(new[0])})"
    if _is_code(old, suffix) and set(old).isdisjoint(new) and not _CODE_SIGNS.search("\n".join(new)):
        return f"it is a message, not code ({one_line(new[0])})"
    fences = _fences(new)
    if len(fences) > len(_fences(old)) and not _parses(new, suffix):  # then its fences are inside strings
        first, last = fences[0], fences[-1]
        says_markup = new[first].strip("`~ ").lower() in _MARKUP_LANGUAGES
        is_most = last - first > len(new) / 2
        starts_as_old = bool(old) and new[first + 1 : first + 2] == old[:1]
        is_introduced = first <= 2 and not new[0].startswith(("#", "---"))
        if suffix not in _MARKUP or starts_as_old or (is_most and is_introduced and (says_markup or old)):
            return "it has text around a code fence, or a fence that is not closed"
    return None


def _chat(old: list[str], new: list[str], suffix: str) -> str | None:
    """Words before or after the file that are meant for the reader of the reply."""

    def added(pattern: Callable[[str], object], before: list[str], after: list[str]) -> list[str]:
        return [] if any(map(pattern, before)) else list(filter(pattern, after))

    words = added(_CHAT.match, old[:1] + old[-1:], [new[0], new[-1]])
    if _is_code(old, suffix):
        was, now = _code(old, suffix), _code(new, suffix)
        words += added(_SENTENCE.fullmatch, was[:1], now[:1])
        words += [] if _parses(new, suffix) else added(_SENTENCE.fullmatch, *_rests(was, now))
    elif old and new[1:] and all(line.startswith(("# ", "---")) for line in (old[0], new[1])):
        words += filter(_SENTENCE.fullmatch, new[:1])  # above the title
    elif old[:1] == new[1:2]:
        words += added(lambda line: line.endswith((":", "\uff1a")), old[:1], new[:1])
    return f"it has words that are not part of the file ({one_line(words[0])})" if words else None


def _is_code(lines: list[str], suffix: str) -> bool:
    return suffix not in _PROSE and bool(_CODE_SIGNS.search("\n".join(lines)))


def _elision(old: list[str], new: list[str], suffix: str) -> str | None:
    """A remark that stands in for lines of the original."""
    was, now = ([line.strip() for line in side] for side in (old, new))
    known, code = set(was), set(_code(was, suffix))

    def is_remark(line: str) -> bool:
        is_comment = suffix not in _MARKUP and _is_comment(line)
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
        missing -= sum(line not in code or _is_comment(line) or bool(_ASIDE.match(line)) for line in gone)
        marks = [line for line in remarks if says_so(line)]
        marks += [line for line in added if _ELLIPSIS.search(line) and _LEFT_OUT.search(line)]
        if marks and missing > 0:
            return f"it leaves text out ({one_line(marks[0])})"
        remarks = [line for line in remarks if not line.startswith(('"""', "/**"))]  # these document code
        remarks += [] if any(map(_ELLIPSIS.search, gone)) else filter(_ELLIPSIS.search, added)
        is_shorter = missing > len(added) and _size(added) < _size(gone)
        if remarks and missing >= _FEWEST_LINES and is_shorter:
            return f"a remark stands for {missing} lines ({one_line(remarks[-1])})"
    return None


def _damage(original: str, content: str, suffix: str) -> str | None:
    """Syntax that was whole in the original and is broken in the answer."""
    if parse := _PARSERS.get(suffix):
        if original and (error := _parse_error(parse, content)) and not _parse_error(parse, original):
            return f"it does not parse ({error})"
    elif suffix not in _PROSE and original.strip():
        was_open, is_open = (text.count("{") - text.count("}") for text in (original, content))
        old_end, new_end = (text.rstrip().rpartition("\n")[2] for text in (original, content))
        lacks_closing_tag = re.fullmatch(r"</[\w:.-]+>", old_end) and old_end not in content
        if lacks_closing_tag or (is_open > was_open and new_end != old_end):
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
        lines, size = len(new) / len(old), _size(new) / _size(old)
        has_nothing_left = len(new) <= 2 and set(old).isdisjoint(new)
        if lines < 0.5 and (size < 0.5 if len(old) >= _LONG_FILE else has_nothing_left):
            return "more than half of the file is missing"
    old_rest, new_rest = _rests(old, new)
    if len(old_rest) > 1 == len(new_rest) and old_rest[0].startswith(new_rest[0]):
        return "it stops in the middle of a line"
    missing = len(old_rest) - len(new_rest)
    has_moved = (Counter(old) - Counter(new)).total() < missing / 2
    if (
        missing >= max(_FEWEST_LINES, len(old) // 5)
        and _size(new_rest) < _size(old_rest) / 4
        and not has_moved
    ):
        return f"the last {missing} lines are missing"
    return None


def _size(lines: list[str]) -> int:
    return sum(len(line.lstrip()) for line in lines)
