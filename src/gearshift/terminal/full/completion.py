"""Completes slash commands, their arguments and `@` paths."""

from collections.abc import AsyncGenerator, Callable, Iterator, Mapping

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.eventloop import run_in_executor_with_context

from gearshift.i18n import _
from gearshift.settings.schema import TIERS
from gearshift.terminal.full.files import FileIndex
from gearshift.terminal.menu import COMMANDS
from gearshift.text import one_line, printable


class PromptCompleter(Completer):
    """Completes the word before the cursor."""

    def __init__(self, files: FileIndex, skills: Callable[[], Mapping[str, str]]) -> None:
        self._files = files
        self._skills = skills

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        """Yield the completions, best first."""
        before, word = document.text_before_cursor, _last_word(document)
        if word.startswith("@"):
            for path in self._files.search(word[1:]):
                if path.isprintable():
                    yield Completion(f'@"{path}"' if " " in path else f"@{path}", -len(word), path)
        elif before == word and word.startswith("/"):
            yield from self._commands(word[1:].lower())
        else:
            values = _arguments(before.removesuffix(word).rstrip(" "))
            yield from (Completion(value, -len(word)) for value in values if value.startswith(word))

    async def get_completions_async(
        self, document: Document, complete_event: CompleteEvent
    ) -> AsyncGenerator[Completion, None]:
        """Yield the same completions, but search for files in a thread so that typing never waits."""
        found = self.get_completions(document, complete_event)
        slow = _last_word(document).startswith("@")
        for completion in await run_in_executor_with_context(lambda: list(found)) if slow else found:
            yield completion

    def _commands(self, start: str) -> Iterator[Completion]:
        for name, command in COMMANDS.items():
            if name.startswith(start):
                yield Completion(f"/{name}", -len(start) - 1, command.usage(name), _(command.about))
        for name, about in self._skills().items():
            if name.startswith(start) and name not in COMMANDS and name.isprintable():
                yield Completion(f"/{name}", -len(start) - 1, display_meta=printable(one_line(about, 60)))


def _last_word(document: Document) -> str:
    return document.current_line_before_cursor.rpartition(" ")[2]


def _arguments(command: str) -> tuple[str, ...]:
    if command == "/config":
        from gearshift.display.config import SECTIONS

        return SECTIONS
    return TIERS if command == "/model" else ()
