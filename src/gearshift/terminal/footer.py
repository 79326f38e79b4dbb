"""Builds the footer, and shortens it to fit a narrow terminal."""

from collections.abc import Callable

from msgspec import Struct

from gearshift.i18n import _
from gearshift.text import count, printable

SEPARATOR = " · "
Part = tuple[str, str]


class Footer(Struct, frozen=True):
    """What the footer shows. `route` and `via` are set while a task runs in another gear."""

    folder: str
    mode: str = "coder"
    model: str = ""
    route: str = ""
    via: str = ""
    context: int = 0
    window: int | None = None
    cache_hit_rate: float | None = None
    cost: str = ""
    policy: str = "auto"
    sandboxed: bool | None = None


def footer_rows(footer: Footer, width: int, measure: Callable[[str], int] = len) -> list[list[Part]]:
    """Return the fullest footer that fits, as rows of (kind, text).

    Names are shortened first. Then the footer takes two rows, and last of all parts are left out.
    """

    def fits(parts: list[Part]) -> bool:
        return measure(SEPARATOR.join(text for _kind, text in parts)) <= width

    for brevity in range(3):
        where, spent = _where(footer, brevity), _spent(footer, brevity)
        if fits(where + spent):
            return [where + spent]
    rows = []
    for parts in (_where(footer, 2), _spent(footer, 2)):
        while len(parts) > 1 and not fits(parts):
            del parts[0]
        rows.append(parts)
    return [row for row in rows if row]


def _where(footer: Footer, brevity: int) -> list[Part]:
    """Return the folder, gear, policy, mode and route, with the least important first."""
    folder, model, route = footer.folder, footer.model, footer.route
    if brevity > 0:
        folder = folder.rpartition("/")[2] or folder
    if brevity > 1:
        provider, _colon, model = model.partition(":")
        route = route.removeprefix(provider + ":")
    parts = [
        ("folder", folder),
        ("model", model),
        ("policy", "" if footer.policy == "auto" else footer.policy),
        ("mode", "" if footer.mode == "coder" else f"/{footer.mode}"),
        ("route", route and f"→ {route} via {footer.via}"),
    ]
    return [(kind, printable(text).replace("\n", " ")) for kind, text in parts if text]


def _spent(footer: Footer, brevity: int) -> list[Part]:
    """Return the cache hit rate, sandbox, context and cost, with the least important first."""
    if not footer.model:
        return []
    used, kind = count(footer.context), "context"
    if footer.window:
        share = footer.context / footer.window
        percent = "<1%" if 0 < share < 0.01 else f"{share:.0%}"
        used = percent if brevity > 1 else f"{used}/{count(footer.window)}"
        kind = "full" if share >= 0.8 else kind
    parts = [(kind, _("context {used}").format(used=used)), ("cost", footer.cost)]
    if footer.sandboxed is not None:
        parts.insert(0, ("sandbox", _("sandbox")) if footer.sandboxed else ("unconfined", _("no sandbox")))
    if footer.cache_hit_rate is not None:
        parts.insert(0, ("cache", _("cache {rate:.0%}").format(rate=footer.cache_hit_rate)))
    return parts
