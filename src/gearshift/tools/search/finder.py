"""Lists and greps files with `rg`, or with `git grep` where that is missing. Both respect `.gitignore`."""

import os
import re
from collections.abc import Callable
from fnmatch import translate
from pathlib import Path

from msgspec import Struct

from gearshift.errors import ToolError
from gearshift.tools.base import ToolContext
from gearshift.workspace.capture import MOST_KEPT
from gearshift.workspace.permissions.rules import escape
from gearshift.workspace.places import within
from gearshift.workspace.process import Process, find_program

_SECONDS = 30
_WIDTH = 300
_MOST_GLOBS = 64


class Match(Struct, frozen=True, order=True):
    """A line that matched, shortened around the match when it is long."""

    path: str
    line: int
    text: str


class Glob:
    """A filter on relative paths: `*` stays in one folder, `**` crosses them and `{a,b}` is either.

    It matches at any depth unless it starts with `/`, and `!` in front turns it round.
    """

    def __init__(self, glob: str) -> None:
        self._negated = glob.startswith("!")
        globs = _alternatives(glob.removeprefix("!").removeprefix("./") or "*")
        globs = [g + "**" if g.endswith("/") else g for g in globs]
        self._parts = [(g[1:] if g.startswith("/") else "**/" + g).split("/") for g in globs]
        self._tests = {part: re.compile(translate(part)).match for parts in self._parts for part in parts}
        names = [parts[-1] for parts in self._parts]
        simple = all(re.fullmatch(r"[\w.*?-]+", name) and "**" not in name and name != "*" for name in names)
        self.names = names if simple and not self._negated else []
        """Globs for the file's own name, of which one must match; empty when there is no such shortcut."""

    def matches(self, path: str) -> bool:
        """Whether a path passes."""
        names = path.split("/")
        return any(self._match(parts, names) for parts in self._parts) != self._negated

    def _match(self, parts: list[str], names: list[str]) -> bool:
        if not self._tests[parts[-1]](names[-1]):
            return False
        reached = {0}
        for part in parts:
            if part == "**":
                reached = set(range(min(reached), len(names) + 1))
            elif not (reached := {n + 1 for n in reached if n < len(names) and self._tests[part](names[n])}):
                return False
        return len(names) in reached


def _alternatives(glob: str) -> list[str]:
    done, waiting = [], [glob]
    while waiting:
        glob = waiting.pop()
        if found := re.search(r"\{([^{}]*,[^{}]*)\}", glob):
            waiting += [
                glob[: found.start()] + choice + glob[found.end() :] for choice in found[1].split(",")
            ]
        else:
            done.append(glob)
        if len(done) + len(waiting) > _MOST_GLOBS:
            raise ToolError("glob has too many alternatives.")
    return done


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
        self._glob = Glob(glob) if glob and not self._single else None
        root = context.worktree.settings.root
        # From the repository's root, both programs see all the ignore files above the target.
        self._base = root if within(str(target), str(root)) else target.parent if self._single else target
        self._relative = os.path.relpath(target, self._base)
        self._prefix = str(self._base).rstrip("/") + "/"
        self._anchored = glob.startswith("/")
        self._rg = find_program("rg", context.worktree.settings)
        self._complaint = ""

    async def files(self, most: int) -> list[Path]:
        """Up to `most` files, sorted."""
        if self._single:
            return [self._target]
        found: list[str] = []

        def take(record: bytes) -> bool:
            if path := self._accept(record.rpartition(b"\n")[2]):
                found.append(path)
            return len(found) < most

        if self._rg:
            await self._stream(self._ripgrep("--files"), b"\0", take)
        else:
            for flag in ("-l", "-L"):  # those with a line in them, then the empty ones
                if len(found) < most:
                    await self._stream(await self._git_grep(flag, "-e", ""), b"\0", take)
        return [Path(path) for path in sorted(found)]

    async def matches(self, pattern: str, most: int) -> list[Match]:
        """Up to `most` matching lines, sorted. A pattern that is no valid regex is taken as plain text."""
        found: list[Match] = []

        def take(record: bytes) -> bool:
            name, _, rest = record.partition(b"\0")
            fields = rest.split(b":" if self._rg else b"\0", 2)
            if len(fields) < 3 or not (fields[0] + fields[1]).isdigit():
                if len(self._complaint) < 1000:
                    self._complaint += record[:_WIDTH].decode(errors="replace")
            elif path := self._accept(name):
                found.append(Match(path, int(fields[0]), self._excerpt(fields[2], int(fields[1]))))
            return len(found) < most

        for syntax in ("--auto-hybrid-regex", "-F") if self._rg else ("-P", "-E", "-F"):
            if syntax == "-E" and "Perl" not in self._complaint:  # only for a git built without PCRE
                continue
            self._complaint = ""
            binary = ["-a"] if self._single else [] if self._rg else ["-I"]  # a named file is always searched
            options = (*binary, syntax, "-n", "-H", "--column", "-e", pattern)
            argv = self._ripgrep("--no-heading", *options) if self._rg else await self._git_grep(*options)
            code = await self._stream(argv, b"\n", take)
            # Both programs also fail when one file could not be opened.
            if found or code in (0, 1, None) or "(os error" in self._complaint:
                if syntax == "-F":
                    self.notes.append("not a valid regex, so taken as plain text")
                return sorted(found)
        raise ToolError(f"The search failed: {self._complaint}")

    def _ripgrep(self, *options: str) -> list[str]:
        # A file type narrows the search. A --glob would also override .gitignore.
        types = [f"--type-add=wanted:{name}" for name in self._glob.names] if self._glob else []
        if types:
            types.append("--type=wanted")
        ignore = "--no-ignore" if self._ignored else "--no-require-git"
        common = ("--no-config", "--null", "--hidden", ignore, "--glob=!.git", "--crlf")
        return [str(self._rg), *common, *types, *options, "--", self._relative]

    async def _git_grep(self, *options: str) -> list[str]:
        git = find_program("git", self._worktree.settings)
        if git is None:
            raise ToolError("search needs rg or git, and neither is installed. Use shell.")
        start = [git, "-c", "core.fsmonitor=false", "-c", "grep.fullName=false"]
        check = [*start, "check-ignore", "-q", "--", "./" + self._relative]
        named = self._single or (self._relative != "." and await self._stream(check, b"\n", bool) == 0)
        folder = "" if self._relative == "." else escape(self._relative) + "/"
        names = self._glob.names if self._glob else []
        paths = [f":(glob){folder}**/{name}" for name in names] or [f":(literal){self._relative}"]
        ignore = [] if named or self._ignored else ["--exclude-standard"]
        return [*start, "grep", "--no-index", *ignore, "--no-color", "-z", *options, "--", *paths]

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
