"""Replays a conversation's shape through the product."""

import random
import re
from decimal import Decimal

from msgspec import Struct

from benchmarks.stage import BenchmarkError, Stage, lines, staged
from benchmarks.workloads import Call, Turn, gaps
from gearshift import events
from gearshift.routing.refreshes import IDLE_SECONDS
from gearshift.simulator import Prices, Reply, Request, Usage
from gearshift.simulator.script import ScriptedCall
from gearshift.tools.outputs import MOST_WHOLE

SHORT_WAIT = 240
"""Seconds in which no cache lapses and none is refreshed."""
_PAGE = 250  # lines to read of a text that is too long to be shown whole


class Replayed(Struct, frozen=True):
    """Each call of a replay, and how many of those calls fetched something back.

    `so_far` has the bill at the end of each task, by the number of turns up to there. `left_open` is what
    keep-alive then adds if the user leaves the terminal open and never comes back.
    """

    calls: list[events.Call]
    recalls: int
    so_far: dict[int, Decimal]
    left_open: Decimal

    def cost(self, prices: Prices) -> Decimal:
        """The bill at these prices."""
        usages = (
            Usage(input=c.input, cache_read=c.cache_read, cache_write=c.cache_write, output=c.output)
            for c in self.calls
        )
        return sum(map(prices.cost, usages), Decimal(0))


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
        if calls and self._gaps[self.at] > SHORT_WAIT:
            calls.append(self._stage.slow_call(self._gaps[self.at]))
        elif calls:
            self._stage.clock.jump(self._gaps[self.at])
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
        if sum(len(each) + 1 for each in self._parts[part]) <= MOST_WHOLE:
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


async def replay(turns: list[Turn], model: str, *, pauses: bool = False, settings: str = "") -> Replayed:
    """Play a conversation on one model, in one open session, as the terminal does."""
    with staged(settings) as stage:
        stage.play(player := Player(stage, turns, pauses))
        so_far = {}
        async with stage.session(model) as session:
            for n, (turn, pause) in enumerate(zip(turns, [0, *gaps(turns, pauses)], strict=False)):
                if turn.user:
                    await stage.idle(session, pause)
                    await stage.run(session, lines(f"u{n}", turn.user))
                    so_far[player.at] = stage.sim.bill
            calls, bill = list(stage.calls), stage.sim.bill
            await stage.idle(session, 2 * IDLE_SECONDS)
        if player.at != len(turns):
            raise BenchmarkError(f"The replay stopped at turn {player.at} of {len(turns)}.")
        return Replayed(calls, player.recalls, so_far, stage.sim.bill - bill)


def _call_id(at: str) -> str:
    return f"toolu_{at.replace('.', '_')}"
