"""A tool call as an editor shows it: its title, its kind, the files that it touches and its result."""

import os
import secrets
from pathlib import Path

from acp import schema

from gearshift.acp.diffs import hunks
from gearshift.acp.markdown import fenced, text_block
from gearshift.events import ToolFinished, ToolStarted, encodable
from gearshift.settings.schema import Settings
from gearshift.text import one_line, printable, well_formed
from gearshift.tools.apply_patch.parser import named_paths
from gearshift.tools.outputs import output_number
from gearshift.tools.read.tool import is_url
from gearshift.workspace.permissions.rules import absolute
from gearshift.workspace.places import shown

Content = (
    schema.ContentToolCallContent
    | schema.FileEditToolCallContent
    | schema.TerminalToolCallContent
    | schema.ToolCallContentSession
)

_KINDS: dict[str, schema.ToolKind] = {
    "read": "read",
    "search": "search",
    "write": "edit",
    "edit": "edit",
    "apply_patch": "edit",
    "shell": "execute",
    "check": "execute",
    "model": "think",
    "skill": "think",
}
# Editors open a view for each hunk, so a larger diff is sent as one block of text.
_MOST_HUNKS = 100
_LONGEST_DIFF = 1_000_000


def new_call_id() -> str:
    """An id for the editor. A provider's own is unique only within one reply."""
    return f"call-{secrets.token_hex(6)}"


def code_content(text: str, language: str = "") -> Content:
    """Text to show in a call, as a code block."""
    return schema.ContentToolCallContent(content=text_block(fenced(text, language)))


class ShownCall:
    """One tool call, from its start to its result. `paths` are the files that its arguments name."""

    def __init__(self, started: ToolStarted, settings: Settings) -> None:
        self.id = new_call_id()
        self._started, self._settings = started, settings
        self.kind: schema.ToolKind = _KINDS.get(started.name, "other")
        if self.kind == "read" and is_url(str(started.args.get("path"))):
            self.kind = "fetch"
        self.paths = self._named_paths()

    @property
    def title(self) -> str:
        """The tool and its subject. A worker's call also names the worker's model."""
        started = self._started
        title = f"{one_line(started.name, 64)} {started.summary}".strip()
        return printable(well_formed(f"{title} ({started.by})" if started.by else title))

    def start(self) -> schema.ToolCallStart:
        """The update that announces the call."""
        offset = self._started.args.get("offset")
        line = offset if type(offset) is int and 0 < offset < 2**32 else None
        return schema.ToolCallStart(
            tool_call_id=self.id,
            title=self.title,
            kind=self.kind,
            status="in_progress",
            locations=[_location(path, line) for path in self.paths],
            raw_input=encodable(self._started.args),
        )

    def finish(self, result: ToolFinished) -> schema.ToolCallProgress:
        """The update that ends the call, with its diff or else its output."""
        content, locations = diff_content(result.diff, self._settings.folder, self.paths)
        if not content and result.text.strip():
            content = [code_content(result.text)]
        return schema.ToolCallProgress(
            tool_call_id=self.id,
            title=self.title,  # a question may have replaced it
            status="failed" if result.is_error else "completed",
            content=content,
            locations=locations or None,
        )

    def _named_paths(self) -> list[Path]:
        args = self._started.args
        if self._started.name == "apply_patch":
            names = named_paths(well_formed(str(args.get("input"))))
        elif self.kind in ("read", "edit", "search") and isinstance(args.get("path"), str):
            names = [well_formed(args["path"])]
        else:
            names = []
        files = (name for name in names if name and "\0" not in name and output_number(name) is None)
        return [
            Path(os.path.realpath(absolute(name, self._settings.folder, self._settings))) for name in files
        ]


def diff_content(
    diff: str, folder: Path, paths: list[Path]
) -> tuple[list[Content], list[schema.ToolCallLocation]]:
    """A diff's hunks, and where each begins.

    A diff's header drops the leading slash of a file outside the folder, so it is looked up in `paths`.
    """
    found = hunks(well_formed(diff)) if len(diff) <= _LONGEST_DIFF else []
    if not found or len(found) > _MOST_HUNKS:
        return [code_content(diff, "diff")] if diff else [], []
    by_name = {shown(path, folder).lstrip("/"): path for path in paths}
    content: list[Content] = []
    locations: list[schema.ToolCallLocation] = []
    for hunk in found:
        location = _location(by_name.get(hunk.name, folder / hunk.name), hunk.line)
        content.append(
            schema.FileEditToolCallContent(path=location.path, old_text=hunk.old, new_text=hunk.new)
        )
        locations.append(location)
    return content, locations


def _location(path: Path, line: int | None) -> schema.ToolCallLocation:
    return schema.ToolCallLocation(path=well_formed(str(path)), line=line)
