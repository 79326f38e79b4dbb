"""Permission rules such as `shell(pytest *)`: how they are read, written and matched."""

import os
import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase, translate
from pathlib import Path

from gearshift.errors import SettingsError
from gearshift.i18n import _
from gearshift.settings.schema import Settings

_KINDS = {kind: kind for kind in ("shell", "read", "write", "web", "model", "mcp")} | {"edit": "write"}
_ESCAPES = {ord(c): f"[{c}]" for c in "*?["}


def escape(text: str) -> str:
    """The glob that matches this text and nothing else."""
    return text.translate(_ESCAPES)


def literal_start(glob: str) -> str:
    """A glob up to its first wildcard."""
    return glob[: min((glob.index(c) for c in "*?[" if c in glob), default=len(glob))]


def absolute(name: str, folder: Path, settings: Settings) -> Path:
    """A path as it was typed in `folder`, with `~` expanded and links left as they are."""
    if (name == "~" or name.startswith("~/")) and (home := settings.env.get("HOME")):
        return Path(home + native(name[1:]))
    return folder / native(name)


def native(name: str) -> str:
    """A name as Python's file functions need it, which differs only where the locale is not UTF-8."""
    return name if name.isascii() else os.fsdecode(name.encode(errors="surrogateescape"))


def check_rules(settings: Settings) -> None:
    """Raise `SettingsError` if any rule in the settings cannot be read."""
    RuleSet((*settings.permissions.allow, *settings.permissions.deny), settings, deny=False)


class RuleSet:
    """The allow rules or the deny rules. Deny rules are read more widely, so that a doubt never allows."""

    def __init__(self, rules: Iterable[str], settings: Settings, *, deny: bool) -> None:
        self._settings = settings
        self._deny = deny
        self._paths: dict[str, re.Pattern[str]] = {}
        self.globs: dict[str, list[str]] = {kind: [] for kind in _KINDS.values()}
        self._rooted: set[str] = set()
        for rule in rules:
            self.add(rule)

    def add(self, rule: str, *, rooted: bool = False) -> None:
        """Add one rule, or raise `SettingsError`. The path in a `rooted` one starts only from the root."""
        name, _bracket, rest = rule.strip().partition("(")
        kind = _KINDS.get(name.strip().lower())
        if kind is None or not rest.endswith(")") or not rest[:-1].strip() or "\0" in rest:
            message = _(
                "{rule!r} is not a permission rule. Write shell(GLOB), read(GLOB), write(GLOB), web(GLOB), "
                "model(GLOB) or mcp(GLOB), as in 'shell(pytest *)'."
            )
            raise SettingsError(message.format(rule=rule))
        if rooted and rest[:-1] not in self.globs[kind]:
            self._rooted.add(f"{kind}({rest}")
        self.globs[kind].append(rest[:-1])
        self._paths.pop(kind, None)

    def has_rule(self, rule: str) -> bool:
        """Whether this very rule is among them."""
        kind, _bracket, rest = rule.partition("(")
        return rest[:-1] in self.globs[kind]

    def has_name(self, kind: str, name: str) -> bool:
        """Whether a rule names this model, host or MCP tool, in any letter case."""
        return any(fnmatchcase(name.lower(), glob.lower()) for glob in self.globs[kind])

    def has_command(self, text: str) -> bool:
        """Whether a rule names this one command. `pytest *` also names a bare `pytest`."""
        return any(
            fnmatchcase(text, g) or fnmatchcase(text, g.removesuffix(" *")) for g in self.globs["shell"]
        )

    def has_path(self, kind: str, path: str) -> bool:
        """Whether a rule names this absolute path. `docs/*` also names the folder `docs`."""
        if not self.globs[kind]:
            return False
        if kind not in self._paths:
            globs = {variant for glob in self.globs[kind] for variant in self._path_globs(kind, glob)}
            self._paths[kind] = re.compile(
                "|".join(translate(self._comparable(glob)) for glob in globs),
                re.IGNORECASE if self._deny else 0,
            )
        paths, root = [path], str(self._settings.root)
        if (original := self._settings.original) and f"{path}/".startswith(f"{root}/"):
            paths.append(f"{original.root}{path.removeprefix(root)}")  # a rule may name the checkout itself
        return any(self._paths[kind].match(self._comparable(p) + end) for p in paths for end in ("", "/"))

    def starts(self, kind: str) -> set[str]:
        """The paths at or below which the rules of this kind match, other than those for any folder."""
        globs = (variant for glob in self.globs[kind] for variant in self._path_globs(kind, glob))
        starts = {
            glob if (start := literal_start(glob)) == glob else start.rpartition("/")[0] for glob in globs
        }
        if original := self._settings.original:
            root, inside = (
                self._settings.root,
                (Path(s) for s in starts if Path(s).is_relative_to(original.root)),
            )
            starts = starts | {str(root / path.relative_to(original.root)) for path in inside}
        return starts - {""}

    def _comparable(self, path: str) -> str:
        """A path as a deny rule sees it. In an ASCII locale, Python escapes each byte of an accent."""
        if path.isascii() or not self._deny:
            return path
        import unicodedata

        text = path.encode(errors="surrogateescape").decode(errors="surrogateescape")
        return unicodedata.normalize("NFC", text)

    def _path_globs(self, kind: str, glob: str) -> Iterator[str]:
        root = self._settings.root
        bases = (root,) if f"{kind}({glob})" in self._rooted else (root, self._settings.folder)
        if glob.endswith("/"):
            glob += "*"
        if glob in ("*", "**"):
            yield "*"
        start = literal_start(glob)
        fixed = start if start == glob else start[: start.rfind("/") + 1]
        rest = glob[len(fixed) :]
        globs = []
        for base in bases:
            path = absolute(fixed, base, self._settings)
            places = {os.path.normpath(path)}
            # A link in the project must not widen an allow rule.
            if self._deny or glob.startswith(("/", "~/")):
                places.add(os.path.realpath(path))
            globs += [escape(p).rstrip("/") + "/" + rest if rest else escape(p) for p in places]
        if self._deny and ("/" not in glob or not start):  # as in .gitignore, a bare name is at any depth
            globs.append("*/" + glob)
        for found in globs:
            for variant in (found, found.replace("/**/", "/")):
                yield variant
                if self._deny:
                    yield variant + "/*"
