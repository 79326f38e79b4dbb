"""The shapes of conversations: sizes in characters, times and dependencies, with none of their text."""

import random
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from benchmarks.stage import BenchmarkError

Size = Annotated[int, Meta(ge=0)]


class Call(Struct, frozen=True):
    """A tool call, with the sizes of its arguments and its output."""

    kind: Literal["read", "search", "shell", "edit", "write", "other"]
    args: Size
    output: Size

    @property
    def writes(self) -> bool:
        """Whether its content is in its arguments, and its output only a receipt."""
        return self.kind in ("edit", "write")


class Turn(Struct, frozen=True):
    """One model call, `t` seconds after the first. `user` is the size of the message before it, if any.

    Each entry of `needs` names the parts of which one must be in view: `o12.0` is the output of turn 12's
    first call, and `a12.0` its arguments.
    """

    user: Size = 0
    t: float | None = None
    text: Size = 0
    thinking: Size = 0
    calls: tuple[Call, ...] = ()
    needs: tuple[tuple[str, ...], ...] = ()


class _File(Struct):
    turns: list[Turn]


def load(folder: Path) -> dict[str, list[Turn]]:
    """Every `*.json` conversation in a folder, by name."""
    found = {}
    for path in sorted(folder.glob("*.json")):
        try:
            turns = msgspec.json.decode(path.read_text("utf-8-sig"), type=_File).turns
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise BenchmarkError(f"{path} is not a conversation: {error}") from None
        if [bool(turn.user) for turn in turns] + [True] != [True] + [
            not turn.calls for turn in turns
        ] or not turns:
            raise BenchmarkError(f"{path}: a task must begin with `user` and end with a turn without calls.")
        found[path.stem] = turns
    if not found:
        raise BenchmarkError(f"{folder} holds no *.json conversation. Name a folder that does.")
    return found


def gaps(turns: list[Turn], pauses: bool) -> list[float]:
    """The seconds from each turn to the next: as recorded, or none."""
    times = pairwise([*(turn.t if pauses else None for turn in turns), None])
    return [0 if now is None or then is None else max(0, then - now) for now, then in times]


def synthetic() -> dict[str, list[Turn]]:
    """Three invented conversations, for running the benchmark where there are no recorded ones."""
    return {"short": invent(1, 12), "medium": invent(2, 25), "long": invent(4, 30)}


def invent(tasks: int, length: int) -> list[Turn]:
    """A conversation of some tasks of `length` turns each, with a break of ten minutes between them."""
    chance, turns, parts = random.Random(f"{tasks} {length}"), [], []
    for n in range(tasks * length):
        kind = chance.choices(["read", "shell", "edit"], [3, 4, 3])[0]
        size = int(chance.lognormvariate({"read": 8.3, "shell": 6.5, "edit": 6.5}[kind], 0.9))
        call = Call(kind, size, 30) if kind == "edit" else Call(kind, 80, size)
        needs = ((parts[-min(len(parts), int(chance.paretovariate(0.8)))],),) if parts else ()
        last = n % length == length - 1
        turns.append(
            Turn(
                user=0 if n % length else 300,
                t=n * 12 + n // length * 600,
                text=900 if last else 100,
                thinking=chance.choice([0, 0, 400]),
                calls=() if last else (call,),
                needs=() if last else needs,
            )
        )
        parts += [] if last else [f"{'a' if call.writes else 'o'}{n}.0"]
    return turns
