"""Gives an agent the instructions for a part of the project once it works there."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from gearshift.agent.context.history import History
from gearshift.agent.hooks.base import Hook
from gearshift.agent.hooks.call_paths import named_by
from gearshift.agent.instructions.loading import InstructionFile, Instructions
from gearshift.events import Emit, Notice
from gearshift.i18n import _
from gearshift.messages import ToolCall, ToolResult, User
from gearshift.text import well_formed
from gearshift.workspace.worktree import Worktree


class NestedInstructions(Hook):
    """Appends each file once, so the prefix stays put.

    It is appended as a skill is, which no pruning removes. If a summary has replaced it, it comes again.
    """

    def __init__(self, instructions: Instructions, worktree: Worktree, history: History, emit: Emit) -> None:
        self._instructions, self._worktree, self._history, self._emit = instructions, worktree, history, emit
        self._in_folder: dict[Path, list[InstructionFile]] = {}

    async def after_turn(self, calls: Sequence[ToolCall], results: Sequence[ToolResult]) -> None:
        folder = self._worktree.folder
        names = (name for call in calls for name in named_by(call, folder) if name and "\0" not in name)
        self.tell_about(map(self._worktree.path, dict.fromkeys(names)))

    def tell_about(self, paths: Iterable[Path]) -> None:
        """Append the instructions that apply to these paths, unless the conversation has them."""
        files: dict[str, InstructionFile] = {}
        for path in {Path(os.path.normpath(path)) if ".." in path.parts else path: None for path in paths}:
            for folder in self._instructions.folders_of(path):
                if folder not in self._in_folder:
                    self._in_folder[folder] = self._instructions.in_folder(folder, self._warn)
                files |= {file.name: file for file in self._in_folder[folder]}
            files |= {file.name: file for file in self._instructions.rules_for(path, self._warn)}
        if not files:
            return
        known = {m.text for m in self._history.messages if isinstance(m, User) and m.kind == "skill"}
        for file in files.values():
            text = self._worktree.masker.text(well_formed(f"[{_heading(file)}]\n{file.text}"))
            if text not in known:
                self._history.append(User(text, "skill"))
                self._emit(Notice(_("Loaded the instructions in {name}.").format(name=file.name)))

    def _warn(self, text: str) -> None:
        self._emit(Notice(text, "warning"))


def _heading(file: InstructionFile) -> str:
    if file.imported_by:
        return f"Instructions from {file.name}, which {file.imported_by} imports"
    return f"Instructions from {file.name}, for {', '.join(file.globs) or 'work in its folder'}"
