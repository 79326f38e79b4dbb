"""What the slash commands of the terminal and of editors have in common."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gearshift.events import Total


def slash_command(line: str) -> tuple[str, str] | None:
    """Return a slash command's lower-case name and argument, or None for text such as `/etc/hosts`."""
    if not line.startswith("/"):
        return None
    word, *rest = line.split(maxsplit=1)
    name = word[1:].lower()
    return None if "/" in name else (name, "".join(rest).strip())


def session_cost(by_model: Sequence["Total"], by_via: Sequence["Total"]) -> str:
    """The tables of `/cost`."""
    from gearshift.display.tables import cost_table  # the terminal imports this module before its first key

    via_rows = cost_table(by_via, "via").split("\n")[: 1 + len(by_via)]  # the total and the notes follow
    return "\n".join([*via_rows, "", cost_table(by_model)])
