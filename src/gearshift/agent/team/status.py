"""What the `model` tool says of the route, the spend, and what a switch would cost."""

from gearshift.agent.agent import Agent
from gearshift.catalog.model import Model
from gearshift.errors import HandleError
from gearshift.i18n import _, ngettext
from gearshift.models.handles.tiers import tier_model
from gearshift.models.listing import price_label
from gearshift.routing.quote import quote
from gearshift.settings.schema import TIERS
from gearshift.text import count, dollars


async def status(lead: Agent) -> str:
    """The route and what has a say in it, the spend and the budget left, and a quote for each tier."""
    task, routes, route = lead.task, lead.router.routes, lead.router.route
    budget, override, hint = task.gateway.budget, routes.override or routes.shifted, routes.hint
    left = ", ".join(
        _("{amount} of {key}").format(amount=dollars(usd), key=key) for key, usd in budget.left().items()
    )
    spent = _("Spent in this task: {amount}").format(amount=dollars(budget.spent))
    if unpriced := sum(call.cost_usd is None for call in task.gateway.calls):
        spent += _(", and {count} calls of unknown price").format(count=unpriced)
    overridden = f"{override.gear.handle} (via {override.via})" if override else _("none")
    lines = [
        _("Session model: {model}").format(model=task.gear.handle),
        _("Route override: {route}").format(route=overridden),
        _("Skill hint: {route}").format(route=f"{hint.gear.handle} ({hint.reason})" if hint else _("none")),
        _("Context: {tokens} tokens on {model}").format(tokens=count(lead.tokens), model=route.gear.handle),
        spent,
        _("Budget left: {left}").format(left=left or _("no cap set")),
    ]
    for tier in TIERS:
        try:
            model = await tier_model(task.registry, tier, task.gear.model)
        except HandleError as error:
            lines.append(f"{tier}: {error}")
            continue
        if model and model.handle == route.model.handle:
            lines.append(f"{tier}: {model.handle} {price_label(model)}. In use.")
        elif model:
            verdict = switch_cost(lead, model) if lead.history.fits(model) else _("Its window is too small.")
            lines.append(f"{tier}: {model.handle} {price_label(model)}. {verdict}")
    return "\n".join(lines)


def switch_cost(lead: Agent, model: Model) -> str:
    """What a switch costs, in words for both the model and the person who approves it.

    A move to a dearer model is made for its results, so it is not described by when it pays back.
    """
    history, settings, current = lead.history, lead.task.settings, lead.router.route.model
    warm = history.reader(model).warm(settings.cache_ttl)
    cache = _("Its prompt cache starts cold")
    if warm:
        cache = _("Its prompt cache still holds {tokens} tokens").format(tokens=count(warm))
    pruning = lead.replies.shortener.pruner.prospect() if settings.routing.prune else None
    outlook = history.outlook(settings.cache_ttl)
    offer = quote(outlook, history.reader(current), history.reader(model), pruning)
    if offer is None:
        return _("{cache}; a price is unknown, so the cost cannot be quoted.").format(cache=cache)
    cost = _("{cache}: the next prompt costs {there} there, {here} here.").format(
        cache=cache, there=dollars(offer.first_usd), here=dollars(offer.staying_usd)
    )
    if offer.payback:
        verdict = ngettext(
            "Counting the return trip, it pays back after {count} turn.",
            "Counting the return trip, it pays back after {count} turns.",
            offer.payback,
        )
        return f"{cost} {verdict.format(count=offer.payback)}"
    if not model.is_no_dearer_than(current):
        return cost
    return f"{cost} {_('Counting the return trip, it never pays back.')}"
