"""`gearshift gears`."""

import asyncio
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import click

from gearshift.agent.runtime import Runtime
from gearshift.catalog.results import BoardRow, results
from gearshift.cli.options import config_option, json_option, settings_from
from gearshift.events import to_json
from gearshift.i18n import _
from gearshift.messages import Json
from gearshift.models.measured import measured_file
from gearshift.models.overview import Alternative, GearOverview, GearRow, gear_overview
from gearshift.settings.schema import Settings
from gearshift.text import one_line, printable

_INDENT = " " * 9


@click.command(
    "gears", help=_("Show each provider's first, top and cheap gears, with the evidence for them.")
)
@json_option
@config_option
def command(as_json: bool, **options: Any) -> None:
    settings = settings_from(options)
    overview = asyncio.run(_overview(settings))
    if as_json:
        click.echo(to_json([_row_json(row, overview) for row in overview.rows]))
    elif overview.rows:
        click.echo(printable("\n".join(_lines(overview, settings))))
    for problem in overview.problems:
        click.echo(f"gearshift: {printable(problem)}", err=True)


async def _overview(settings: Settings) -> GearOverview:
    async with Runtime(settings) as runtime:
        return await gear_overview(runtime.registry)


def _results(row: GearRow) -> list[BoardRow]:
    return results(row.published) if row.published else []


def _lines(overview: GearOverview, settings: Settings) -> Iterator[str]:
    if overview.start:
        yield _("A new session starts in {gear}.").format(gear=overview.start.handle)
    for provider, rows in groupby(overview.rows, lambda row: row.provider):
        yield from ("", provider)
        for row in rows:
            yield f"  {row.role:<7}{row.gear.handle}  {_origin(row)}".rstrip()
            yield from (_INDENT + line for line in _details(row, settings))
    boards = {result.board.name: result.board for row in overview.rows for result in _results(row)}
    if boards:
        yield ""
        yield _("Others measured these figures, with other agents. Compare them only within one board.")
        yield from (f"  {board.name}, {board.date}: {board.source}" for board in boards.values())


def _origin(row: GearRow) -> str:
    if row.origin == "settings":
        return _("(from [gears] in your settings)")
    if row.origin == "measured":
        return _("(measured on this repository)")
    return _("(chosen by tier, not by results)") if row.origin == "tier" else ""


def _details(row: GearRow, settings: Settings) -> Iterator[str]:
    if row.measured:
        yield f"{row.measured.saved}: {one_line(row.measured.evidence, 400)}"
        yield _("To forget it, delete {path}").format(path=measured_file(settings))
    if row.published and row.is_inherited:
        yield _("No results yet; inherited from {model}:").format(model=row.published.id)
    for result in _results(row):
        if result.board.is_solve_rate:
            line = _("{score:.1f}% solved for ${usd:.2f} a task on {board}")
        else:
            line = _("{score:.1f} points for ${usd:.2f} a task on {board}")
        yield line.format(score=result.score, usd=result.usd_per_task, board=result.board.name)
    yield from map(_alternative, row.alternatives)


def _alternative(alternative: Alternative) -> str:
    if alternative.kind == "cheaper":
        line = _("Cheaper elsewhere: {gear}, {points:+.1f} points at {share:.2f} of the cost")
    else:
        line = _("Better elsewhere: {gear}, {points:+.1f} points at {share:.2f} of the cost")
    against = alternative.comparison
    return line.format(gear=alternative.gear.handle, points=against.points, share=against.cost_share)


def _row_json(row: GearRow, overview: GearOverview) -> Json:
    found = _results(row)
    source: str = row.origin
    date = None
    if row.origin == "catalog" and found:
        source, date = found[0].board.source, found[0].board.date
    elif row.measured:
        date = row.measured.saved.isoformat()
    return {
        "provider": row.provider,
        "role": row.role,
        "gear": row.gear.handle,
        "source": source,
        "date": date,
        "origin": row.origin,
        "starts": row.role == "first" and row.gear == overview.start,
        "inherited_from": row.published.id if row.published and row.is_inherited else None,
        "measured": row.measured.evidence if row.measured else None,
        "results": [_result_json(result) for result in found],
        "alternatives": [_alternative_json(each) for each in row.alternatives],
    }


def _result_json(result: BoardRow) -> Json:
    return {
        "board": result.board.name,
        "date": result.board.date,
        "source": result.board.source,
        "score": result.score,
        "is_solve_rate": result.board.is_solve_rate,
        "usd_per_task": result.usd_per_task,
    }


def _alternative_json(alternative: Alternative) -> Json:
    against = alternative.comparison
    return {
        "kind": alternative.kind,
        "gear": alternative.gear.handle,
        "points": round(against.points, 1),
        "cost_share": round(against.cost_share, 2),
        "boards": list(against.boards),
    }
