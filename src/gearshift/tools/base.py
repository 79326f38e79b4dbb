"""What a tool is, and what it works with."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from functools import cache
from typing import Any, ClassVar, Generic, Literal, TypeVar

from msgspec import Struct

from gearshift.messages import Json, ToolCall, ToolSpec
from gearshift.store.seen import SeenFiles
from gearshift.text import one_line
from gearshift.tools.arguments import Args, parse_args, short_schema
from gearshift.tools.outputs import Output, OutputKeeper
from gearshift.workspace.permissions.access import Access
from gearshift.workspace.permissions.permissions import Permissions
from gearshift.workspace.worktree import Worktree

Effect = Literal["read", "write", "route", "spend"]
"""A call only reads, changes files, changes the route or spends tokens."""

A = TypeVar("A")
B = TypeVar("B", bound=Args)


class ToolContext(Struct, frozen=True):
    """What the tools of one agent work with. They consult `permissions`, but leave asking to the toolbox."""

    worktree: Worktree
    permissions: Permissions
    outputs: OutputKeeper
    seen: SeenFiles


class Pending(Struct, frozen=True):
    """The rest of a call, for access that a tool can name only once it has begun, such as an edit's diff.

    The toolbox gets the `access`, then calls `then`. If the task stops meanwhile, the call's result holds
    `so_far()`, so that work which was paid for is not done again after a resume.
    """

    access: Sequence[Access]
    then: Callable[[], Awaitable["Output | Pending"]]
    so_far: Callable[[], str] | None = None


class Tool(ABC, Generic[A]):
    """Something that the model can call. `A` is the type of its arguments, once they have been read."""

    spec: ToolSpec
    in_read_only_mode = True
    """False for a tool that may change things in ways that its access does not show."""

    @abstractmethod
    def effect(self, args: Json) -> Effect:
        """What this call does."""

    def parallel(self, args: Json) -> bool:
        """Whether this call may run together with its neighbours."""
        return self.effect(args) == "read"

    def summary(self, args: Json) -> str:
        """One line about this call, for people. The arguments may be wrong, and it never raises."""
        return one_line(" ".join(f"{name}={value}" for name, value in args.items()))

    def resolve(self, call: ToolCall) -> "tuple[ToolCall, Tool[Any]] | None":
        """For a tool that stands in for others: the call and the tool that are really meant, if it knows."""
        return None

    @abstractmethod
    def parse(self, args: Json) -> A:
        """Read a call's arguments, or raise `ToolError`."""

    def access(self, args: A) -> Sequence[Access]:
        """What the toolbox must get permission for before it calls `run`."""
        return ()

    @abstractmethod
    async def run(self, args: A) -> Output | Pending:
        """Make the call. A failure raises `ToolError`."""


class BuiltinTool(Tool[B]):
    """A tool of Gearshift's own. Its schema is derived from the struct of its `arguments`."""

    name: ClassVar[str]
    description: ClassVar[str]
    arguments: type[B]

    def __init__(self, context: ToolContext) -> None:
        self.context = context
        self.spec = ToolSpec(self.name, self.description, _schema(self.arguments))

    def parse(self, args: Json) -> B:
        return parse_args(args, self.arguments)


_schema = cache(short_schema)
