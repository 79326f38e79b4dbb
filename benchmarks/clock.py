"""One simulated clock for Gearshift and the simulator, so that hours can pass in no time."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

import time_machine

from gearshift.agent import keep_alive
from gearshift.simulator import Simulator

_START = datetime(2027, 1, 4, tzinfo=UTC)


class Clock:
    """Stands still until it is moved."""

    def __init__(self, traveller: time_machine.Traveller, sim: Simulator) -> None:
        self._traveller, self._sim = traveller, sim
        self._sleepers: dict[asyncio.Task[object], tuple[float, asyncio.Event]] = {}

    def jump(self, seconds: float) -> None:
        """Let time pass with nothing running, as on a laptop that is asleep."""
        self._traveller.shift(seconds)
        self._sim.advance(seconds)

    async def wait(self, seconds: float) -> None:
        """Let time pass. Each keep-alive that falls due meanwhile does its work at that moment."""
        end = time.time() + seconds
        await asyncio.sleep(0)  # a keep-alive that has just been started sets its alarm
        while due := [task for task, (when, _alarm) in self._sleepers.items() if when <= end]:
            task = min(due, key=lambda task: self._sleepers[task][0])
            when, alarm = self._sleepers.pop(task)
            self.jump(max(0, when - time.time()))
            alarm.set()
            while not task.done() and task not in self._sleepers:
                await asyncio.sleep(0.001)
        self.jump(max(0, end - time.time()))

    async def sleep_until(self, when: float) -> None:
        """Return once `wait` has reached this time."""
        task, alarm = asyncio.current_task(), asyncio.Event()
        self._sleepers[task] = (when, alarm)
        try:
            await alarm.wait()
        finally:
            self._sleepers.pop(task, None)


@contextmanager
def simulated_clock(sim: Simulator) -> Iterator[Clock]:
    """A clock for the length of a `with` block. Tasks that are started inside it follow it."""
    with time_machine.travel(_START, tick=False) as traveller:
        clock = Clock(traveller, sim)
        token = keep_alive.alarm.set(clock.sleep_until)
        try:
            yield clock
        finally:
            keep_alive.alarm.reset(token)
