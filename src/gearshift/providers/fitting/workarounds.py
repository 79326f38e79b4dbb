"""What one provider has rejected, so that the request can go again in a form that it accepts.

Gateways and older servers lack parts of a protocol, and only a rejection tells. A rejected request is not
billed. What is learned holds until the process ends.
"""

import re

from msgspec.structs import replace

from gearshift.errors import ProviderError
from gearshift.events import Notice
from gearshift.i18n import _
from gearshift.messages import Effort, ToolSpec
from gearshift.providers.family import output_limit
from gearshift.providers.fitting.schemas import flattened
from gearshift.providers.table import BUILT_IN, Provider
from gearshift.providers.wire.base import PreparedRequest

# Fields and headers that save time or money, and that a request can do without.
_OPTIONAL = (
    r"anthropic.beta|beta flag|eager_input_streaming|fallback_credit"
    r"|messages\.\d+\.output_config|per-turn effort|unexpected role .system|configuration_update"
    r"|custom[ _]tool|[\"'`]custom[\"'`]|think value|chatrequest\.think"
)
_OMITTABLE = r"\b(prompt_cache_key|prompt_cache_options|stream_options|tool_stream|reasoning_effort)\b"
# Groq and OpenAI count the whole output limit against the tokens that an account may use in a minute.
_OVER_A_MINUTE = r"request too large .*\(tpm\): limit (\d{3,9}),"
_ABOUT_A_SCHEMA = r"schema|function.?declarations|parameters|tools\W\d+"
_TOOL_INDEX = r"function_?declarations\[(\d+)|tools[.\[](\d+)(?!\]\.function_?declarations)"
_NOT_ABOUT_A_TOOL = r"response_format|messages[.\[]|input\["
_FLATTEN_SINGLY = 3


class Workarounds:
    """What has been learned about one provider.

    `plain` holds the models that take no optional fields. `chat_only` says that there is no `/responses`.
    `keeps_alive` is false once a keep-alive has been rejected or answered.
    `flatten` and `leave_out` name the tools whose schemas were rejected once and twice.
    """

    def __init__(self, provider: Provider) -> None:
        vendor = BUILT_IN.get(provider.like)
        self._is_gateway = not provider.subscription and (not vendor or vendor.base_url != provider.base_url)
        self.plain: set[str] = set()
        self.chat_only = False
        self.keeps_alive = True
        self.flatten: frozenset[str] = frozenset()
        self.leave_out: frozenset[str] = frozenset()
        self._usual_output = provider.usual_output
        self._most_output: dict[str, int] = {}
        self._omitted: dict[tuple[str, Effort | None], frozenset[str]] = {}  # another effort may be accepted

    def applied(self, prepared: PreparedRequest) -> PreparedRequest:
        """The request within the output limit that is allowed, and without the fields that were rejected."""
        request = prepared.request
        usual = self._usual_output if request.max_tokens is None else None
        if most := self._most_output.get(prepared.model_id, usual):
            limit = min(most, output_limit(prepared.model, request))
            prepared = replace(prepared, request=replace(request, max_tokens=limit))
        omitted = self._omitted.get((prepared.model_id, request.effort))
        return replace(prepared, omitted=omitted) if omitted else prepared

    def learn(self, error: ProviderError, protocol: str, prepared: PreparedRequest) -> bool:
        """Take a rejection. True when the request would now be different, and is worth sending again."""
        message = str(error).lower()
        if prepared.request.max_tokens == 0:
            self.keeps_alive = self.keeps_alive and error.fault != "invalid"
            return False
        if error.status in (404, 405, 501) and "model" not in message and "deployment" not in message:
            names_model = prepared.model_id.lower() in message.split()
            if protocol == "openai_responses" and self._is_gateway and not names_model:
                self.chat_only = True
                return True
            if protocol == "openai_chat":
                self.chat_only = False  # neither path exists, so the base URL is wrong
        if too_large := re.search(_OVER_A_MINUTE, message):
            return self._learn_output_limit(int(too_large[1]), prepared)
        if error.status not in (400, 422) or error.fault != "invalid":
            return False
        if re.search(_OPTIONAL, message) and not prepared.plain:
            self.plain.add(prepared.model_id)
            return True
        if len(fields := set(re.findall(_OMITTABLE, message))) == 1:  # more would be an echo of the request
            return self._learn_field(fields.pop(), prepared)
        about_tools = re.search(_ABOUT_A_SCHEMA, message) and re.search("tool|function|json schema", message)
        if about_tools and not re.search(_NOT_ABOUT_A_TOOL, message):
            return self._learn_tool(str(error), prepared.request.tools)
        return False

    def _learn_output_limit(self, per_minute: int, prepared: PreparedRequest) -> bool:
        """Leave three quarters of a minute's tokens to the prompt. If that is too little, it is too long."""
        most = per_minute // 4
        if output_limit(prepared.model, prepared.request) <= most:
            return False
        self._most_output[prepared.model_id] = most
        notice = _(
            "This account may use {limit} tokens a minute on {model}, so replies are limited to {most}."
        )
        _warn(prepared, notice.format(limit=per_minute, model=prepared.model.handle, most=most))
        return True

    def _learn_field(self, field: str, prepared: PreparedRequest) -> bool:
        effort, is_effort = prepared.request.effort, field == "reasoning_effort"
        if field in prepared.omitted or (is_effort and not effort):
            return False
        self._omitted[prepared.model_id, effort] = prepared.omitted | {field}
        if is_effort:
            notice = _("{model} does not take the effort {effort}, so it runs at its own default.")
            _warn(prepared, notice.format(model=prepared.model.handle, effort=effort))
        return True

    def _learn_tool(self, message: str, tools: tuple[ToolSpec, ...]) -> bool:
        """Flatten the tool that was named, or every tool if none was. One that was flat is left out.

        The first tool is never left out: it is the one that a server names when it objects to them all.
        """
        culprit = _named_tool(message, tools)
        can_flatten = {tool.name for tool in tools if flattened(tool.parameters) != tool.parameters}
        if culprit and culprit not in can_flatten:
            self.leave_out |= {culprit} - {tools[0].name}
            return culprit != tools[0].name
        singly = culprit is not None and len(self.flatten) < _FLATTEN_SINGLY
        self.flatten |= {str(culprit)} if singly else can_flatten
        return bool(can_flatten)


def _warn(prepared: PreparedRequest, text: str) -> None:
    if prepared.emit:
        prepared.emit(Notice(text, "warning"))


def _named_tool(message: str, tools: tuple[ToolSpec, ...]) -> str | None:
    """The tool that an error names, by its place in the list or in quotes."""
    if found := re.search(_TOOL_INDEX, message.lower()):
        index = int(found[1] or found[2])
        return tools[index].name if index < len(tools) else None
    names = {tool.name for tool in tools}
    quoted = re.findall(r"(?:function|tool) [\"'`]([\w-]+)[\"'`]", message, re.IGNORECASE)
    return next((name for name in quoted if name in names), None)
