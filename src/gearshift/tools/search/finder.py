"""Lists and greps files with `rg`, or with git and `grep.py` where it is missing. Both obey `.gitignore`."""

import os
import re
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

from gearshift.errors import ToolError
from gearshift.tools.base import ToolContext
from gearshift.tools.search.globs import Glob
from gearshift.workspace.capture import MOST_KEPT
from gearshift.workspace.permissions.rules import escape, native
from gearshift.workspace.places import within
from gearshift.workspace.process import Process, find_program

_SECONDS = 30
_WIDTH = 300
_GREP = Path(__file__).with_name("grep.py")
# A match is `line:column:text` after its path, and a line of context is `line-text`.
_RECORD = re.compile(rb"(?P<path>[^\0]*)\0(?P<line>\d+)(?::(?P<column>\d+):|-)")


class FoundLine(Struct, frozen=True, order=True):
    """A line that matched, or a line of context. A long one is shortened around its match."""

    path: str
    number: int
    text: str
    is_match: bool


class Finder:
    """One search of a resolved file or folder that may be read. `notes` says what limited it.

    With `ignored`, it also covers the files that git ignores.
    """

    def __init__(self, context: ToolContext, target: Path, glob: str, *, ignored: bool = False) -> None:
        self.notes: list[str] = []
        self._worktree, self._permissions = context.worktree, context.permissions
        self._target = target
        self._ignored = ignored
        self._single = not target.is_dir()
        glob = native(glob)
        if glob.startswith(f"{target}/"):  # an absolute path, which is the same as a glob anchored here
            glob = glob.removeprefix(str(target))
        self._glob = Glob(glob) if glob and not self._single else None
        root = context.worktree.settings.root
        # From the repository's root, both programs see all the ignore files above the target.
        self._base = root if within(str(target), str(root)) else target.parent if self._single else target
        self._relative = os.path.relpath(target, self._base)
        self._prefix = str(self._base).rstrip("/") + "/"
        self._anchored = glob.startswith("/")
        self._rg = find_program("rg", context.worktree.settings)

    async def files(self, most: int) -> list[Path]:
        """Up to `most` files, sorted."""
        return [Path(path) for path in sorted(await self._listed(most))]

    async def lines(self, pattern: str, most: int, context: int = 0) -> list[FoundLine]:
        """Up to `most` matching lines with `context` lines on each side, sorted."""
        pattern = native(pattern)
        if self._rg:
            options = ("--no-heading", "-n", "-H", "--column", f"--context={context}", "-e", pattern)
            binary = ["-a"] if self._single else []  # a file that is named is always searched
            commands = [self._ripgrep(*binary, syntax, *options) for syntax in ("--auto-hybrid-regex", "-F")]
            return await self._grep(*commands, most=most)
        paths = await self._listed(sys.maxsize, with_empty=False)
        with tempfile.NamedTemporaryFile() as names:
            names.write(b"\0".join(os.fsencode(path.removeprefix(self._prefix)) for path in sorted(paths)))
            names.flush()
            python = [sys.executable, "-I", "-S", "-Xutf8", "-Wignore"]
            command = [*python, str(_GREP), names.name, pattern, str(context), *["--binary"] * self._single]
            return await self._grep(command, [*command, "--fixed"], most=most)

    async def _grep(self, as_regex: list[str], as_text: list[str], *, most: int) -> list[FoundLine]:
        """Run the first command, or the second if the pattern is no valid regex."""
        found: list[FoundLine] = []
        matches, complaint = 0, ""

        def take(record: bytes) -> bool:
            nonlocal matches, complaint
            if not (fields := _RECORD.match(record)):
                if record != b"--" and len(complaint) < 1000:
                    complaint += record[:_WIDTH].decode(errors="replace")
            elif path := self._accept(fields["path"]):
                column = int(fields["column"] or 0)
                text = self._excerpt(record[fields.end() :], column)
                found.append(FoundLine(path, int(fields["line"]), text, fields[0].endswith(b":")))
                matches += found[-1].is_match
            return matches < most

        for command in (as_regex, as_text):
            code = await self._stream(command, b"\n", take)
            # rg also fails when one file could not be opened.
            if found or code in (0, None) or (code == 1 and not complaint) or "(os error" in complaint:
                if command is as_text:
                    self.notes.append("not a valid regex, so taken as plain text")
                return sorted(found)
            if "No files were searched" in complaint:
                return []
            complaint = "" if command is as_regex else complaint
        raise ToolError(f"The search failed: {complaint}")

    async def _listed(self, most: int, *, with_empty: bool = True) -> list[str]:
        if self._single:
            return [str(self._target)]
        found: list[str] = []

        def take(record: bytes) -> bool:
            if path := self._accept(record.rpartition(b"\n")[2]):
                found.append(path)
            return len(found) < most

        if self._rg:
            await self._stream(self._ripgrep("--files"), b"\0", take)
        else:
            for flag in ("-l", "-L") if with_empty else ("-l",):  # those with a line, then those without
                if len(found) < most:
                    await self._stream(await self._git_grep(flag, "-e", ""), b"\0", take)
        return found

    def _ripgrep(self, *options: str) -> list[str]:
        # A file type narrows the search. A --glob would also override .gitignore.
        name = self._glob and self._glob.name
        types = [f"--type-add=wanted:{name}", "--type=wanted"] if name else []
        ignore = "--no-ignore" if self._ignored else "--no-require-git"
        common = ("--no-config", "--null", "--hidden", ignore, "--glob=!.git", "--crlf")
        return [str(self._rg), *common, *types, *options, "--", self._relative]

    async def _git_grep(self, *options: str) -> list[str]:
        git = find_program("git", self._worktree.settings)
        if git is None:
            raise ToolError("search needs rg or git, and neither is installed. Use shell.")
        start = [git, "-c", "core.fsmonitor=false", "-c", "grep.fullName=false"]
        check = [*start, "check-ignore", "-q", "--", "./" + self._relative]
        is_ignored = self._relative != "." and await self._stream(check, b"\n", bool) == 0
        folder = "" if self._relative == "." else escape(self._relative) + "/"
        name = self._glob and self._glob.name
        path = f":(glob){folder}**/{name}" if name and "{" not in name else f":(literal){self._relative}"
        ignore = [] if is_ignored or self._ignored else ["--exclude-standard"]
        return [*start, "grep", "--no-index", *ignore, "--no-color", "-z", *options, "--", path]

    def _accept(self, name: bytes) -> str | None:
        """The absolute path of a file that was found, if it passes the glob and may be read."""
        if self._single:
            return str(self._target)
        relative = os.fsdecode(name).removeprefix("./")
        inner = relative.removeprefix(self._relative + "/") if self._anchored else relative
        if self._glob and not self._glob.matches(inner):
            return None
        path = self._prefix + relative
        return None if self._permissions.hides(path) else path

    def _excerpt(self, line: bytes, column: int) -> str:
        masked = self._worktree.masker.data(line.rstrip(b"\r"))
        if len(masked) <= _WIDTH:
            return masked.decode(errors="replace")
        start = max(0, len(self._worktree.masker.data(line[:column])) - _WIDTH // 3)
        text = masked[start : start + _WIDTH].decode(errors="ignore")
        before, after = "…" if start > 0 else "", "…" if start + _WIDTH < len(masked) else ""
        return before + text + after

    async def _stream(self, argv: list[str], separator: bytes, take: Callable[[bytes], bool]) -> int | None:
        """Pass each record that a program prints to `take`, until that returns False or time runs out."""
        pending, full = bytearray(), False

        def sink(chunk: bytes) -> None:
            nonlocal full
            *records, rest = chunk.split(separator)
            if records:
                records[0] = bytes(pending) + records[0]
                pending.clear()
            if len(pending) <= MOST_KEPT:
                pending.extend(rest)
            if not full and not all(map(take, records)):
                full = True
                process.interrupt()

        process = Process(argv, self._base, self._worktree.commands.env, sink)
        code = await process.wait(_SECONDS)
        if full or code is None:
            self.notes.append(
                f"stopped {'here' if full else f'after {_SECONDS} s'}; narrow it to see the rest"
            )
        return None if full else code
