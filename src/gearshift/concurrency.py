"""Runs coroutines side by side."""

import asyncio
from collections.abc import Coroutine, Iterable
from typing import Any, TypeVar

R = TypeVar("R")


async def all_of(work: Iterable[Coroutine[Any, Any, R]]) -> list[R]:
    """Run things side by side. The first failure stops the rest, and is raised as it is once they end."""
    running = [asyncio.create_task(item) for item in work]
    try:
        return await asyncio.gather(*running)
    except BaseException:
        for task in running:
            if not task.cancelling():  # a second cancellation would cut its tidying up short
                task.cancel()
        await asyncio.gather(*running, return_exceptions=True)
        raise
