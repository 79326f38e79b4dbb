"""Replays a conversation's shape through the product, and computes what other agents would have paid."""

import random
import re
from decimal import Decimal
from itertools import pairwise

from msgspec import Struct

from benchmarks.stage import BenchmarkError, Stage, lines, staged
from benchmarks.workloads import Call, Turn
from gearshift.simulator import Prices, Reply, Request, Usage
from gearshift.simulator.request import tokens
from gearshift.simulator.script import ScriptedCall

# Tokens of system prompt and tool definitions in the first request of each agent as installed.
FIXED_PROMPTS = {"Codex CLI": 10_190, "pi": 1_144}
_CACHE_SECONDS = 300
_RECEIPT = 30  # characters
_WHOLE_READ, _PAGE = 30_000, 250  # characters that one `read` shows; lines to read of a longer text


class Replayed(Struct, frozen=True):
    """The counts of each call of a replay, and how many of those calls fetched something back."""

    usages: list[Usage]
    recalls: int

    def cost(self, prices: Prices) -> Decimal:
        """The bill at these prices."""
        return sum(map(prices.cost, self.usages), Decimal(0))


class Player:
    """Plays the model: the recorded replies and calls, at their recorded sizes.

    A turn needs one line, drawn at random, of each part that it depends on. If the request no longer holds
    that line, the player first spends a turn on reading the part back by the name that the product gave it.
    """

    def __init__(self, stage: Stage, turns: list[Turn], pauses: bool) -> None:
        self.at = self.recalls = 0
        self._stage, self._turns = stage, turns
        self._gaps = gaps(turns, pauses)
        self._parts: dict[str, list[str]] = {}
        self._recalled: set[str] = set()  # for this turn; a pruning may come between two recalls

    def __call__(self, request: Request) -> Reply:
        if not request.tools:
            raise BenchmarkError("The window filled up. A replay cannot tell what a summary would lose.")
        turn = self._turns[self.at]
        if lost := self._lost(turn, request.text):
            if failed := self._recalled & lost.keys():
                raise BenchmarkError(f"Turn {self.at} could not read back {', '.join(failed)}.")
            self._recalled, self.recalls = self._recalled | lost.keys(), self.recalls + 1
            return Reply(calls=[self._recall(part, line, request) for part, line in lost.items()])
        calls = [self._call(f"{self.at}.{k}", call) for k, call in enumerate(turn.calls)]
        text = lines(f"t{self.at}", turn.text) if turn.text or not calls else ""
        self._stage.wait(self._gaps[self.at])
        self.at, self._recalled = self.at + 1, set()
        return Reply(text, calls, lines(f"r{self.at}", turn.thinking) if turn.thinking else "")

    def _lost(self, turn: Turn, view: str) -> dict[str, int]:
        """The parts that this turn needs and cannot see, each with the number of the needed line."""
        lost = {}
        for need in turn.needs:
            if not all(part in self._parts for part in need):
                continue  # a path or a receipt holds it, and those are never left out
            wanted = {part: self._line(part) for part in need}
            if wanted and not any(self._parts[part][line] in view for part, line in wanted.items()):
                lost[need[-1]] = wanted[need[-1]]
        return lost

    def _line(self, part: str) -> int:
        whole_lines = max(1, len(self._parts[part]) - 1)
        return random.Random(f"{part} {self.at}").randrange(whole_lines)

    def _recall(self, part: str, line: int, request: Request) -> ScriptedCall:
        kind, id = "call" if part[0] == "a" else "result", _call_id(part[1:])
        text = next(block.text for block in request.blocks if (block.kind, block.id) == (kind, id))
        if not (name := re.search(r"output:\d+", text)):
            raise BenchmarkError(f"{part} was left out, and has no name to read it by.")
        if sum(len(each) + 1 for each in self._parts[part]) <= _WHOLE_READ:
            return "read", {"path": name[0]}
        return "read", {"path": name[0], "offset": max(1, line - _PAGE // 2), "limit": _PAGE}

    def _call(self, at: str, call: Call) -> ScriptedCall:
        if call.writes:
            return "write", {"path": f"w{at}", "content": self._part(f"a{at}", call.args - 30)}, _call_id(at)
        self._stage.file(f"f{at}", self._part(f"o{at}", call.output))
        if call.kind == "read":
            return "read", {"path": f"f{at}"}, _call_id(at)
        comment = self._part(f"a{at}", call.args - 28).replace("\n", "\n#")
        return "shell", {"command": f"cat f{at} #{comment}"}, _call_id(at)

    def _part(self, name: str, size: int) -> str:
        text = lines(name, size)
        self._parts[name] = text.split("\n")
        return text


async def replay(turns: list[Turn], model: str, *, prune: bool, pauses: bool) -> Replayed:
    """Play a conversation on one model. Each task resumes the stored session, as `run --continue` does."""
    with staged(prune=prune) as stage:
        stage.play(player := Player(stage, turns, pauses))
        for n, turn in enumerate(turns):
            if turn.user:
                async with stage.session(model, resume=n > 0) as session:
                    await stage.run(session, lines(f"u{n}", turn.user))
        if player.at != len(turns):
            raise BenchmarkError(f"The replay stopped at turn {player.at} of {len(turns)}.")
        return Replayed(stage.usages, player.recalls)


def baseline(turns: list[Turn], fixed_tokens: int, prices: Prices, *, pauses: bool) -> Decimal:
    """The bill of an agent that only appends, caches perfectly and so never has to read anything again."""
    usd, cached, chars = Decimal(0), 0, 0
    for turn, gap in zip(turns, gaps(turns, pauses), strict=True):
        chars += turn.user
        prompt, said = (
            fixed_tokens + tokens(chars),
            turn.text + turn.thinking + sum(c.args for c in turn.calls),
        )
        usd += prices.cost(Usage(cache_read=cached, cache_write=prompt - cached, output=tokens(said)))
        cached = prompt if gap < _CACHE_SECONDS else 0
        chars += said + sum(_RECEIPT if call.writes else call.output for call in turn.calls)
    return usd


def gaps(turns: list[Turn], pauses: bool) -> list[float]:
    """The seconds from each turn to the next: as recorded, or none."""
    times = pairwise([*(turn.t if pauses else None for turn in turns), None])
    return [0 if now is None or then is None else max(0, then - now) for now, then in times]


def _call_id(at: str) -> str:
    return f"toolu_{at.replace('.', '_')}"
