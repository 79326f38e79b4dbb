"""Turns a neutral request into the one that an adapter renders, for one provider."""

from msgspec.structs import replace

from gearshift.catalog.model import Model
from gearshift.events import Emit, Notice
from gearshift.i18n import _
from gearshift.messages import Request, ToolSpec
from gearshift.providers.decoder import Stream
from gearshift.providers.family import generation, is_claude, offered_tools, takes_effort_changes
from gearshift.providers.fitting.landmarks import Landmarks
from gearshift.providers.fitting.pictures import ImageFitter, image_limits
from gearshift.providers.fitting.tools import FittedTools, ToolRules, tool_rules
from gearshift.providers.fitting.workarounds import Workarounds
from gearshift.providers.handoff import EffortMarks, HandOff, effort_marks
from gearshift.providers.table import Provider
from gearshift.providers.wire.base import PreparedRequest

KEPT_HAND_OFFS = 8
KEPT_TOOL_LISTS = 8


class RequestPreparer:
    """Prepares one provider's requests, and keeps the work that a conversation's next request repeats."""

    def __init__(self, provider: Provider) -> None:
        self.workarounds = Workarounds(provider)
        self._provider = provider
        self._images = ImageFitter()
        self._hand_offs: dict[tuple[object, ...], HandOff] = {}  # the one used longest ago is first
        self._landmarks: dict[str | None, Landmarks] = {}
        self._tool_lists: list[tuple[tuple[ToolSpec, ...], ToolRules, FittedTools]] = []
        self._announced: set[str] = set()

    def protocol(self, model: Model) -> str:
        """The protocol in which a model is called."""
        by_prefix = (
            name for prefix, name in self._provider.protocol_by_prefix if model.id.startswith(prefix)
        )
        protocol = model.protocol or next(by_prefix, self._provider.protocol)
        return "openai_chat" if protocol == "openai_responses" and self.workarounds.chat_only else protocol

    def can_keep_alive(self, model: Model) -> bool:
        """Whether the model takes `max_tokens: 0`, which a thinking budget rules out."""
        return (
            (self._provider.like, self.protocol(model)) == ("CLAUDEAI", "anthropic")
            and is_claude(model.underlying_id)
            and "adaptive_thinking" in model.capabilities
            and model.cache is not None
            and not self._plain(model)
            and self.workarounds.keeps_alive
        )

    def keeps_cache_across_efforts(self, model: Model) -> bool:
        """Whether the model takes a change of effort inside the conversation."""
        return not self._plain(model) and takes_effort_changes(_base(model), self.protocol(model))

    async def prepare(
        self, model: Model, request: Request, stream: Stream
    ) -> tuple[PreparedRequest, FittedTools]:
        """The request as this model takes it, and the tools that its reply refers to."""
        protocol, base, plain = self.protocol(model), _base(model), self._plain(model)
        tools = self._tools(offered_tools(base, request.tools), protocol, base)
        self._announce(tools.left_out, model, stream.emit)
        messages, landmarks = request.messages, self._find_landmarks(request)
        if "vision" in model.capabilities:
            messages = await self._images.fit(messages, landmarks, image_limits(self._provider, base))
        effort, marks = effort_marks(request, landmarks, model.handle, self.keeps_cache_across_efforts(model))
        takes_text = protocol == "openai_responses" and not plain and generation(base.id, "gpt") >= (5, 0)
        freeform = frozenset(tool.name for tool in tools.specs if takes_text and tool.only_for)
        hand_off = self._hand_off(request.cache_key, base, protocol, marks, freeform)
        request = replace(request, tools=tools.specs, messages=messages, effort=effort)
        turns = hand_off.turns(messages)
        prepared = PreparedRequest(base, model.id, request, turns, stream, stream.emit, plain, freeform)
        return replace(prepared, history=hand_off.encoded, changes_effort=marks.rendered), tools

    def _find_landmarks(self, request: Request) -> list[int]:
        landmarks = self._landmarks.pop(request.cache_key, None) or Landmarks()
        self._landmarks[request.cache_key] = landmarks
        if len(self._landmarks) > KEPT_HAND_OFFS:
            del self._landmarks[next(iter(self._landmarks))]
        return landmarks.find(request.messages)

    def _plain(self, model: Model) -> bool:
        """A subscription's endpoint takes less than the vendor's own API."""
        return self._provider.subscription or model.id in self.workarounds.plain

    def _tools(self, tools: tuple[ToolSpec, ...], protocol: str, model: Model) -> FittedTools:
        learned = self.workarounds
        rules = tool_rules(self._provider, protocol, model)
        rules = replace(rules, flatten=learned.flatten, leave_out=learned.leave_out)
        for earlier_tools, earlier_rules, fitted in self._tool_lists:
            if (earlier_rules, earlier_tools) == (rules, tools):
                return fitted
        fitted = FittedTools(tools, rules)
        self._tool_lists = [(tools, rules, fitted), *self._tool_lists[: KEPT_TOOL_LISTS - 1]]
        return fitted

    def _announce(self, left_out: list[str], model: Model, emit: Emit | None) -> None:
        if emit and (names := [name for name in left_out if name not in self._announced]):
            self._announced.update(names)
            text = _("{model} is not offered these tools, which are invalid for it or too many: {names}.")
            shown = ", ".join(names[:10]) + ", …" * (len(names) > 10)
            emit(Notice(text.format(model=model.handle, names=shown), "warning"))

    def _hand_off(
        self,
        conversation: str | None,
        model: Model,
        protocol: str,
        marks: EffortMarks,
        freeform: frozenset[str],
    ) -> HandOff:
        key = (conversation, model.id, model.capabilities, protocol, marks, freeform)
        hand_off = self._hand_offs.pop(key, None) or HandOff(self._provider, protocol, model, marks)
        self._hand_offs[key] = hand_off
        if len(self._hand_offs) > KEPT_HAND_OFFS:
            del self._hand_offs[next(iter(self._hand_offs))]
        return hand_off


def _base(model: Model) -> Model:
    """The model under the id that says what it is, which a Bedrock application profile's ARN does not."""
    return replace(model, id=model.base_id) if model.base_id else model
