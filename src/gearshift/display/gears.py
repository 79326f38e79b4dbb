"""Each provider's gears and the evidence for them, as people see them."""

from collections.abc import Iterator
from itertools import groupby

from gearshift.catalog.results import BoardRow, results
from gearshift.i18n import _
from gearshift.models.handles.measured import measured_file
from gearshift.models.overview import Alternative, GearOverview, GearRow
from gearshift.settings.schema import Settings
from gearshift.text import one_line, printable

_INDENT = " " * 9


def gears_text(overview: GearOverview, settings: Settings) -> str:
    """What `gearshift gears` and `/gears` show."""
    return printable("\n".join(_lines(overview, settings)))


def board_rows(row: GearRow) -> list[BoardRow]:
    """The published results behind a gear."""
    return results(row.published) if row.published else []


def _lines(overview: GearOverview, settings: Settings) -> Iterator[str]:
    if overview.start:
        yield _("A new session starts in {gear}.").format(gear=overview.start.handle)
    for provider, rows in groupby(overview.rows, lambda row: row.provider):
        yield from ("", provider)
        for row in rows:
            yield f"  {row.role:<7}{row.gear.handle}  {_origin(row)}".rstrip()
            yield from (_INDENT + line for line in _details(row, settings))
    boards = {result.board.name: result.board for row in overview.rows for result in board_rows(row)}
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
    for result in board_rows(row):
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
