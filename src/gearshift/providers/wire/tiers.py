"""What a service tier, speed or region that a reply names does to the list price.

An account's settings can choose these, so they apply although no request asks for them. The figures are from
litellm's price table.
"""

import re
from decimal import Decimal

from gearshift.messages import Json

# The tier, a pattern for the model's id, and the factor. The first row that fits applies.
_TIERS = (
    ("priority", r"gpt-5\.5", "2.5"),
    ("priority", r"gemini|gpt-5-mini|o4-mini", "1.8"),
    ("priority", r"gpt-4\.1(?!-nano)|\bo3\b", "1.75"),
    ("priority", r"gpt-4o", "1.7"),
    ("priority", r"", "2"),
    ("ultrafast", r"gpt-6\.2", "3"),
    ("ultrafast", r"", "6"),
    ("flex", r"gemini|gpt-\d|\bo\d", "0.5"),  # other hosts' flex tiers cost the same as their usual ones
)
_BEDROCK_TIERS = {"priority": "1.75", "flex": "0.5", "ultrafast": "6"}


def tier_factor(tier: object, model: str | None) -> Decimal:
    """The factor for OpenAI's `service_tier`, Gemini's `serviceTier` or Vertex's `trafficType`."""
    name = str(tier).lower().removeprefix("on_demand_")
    name = "priority" if name == "fast" else name
    fitting = (factor for row, pattern, factor in _TIERS if row == name and re.search(pattern, model or ""))
    return Decimal(next(fitting, 1))


def bedrock_factor(tier: object) -> Decimal:
    """The factor for Converse's `serviceTier.type`."""
    return Decimal(_BEDROCK_TIERS.get(str(tier), 1))


def claude_factor(usage: Json) -> Decimal:
    """The factor for Claude's fast mode and US-only inference. Its priority tier is bought in advance."""
    speed = Decimal(2 if usage.get("speed") == "fast" else 1)
    return speed * Decimal("1.1") if usage.get("inference_geo") == "us" else speed
