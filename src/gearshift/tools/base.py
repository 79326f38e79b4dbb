"""What a tool is, what it returns, and how its arguments are read."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Literal, TypeVar

import msgspec
from msgspec import Struct

from gearshift.errors import ToolError
from gearshift.messages import Image, Json, ToolSpec
from gearshift.text import one_line
from gearshift.workspace.commands import Ran

Effect = Literal["read", "write", "route", "spend"]
"""A call only reads, changes files, changes the route or spends tokens."""

T = TypeVar("T", bound=Struct)
R = TypeVar("R")


class Output(Struct, frozen=True):
    """What a call returned.

    `limit` is how many tokens of it may enter the prompt; with None it is never cut. `kept` is its number
    when it is in the store already. `size` is its length in bytes when `text` has lost its middle.
    """

    text: str
    is_error: bool = False
    images: tuple[Image, ...] = ()
    diff: str = ""
    limit: int | None = 2000
    kept: int | None = None
    size: int | None = None

    @classmethod
    def of_command(cls, ran: Ran) -> "Output":
        """What a command printed. It is an error unless the command exited with 0."""
        return cls(ran.text, is_error=ran.exit_code != 0, size=ran.size)


class Args(Struct, frozen=True, forbid_unknown_fields=True):
    """The base of a tool's arguments. An unknown one is an error, since ignoring it changes the meaning."""


class Tool(ABC):
    """Something that the model can call."""

    spec: ToolSpec
    in_read_only_mode = True
    """False for a tool that may change things in ways that the permissions cannot see."""

    @abstractmethod
    def effect(self, args: Json) -> Effect:
        """What this call does."""

    def parallel(self, args: Json) -> bool:
        """Whether this call may run together with its neighbours."""
        return self.effect(args) == "read"

    def summary(self, args: Json) -> str:
        """One line about this call, for people. The arguments may be wrong, and it never raises."""
        return one_line(" ".join(f"{name}={value}" for name, value in args.items()))

    @abstractmethod
    async def run(self, args: Json) -> Output:
        """Get permission for the call and make it. A failure raises `ToolError`."""


@contextmanager
def reporting(progress: Callable[[], str]) -> Iterator[None]:
    """If the task stops during this block, the call's result will hold `progress()`, so that work which was
    paid for is not done again after a resume. The toolbox reads it from the exception's notes.
    """
    try:
        yield
    except BaseException as stop:
        stop.add_note(progress())
        raise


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


def parse_args(args: Json, shape: type[T]) -> T:
    """The arguments as a `shape`. "5" passes for 5, and null for an argument that is left out."""
    try:
        return msgspec.convert({k: v for k, v in args.items() if v is not None}, shape, strict=False)
    except msgspec.ValidationError as error:
        raise wrong_args(error, shape) from None


def wrong_args(error: msgspec.ValidationError, shape: type[Struct]) -> ToolError:
    """What to tell a model whose arguments do not fit a `shape`."""
    names = ", ".join(
        f.encode_name if f.required else f"{f.encode_name}?" for f in msgspec.structs.fields(shape)
    )
    return ToolError(f"{error}. The arguments are: {names or 'none'}.")


def schema(*required: str, **properties: str | Json) -> Json:
    """A flat JSON Schema object. Each property is a type's name or a schema of its own."""
    fields = {name: {"type": kind} if isinstance(kind, str) else kind for name, kind in properties.items()}
    return {"type": "object", "properties": fields} | ({"required": list(required)} if required else {})
