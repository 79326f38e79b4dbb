"""The tools on offer: their arguments, descriptions and annotations. Only a model reads this text."""

from typing import Annotated

import msgspec
from mcp import types
from msgspec import UNSET, Meta, Struct, UnsetType

from gearshift.mcp.reports import CostReport, ProvidersReport, TaskReport
from gearshift.messages import Json
from gearshift.metering.totals import Grouping
from gearshift.tools.arguments import Args

INSTRUCTIONS = (
    "Gearshift runs work on any of the user's model providers, in the project's folder, and books what it "
    "costs. Give bulk reading and mechanical rewriting to delegate, by path, so that the files never enter "
    "your context. Give a question to ask, and a self-contained job to run_task."
)


class ListProviders(Args, frozen=True):
    """The arguments of `list_providers`."""

    provider: Annotated[str, Meta(description="Only this provider, with all of its models.")] = ""


class Work(Args, frozen=True, kw_only=True):
    """What the tools that spend money have in common."""

    provider: Annotated[str, Meta(description="A provider's name, for this call only.")] = ""
    model: Annotated[
        str,
        Meta(description="For this call only: PROVIDER:model, a name, or fast-cheap, balanced or frontier."),
    ] = ""
    session: Annotated[str, Meta(description="The session of an earlier result, to continue it.")] = ""


class Ask(Work, frozen=True, kw_only=True):
    """The arguments of `ask`."""

    prompt: str


class RunTask(Work, frozen=True, kw_only=True):
    """The arguments of `run_task`."""

    task: str


class Delegate(Work, frozen=True, kw_only=True):
    """The arguments of `delegate`."""

    prompt: str
    inputs: Annotated[tuple[str, ...], Meta(description="Paths or globs to attach; at most 200 files.")] = ()
    each: Annotated[bool, Meta(description="One call for each input, in parallel.")] = False
    output: Annotated[
        str, Meta(description="Write the answer to this path. With each, put {path} or {stem} in it.")
    ] = ""
    max_tokens: Annotated[int, Meta(ge=1)] | UnsetType = UNSET


class Cost(Args, frozen=True):
    """The arguments of `cost`."""

    session: Annotated[str, Meta(description="Only this session.")] = ""
    days: Annotated[int, Meta(ge=1, le=36500, description="Only the last days; 1 is today.")] | UnsetType = (
        UNSET
    )
    by: Annotated[Grouping, Meta(extra_json_schema={"type": "string"})] = "model"


class Offer(Struct, frozen=True):
    """One tool. `writes` says that it can change files, and `remote` that it talks to providers."""

    title: str
    description: str
    arguments: type[ListProviders | Ask | RunTask | Delegate | Cost]
    report: type[Struct]
    writes: bool = False
    remote: bool = True


OFFERS = {
    "list_providers": Offer(
        "List providers and models",
        "The configured providers and their models: handles, tiers, prices, windows and capabilities. Free.",
        ListProviders,
        ProvidersReport,
    ),
    "ask": Offer(
        "Ask a model",
        "Put a question to a model that can read and search the project but change nothing. It does not see "
        "your conversation. Runs on the user's default model unless you name another, and costs tokens.",
        Ask,
        TaskReport,
    ),
    "run_task": Offer(
        "Run a coding task",
        "Give a self-contained task to a coding agent that reads, edits and runs commands in the project, "
        "under the user's permissions and budget. It does not see your conversation. Runs on the user's "
        "default model unless you name another, and costs tokens.",
        RunTask,
        TaskReport,
        writes=True,
    ),
    "delegate": Offer(
        "Delegate to a cheap model",
        "One call with no history or tools, on the fast-cheap tier unless you name a model. Use it to "
        "summarise, extract, reformat or translate. Name files in inputs instead of reading or pasting them. "
        "With output, the answer goes to a file and you get a receipt.",
        Delegate,
        TaskReport,
        writes=True,
    ),
    "cost": Offer(
        "Show spend",
        "What Gearshift has spent, from its ledger: everything, one session or the last days. Free.",
        Cost,
        CostReport,
        remote=False,
    ),
}


def definitions() -> list[types.Tool]:
    """The tools as `tools/list` gives them."""
    return [
        types.Tool(
            name=name,
            title=offer.title,
            description=offer.description,
            input_schema=_schema(offer.arguments),
            output_schema=_schema(offer.report),
            annotations=types.ToolAnnotations(
                read_only_hint=not offer.writes, destructive_hint=offer.writes, open_world_hint=offer.remote
            ),
        )
        for name, offer in OFFERS.items()
    ]


def _schema(shape: type[Struct]) -> Json:
    """A record's JSON Schema with the object at its root, where the protocol wants it."""
    _refs, parts = msgspec.json.schema_components([shape])
    root: Json = parts.pop(shape.__name__)
    del root["title"], root["description"]
    return root | ({"$defs": parts} if parts else {})
