"""The menus that an editor shows for a session: its mode, gear, effort and policy."""

from collections.abc import Iterable, Sequence

from acp import schema

from gearshift.agent.session import Session
from gearshift.catalog.model import Model
from gearshift.i18n import N_, _
from gearshift.models.gear import EFFORTS, Gear
from gearshift.models.handles.resolver import known_gears
from gearshift.models.listing import price_label
from gearshift.models.registry import Registry
from gearshift.routing.policies.choices import POLICIES
from gearshift.text import count
from gearshift.workspace.permissions.permissions import Mode

ConfigOption = schema.SessionConfigOptionSelect | schema.SessionConfigOptionBoolean
OWN_EFFORT = "default"
MODES: dict[Mode, str] = {
    "coder": N_("Do a task, editing files freely (the default)"),
    "agent": N_("Do a task, asking before each edit"),
    "ask": N_("Answer without changing anything"),
}
_POLICIES = {
    "auto": N_("Shift up when the work goes badly"),
    "relay": N_("Hand the work to the cheap gear after the first edit"),
    "manual": N_("Stay in the chosen gear"),
}


def mode_state(current: Mode, modes: Sequence[Mode]) -> schema.SessionModeState:
    """The modes, for clients that do not know config options."""
    available = [schema.SessionMode(id=mode, name=mode, description=_(MODES[mode])) for mode in modes]
    return schema.SessionModeState(current_mode_id=current, available_modes=available)


def config_options(
    session: Session, registry: Registry, mode: Mode, modes: Sequence[Mode]
) -> list[ConfigOption]:
    """Every menu with its current value. This never uses the network."""
    efforts = [(OWN_EFFORT, _("The model's own effort")), *((effort, None) for effort in EFFORTS)]
    policies = [(name, _(_POLICIES[name]) if name in _POLICIES else None) for name in POLICIES]
    return [
        _menu("mode", _("Mode"), "mode", mode, [(each, _(MODES[each])) for each in modes]),
        _gear_menu(session.gear, registry),
        _menu("effort", _("Effort"), "thought_level", session.gear.effort or OWN_EFFORT, efforts),
        _menu("policy", _("Policy"), None, session.policy, policies),
    ]


def _menu(
    id: str, name: str, category: str | None, current: str, choices: Iterable[tuple[str, str | None]]
) -> ConfigOption:
    options = [_choice(value, value, about) for value, about in choices]
    return schema.SessionConfigOptionSelect(
        id=id, name=name, category=category, current_value=current, options=options
    )


def _gear_menu(current: Gear, registry: Registry) -> ConfigOption:
    """The gears by role, then each configured provider's models. Every value is a handle."""
    gears = known_gears(registry, current)
    groups = {
        "gears": [_choice(role, f"{role}: {gear.handle}", _facts(gear.model)) for role, gear in gears.items()]
    }
    models = {current.model.handle: current.model}
    for provider in registry.configured():
        models |= {model.handle: model for model in registry.ranked(provider, registry.ids(provider))}
    for handle, model in models.items():
        groups.setdefault(model.provider, []).append(_choice(handle, model.id, _facts(model)))
    return schema.SessionConfigOptionSelect(
        id="model",
        name=_("Gear"),
        category="model",
        current_value=next((role for role, gear in gears.items() if gear == current), current.model.handle),
        options=[
            schema.SessionConfigSelectGroup(
                group=group, name=_("Gears") if group == "gears" else group, options=choices
            )
            for group, choices in groups.items()
            if choices
        ],
    )


def _choice(value: str, name: str, description: str | None) -> schema.SessionConfigSelectOption:
    return schema.SessionConfigSelectOption(value=value, name=name, description=description)


def _facts(model: Model) -> str:
    window = f", {count(model.context_window)}" if model.context_window else ""
    return price_label(model) + window
