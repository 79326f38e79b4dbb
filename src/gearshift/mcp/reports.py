"""What the tools return.

Text and structure each say everything, since clients pass on only one of them: Claude Code gives its model
the structure of a success and the text of an error (github.com/anthropics/claude-code, issues 79944, 86032).
"""

from collections.abc import Mapping, Sequence
from decimal import Decimal

import msgspec
from mcp import types
from msgspec import Struct

from gearshift.catalog.model import Model
from gearshift.display.lines import describe
from gearshift.display.tables import cost_table, total_cost
from gearshift.events import Denial, Result, Status, Total, encodable
from gearshift.i18n import _
from gearshift.messages import Json, Via
from gearshift.metering.totals import grand_total
from gearshift.models.listing import MAX_ROWS, model_json, render_listing
from gearshift.models.registry import Listing
from gearshift.settings.schema import Tier
from gearshift.text import well_formed


class ModelShare(Struct, frozen=True):
    """A model that served a task, why, and for how much."""

    model: str
    via: list[Via]
    calls: int
    cost_usd: float | None


class TaskReport(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """How a task ended. `cost_usd` leaves out unpriced calls, and is null when all of them are."""

    status: Status
    text: str
    error: str = ""
    session: str | None
    cost_usd: float | None
    unpriced_calls: int = 0
    estimated_calls: int = 0
    models: list[ModelShare]
    files: list[str]
    denied: list[Denial]
    warnings: list[str] = []


class ProviderModels(Struct, frozen=True):
    """A provider's most useful models, and how many `more` it has. `reason` says why it was not listed."""

    name: str
    source: str
    reason: str | None
    models: list[Json]
    more: int


class ProvidersReport(Struct, frozen=True):
    """The default model, what each tier means beside it, and the providers."""

    default_model: str | None
    tiers: dict[str, str]
    providers: list[ProviderModels]
    warnings: list[str]


class Spend(Struct, frozen=True):
    """The calls under one model, via, day or project."""

    key: str
    calls: int
    input: int
    cache_read: int
    cache_write: int
    output: int
    cost_usd: float | None


class CostReport(Struct, frozen=True):
    """The ledger added up. `session_model_alone_usd` is an estimate."""

    total_usd: float | None
    unpriced_calls: int
    estimated_calls: int
    session_model_alone_usd: float | None
    totals: list[Spend]


def task_result(result: Result, warnings: Sequence[str] = ()) -> types.CallToolResult:
    """The result of `ask`, `run_task` or `delegate`. Any end but `done` is a tool error."""
    whole = grand_total(result.by_model)
    shares = [
        ModelShare(total.key, _vias(result, total.key), total.calls, _cost(total))
        for total in result.by_model
    ]
    report = TaskReport(
        status=result.status,
        text=result.text,
        error=result.error or "",
        session=result.session,
        cost_usd=_cost(whole),
        unpriced_calls=whole.unpriced,
        estimated_calls=whole.estimated,
        models=shares,
        files=list(result.files_changed),
        denied=list(result.denied),
        warnings=list(warnings),
    )
    notes = [*(line.text for line in describe(result)), *(f"! {warning}" for warning in warnings)]
    if result.session:
        served = [f"{share.model} via {', '.join(share.via)}" for share in shares]
        notes.append(
            f"[{'; '.join([result.status, *served, total_cost(whole), f'session {result.session}'])}]"
        )
    text = "\n\n".join(filter(None, (result.text, "\n".join(notes))))
    return _result(text, report, is_error=result.status != "done")


def providers_result(
    listings: Sequence[Listing],
    default: Model | None,
    tiers: Mapping[Tier, Model],
    warnings: list[str],
    *,
    capped: bool,
) -> types.CallToolResult:
    """The result of `list_providers`."""
    providers = []
    for listing in listings:
        served = listing.served
        shown = served[:MAX_ROWS] if capped else served
        rows, more = list(map(model_json, shown)), len(served) - len(shown)
        providers.append(ProviderModels(listing.provider, listing.source, listing.reason, rows, more))
    handles = {str(tier): model.handle for tier, model in tiers.items()}
    named = ({"default": default.handle} if default else {}) | handles
    lines = [*(f"! {warning}" for warning in warnings), *(f"{name}: {h}" for name, h in named.items())]
    text = "\n".join([*lines, render_listing(listings, None, None, capped=capped)])
    return _result(text, ProvidersReport(named.get("default"), handles, providers, warnings))


def cost_result(totals: Sequence[Total], by: str) -> types.CallToolResult:
    """The result of `cost`."""
    whole = grand_total(totals)
    rows = [Spend(t.key, t.calls, t.input, t.cache_read, t.cache_write, t.output, _cost(t)) for t in totals]
    report = CostReport(_cost(whole), whole.unpriced, whole.estimated, _number(whole.alone_usd), rows)
    return _result(cost_table(totals, by) if totals else _("No calls are booked here yet."), report)


def error_result(message: str) -> types.CallToolResult:
    """A tool error with nothing to report but its cause."""
    return types.CallToolResult(content=[types.TextContent(text=well_formed(message))], is_error=True)


def _vias(result: Result, model: str) -> list[Via]:
    return list(dict.fromkeys(call.via for call in result.calls if call.model == model))


def _cost(total: Total) -> float | None:
    return _number(total.cost_usd)


def _number(usd: Decimal | None) -> float | None:
    return None if usd is None else float(usd)


def _result(text: str, report: Struct, *, is_error: bool = False) -> types.CallToolResult:
    return types.CallToolResult(
        content=[types.TextContent(text=well_formed(text))],
        structured_content=encodable(
            msgspec.to_builtins(report)
        ),  # a lone surrogate would end the connection
        is_error=is_error,
    )
