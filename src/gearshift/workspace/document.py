"""A text file as it is changed: the model works on plain text, and the file keeps its own bytes."""

from bisect import bisect_left
from itertools import accumulate, chain, islice, repeat

from gearshift.errors import ToolError
from gearshift.text import common_start
from gearshift.workspace.files import encoding_of, is_binary


class Document:
    """The text of a file, with what it takes to encode that text the same way again."""

    def __init__(self, data: bytes, name: str) -> None:
        self._name = name
        self._bom, self._encoding = encoding_of(data)
        self._errors = "surrogateescape" if self._encoding == "utf-8" else "surrogatepass"
        self._binary = is_binary(data)
        body = data[len(self._bom) :]
        try:
            self.text = body.decode(self._encoding, self._errors)
        except UnicodeDecodeError:
            raise ToolError(f"{name} starts as {self._encoding} but is damaged. Use shell.") from None
        self.has_legacy_bytes = (
            not self.text.isascii() and body.decode(self._encoding, "replace") != self.text
        )

    def rewritten(self, content: str) -> bytes:
        """The file with all its text replaced, in its own encoding and, if it has one kind, line endings."""
        if self._binary:
            return content.encode()
        if self.has_legacy_bytes and "\ufffd" in content:
            raise ToolError(
                f"{self._name} is not UTF-8, and this would lose the bytes shown as \ufffd. Use edit."
            )
        self._check_addable(content)
        if "\r" not in content and 0 < self.text.count("\r\n") == self.text.count("\n"):
            content = content.replace("\n", "\r\n")
        return self._encode(content.removeprefix("\ufeff") if self._bom else content)

    def find(self, old: str, *, overlapping: bool) -> list[int]:
        """Where `old` starts in the text as the model sees it."""
        view, found = self.view(old), []
        at = view.find(old)
        while at >= 0:
            found.append(at)
            at = view.find(old, at + len(old))
        if overlapping and len(found) == 1 and (second := view.find(old, found[0] + 1)) >= 0:
            found.append(second)
        return found

    def view(self, old: str) -> str:
        """The text in which `old` is looked for: line endings only count when it spells them out."""
        return self.text if "\r" in old else self.text.replace("\r\n", "\n")

    def edited(self, starts: list[int], old: str, new: str) -> bytes:
        """The file with `old` replaced at each of these places, and every other byte as it was."""
        self._check_addable(new)
        if "\r" in old or "\r\n" not in self.text:
            return self._encode(self.text.replace(old, new))
        new = new.replace("\r\n", "\n")
        # What both texts start and end with is left alone, so those lines keep their own endings.
        same_start = common_start(old, new)
        same_end = common_start(old[same_start:][::-1], new[same_start:][::-1])
        lines = new[same_start : len(new) - same_end].split("\n")
        breaks = [n - 1 for n in accumulate(len(piece) + 1 for piece in self.text.split("\r\n")[:-1])]
        pieces, done, line_end = [], 0, -1
        for at in starts:
            start, end = (n + bisect_left(breaks, n) for n in (at + same_start, at + len(old) - same_end))
            if line_end < end:
                line_end = found if (found := self.text.find("\n", end)) >= 0 else len(self.text)
                last = line_end if found >= 0 else self.text.rfind("\n")
                ending = "\r\n" if self.text[last - 1 : last] == "\r" else "\n"
            own = ("\r\n" if line.endswith("\r") else "\n" for line in self.text[start:end].split("\n")[:-1])
            endings = [*islice(chain(own, repeat(ending)), len(lines) - 1), ""]
            pieces += [self.text[done:start], *map(str.__add__, lines, endings)]
            done = end
        return self._encode("".join(pieces) + self.text[done:])

    def _check_addable(self, text: str) -> None:
        if self.has_legacy_bytes and not text.isascii() and self.text.encode(errors="ignore").isascii():
            raise ToolError(f"{self._name} is not UTF-8, so only ASCII can be added. Use shell with iconv.")

    def _encode(self, text: str) -> bytes:
        return self._bom + text.encode(self._encoding, self._errors)
