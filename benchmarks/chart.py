"""Draws groups of horizontal bars as one SVG image."""

from html import escape

from msgspec import Struct

_COLOURS = ("#54aeff", "#d4a72c", "#1a7f37", "#8250df")
_WIDTH, _LEFT, _UNIT, _BAR, _GAP = 760, 210, 300, 11, 10
_LONGEST = 1.6  # a bar beyond this is drawn broken off


class Panel(Struct, frozen=True):
    """Up to four series, and for each group their values as shares of a baseline."""

    title: str
    series: tuple[str, ...]
    groups: dict[str, list[float]]


def draw(panels: list[Panel], caption: str) -> str:
    """The panels one above the other, on one scale."""
    parts, y = [], 28
    for panel in panels:
        parts.append(_text(16, y, panel.title, 'font-size="14" font-weight="600"'))
        x = 16
        for name, colour in zip(panel.series, _COLOURS, strict=False):
            parts += [_bar(x, y + 11, _BAR, colour), _text(x + 16, y + 20, name)]
            x += 40 + 6 * len(name)
        top = y = y + 38
        for label, values in panel.groups.items():
            parts.append(_text(_LEFT - 10, y + len(values) * _BAR // 2 + 4, label, 'text-anchor="end"'))
            for value, colour in zip(values, _COLOURS, strict=False):
                width = round(min(value, _LONGEST) * _UNIT)
                parts.append(_bar(_LEFT, y, width, colour))
                if value > _LONGEST:
                    parts.append(_bar(_LEFT + width - 16, y, 4, "#fff"))
                parts.append(_text(_LEFT + width + 5, y + _BAR - 2, f"{value:.2f}", 'font-size="10"'))
                y += _BAR
            y += _GAP
        parts.append(
            f'<path d="M{_LEFT + _UNIT} {top - 4}V{y - 6}" stroke="#57606a" stroke-dasharray="2 3"/>'
        )
        y += 26
    parts.append(_text(16, y - 10, caption, 'fill="#57606a"'))
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {y + 4}" width="{_WIDTH}" role="img" '
        'font-family="Helvetica, Arial, sans-serif" font-size="12" fill="#1f2328">'
    )
    title = f"<title>{escape('. '.join(panel.title for panel in panels))}</title>"
    return "\n".join([head, title, '<rect width="100%" height="100%" fill="#fff"/>', *parts, "</svg>\n"])


def _bar(x: int, y: int, width: int, colour: str) -> str:
    return f'<rect x="{x}" y="{y}" width="{width}" height="{_BAR - 1}" fill="{colour}"/>'


def _text(x: int, y: int, text: str, style: str = "") -> str:
    return f'<text x="{x}" y="{y}"{" " * bool(style)}{style}>{escape(text.replace("`", ""))}</text>'
