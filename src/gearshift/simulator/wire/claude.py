"""Claude's rules, which hold on Anthropic's API and on Bedrock alike."""

from abc import abstractmethod

import msgspec

from gearshift.simulator.answer import ComposedReply
from gearshift.simulator.cache import LIFETIMES, CacheRules
from gearshift.simulator.models import Traits
from gearshift.simulator.request import Json
from gearshift.simulator.wire.base import Rejected, Wire
from gearshift.simulator.wire.blocks import seal

BINDING_BETA = "thinking-binding-controls-2026-08-01"
MAX_MARKERS = 4


def lifetime(marker: Json | None) -> int:
    """The seconds for which a cache marker keeps its prefix; 0 for no marker."""
    if marker is None:
        return 0
    if marker.get("ttl", "5m") not in ("5m", "1h"):
        raise Rejected("cache_control.ttl: Input should be '5m' or '1h'")
    return LIFETIMES[marker.get("ttl", "5m")]


class ClaudeWire(Wire):
    """A protocol with cache markers and signed thinking."""

    @abstractmethod
    def options(self) -> Json:
        """The request's settings under Anthropic's names, with `anthropic_beta` for the betas."""

    def effort(self) -> str | None:
        """A change applies to a user turn with new input, whether it comes just before or just after it."""
        level: str | None = (self.options().get("output_config") or {}).get("effort")
        pending, new_input = None, False
        for block in self.request.blocks:
            if block.kind == "effort":
                pending = block.text
            elif block.role == "assistant":
                new_input = False
            elif block.role == "user" and block.kind == "text":
                new_input = True
            if pending and new_input:
                level, pending = pending, None
        return level

    def output_limit(self) -> int | None:
        return self.options().get("max_tokens")

    def caching(self) -> CacheRules:
        options = self.options()
        settings = [options.get(name) for name in ("thinking", "tool_choice", "output_config")]
        return CacheRules(self.traits.cache_minimum, settings=msgspec.json.encode(settings, order="sorted"))

    def signature(self, thinking: str, position: int = -1) -> str:
        """Ties thinking to this provider (first half) and to the blocks before it (second half)."""
        return seal(self.provider, thinking) + seal(self.request.digests[position])

    def thinks(self, answer: ComposedReply) -> bool:
        """Whether the answer has a thinking block. With a manual budget, every turn opens with one."""
        opens_turn = self._manual_thinking() and self._turn_opening() is None
        return bool(answer.thinking) or (opens_turn and bool(answer.calls))

    def check_claude(self) -> None:
        """Markers, thinking blocks and the settings that each generation has dropped."""
        markers = [block.marker for block in self.request.blocks if block.marker]
        if len(markers) > MAX_MARKERS:
            raise Rejected(
                f"A maximum of {MAX_MARKERS} blocks with cache_control may be provided. Found {len(markers)}."
            )
        if markers != sorted(markers, reverse=True):
            raise Rejected(
                "a ttl='1h' cache_control block must not come after a ttl='5m' cache_control block"
            )
        self._check_thinking_blocks()
        if self.traits.claude:
            self._check_generation()

    def _manual_thinking(self) -> bool:
        return self.traits.claude and (self.options().get("thinking") or {}).get("type") == "enabled"

    def _turn_opening(self) -> str | None:
        """The kind of the first block that the model produced in the tool loop under way, if there is one."""
        opening, role = None, "assistant"
        for block in self.request.blocks:
            if block.role == "assistant":
                opening = opening or block.kind
            elif role == "assistant" and block.kind != "result":
                opening = None
            role = block.role
        return opening

    def _check_thinking_blocks(self) -> None:
        options = self.options()
        binding = (options.get("thinking") or {}).get("block_binding")
        if binding and BINDING_BETA not in options.get("anthropic_beta", ""):
            raise Rejected("thinking.block_binding: Extra inputs are not permitted")
        drops = (binding or {}).get("prefix_mismatch_behavior") == "drop_block"
        for position, block in enumerate(self.request.blocks):
            if block.kind != "thinking":
                continue
            if block.marker:
                raise Rejected("thinking.cache_control: Extra inputs are not permitted")
            if not block.id.startswith(seal(self.provider, block.text)):
                raise Rejected("Invalid `signature` in `thinking` block")
            if not drops and not block.id.endswith(seal(self.request.digests[position])):
                raise Rejected(
                    "Invalid `signature` in `thinking` block. The block is bound to a different conversation."
                )
        if self._manual_thinking() and self._turn_opening() not in (None, "thinking"):
            raise Rejected(
                "When `thinking` is enabled, a final `assistant` turn must start with a thinking block"
            )

    def _check_generation(self) -> None:
        options, model = self.options(), self.traits
        thinking = options.get("thinking") or {}
        mode, limit = thinking.get("type"), options.get("max_tokens") or model.max_output
        always_thinks = model.since("fable", 5, 1) or model.since("opus", 5, 5) or model.since("sonnet", 5, 5)
        if limit > model.max_output:
            raise Rejected(
                f"max_tokens: {limit} > {model.max_output}, which is the maximum allowed number of output "
                f"tokens for {self.model}"
            )
        if model.since("claude", 5):
            if self.request.blocks[-1].role == "assistant":
                raise Rejected(
                    "This model does not support assistant message prefill. "
                    "The conversation must end with a user message."
                )
            for name in ("temperature", "top_p", "top_k"):
                if options.get(name) is not None:
                    raise Rejected(f"`{name}` is deprecated for this model.")
        if (
            (mode == "enabled" and model.since("claude", 4, 7))
            or (mode == "adaptive" and not model.since("claude", 4, 6))
            or (mode == "disabled" and always_thinks)
        ):
            raise Rejected(f'"thinking.type.{mode}" is not supported for this model.')
        if mode == "enabled" and not 1024 <= thinking["budget_tokens"] < limit:
            raise Rejected("`thinking.budget_tokens` must be at least 1024 and less than `max_tokens`.")
        if (options.get("output_config") or {}).get("effort") and model == Traits("haiku", (4, 5)):
            raise Rejected("This model does not support the effort parameter.")
        forced = (options.get("tool_choice") or {}).get("type") in ("any", "tool")
        if forced and (always_thinks or mode == "enabled"):
            raise Rejected('tool_choice: type "tool" and "any" are not supported for this model.')
