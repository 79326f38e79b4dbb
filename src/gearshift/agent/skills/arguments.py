"""Fills a skill's arguments into its body, in the forms that Claude Code, Codex, pi and opencode use."""

import re
import shlex

from msgspec import Struct

from gearshift.agent.instructions.markdown import prose, split_fences
from gearshift.agent.skills.skill import Skill

_POSITION = r"\$(?P<position>\d)(?![\dA-Za-z]|[.,]\d)"  # but not a price such as $1.50, $20 or $1M
_PLACEHOLDER = (
    rf"\$ARGUMENTS\[(?P<index>\d{{1,3}})\]|{_POSITION}|(?P<all>\$@)|(?P<folder>\{{baseDir\}})"
    r"|\$(?P<brace>\{)?(?P<name>[A-Z][A-Z0-9_]*)(?(brace)\})"
)
_INLINE_COMMAND = r"(?<![^\s(])!`([^`\n]+)`"
_COMMAND_BLOCK = r"(?s)\s*```![ \t]*\n(.+)\n\s*```\s*"


class Part(Struct, frozen=True):
    """A piece of a skill's body: text, or a command whose output belongs in its place."""

    text: str
    is_command: bool = False


def filled(skill: Skill) -> list[Part]:
    """The body with its placeholders replaced. What an argument holds is never read as one, or run."""
    parts: list[Part] = []
    fill = _Filler(skill)
    for piece, is_code in split_fences(skill.body):
        if is_code and (block := re.fullmatch(_COMMAND_BLOCK, piece)):
            parts.append(Part(fill(block[1], is_code=False, is_command=True), is_command=True))
            continue
        for n, text in enumerate([piece] if is_code else re.split(_INLINE_COMMAND, piece)):
            is_command = n % 2 == 1
            parts.append(Part(fill(text, is_code=is_code, is_command=is_command), is_command))
    return parts


class _Filler:
    def __init__(self, skill: Skill) -> None:
        self._skill = skill
        self._words = _words(skill.arguments)
        self._named = dict(word.split("=", 1) for word in self._words if "=" in word)
        self._named["CLAUDE_SKILL_DIR"] = str(skill.path.parent)
        self._positions = _positions(skill, self._words)

    def __call__(self, text: str, *, is_code: bool, is_command: bool) -> str:
        def value(match: re.Match[str]) -> str:
            mark = _open_quote(text[: match.start()]) if is_command else ""

            def quote(word: str) -> str:
                return _for_shell(word, mark) if is_command else word

            if match["name"] == "ARGUMENTS" or (match["all"] and self._skill.is_command and not is_code):
                return shlex.join(self._words) if is_command and not mark else quote(self._skill.arguments)
            if match["index"]:
                return "".join(map(quote, self._words[int(match["index"]) :][:1]))
            if match["folder"]:
                return quote(str(self._skill.path.parent))
            found = self._positions.get(match["position"]) or self._named.get(match["name"])
            return match[0] if found is None else quote(found)

        return re.sub(_PLACEHOLDER, value, text)


def _open_quote(command: str) -> str:
    """The quotation mark that is open at the end of this start of a command, if there is one."""
    opened = [""]  # for the command itself, and for each `$(` within it
    for token in re.findall(r"""\\.|\$\(|[)"']""", command):
        if opened[-1] == "'":  # where nothing else is special, not even a backslash
            opened[-1] = "" if token.endswith("'") else "'"
        elif opened[-1] in ("", token) and token in ("'", '"'):
            opened[-1] = "" if opened[-1] else token
        elif token == "$(":
            opened.append("")
        elif token == ")" and not opened[-1] and len(opened) > 1:
            opened.pop()
    return opened[-1]


def _for_shell(word: str, mark: str) -> str:
    """A word as the shell must be given it between these quotation marks, or outside any."""
    if mark == '"':
        return re.sub(r'[\\"$`]', r"\\\g<0>", word)
    return word.replace("'", "'\\''") if mark else shlex.quote(word)


def _positions(skill: Skill, words: list[str]) -> dict[str, str]:
    """The argument for each `$N` that is a placeholder, and not part of a sample script or a price.

    Claude Code counts from `$0` and the other agents from `$1`, so the lowest one in use is the first.
    """
    if skill.is_command or skill.argument_hint:
        unfenced = "".join(piece for piece, is_code in split_fences(skill.body) if not is_code)
        used = set(re.findall(_POSITION, unfenced))
        if "$ARGUMENTS" not in skill.body:  # so a code block may be the only place for them
            used |= set(re.findall(_POSITION, skill.body)) - {"0"}
    else:
        used = set(re.findall(_POSITION, prose(skill.body)))
    positions: dict[str, str] = {}
    for number, word in enumerate(words, 0 if "0" in used else 1):
        if str(number) not in used:
            break
        positions[str(number)] = word
    return positions


def _words(arguments: str) -> list[str]:
    """The arguments as a shell splits them, except that an apostrophe within a word is only that."""
    found = re.findall(r"""(\w+=)?(?:"([^"]*)"|'([^']*)')(?!\S)|(\S+)""", arguments)
    return ["".join(groups) for groups in found]
