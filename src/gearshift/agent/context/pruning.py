"""Replaces old outputs and long arguments with stubs. `routing.forecast` has the rule for when."""

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from gearshift.agent.context.history import History, size
from gearshift.catalog.model import Model
from gearshift.messages import Assistant, CacheTtl, Message, ToolCall, ToolResult
from gearshift.routing.forecast import KEPT_TURNS, Backlog, pruning_pays
from gearshift.routing.quote import Pruning
from gearshift.store.entries import Checkpoint
from gearshift.store.outputs import Outputs
from gearshift.text import tool_name
from gearshift.tools.outputs import output_number
from gearshift.tools.read.tool import is_url
from gearshift.tools.stubs import START, stub

# In characters. Carrying a line or two costs less than the turn that would fetch it back, and commands and
# edits of a screenful or less are the model's record of what it has done, which it often comes back to.
_SHORT_OUTPUT = 200
_SHORT_ARGUMENT = 1000
_DEEPEST_ARGUMENT = 8


class BacklogMeter:
    """Measures what could be pruned from a conversation. Each turn is measured once, as it grows old."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._rewrites = -1
        self._scanned = 0  # turns
        self._prunable = 0  # characters
        self._since = 0  # each prunable character, times the turn from which it has been reread

    def backlog(self) -> Backlog:
        """What pruning would do now."""
        history, turns = self._history, len(self._history.turns)
        if self._rewrites != history.rewrites:
            self._rewrites, self._scanned = history.rewrites, history.pruned_turns
            self._prunable = self._since = 0
        while self._scanned < turns - KEPT_TURNS:
            saved = _saving(history.turn(self._scanned))
            self._scanned += 1
            self._prunable += saved
            self._since += saved * (self._scanned + KEPT_TURNS)
        return Backlog(
            saving=history.to_tokens(self._prunable),
            reread=history.to_tokens(self._prunable * turns - self._since),
            settled=history.settled,
            turns=turns - history.pruned_turns - KEPT_TURNS if history.pruned_turns else turns,
        )


class Pruner:
    """Prunes one conversation. What the user and the model said, skills and the latest ten turns all stay.

    Its decisions depend on the history alone, so a resumed session prunes when an unbroken one would have.
    """

    def __init__(self, history: History, outputs: Outputs, ttl: CacheTtl) -> None:
        self._history = history
        self._outputs = outputs
        self._ttl = ttl
        self._meter = BacklogMeter(history)

    def backlog(self) -> Backlog:
        """What pruning would do now."""
        return self._meter.backlog()

    def prospect(self) -> Pruning:
        """What pruning would do now and over the next turns, for a quote."""
        history = self._history
        latest = [history.turn(n) for n in range(len(history.turns))[-KEPT_TURNS:]]
        sizes = ((history.to_tokens(sum(map(size, t))), history.to_tokens(_saving(t))) for t in latest)
        return Pruning(self.backlog(), tuple(sizes))

    def pays(self, model: Model, home: Model) -> bool:
        """Whether to prune before a turn on `model`, in a task that may return to `home`."""
        history, backlog = self._history, self.backlog()
        return bool(backlog.saving) and pruning_pays(
            history.outlook(self._ttl), backlog, history.reader(model), history.reader(home)
        )

    def prune(self) -> int:
        """Store a checkpoint that stubs everything prunable. Returns the tokens taken out."""
        history, saving = self._history, self.backlog().saving
        start, end = history.turns[history.pruned_turns], history.turns[-KEPT_TURNS]
        stubs: dict[int, Message] = {}
        messages = history.messages[start:end]
        for number, message, pruned in zip(
            history.numbers[start:end], messages, _all_pruned(messages, self._keep), strict=True
        ):
            if pruned is not message:
                stubs[number] = pruned
        history.append(Checkpoint("pruning", stubs=stubs, whole_from=history.numbers[end]))
        return saving

    def _keep(self, data: bytes, number: int | None) -> int:
        """The number to read this back by. An output that has expired meanwhile is kept again."""
        if number is None:
            return self._outputs.keep(data)
        if self._outputs.get(number) is None:
            self._outputs.replace(number, data)
        return number


_Keep = Callable[[bytes, int | None], int]


def _saving(messages: list[Message]) -> int:
    """The characters that pruning takes out of these messages. Nothing is kept."""

    def pretend(_data: bytes, number: int | None) -> int:
        return number or 100  # only the number's width counts

    return sum(map(size, messages)) - sum(map(size, _all_pruned(messages, pretend)))


def _all_pruned(messages: list[Message], keep: _Keep) -> Iterator[Message]:
    """Each message of some whole turns, as `_pruned` leaves it."""
    paths: dict[str, str | None] = {}
    for message in messages:
        if isinstance(message, Assistant):
            paths = {call.id: _file_read(call) for call in message.calls}
        path = paths.get(message.call_id) if isinstance(message, ToolResult) else None
        yield _pruned(message, keep, path)


def _file_read(call: ToolCall) -> str | None:
    path = call.args.get("path")
    if tool_name(call.name) != "read" or not isinstance(path, str):
        return None
    return None if is_url(path) or output_number(path) is not None else path


def _pruned(message: Message, keep: _Keep, path: str | None) -> Message:
    """The message with stubs, or the same object if it stays. `path` is the file that was read."""
    if isinstance(message, ToolResult) and tool_name(message.name) != "skill":
        if size(message) <= _SHORT_OUTPUT:
            return message
        long = len(message.text) > _SHORT_OUTPUT
        text = stub(keep(message.text.encode(), message.output), path) if long else message.text
        pictures = (f"image {stub(keep(image.data, None))}" for image in message.images)
        return replace(message, text="\n".join([text, *pictures]), images=())
    if isinstance(message, Assistant):
        calls = tuple(
            replace(call, args={k: v if k == "path" else _short(v, keep) for k, v in call.args.items()})
            for call in message.calls
        )
        return replace(message, calls=calls) if calls != message.calls else message
    return message


def _short(value: object, keep: _Keep, depth: int = _DEEPEST_ARGUMENT) -> object:
    """An argument in the same shape, with each long string cut to its start and a stub."""
    if isinstance(value, str) and len(value) > _SHORT_ARGUMENT:
        return value[:START] + stub(keep(value.encode(), None))
    if isinstance(value, dict) and depth:
        return {key: _short(item, keep, depth - 1) for key, item in value.items()}
    if isinstance(value, list) and depth:
        return [_short(item, keep, depth - 1) for item in value]
    return value
