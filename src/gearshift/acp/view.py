"""Shows a session's events in the editor."""

from collections.abc import Callable, Iterable

from acp import schema

from gearshift import events
from gearshift.acp.channel import Update
from gearshift.acp.markdown import quoted, text_block
from gearshift.acp.tool_calls import ShownCall
from gearshift.display.lines import describe
from gearshift.i18n import _
from gearshift.settings.schema import Settings


class EditorView:
    """Turns events into session updates. Routes, retries and notices become quoted lines in the reply."""

    def __init__(self, send: Callable[[Update], None], settings: Settings) -> None:
        self.send, self.settings = send, settings
        self._running: dict[tuple[str, str], ShownCall] = {}
        self._is_streaming = False
        self._needs_gap = False

    @property
    def running(self) -> list[ShownCall]:
        """The tool calls that have begun and not ended."""
        return list(self._running.values())

    def show(self, event: events.Event) -> None:
        """Send the updates for one event."""
        match event:
            case events.Text():
                self._stream(event.text)
            case events.Thinking():
                self.send(schema.AgentThoughtChunk(content=text_block(event.text)))
            case events.Replied():
                if not self._is_streaming:
                    self._stream(event.text)
                self._is_streaming = False
            case events.ToolStarted():
                call = self._running[event.agent, event.id] = ShownCall(event, self.settings)
                self.send(call.start())
            case events.ToolFinished():
                if finished := self._running.pop((event.agent, event.id), None):
                    self.send(finished.finish(event))
            case events.Retrying() | events.Refused() | events.Routed() | events.Result():
                if event.agent == events.LEAD:
                    self._disown_streamed_text()
                self.say(line.text for line in describe(event))
            case _:
                self.say(line.text for line in describe(event))

    def say(self, lines: Iterable[str]) -> None:
        """Show lines of plain text from Gearshift itself."""
        if quote := quoted(lines):
            self.write(quote)

    def write(self, markdown: str) -> None:
        """Show a block of Markdown, apart from what comes before and after it."""
        self._chunk(("\n\n" if self._needs_gap else "") + markdown + "\n\n")
        self._needs_gap = False

    def end_task(self) -> None:
        """Mark as failed any call that will get no result now, such as an interrupted check."""
        for call in self.running:
            self.send(schema.ToolCallProgress(tool_call_id=call.id, status="failed"))
        self._running.clear()
        self._is_streaming = self._needs_gap = False

    def _stream(self, text: str) -> None:
        if text:
            starts_reply = self._needs_gap and not self._is_streaming
            self._chunk("\n\n" + text if starts_reply else text)
            self._is_streaming = self._needs_gap = True

    def _disown_streamed_text(self) -> None:
        """The protocol cannot take text back, so the user is told that it does not count."""
        if self._is_streaming:
            self._is_streaming = False
            self.say(["✗ " + _("The text above was cut off, and is not part of the conversation.")])

    def _chunk(self, markdown: str) -> None:
        self.send(schema.AgentMessageChunk(content=text_block(markdown)))
