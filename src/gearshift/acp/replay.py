"""Shows a stored conversation again, when an editor loads its session."""

import base64

from acp import schema

from gearshift import events
from gearshift.acp.markdown import text_block
from gearshift.acp.view import EditorView
from gearshift.messages import Assistant, Message, ToolCall, ToolResult, User
from gearshift.text import one_line, tool_name
from gearshift.tools.apply_patch.parser import named_paths
from gearshift.workspace.diff import describe

_SUBJECTS = ("command", "pattern", "path", "cmd", "model", "name")
_LONGEST_COMPARED = 100_000


class Replay:
    """Takes stored messages in order. Gearshift's own notes to the model are left out."""

    def __init__(self, view: EditorView) -> None:
        self._view = view
        self._calls: dict[str, ToolCall] = {}

    def show(self, message: Message) -> None:
        """Send the updates for one message."""
        match message:
            case User(kind="task" | "message"):
                self._view.end_task()
                self._user(message)
            case Assistant():
                self._view.show(events.Replied(message.text, 0, None))
                self._calls = {call.id: call for call in message.calls}
            case ToolResult() if call := self._calls.get(message.call_id):
                name, diff = tool_name(call.name), "" if message.is_error else _diff(call)
                self._view.show(events.ToolStarted(call.id, name, _summary(call), call.args))
                self._view.show(events.ToolFinished(call.id, name, message.text, message.is_error, diff))

    def _user(self, message: User) -> None:
        words, _tag, _attachment = message.text.partition("\n\n<input>\n")
        self._view.send(schema.UserMessageChunk(content=text_block(words)))
        for image in message.images:
            data = base64.b64encode(image.data).decode()
            picture = schema.ImageContentBlock(data=data, mime_type=image.media_type)
            self._view.send(schema.UserMessageChunk(content=picture))


def _summary(call: ToolCall) -> str:
    if call.name == "apply_patch":
        return one_line(", ".join(named_paths(str(call.args.get("input")))))
    return one_line(" ".join(str(call.args[key]) for key in _SUBJECTS if call.args.get(key)))


def _diff(call: ToolCall) -> str:
    """An edit's old and new text. The log keeps neither the lines around them nor what a write replaced."""
    path, old, new = (call.args.get(key) for key in ("path", "old", "new"))
    if call.name != "edit" or not (isinstance(path, str) and isinstance(old, str) and isinstance(new, str)):
        return ""
    if len(old) + len(new) > _LONGEST_COMPARED:
        return ""
    return describe(path, old.encode(errors="replace"), new.encode(errors="replace")).diff
