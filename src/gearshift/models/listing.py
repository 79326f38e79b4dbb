"""How models are shown, to the model by `model list` and to people by `gearshift models`."""

from collections.abc import Iterator, Sequence
from decimal import Decimal

from gearshift.catalog.model import Model
from gearshift.i18n import _, ngettext
from gearshift.messages import Json
from gearshift.models.registry import Listing
from gearshift.text import count

MAX_ROWS = 25

# The capabilities that matter when choosing a model. Rows cost tokens, so the others appear only in JSON.
_SHOWN_CAPABILITIES = ("vision", "json_mode", "tools", "adaptive_thinking")


def price_label(model: Model) -> str:
    """The base input and output price, or why there is none."""
    if model.unmetered == "local":
        return _("local")
    if model.unmetered == "subscription":
        return _("subscription")
    if model.price is None:
        return _("price unknown")
    base = model.price.base
    return _("{input}/{output} per 1M").format(input=_rate(base.input), output=_rate(base.output))


def model_row(model: Model) -> str:
    """A model on one line: handle, tier, price, window and capabilities."""
    window = count(model.context_window) if model.context_window else "?"
    capabilities = ",".join(c for c in _SHOWN_CAPABILITIES if c in model.capabilities) or "none"
    return f"{model.handle}  tier={model.tier}  {price_label(model)}  ctx={window}  caps={capabilities}"


def render_listing(
    listings: Sequence[Listing], session: Model | None, override: Model | None, *, capped: bool
) -> str:
    """The text of `model list`. When `capped`, each provider shows its most useful served models only."""
    lines = []
    if session:
        header = _("Session model: {session} — route override: {override}")
        lines.append(
            header.format(session=session.handle, override=override.handle if override else _("none"))
        )
    lines.append(
        _("Pass a handle as shown, a tier (fast-cheap, balanced, frontier) or a gear (first, top, cheap).")
    )
    for listing in listings:
        lines += ["", *_section(listing, capped)]
    if not listings:
        lines += ["", _("No provider is configured. `gearshift doctor` shows how to set one up.")]
    return "\n".join(lines)


def model_json(model: Model) -> Json:
    """A model as `models --json` gives it, with None for what is unknown."""
    return {
        "handle": model.handle,
        "tier": model.tier,
        "input_usd_per_1m": float(model.price.base.input) if model.price else None,
        "output_usd_per_1m": float(model.price.base.output) if model.price else None,
        "context_window": model.context_window,
        "capabilities": list(model.capabilities),
        "source": model.source,
    }


def _section(listing: Listing, capped: bool) -> Iterator[str]:
    served, unlisted = listing.served, listing.unlisted
    shown = served[:MAX_ROWS] if capped else served
    reason = f" — {listing.reason}" if listing.reason else ""
    yield f"{listing.provider} ({len(served)}, {listing.source}){reason}"
    yield from (f"  {model_row(model)}" for model in shown)
    if not capped and unlisted:
        yield "  " + _("In the catalog, but not in this account's listing:")
        yield from (f"  {model_row(model)}" for model in unlisted)
    elif more := len(served) - len(shown):
        message = ngettext(
            "… and {count} more; list {provider} alone to see it",
            "… and {count} more; list {provider} alone to see them",
            more,
        )
        yield "  " + message.format(count=more, provider=listing.provider)


def _rate(usd: Decimal) -> str:
    """A rate with two decimals, or with as many as it takes not to misstate a small one."""
    rounded = round(usd, 6).normalize()
    return f"${rounded:.2f}" if rounded == round(rounded, 2) else f"${rounded:f}"
