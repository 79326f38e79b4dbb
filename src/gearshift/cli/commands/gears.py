"""`gearshift gears`."""

import asyncio
from typing import Any

import click

from gearshift.agent.runtime import Runtime
from gearshift.agent.session_gear import not_denied
from gearshift.catalog.results import BoardRow
from gearshift.cli.options import config_option, json_option, settings_from
from gearshift.display.gears import board_rows, gears_text
from gearshift.events import to_json
from gearshift.i18n import _
from gearshift.messages import Json
from gearshift.models.overview import Alternative, GearOverview, GearRow, gear_overview
from gearshift.settings.schema import Settings
from gearshift.text import printable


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
        click.echo(gears_text(overview, settings))
    for problem in overview.problems:
        click.echo(f"gearshift: {printable(problem)}", err=True)


async def _overview(settings: Settings) -> GearOverview:
    async with Runtime(settings) as runtime:
        return await gear_overview(runtime.registry, not_denied(settings))


def _row_json(row: GearRow, overview: GearOverview) -> Json:
    found = board_rows(row)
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
