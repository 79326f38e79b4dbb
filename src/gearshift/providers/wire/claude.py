"""Claude's cache markers and thinking fields, which are the same in every protocol that reaches it."""

from gearshift.messages import CacheTtl, Json
from gearshift.providers.family import MIN_THINKING, effort_level, thinking_budget
from gearshift.providers.turns import ModelTurn, OpaquePart, UserTurn, WireTurn
from gearshift.providers.wire.base import PreparedRequest


def cache_marker(ttl: CacheTtl) -> Json:
    """A `cache_control` value. The default lifetime is left unsaid, as some hosts do not know the field."""
    return {"type": "ephemeral"} if ttl == "5m" else {"type": "ephemeral", "ttl": ttl}


def thinking(prepared: PreparedRequest, *, summary: bool = True) -> Json:
    """Claude's thinking and effort fields. Earlier thinking is replayed whether or not they turn it on."""
    level, wanted = effort_level(prepared.model, prepared.request.effort), prepared.request.effort
    if "adaptive_thinking" in prepared.model.capabilities:
        if not (level or prepared.request.tools or _changes_effort(prepared.turns)):
            return {}
        # A summary costs nothing more, and without one a long thought cannot be told from a stall.
        adaptive = {"thinking": {"type": "adaptive", **({"display": "summarized"} if summary else {})}}
        return adaptive | ({"output_config": {"effort": level}} if level else {})
    if level is None or wanted is None or wanted == "low" or not _loop_began_thinking(prepared.turns):
        return {}
    budget = thinking_budget(prepared.model, prepared.request, wanted)
    return {"thinking": {"type": "enabled", "budget_tokens": budget}} if budget >= MIN_THINKING else {}


def _changes_effort(turns: list[WireTurn]) -> bool:
    return any(isinstance(turn, UserTurn) and turn.effort for turn in turns)


def _loop_began_thinking(turns: list[WireTurn]) -> bool:
    """Manual thinking is rejected in a tool loop whose first reply does not open with the model's own."""
    began = True
    for turn in reversed(turns):
        if isinstance(turn, ModelTurn):
            began = turn.own and isinstance(turn.parts[0], OpaquePart)
        elif not turn.results:
            break
    return began
