"""The globs that narrow a search, or name a delegate's inputs."""

import re

from wcmatch import glob as wcglob

from gearshift.errors import ToolError

_FLAGS = wcglob.GLOBSTAR | wcglob.DOTGLOB | wcglob.BRACE
_MOST_ALTERNATIVES = 64
_MOST_STARS = 6  # each further one in a name multiplies the time that a mismatch can take


class Glob:
    """A filter on relative paths: `*` stays in one folder, `**` crosses them and `{a,b}` is either.

    It matches at any depth unless it starts with `/`, and `!` in front turns it round. `name` is a glob that
    the file's own name must match, where there is such a shortcut.
    """

    def __init__(self, glob: str) -> None:
        self._negated = glob.startswith("!")
        glob = glob.removeprefix("!").removeprefix("./") or "*"
        if glob.endswith("/"):
            glob += "**"
        name = glob.rpartition("/")[2]
        is_simple = re.fullmatch(r"[\w.*?-]*(\{[\w.-]+(,[\w.-]+)+\})?", name) and name.strip("*")
        self.name = name if is_simple and "**" not in name and not self._negated else None
        if max(len(re.findall(r"\*+", part)) for part in re.split("[/,]", glob)) > _MOST_STARS:
            raise ToolError("glob has too many wildcards.")
        pattern = glob[1:] if glob.startswith("/") else f"**/{glob}"
        # Brackets may be a class of characters, or part of a name, as in `app/[id]/page.tsx`.
        patterns = list({pattern, re.sub(r"(?<!\\)\[", r"\\[", pattern)})
        try:
            self._matcher = wcglob.compile(patterns, flags=_FLAGS, limit=_MOST_ALTERNATIVES)
        except Exception as error:  # the library does not export the class of its error
            raise ToolError(f"glob cannot be used: {error}") from None

    def matches(self, path: str) -> bool:
        """Whether a path passes."""
        return self._matcher.match(path) != self._negated
