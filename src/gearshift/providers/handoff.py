"""The hand-off, which turns the stored history into turns that one model accepts.

How a message comes out depends only on the target and on what precedes the next reply, so each request to
a model extends the one before it.

`Native.blocks` lists a reply's parts in order. A provider's opaque block is stored as it came. Text and
calls are not stored twice: `{"$text": length}` and `{"$call": index}` mark their places, beside whatever the
provider attached to them, and those with no mark come last.
"""

import sys
from collections.abc import Iterator, Sequence
from itertools import compress, count, islice
from operator import is_not

from msgspec import Struct
from msgspec.structs import replace

from gearshift.catalog.model import Model
from gearshift.messages import (
    Assistant,
    Effort,
    Image,
    Json,
    Message,
    Native,
    Request,
    ToolCall,
    ToolResult,
    User,
)
from gearshift.providers.family import is_claude
from gearshift.providers.table import Provider
from gearshift.providers.turns import (
    CallPart,
    EncodedHistory,
    ModelTurn,
    OpaquePart,
    ReplyPart,
    TextPart,
    UserTurn,
    WireTurn,
)
from gearshift.text import tool_name

TEXT, CALL = "$text", "$call"
BLIND: Json = {"$blind": True}
"""Leads the blocks of a reply that was made with stand-ins in place of images."""

MAX_ID, MAX_NAME = 40, 64
INTERRUPTED = "interrupted, outcome unknown"
NO_OUTPUT = "(no output)"
CONTINUE = "Continue."
_NOTHING: Json = {}
_NOWHERE = sys.maxsize
_CANNOT_SEE = "this model cannot see it"


class EffortMarks(Struct, frozen=True):
    """Where a conversation's changes of effort are, as places among its messages.

    The changes of the model with this `handle` are rendered from `rendered_from` on. Any of its earlier ones,
    from `first_own` on, were once rendered and no longer are. `first` is the first change of any model.
    """

    handle: str = ""
    first: int = _NOWHERE
    first_own: int = _NOWHERE
    rendered_from: int = _NOWHERE

    @property
    def rendered(self) -> bool:
        """Whether any turn may change the effort."""
        return self.rendered_from != _NOWHERE


def effort_marks(
    request: Request, landmarks: Sequence[int], handle: str, native: bool
) -> tuple[Effort | None, EffortMarks]:
    """The effort to send at the top of a request, and the changes to render inside it.

    `landmarks` are the only places among its messages where a change can be.
    A change to the model's own effort has no native form, so the changes up to it are left out from then on.
    They are all left out when they do not lead to the effort that the request asks for.
    """
    changes = [
        (index, message.effort_change)
        for index in landmarks
        if isinstance(message := request.messages[index], User) and message.effort_change
    ]
    if not changes:
        return request.effort, EffortMarks()
    own = [(index, change) for index, change in changes if native and change.model == handle]
    first_own = next((index for index, change in own if change.after), _NOWHERE)
    if not own or own[-1][1].after != request.effort:
        return request.effort, EffortMarks(handle, changes[0][0], first_own)
    start = max((index + 1 for index, change in own if change.after is None), default=0)
    top = next((change.before for index, change in own if index >= start), request.effort)
    return top, EffortMarks(handle, changes[0][0], first_own, start)


class _Position(Struct, frozen=True, gc=False):
    """The state of a hand-off after one reply, to which it can go back when later messages change."""

    read: int = 0
    calls: Sequence[tuple[str, CallPart]] = ()
    ids: int = 0
    past_image: bool = False


class HandOff:
    """Hands one conversation to one model, request after request.

    The result depends only on the messages given. Those that are the very objects of the last call are not
    worked through again, so that a long conversation's turns stay as quick as a short one's.
    """

    def __init__(self, provider: Provider, protocol: str, model: Model, marks: EffortMarks) -> None:
        self.encoded = EncodedHistory()
        self._target = _Recipient(provider, protocol, model, marks)
        self._messages: Sequence[Message] = ()
        self._turns: list[WireTurn] = []  # two for each stage but the first
        self._stages = [_Position()]

    def turns(self, messages: Sequence[Message]) -> list[WireTurn]:
        """History as turns that alternate, and that start and end with the user's."""
        stage, target = self._rewind(messages), self._target
        calls = stage.calls
        results: list[ToolResult] = []
        said: list[tuple[int, User]] = []
        for index, message in enumerate(messages[stage.read :], stage.read):
            if isinstance(message, ToolResult):
                results.append(message)
            elif isinstance(message, User):
                said.append((index, message))
            elif message.calls or has_text(message.text):
                asked = target.user_turn(calls, results, said)
                calls = [(call.id, target.call(call, message.native)) for call in message.calls]
                self._turns += asked, target.model_turn(index, message, [called for _id, called in calls])
                self._stages.append(_Position(index + 1, calls, len(target.ids), target.past_image))
                results, said = [], []
        return [*self._turns, target.user_turn(calls, results, said)]

    def _rewind(self, messages: Sequence[Message]) -> _Position:
        """Go back to the last reply before which nothing has changed."""
        same = shared_start(messages, self._messages)
        while self._stages[-1].read > same:
            del self._stages[-1], self._turns[-2:]
        stage, target, self._messages = self._stages[-1], self._target, tuple(messages)
        if len(target.ids) > stage.ids:
            target.ids = dict.fromkeys(islice(target.ids, stage.ids), 1)
        target.past_image = stage.past_image
        return stage


def shared_start(new: Sequence[Message], old: Sequence[Message]) -> int:
    """How many of the first messages are the very same objects in both."""
    return next(compress(count(), map(is_not, new, old)), min(len(new), len(old)))


def has_text(text: str) -> bool:
    """Whether text is more than white space, which several providers reject."""
    return bool(text) and not text.isspace()


def legal_name(name: str) -> str:
    """A tool's name in the form that every protocol accepts."""
    name = _legal(tool_name(name))
    return (name if name[:1].isalpha() else f"tool{name}")[:MAX_NAME]


def with_stand_ins(text: str, images: Sequence[Image], reason: str) -> str:
    """A message's text, with a line in place of each of these images."""
    lines = [f"[{image.media_type} image left out: {reason}]" for image in images]
    return "\n".join((text, *lines)).lstrip() if lines else text


def flagged(result: ToolResult) -> str:
    """A result's text for a protocol that has no error flag."""
    return f"Error: {result.text}" if result.is_error and result.text[:5].lower() != "error" else result.text


def request_ends(turns: Sequence[WireTurn]) -> list[int]:
    """The turns that a cache marker should follow, three at most.

    They are the end of the pruned part, the end of the last request to this model, and the final turn. A
    marker looks back only 20 blocks, so the final one alone would miss the cache after many tool calls, or
    after some turns on another model. Right after a pruning, the cache still reaches only as far as the
    previous pruning did, so that place is marked instead of the last request's end.
    """
    anchors: list[int] = []  # the latest first
    last: list[int] = []
    stale = True
    for index in range(len(turns) - 2, 0, -2):
        if isinstance(turn := turns[index], ModelTurn):
            if turn.anchor:
                anchors.append(index - 1)
            if turn.own and not last:
                last, stale = [index - 1], turn.stale
            if len(anchors) == 2 or (anchors and not stale):
                break
    return sorted({*[*anchors, *last][:2], len(turns) - 1})


class _Recipient:
    """The model that the history is rendered for, with the call ids and images that it has met so far."""

    def __init__(self, provider: Provider, protocol: str, model: Model, marks: EffortMarks) -> None:
        self._provider, self._protocol, self._model = provider, protocol, model.id
        self._marks = marks
        self._blind = "vision" not in model.capabilities
        # The server drops another Claude's thinking if it must; leaving it out here could open a gap.
        self._reads_any_claude = protocol in ("anthropic", "bedrock") and is_claude(model.id)
        self.ids: dict[str, int] = {}  # each id in use, and the suffix up to which its variants are too
        self._names: dict[str, str] = {}
        self.past_image = False

    def call(self, call: ToolCall, native: Native | None) -> CallPart:
        id = call.id
        # Kimi, on any host, was trained on its own `functions.read:3`.
        as_it_came = self._provider.any_call_id or (self._protocol == "openai_chat" and self._made(native))
        if not (as_it_came and id and (self._provider.any_call_id or len(id) <= MAX_ID)):
            id = _legal(id[:MAX_ID]) or "call"
        base = id
        while id in self.ids:
            self.ids[base] += 1
            id = f"{base[: MAX_ID - 8]}_{self.ids[base]}"
        self.ids[id] = 1
        if length := self._provider.call_id_length:
            id = _of_length(id, length)
        if (name := self._names.get(call.name)) is None:
            name = self._names[call.name] = legal_name(call.name)
        return CallPart(id, name, call.args, _NOTHING)

    def user_turn(
        self, calls: Sequence[tuple[str, CallPart]], results: list[ToolResult], said: list[tuple[int, User]]
    ) -> UserTurn:
        texts: list[str] = []
        images: tuple[Image, ...] = ()
        effort = None
        for index, message in said:
            text, shown = self._visible(message.text, message.images, self._blind)
            images += shown
            if has_text(text):
                texts.append(text)
            change = message.effort_change
            if change and change.model == self._marks.handle and index >= self._marks.rendered_from:
                effort = change.after
        if not texts and (effort or not (calls or images)):  # Claude changes effort only on new input
            texts = [CONTINUE]
        found = {result.call_id: result for result in reversed(results)}
        return UserTurn([self._result(called, found.get(id)) for id, called in calls], texts, images, effort)

    def model_turn(self, index: int, message: Assistant, calls: list[CallPart]) -> ModelTurn:
        native, marks = message.native, self._marks
        own = self._made(native)
        # A change of effort is rendered for one model only, so the Claudes' prompts differ after it.
        if not (native and native.blocks and (own or (index < marks.first and self._shares(native)))):
            said: list[ReplyPart] = [TextPart(message.text, _NOTHING)] if has_text(message.text) else []
            return ModelTurn([*said, *calls], own, message.stale, message.anchor)
        # Reasoning is bound to the prompt that it was made under, and an image's stand-in changes that.
        stale = message.stale or (self.past_image and (native.blocks[0] == BLIND) != self._blind)
        stale = stale or marks.first_own < index < marks.rendered_from
        opaque = not stale or self._protocol == "openai_chat"  # some dialects demand theirs back
        return ModelTurn(list(_parts(message.text, calls, native.blocks, opaque)), own, stale, message.anchor)

    def _made(self, native: Native | None) -> bool:
        return native is not None and native.model == self._model and self._is_origin(native)

    def _shares(self, native: Native) -> bool:
        return self._reads_any_claude and self._is_origin(native) and is_claude(native.model)

    def _is_origin(self, native: Native) -> bool:
        return native.provider == self._provider.name and native.protocol == self._protocol

    def _result(self, called: CallPart, result: ToolResult | None) -> ToolResult:
        if result is None:
            return ToolResult(called.id, called.name, INTERRUPTED, is_error=True)
        # An error result may hold only text.
        text, images = self._visible(result.text, result.images, self._blind or result.is_error)
        text = text if has_text(text) else NO_OUTPUT
        return ToolResult(called.id, called.name, text, result.is_error, None, images)

    def _visible(self, text: str, images: tuple[Image, ...], hide: bool) -> tuple[str, tuple[Image, ...]]:
        if not images:
            return text, images
        self.past_image = True
        return (with_stand_ins(text, images, _CANNOT_SEE), ()) if hide else (text, images)


def _parts(text: str, calls: list[CallPart], blocks: list[Json], opaque: bool) -> Iterator[ReplyPart]:
    """A reply's parts in their first order. Text that has since changed its length is kept in one piece."""
    intact = sum(block.get(TEXT, 0) for block in blocks) == len(text)
    start = placed = 0
    for block in blocks:
        if TEXT in block:
            end = start + block[TEXT] if intact else len(text)
            if has_text(piece := text[start:end]):
                yield TextPart(piece, _without(block, TEXT))
            start = end
        elif CALL in block:
            if placed < len(calls):
                yield replace(calls[placed], extra=_without(block, CALL))
                placed += 1
        elif opaque and block != BLIND:
            yield OpaquePart(block)
    if has_text(rest := text[start:]):
        yield TextPart(rest, _NOTHING)
    yield from calls[placed:]


def _without(block: Json, mark: str) -> Json:
    return {key: value for key, value in block.items() if key != mark}


def _of_length(id: str, length: int) -> str:
    """An id of exactly this many letters and digits, which Mistral demands."""
    from hashlib import sha256

    return id if len(id) == length and id.isalnum() else sha256(id.encode()).hexdigest()[:length]


def _legal(text: str) -> str:
    if text.isascii() and text.replace("_", "a").replace("-", "a").isalnum():
        return text
    return "".join(c if c.isascii() and (c.isalnum() or c == "-") else "_" for c in text)
