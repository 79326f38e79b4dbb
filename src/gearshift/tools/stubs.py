"""The marks that stand for pruned text, and the check that none is taken for the text itself."""

import re
from collections.abc import Iterator

from gearshift.store.outputs import Outputs

START = 48
"""How many characters of a pruned argument stay before its stub."""
_OPENING = "[pruned: output:"


def stub(number: int) -> str:
    """What stands for the text that is kept under this number."""
    return f"{_OPENING}{number}]"


def copied_stub(args: object, outputs: Outputs) -> str | None:
    """What to tell a model whose arguments hold a stub in place of content, or None if they hold none.

    Models imitate their own earlier calls, so a stub at the end of a value counts whatever it names. One
    further in counts only after the start of the very text that it names: files may quote stubs.
    """
    for text in _strings(args):
        if _OPENING not in text:
            continue
        end = len(text.rstrip())
        for found in re.finditer(rf"{re.escape(_OPENING)}(\d{{1,15}})\]", text):
            if found.end() == end or _follows_its_start(text, found.start(), outputs.get(int(found[1]))):
                return (
                    f"Not run: {found[0]} marks text that was left out of this conversation, and is not "
                    f"content. Send the whole text; read output:{found[1]} if you need the old one."
                )
    return None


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
