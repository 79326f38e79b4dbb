"""Whether the starting gear, and every handle in the settings, can be called."""

from collections.abc import Collection, Iterator

from gearshift.agent.session_gear import not_denied
from gearshift.doctor.finding import Finding
from gearshift.errors import HandleError
from gearshift.i18n import _
from gearshift.models.gear import Gear
from gearshift.models.handles.resolver import resolve_gear
from gearshift.models.listing import price_label
from gearshift.models.registry import Registry
from gearshift.models.start import starting_gear
from gearshift.providers.auth.regions import inference_profiles
from gearshift.settings.schema import Settings


async def check_models(registry: Registry, broken: Collection[str]) -> list[Finding]:
    """A finding for the starting gear and for each handle. `broken` names the providers that failed."""
    start: Gear | None = None
    try:
        start = await starting_gear(registry, None, not_denied(registry.settings))
        findings = [_check(registry, "model", start, broken)]
    except HandleError as error:
        findings = [Finding("model", "broken", str(error))]
    for key, handle in _handles(registry.settings):
        try:
            gear = await (resolve_gear(registry, handle, start) if start else starting_gear(registry, handle))
            findings.append(_check(registry, key, gear, broken))
        except HandleError as error:
            findings.append(Finding(key, "broken", str(error)))
    for handle in registry.settings.models:
        try:
            registry.named(handle.partition(":")[0])
        except HandleError as error:
            findings.append(Finding(f'models."{handle}"', "broken", str(error)))
    return findings


def _check(registry: Registry, key: str, gear: Gear, broken: Collection[str]) -> Finding:
    model, caps = gear.model, registry.settings.budget
    provider = registry.providers.all[model.provider]
    detail = f"{gear.handle}, {price_label(model)}"
    if provider.name in broken:
        return Finding(key, "warning", detail, _("Mend {name} first.").format(name=provider.name))
    if not model.price and (caps.task_usd, caps.session_usd, caps.day_usd) != (None, None, None):
        fix = _('A budget needs its price: set input_usd_per_1m and output_usd_per_1m in [models."{model}"].')
        return Finding(key, "broken", detail, fix.format(model=model.handle))
    if "application-inference-profile/" in model.id and not model.price:
        fix = _(
            "The model behind this profile is unknown, so calls are neither cached nor priced. "
            "Let the credential call bedrock:ListInferenceProfiles."
        )
        return Finding(key, "warning", detail, fix)
    if registry.live.rows(provider) and not registry.match(provider, model.id, registry.ids(provider)):
        fix = _("{name} does not list it. `gearshift models {name}` shows what it serves.")
        return Finding(key, "warning", detail, fix.format(name=provider.name))
    if provider.protocol == "bedrock" and model.id.startswith("global."):
        nearest = inference_profiles(provider, registry.settings.env)[0]
        if nearest != "global":
            fix = _(
                "A global profile may be served anywhere. To stay in your region, name the `{prefix}.` one."
            )
            return Finding(key, "warning", detail, fix.format(prefix=nearest))
    return Finding(key, "ok", detail)


def _handles(settings: Settings) -> Iterator[tuple[str, str]]:
    routing = settings.routing
    yield from ((f"gears.{role}", role) for role in settings.gears)
    yield from ((f"tiers.{tier}", handle) for tier, handle in settings.tiers.items())
    if routing.named_refusal_fallback is not None:
        yield "routing.refusal_fallback", routing.refusal_fallback
    yield from (("routing.outage_fallback", handle) for handle in routing.outage_fallback)
    yield from (("routing.panel", handle) for handle in routing.panel)
