"""A fresh home, folder, simulator and clock, in which the real product runs against a script."""

import asyncio
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from benchmarks.clock import Clock, simulated_clock
from gearshift import Session, load_settings
from gearshift.events import Answer, Call, Event, Question, Result
from gearshift.simulator import Prices, Request, Simulator
from gearshift.simulator.script import Outcome, ScriptedCall

OPUS, HAIKU = "claude-opus-5", "claude-haiku-4-5-20251001"
OPUS_5_5, FABLE = "claude-opus-5-5", "claude-fable-5-1"

# Fixed here for both the product and the simulator, so that the figures do not move with the price list.
PRICES = {
    OPUS: Prices(5, 25, 0.5, 6.25),
    OPUS_5_5: Prices(4, 20, 0.2, 5),
    FABLE: Prices(10, 50, 0.25, 12.5),
    HAIKU: Prices(1, 5, 0.1, 1.25),
}
_WORDS = "that take the place of one line of some file, or of what a command printed, and mean nothing"


class BenchmarkError(Exception):
    """A run did not go as its script says, so its bill would mean nothing."""


def lines(name: str, size: int) -> str:
    """Text of this many characters, or of one short line. No line of it stands anywhere else."""
    count = size // len(_WORDS) + 1
    return "\n".join(f"({name}.{n}) {_WORDS}" for n in range(count))[: max(size, len(name) + 4)]


class Stage:
    """One conversation's surroundings. `calls` has each call that was billed."""

    def __init__(self, root: Path, sim: Simulator, clock: Clock, settings: str) -> None:
        self.sim, self.clock, self.folder = sim, clock, root / "work"
        self.calls: list[Call] = []
        self._answer_takes = 0.0
        self._env = {"PATH": os.environ["PATH"], "HOME": str(root / "home")}
        self._env |= {"GEARSHIFT_HOME": str(root / "home"), **sim.env_for("CLAUDEAI")}
        sim.prices |= PRICES
        self.folder.mkdir()
        self.file("../home/config.toml", settings)

    def file(self, name: str, text: str) -> None:
        """Put a file in the folder."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def play(self, step: Callable[[Request], Outcome]) -> None:
        """Answer every call with this step."""
        self.sim.script(then=step)

    def slow_call(self, seconds: float) -> ScriptedCall:
        """A tiny call that needs approval, which the user takes this long to give."""
        self._answer_takes = seconds
        return "write", {"path": "../w", "content": f"{len(self.calls)}.{seconds:.0f}"}

    def session(self, model: str | None, *, resume: bool = False) -> Session:
        """A session on one of the priced models, or in the first gear. Every question is answered yes."""
        settings = load_settings(self.folder, env=self._env)
        return Session(model and f"CLAUDEAI:{model}", settings=settings, resume=resume, approve=self._approve)

    async def run(self, session: Session, task: str, **options: object) -> Result:
        """Run a task that must succeed, with no request rejected and the ledger equal to the bill."""
        result = await session.run(task, **options)
        self.calls += result.calls
        if result.status != "done" or self.sim.rejections:
            raise BenchmarkError(f"The task ended as {result.status}: {result.error} {self.sim.rejections}")
        if self._answer_takes:
            raise BenchmarkError("A wait was left out, because its call needed no approval.")
        if (booked := sum(call.cost_usd for call in self.calls)) != self.sim.bill:
            raise BenchmarkError(f"The ledger says {booked}, the bill {self.sim.bill}.")
        return result

    async def idle(self, session: Session, seconds: float) -> None:
        """Wait for the user's next task, as the terminal does."""

        def book(event: Event) -> None:
            if isinstance(event, Call):
                self.calls.append(event)

        warming = asyncio.create_task(session.keep_warm(book))
        await self.clock.wait(seconds)
        warming.cancel()
        with suppress(asyncio.CancelledError):
            await warming

    async def _approve(self, _question: Question) -> Answer:
        seconds, self._answer_takes = self._answer_takes, 0
        await self.clock.wait(seconds)
        return "once"


@contextmanager
def staged(settings: str = "") -> Iterator[Stage]:
    """A stage for the length of a `with` block. `settings` are lines of TOML with dotted keys."""
    with tempfile.TemporaryDirectory() as root, Simulator(keep=1) as sim, simulated_clock(sim) as clock:
        yield Stage(Path(root).resolve(), sim, clock, _with_prices(settings))


def _with_prices(settings: str) -> str:
    parts = [settings, "max_turns = 100000", "budget.task_usd = 100000"]
    for model, prices in PRICES.items():
        rates = (f"{kind}_usd_per_1m = {getattr(prices, kind)}" for kind in prices.__struct_fields__)
        parts.append("\n".join([f'[models."CLAUDEAI:{model}"]', *rates]))
    return "\n".join(parts)
