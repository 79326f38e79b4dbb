"""What a trial is asked to do: a request, and the new names that the hidden tests use."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from msgspec import Struct

from gearshift.text import well_formed
from gearshift.tune.plan import Judge
from gearshift.tune.repository import ChangedFile, Commit, Repository

SHORT_WORDS = 40
"""A commit message of fewer words than this often does not say enough."""
_MOST_NAMES = 40
_MOST_MESSAGE = 8000
_TRAILER = re.compile(r"^([\w-]+-by|Change-Id): .*\n?", re.MULTILINE | re.IGNORECASE)
_COMMENT = re.compile(r"(^|\s)(#|//|/\*).*|^\s*\*\s.*")
_DOCSTRING = re.compile(r'(?<=:\n) *"""(?s:.{0,4000}?)"""')
_PROSE = re.compile(r"\.(md|rst|txt|adoc|po|lock)$|(^|/)(CHANGE|NEWS|HISTORY)[A-Z]*$")
_NAME = re.compile(r"\b[^\W\d]\w+")
_QUOTED = re.compile(r"""(["'`])(.*?)\1""")
_DEFINED = re.compile(
    r"\b(?:def|class|function|fn|func|struct|enum|trait|interface|type|record)\s+(?:\([^)]*\)\s*)?(\w+)"
)
_QUOTED_CODE_CHARS = 30

_TASK = """\
Make this change to the project:

{request}
{names}
Hidden tests will judge the result. They replace the project's own, so changing tests does not help. \
Nobody can answer questions, and there is no network."""
_WRITING = """\
Below is a commit: its message, the change to the tests, and the change to the other files.
Write the request that a maintainer would have given a programmer before this work was done. The programmer \
will have the code as it was before the commit, and will be judged by the commit's tests without seeing them.
- State each behaviour that those tests require, with any public names, options and messages that they use.
- Give no solution away: no code, no algorithm, no private name, and no hint of which lines to change.
- Use at most 250 words, and reply with the request only.

<message>
{message}
</message>
<tests>
{tests}
</tests>
<change>
{change}
</change>"""


class Brief(Struct, frozen=True):
    """`request` is the commit's message, unless a model wrote it. `names` must be spelled as they are."""

    subject: str
    request: str
    names: tuple[str, ...]
    is_model_written: bool = False

    @property
    def is_short(self) -> bool:
        """Whether it is a commit message that may not say enough."""
        return not self.is_model_written and len(self.request.split()) < SHORT_WORDS

    @property
    def text(self) -> str:
        """The whole message that a trial gets."""
        listed = "".join(f"- {name}\n" for name in self.names)
        names = (
            f"\nThe tests use these new names and texts, so spell them exactly:\n{listed}" if listed else ""
        )
        return well_formed(_TASK.format(request=self.request, names=names))


async def brief_from_message(
    repository: Repository, judge: Judge, commit: Commit, changes: Sequence[ChangedFile]
) -> Brief:
    """The brief that costs nothing."""
    message = well_formed(_TRAILER.sub("", await repository.message(commit)).strip()[:_MOST_MESSAGE])
    names = await _new_names(repository, judge, commit, changes)
    return Brief(message.partition("\n")[0], message, tuple(names[:_MOST_NAMES]))


def writing_prompt(message: str, tests: str, change: str) -> str:
    """What a model is asked when it writes a request from a commit's diffs."""
    return well_formed(_WRITING.format(message=message, tests=tests, change=change))


def gives_away(request: str, change: str) -> bool:
    """Whether a request quotes a line of code from the solution's diff."""
    lines = (line.strip() for line in _added(change))
    return any(
        len(line) >= _QUOTED_CODE_CHARS and re.search(r"[=(]", line) and line in request for line in lines
    )


async def _new_names(
    repository: Repository, judge: Judge, commit: Commit, changes: Sequence[ChangedFile]
) -> list[str]:
    """The files, names and quoted texts that the commit adds to its source, and that its tests use."""
    tests = [change.name for change in changes if judge.is_test(change.name)]
    sources = [c for c in changes if not (judge.is_test(c.name) or _PROSE.search(c.name) or c.status == "D")]
    tested = _code(await repository.patch(commit, tests, context=0))
    used = set(_NAME.findall(tested))
    files = [c.name for c in sources if c.status == "A" and _module(c.name) in used]
    places: dict[str, str] = {}
    defined: set[str] = set()
    texts: list[str] = []
    for source in sources:
        code = _code(await repository.patch(commit, [source.name], context=0))
        defined.update(own := _DEFINED.findall(code))
        places = dict.fromkeys(_NAME.findall(code), source.name) | places | dict.fromkeys(own, source.name)
        quoted = "\n".join(text for _quote, text in _QUOTED.findall(code))
        texts += [text for _quote, text in _QUOTED.findall(tested) if _is_phrase(text) and text in quoted]
    # Of the words that the project already has elsewhere, only those that the commit defines are new names.
    names = sorted(used & places.keys())
    old_here = await repository.words_in(commit.parents[0], names + texts, [c.name for c in sources])
    names = [name for name in names if name not in old_here]
    old = await repository.words_in(commit.parents[0], [name for name in names if name not in defined])
    in_texts = set(_NAME.findall(" ".join(texts))) - defined
    return [
        *(f"{name} (a new file)" for name in files),
        *(f"{name} (in {places[name]})" for name in names if name not in old | in_texts),
        *(f'"{text}"' for text in dict.fromkeys(texts) if text not in old_here),
    ]


def _added(diff: str) -> Iterator[str]:
    return (line[1:] for line in diff.split("\n") if line.startswith("+") and not line.startswith("+++ "))


def _code(diff: str) -> str:
    """The lines that a diff adds, without their comments and docstrings."""
    return _DOCSTRING.sub("", "\n".join(_COMMENT.sub("", line[:500]) for line in _added(diff)))


def _module(name: str) -> str:
    """The word by which a file is imported."""
    folder, base = posixpath.split(posixpath.splitext(name)[0])
    return posixpath.basename(folder) if base in ("__init__", "index", "mod") else base


def _is_phrase(text: str) -> bool:
    """Whether a quoted text is a message or an option, which no search for names would find whole."""
    return len(text.strip()) >= 5 and bool(_NAME.search(text)) and not text.isidentifier()
