"""What a call returns, and how that is kept whole under a name such as `output:12`."""

import re

from msgspec import Struct
from msgspec.structs import replace

from gearshift.concurrency import in_daemon_thread
from gearshift.errors import ToolError
from gearshift.messages import Image
from gearshift.store.outputs import Outputs, SourceFile
from gearshift.text import CHARS_PER_TOKEN, well_formed
from gearshift.workspace import files
from gearshift.workspace.capture import MOST_KEPT, Capture, Excerpt
from gearshift.workspace.commands import Ran
from gearshift.workspace.worktree import Worktree

READ_TOKENS = 8000
"""How much of a `read` or a diff stays when it is cut. Other outputs keep a quarter of that."""
_USUAL_TOKENS = 2000
MOST_WHOLE = 50 * 1024
"""The longest result, in bytes, that is shown whole where the window has room for it.

A model often needs the middle of an output of this size. Fetching it takes one more turn, and the excerpt has
then been paid for in vain. What it does not need is pruned later.
"""
_SHARE_OF_FREE_WINDOW = 0.1
_DIFF = r"(?m)^(?:diff --(?:git|cc) |--- .*\n\+\+\+ .*\n@@ )"
_DIFF_STARTS_WITHIN = 4000  # a status, a commit message or a summary may come first
_NOTE_BYTES = 120  # a cut that saves less than its own note is not made


class Output(Struct, frozen=True):
    """What a call returned.

    `limit` is how many tokens of it stay if it is cut; with None it is never cut. A tool with its own way of
    cutting gives the result of that as `excerpt`. `kept` is its number when it is in the store already.
    `size` is its length in bytes when `text` has lost its middle. `source` is the file that it was read from.
    """

    text: str
    is_error: bool = False
    images: tuple[Image, ...] = ()
    diff: str = ""
    limit: int | None = _USUAL_TOKENS
    excerpt: str = ""
    kept: int | None = None
    size: int | None = None
    source: SourceFile | None = None

    @classmethod
    def of_command(cls, ran: Ran) -> "Output":
        """What a command printed. It is an error unless the command exited with 0."""
        is_diff = "@@ " in ran.text and re.search(_DIFF, ran.text[:_DIFF_STARTS_WITHIN])
        limit = READ_TOKENS if is_diff else _USUAL_TOKENS
        return cls(ran.text, is_error=ran.exit_code != 0, size=ran.size, limit=limit)

    def noted(self, note: str) -> "Output":
        """The same with a note, if there is one, on a line before its text."""
        if not note:
            return self
        excerpt = self.excerpt and f"[{note}]\n{self.excerpt}"
        return replace(self, text=f"[{note}]\n{self.text}", excerpt=excerpt)


def output_number(name: str) -> int | None:
    """The number in a name such as `output:12`."""
    kind, _, number = name.strip().partition(":")
    return int(number) if kind == "output" and number.isdecimal() and len(number) < 16 else None


class OutputKeeper:
    """Keeps a session's outputs, and finds them again by name. `stored` holds their bytes."""

    def __init__(self, stored: Outputs, worktree: Worktree) -> None:
        self.stored = stored
        self._worktree = worktree

    def named(self, name: str) -> bytes | None:
        """The output that `output:N` names, or None when the name is a path."""
        if (number := output_number(name)) is None:
            return None
        data = self._worktree.commands.so_far(number) or self.stored.get(number)
        if data is None:
            raise ToolError(f"{name} does not exist, or is no longer kept.")
        return data

    async def outdated(self, name: str) -> str:
        """A warning if `output:N` is the text of a file that has changed since, and otherwise nothing."""
        source = self.stored.source(output_number(name) or 0)
        if source is None or source.version == await in_daemon_thread(files.version, source.path):
            return ""
        path = self._worktree.name(source.path)
        return f"{name.strip()} is an old copy: {path} has changed since. Use that path for its current text"

    def keep(self, output: Output, *, can_delegate: bool = False, free_tokens: int = 0) -> tuple[str, int]:
        """Store an output. Returns its masked text, cut if it is too long, and its number.

        An output that is past its limit stays whole if it takes a small part of the window's `free_tokens`.
        `can_delegate` says that the agent has the `model` tool, which the note on a cut then suggests.
        """
        text = well_formed(self._worktree.masker.text(output.text))
        data = text.encode()
        size = max(len(data), output.size or 0)
        if len(data) > MOST_KEPT:
            capture = Capture()
            capture.add(data)
            data = capture.value()
        number = self.stored.keep(data) if output.kept is None else output.kept
        if output.source:
            self.stored.set_source(number, output.source)
        if size <= min(MOST_WHOLE, free_tokens * CHARS_PER_TOKEN * _SHARE_OF_FREE_WINDOW):
            return text, number
        if output.excerpt:
            return well_formed(self._worktree.masker.text(output.excerpt)), number
        if output.limit is not None and len(data) > (room := output.limit * CHARS_PER_TOKEN) + _NOTE_BYTES:
            excerpt = Excerpt.of(data, room // 2, room // 2)
            offset = excerpt.start.count(b"\n") + 1
            note = f"cut from {size:,} bytes; search output:{number}, or read it at offset {offset}"
            text = excerpt.around(f"{note}; or delegate it to fast-cheap" if can_delegate else note)
        return text, number
