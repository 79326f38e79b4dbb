"""The marks that stand for pruned or cut text, and the check that none is taken for the text itself."""

import re
from collections.abc import Iterator

from gearshift.store.outputs import Outputs

START = 48
"""How many characters of a pruned argument stay before its stub."""
_OPENING = "[pruned: output:"
_RANGE = r"\[lines \d+-\d+( of \d+)?\]\n"
_CUT = r"\n\[… cut from [^\n]{1,60}?output:(\d{1,15})[^\n]{0,80} …\]\n"


def stub(number: int, path: str | None = None) -> str:
    """What stands for the text that is kept under this number. `path` is the file that it was read from."""
    return f"{_OPENING}{number}]" + (f" (file: {path})" if path else "")


def copied_stub(args: object, outputs: Outputs) -> str | None:
    """What to tell a model whose arguments hold a stub in place of content, or None if they hold none.

    Models imitate their own earlier calls, so a stub at the end of a value counts whatever it names. One
    further in counts only after the start of the very text that it names: files may quote stubs.
    The note of a cut likewise counts only beside the text that it was cut from.
    """
    for text in _strings(args):
        if text.startswith("[lines ") and (found := re.match(_RANGE, text)):
            return f"Not run: {found[0].strip()} heads a part of a file, and is not content. Use edit."
        if found := next(_marks(text, outputs), None):
            return (
                f"Not run: {found[0].strip()} marks text that was left out of this conversation, and is not "
                f"content. Send the whole text; read output:{found[1]} if you need the old one."
            )
    return None


def _marks(text: str, outputs: Outputs) -> Iterator[re.Match[str]]:
    if _OPENING in text:
        end = len(text.rstrip())
        for found in re.finditer(rf"{re.escape(_OPENING)}(\d{{1,15}})\](?: \(file: .{{1,300}}\))?", text):
            if found.end() == end or _follows_its_start(text, found.start(), outputs.get(int(found[1]))):
                yield found
    if "[… cut from " in text:
        for found in re.finditer(_CUT, text):
            sides = text[max(0, found.start() - START) : found.start()], text[found.end() :][:START]
            kept = outputs.get(int(found[1])) or b""
            if any(len(side) == START and side.encode(errors="replace") in kept for side in sides):
                yield found


def _follows_its_start(text: str, at: int, kept: bytes | None) -> bool:
    start = (kept or b"")[: START * 4].decode(errors="replace")[:START]
    return len(start) == START and text.endswith(start, 0, at)


def _strings(value: object) -> Iterator[str]:
    waiting = [value]
    while waiting:
        item = waiting.pop()
        if isinstance(item, str):
            yield item
        elif isinstance(item, dict | list):
            waiting += item.values() if isinstance(item, dict) else item
