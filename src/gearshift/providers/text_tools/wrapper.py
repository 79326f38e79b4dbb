"""The text tool protocol: one wrapper that gives tools to any model, over any adapter."""

from msgspec.structs import replace

from gearshift.events import Emit, Event, Text
from gearshift.messages import Reply, ToolResult, ToolSpec
from gearshift.providers.codec import dumps
from gearshift.providers.handoff import flagged
from gearshift.providers.text_tools.syntax import SHELL_TAGS, SYNTAX
from gearshift.providers.turns import CallPart, ModelTurn, OpaquePart, TextPart, UserTurn, WireTurn
from gearshift.providers.wire.base import Adapter, PreparedRequest

_INSTRUCTIONS = f"""# Tools
To use a tool, write this on a line of its own, never in a code fence, with one JSON object as args:
{SYNTAX}
You may write several. Then stop: the results come in the next message, in <tool_result> tags, which you \
never write yourself. A reply without a call is your final answer. The tools and their JSON Schemas:"""
_MARKS = ("<tool_call", "</tool_call", "<function", "<invoke", "<tool_result", '{"name"', '{ "name"')


async def send_with_tools(adapter: Adapter, prepared: PreparedRequest) -> Reply:
    """Make one attempt, in the text protocol if the model needs it.

    A model with native tools may still write a call as text, when its server fails to parse it.
    """
    request = prepared.request
    if not request.tools:
        # Several protocols reject past calls when no tool is defined.
        has_calls = any(isinstance(turn, UserTurn) and turn.results for turn in prepared.turns)
        if not has_calls:
            return await adapter.send(prepared)
        return replace(await adapter.send(replace(prepared, turns=as_text(prepared.turns))), native=None)
    native = "tools" in prepared.model.capabilities and not adapter.provider.text_tools
    marks = _MARKS if native else (*_MARKS, *(f"<{name}" for name in (*SHELL_TAGS, *_names(request.tools))))
    screen = _CallTextFilter(prepared.emit, marks)
    prepared = replace(prepared, emit=screen.take)
    if not native:
        system = "\n\n".join(filter(None, (request.system, _describe(request.tools))))
        prepared = replace(
            prepared, request=replace(request, system=system, tools=()), turns=as_text(prepared.turns)
        )
    reply = await adapter.send(prepared)
    if reply.outcome in ("end", "length") and not reply.calls and screen.suspects(reply.text):
        reply = _with_written_calls(reply, request.tools, native)
    if not native and reply.native:  # reasoning would be bound to this protocol's prompt
        reply = replace(reply, native=replace(reply.native, blocks=[]))
    screen.finish(reply.text)
    return reply


def as_text(turns: list[WireTurn]) -> list[WireTurn]:
    """The same history, with calls and results written out as text."""
    return [_model_text(turn) if isinstance(turn, ModelTurn) else _user_text(turn) for turn in turns]


def _names(tools: tuple[ToolSpec, ...]) -> list[str]:
    return [tool.name for tool in tools]


def _describe(tools: tuple[ToolSpec, ...]) -> str:
    entries = (f"## {tool.name}\n{tool.description}\n{dumps(tool.parameters).decode()}" for tool in tools)
    return "\n\n".join((_INSTRUCTIONS, *entries))


def _model_text(turn: ModelTurn) -> ModelTurn:
    parts = [part for part in turn.parts if not isinstance(part, OpaquePart)]
    said = "".join(part.text for part in parts if isinstance(part, TextPart))
    calls = (
        f"""<tool_call name="{part.name}" args='{dumps(part.args).decode()}' />"""
        for part in parts
        if isinstance(part, CallPart)
    )
    return ModelTurn(
        [TextPart("\n".join(filter(None, (said, *calls))), {})], turn.own, turn.stale, turn.anchor
    )


def _user_text(turn: UserTurn) -> UserTurn:
    if not turn.results:
        return turn
    return UserTurn(
        [], ["\n".join(map(_result_text, turn.results)), *turn.texts], turn.all_images(), turn.effort
    )


def _result_text(result: ToolResult) -> str:
    text = flagged(result).replace("</tool_result", "<\\/tool_result")  # an output cannot close its own tag
    return f'<tool_result name="{result.name}">\n{text}\n</tool_result>'


def _with_written_calls(reply: Reply, tools: tuple[ToolSpec, ...], native: bool) -> Reply:
    from gearshift.providers.text_tools.written_calls import read_calls

    text, calls = read_calls(reply.text, tools, native=native)
    if not calls.made:
        return reply
    cut = reply.outcome == "length"
    origin = reply.native
    if origin and origin.protocol != "openai_chat":  # elsewhere reasoning is paired with the text it led to
        origin = replace(origin, blocks=[])
    outcome = reply.outcome if cut else "tool_calls"
    return replace(reply, outcome=outcome, text=text, calls=calls.finish(cut=cut), native=origin)


class _CallTextFilter:
    """Shows a reply's text as it streams, but holds back everything from what may be the start of a call."""

    def __init__(self, emit: Emit | None, marks: tuple[str, ...]) -> None:
        self._emit = emit
        self._marks = marks
        self._longest = max(map(len, marks))
        self._held = ""
        self._shown = 0
        self._closed = False

    def suspects(self, text: str) -> bool:
        return text.lstrip().startswith("{") or "\n{" in text or any(mark in text for mark in self._marks)

    def take(self, event: Event) -> None:
        if self._emit is None:
            return
        if not isinstance(event, Text):
            self._emit(event)
        elif not self._closed:
            text = self._held + event.text
            end = self._safe_length(text) if "<" in text or "{" in text else len(text)
            self._held = text[end:]
            if end:
                self._shown += end
                self._emit(Text(text[:end]))

    def finish(self, prose: str) -> None:
        if self._emit and (rest := prose[self._shown :]):
            self._emit(Text(rest))

    def _safe_length(self, text: str) -> int:
        found = [at for mark in self._marks if (at := text.find(mark)) >= 0]
        if not self._shown and text.lstrip().startswith("{"):
            found.append(0)
        if found:
            self._closed = True
            return min(found)
        tails = range(max(0, len(text) - self._longest), len(text))
        return next(
            (at for at in tails if any(mark.startswith(text[at:]) for mark in self._marks)), len(text)
        )
