"""A fresh home, folder, simulator and clock, in which the real product runs against a script."""

import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import time_machine

from gearshift import Session, load_settings
from gearshift.events import Result
from gearshift.simulator import Prices, Request, Simulator, Usage
from gearshift.simulator.script import Outcome

OPUS, SONNET, HAIKU = "claude-opus-5", "claude-sonnet-5", "claude-haiku-4-5-20251001"
OPUS_5_5, FABLE = "claude-opus-5-5", "claude-fable-5-1"

# Fixed here for both the product and the simulator, so that the figures do not move with the price list.
PRICES = {
    OPUS: Prices(5, 25, 0.5, 6.25),
    OPUS_5_5: Prices(4, 20, 0.2, 5),
    FABLE: Prices(10, 50, 0.25, 12.5),
    SONNET: Prices(2, 10, 0.2, 2.5),
    HAIKU: Prices(1, 5, 0.1, 1.25),
}
_START = datetime(2027, 1, 4, tzinfo=UTC)
_WORDS = "that take the place of one line of some file, or of what a command printed, and mean nothing"


class BenchmarkError(Exception):
    """A run did not go as its script says, so its bill would mean nothing."""


def lines(name: str, size: int) -> str:
    """Text of this many characters, or of one short line. No line of it stands anywhere else."""
    count = size // len(_WORDS) + 1
    return "\n".join(f"({name}.{n}) {_WORDS}" for n in range(count))[: max(size, len(name) + 4)]


class Stage:
    """One conversation's surroundings. `usages` has the counts of each call that the simulator billed."""

    def __init__(self, root: Path, sim: Simulator, clock: time_machine.Traveller, prune: bool) -> None:
        self.sim, self.folder = sim, root / "work"
        self._clock = clock
        self._last: Request | None = None
        self._usages: list[Usage] = []
        self._env = {"PATH": os.environ["PATH"], "HOME": str(root), "GEARSHIFT_HOME": str(root)}
        self._env |= sim.env_for("CLAUDEAI")
        self.folder.mkdir()
        sim.prices |= PRICES
        (root / "config.toml").write_text(_settings(prune))

    @property
    def usages(self) -> list[Usage]:
        """The counts of each call so far."""
        return [*self._usages, self._last.usage] if self._last else []

    def file(self, name: str, text: str) -> None:
        """Put a file in the folder."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def play(self, step: Callable[[Request], Outcome]) -> None:
        """Answer every call with this step, at the time that the product's clock showed when it was made."""

        def answer(request: Request) -> Outcome:
            if self._last:
                self._usages.append(self._last.usage)
            self._last = request
            if waited := time.time() - _START.timestamp() - self.sim.now:
                self.sim.advance(waited)
            return step(request)

        self.sim.script(then=answer)

    def wait(self, seconds: float) -> None:
        """Let time pass before the next call. It passes in no other way."""
        self._clock.shift(seconds)

    def session(self, model: str, *, resume: bool = False) -> Session:
        """A session on one of the priced models, with every question answered yes."""
        settings = load_settings(self.folder, env=self._env)
        return Session(f"CLAUDEAI:{model}", settings=settings, resume=resume, yes=True)

    async def run(self, session: Session, task: str) -> Result:
        """Run a task that must succeed, with no request rejected and the ledger equal to the bill."""
        before = self.sim.bill
        result = await session.run(task)
        if result.status != "done" or self.sim.rejections:
            raise BenchmarkError(f"The task ended as {result.status}: {result.text} {self.sim.rejections}")
        if result.cost_usd != self.sim.bill - before:
            raise BenchmarkError(f"The ledger says {result.cost_usd}, the bill {self.sim.bill - before}.")
        return result


@contextmanager
def staged(*, prune: bool = True) -> Iterator[Stage]:
    """A stage for the length of a `with` block."""
    with (
        tempfile.TemporaryDirectory() as root,
        time_machine.travel(_START, tick=False) as clock,
        Simulator(keep=1) as sim,
    ):
        yield Stage(Path(root).resolve(), sim, clock, prune)


def _settings(prune: bool) -> str:
    parts = [
        f"max_turns = 100000\n[routing]\nprune = {str(prune).lower()}\n[budget]\ntask_usd = 100000",
        f'[tiers]\nfast-cheap = "CLAUDEAI:{HAIKU}"\nbalanced = "CLAUDEAI:{SONNET}"',
    ]
    for model, prices in PRICES.items():
        rates = (f"{kind}_usd_per_1m = {getattr(prices, kind)}" for kind in prices.__struct_fields__)
        parts.append("\n".join([f'[models."CLAUDEAI:{model}"]', *rates]))
    return "\n".join(parts)
