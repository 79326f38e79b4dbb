"""Shows on stderr how far `gearshift tune` is: a bar on a terminal, and plain lines elsewhere."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress
from rich.console import Console

from gearshift.events import Emit, Event, Notice, Progress
from gearshift.text import printable


@contextmanager
def showing_progress() -> Iterator[Emit]:
    """A receiver of `Progress` and `Notice` events, until the block ends."""
    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    columns = (
        progress.TextColumn("{task.description}"),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
    )
    bars = progress.Progress(*columns, console=console, transient=True, refresh_per_second=2)
    stages: dict[str, progress.TaskID] = {}
    last: Event | None = None

    def show(event: Event) -> None:
        nonlocal last
        if isinstance(event, Notice):
            console.print(printable(f"! {event.text}" if event.level == "warning" else event.text))
        elif isinstance(event, Progress) and console.is_interactive:
            if event.label not in stages:
                stages[event.label] = bars.add_task(event.label, total=event.total)
                bars.start()
            bars.update(stages[event.label], completed=event.done)
        elif isinstance(event, Progress) and event != last:
            console.print(f"{event.label}: {event.done}/{event.total}")
            last = event

    try:
        yield show
    finally:
        if stages:
            bars.stop()
