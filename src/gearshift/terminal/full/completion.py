"""Completes slash commands, their arguments and `@` paths."""

from collections.abc import AsyncGenerator, Iterator, Mapping

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.eventloop import run_in_executor_with_context

from gearshift.i18n import _
from gearshift.terminal.full.files import FileIndex
from gearshift.terminal.menu import COMMANDS, EFFORT_WORDS, is_command
from gearshift.terminal.ui import Ui
from gearshift.text import one_line, printable


class PromptCompleter(Completer):
    """Completes the word before the cursor."""

    def __init__(self, files: FileIndex, ui: Ui) -> None:
        self._files = files
        self._ui = ui

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        """Yield the completions, best first."""
        before, word = document.text_before_cursor, _last_word(document)
        if word.startswith("@"):
            for path in self._files.search(word[1:]):
                if path.isprintable():
                    yield Completion(f'@"{path}"' if " " in path else f"@{path}", -len(word), path)
        elif before == word and word.startswith("/"):
            yield from self._commands(word[1:].lower())
        elif before.startswith("/"):
            command = before[1:].removesuffix(word).rstrip(" ").lower()
            for value, about in self._arguments(command, word).items():
                if value.lower().startswith(word.lower()) and value.isprintable():
                    yield Completion(value, -len(word), display_meta=about and _(about))

    async def get_completions_async(
        self, document: Document, complete_event: CompleteEvent
    ) -> AsyncGenerator[Completion, None]:
        """Yield the same completions, but search for files in a thread so that typing never waits."""
        found = self.get_completions(document, complete_event)
        slow = _last_word(document).startswith("@")
        for completion in await run_in_executor_with_context(lambda: list(found)) if slow else found:
            yield completion

    def _arguments(self, command: str, word: str) -> Mapping[str, str]:
        if command == "config":
            from gearshift.display.config import SECTIONS

            return dict.fromkeys(SECTIONS, "")
        if command == "mcp":
            return dict.fromkeys(self._ui.mcp_servers, "")
        if command == "model" and (model := word.rpartition("@")[0]):
            return {f"{model}@{level}": about for level, about in EFFORT_WORDS.items() if level != "default"}
        return COMMANDS[command].words if command in COMMANDS else {}

    def _commands(self, start: str) -> Iterator[Completion]:
        for name, command in COMMANDS.items():
            if name.startswith(start):
                yield Completion(f"/{name}", -len(start) - 1, command.usage(name), _(command.about))
        for name, skill in self._ui.skills.items():
            if name.startswith(start) and not is_command(name) and name.isprintable():
                usage, about = one_line(skill.usage(name), 40), one_line(skill.about, 60)
                yield Completion(f"/{name}", -len(start) - 1, printable(usage), printable(about))


def _last_word(document: Document) -> str:
    return document.current_line_before_cursor.rpartition(" ")[2]
