"""Turns a command line into its simple commands, with tree-sitter.

The grammar and bash disagree in corners, such as escaped blanks and joined lines. So quotes are removed
here, by bash's rules, and any text that the tree does not account for makes the line `unclear`.
"""

from functools import cache
from itertools import pairwise

import tree_sitter_bash
from msgspec import Struct
from tree_sitter import Language, Node, Parser

from gearshift.workspace.permissions.rules import escape

_GROUPS = {"program", "list", "pipeline", "subshell", "compound_statement", "negated_command"}
_ONE_LINE = {"command", "file_redirect", "redirected_statement"}
_WORDS = {"word", "number", "string", "raw_string", "concatenation", "ansi_c_string"}
_PLAIN = _GROUPS | _ONE_LINE | _WORDS | {"command_name", "comment", "string_content", "file_descriptor"}
_PLAIN |= {"variable_assignment", "variable_name"}
_OTHER_SEQUENCES = {"command_substitution", "process_substitution", "do_group"}
_CHAINS = {"list", "pipeline", "negated_command", "redirected_statement"}


class Word(Struct, frozen=True):
    """A word with its quotes removed.

    When it is not `known`, `text` is the part before its first expansion. `glob` is set when it has
    wildcards, and `home` when it starts in the home folder.
    """

    text: str
    known: bool = True
    glob: str | None = None
    home: bool = False


class Command(Struct, frozen=True):
    """A simple command. It `assigns` variables in front of it, and is `piped` when it reads a pipe."""

    words: tuple[Word, ...]
    source: str
    assigns: bool = False
    piped: bool = False


class CommandLine:
    """A parsed command line.

    It is `plain` when it has only commands, chains, pipes and redirections, and no expansions. `others`
    holds the words that belong to no command, as in loops and assignments.
    """

    def __init__(self, source: str) -> None:
        self.commands: list[Command] = []
        self.reads: list[Word] = []
        self.writes: list[Word] = []
        self.others: list[Word] = []
        self._source = source.encode(errors="replace")
        self._trailing: dict[int, list[Node]] = {}
        self._piped: list[range] = []  # what follows the first `|`, for each pipeline around the current node
        root = _parser().parse(self._source).root_node
        outside = self._source[: root.start_byte] + self._source[root.end_byte :]
        self.unclear = root.has_error or bool(outside.strip(b" \t\n")) or any(c in source for c in "\r\v\f\0")
        self.plain = True
        waiting = [(root, False)]
        while waiting:
            node, in_word = waiting.pop()
            if in_word and node.text == b"$?":
                continue
            self._visit(node, in_word)
            in_word = node.type in _WORDS or node.type in _ONE_LINE or node.type == "command_name"
            waiting += [(child, in_word) for child in reversed(node.named_children)]
        self.plain &= not self.unclear

    def _visit(self, node: Node, in_word: bool) -> None:
        kind = node.type
        self.plain &= kind in _PLAIN and not (
            kind == "compound_statement" and self._text(node).startswith("((")
        )
        if kind in _GROUPS or kind in _ONE_LINE or kind in _OTHER_SEQUENCES:
            self._check_gaps(node)
        elif kind == "simple_expansion":  # the grammar lets a lone `$` take a name from the next line
            self.unclear |= len(self._text(node).split()) > 1
        if kind == "command":
            self._command(node)
        elif kind == "pipeline":
            self._piped.append(range(node.children[0].end_byte, node.end_byte))
        elif kind == "redirected_statement":
            self._redirected(node)
        elif kind == "file_redirect":
            self._redirect(node)
        elif kind == "herestring_redirect":
            self.others += map(self._word, node.named_children)
        elif kind == "heredoc_redirect":
            self._heredoc(node)
        elif kind == "variable_assignment":
            self.plain &= in_word  # on its own, it could change what the next command means
        elif kind in _WORDS and not in_word:
            self.others.append(self._word(node))
        if kind in ("word", "regex"):  # the grammar misses substitutions that are nested in these
            text = self._text(node)
            self.unclear |= "`" in text or "$(" in text

    def _command(self, node: Node) -> None:
        name = node.child_by_field_name("name")
        trailing = self._trailing.pop(node.id, [])
        if name:
            words = tuple(map(self._word, [name, *node.children_by_field_name("argument"), *trailing]))
            self.plain &= all(word.known for word in words)
            source = " ".join(map(self._text, [node, *trailing]))
            while self._piped and self._piped[-1].stop <= node.start_byte:
                self._piped.pop()
            piped = any(node.start_byte in span for span in self._piped)
            self.commands.append(Command(words, source, name.start_byte > node.start_byte, piped))

    def _redirected(self, node: Node) -> None:
        """Give the last command the arguments after a redirection, which the grammar takes for targets."""
        trailing, redirects = [], node.children_by_field_name("redirect")
        for redirect in redirects:
            redirects += redirect.children_by_field_name("redirect")
            closes = any(child.type in ("<&-", ">&-") for child in redirect.children)
            trailing += redirect.children_by_field_name("destination")[0 if closes else 1 :]
            trailing += redirect.children_by_field_name("argument")
        last: Node | None = node
        while trailing and last and last.type in _CHAINS:
            redirected = last.type == "redirected_statement"
            last = last.child_by_field_name("body") if redirected else last.named_children[-1]
        if trailing and last and last.type == "command":
            self._trailing[last.id] = trailing + self._trailing.get(last.id, [])
        elif trailing:
            self.unclear = True

    def _redirect(self, node: Node) -> None:
        operator = next((child.type for child in node.children if not child.is_named), "")
        target = node.child_by_field_name("destination")
        if target is None or operator.endswith("-"):
            return
        word = self._word(target)
        self.plain &= word.known
        if not (
            word.known and (word.text == "/dev/null" or (operator.endswith("&") and word.text.isdigit()))
        ):
            (self.reads if operator == "<" else self.writes).append(word)

    def _heredoc(self, node: Node) -> None:
        parts = {child.type: child for child in node.children}
        start, body = parts.get("heredoc_start"), parts.get("heredoc_body")
        if start and body and not any(quote in self._text(start) for quote in "'\"\\"):
            text = self._text(body)
            found = sum(
                self._text(child).count("$(") for child in body.children if child.type != "heredoc_content"
            )
            self.unclear |= "`" in text or text.count("$(") != found

    def _check_gaps(self, node: Node) -> None:
        blanks = b" \t" if node.type in _ONE_LINE else b" \t\n"
        for left, right in pairwise(node.children):
            gap = self._source[left.end_byte : right.start_byte]
            glued = (
                not gap
                and node.type == "command"
                and not right.type.endswith("_redirect")
                and left.type != "$"
            )
            self.unclear |= glued or gap.startswith(b"\\") or bool(gap.replace(b"\\\n", b"").strip(blanks))
        for child in node.children:
            if child.type == "comment" and child.start_byte:
                self.unclear |= self._source[child.start_byte - 1] not in b" \t\n;&|("

    def _text(self, node: Node) -> str:
        return self._source[node.start_byte : node.end_byte].decode(errors="replace")

    def _word(self, node: Node) -> Word:
        word = _unquote(self._text(node))
        self.unclear |= word is None
        return word or Word("", known=False)


@cache
def _parser() -> Parser:
    return Parser(Language(tree_sitter_bash.language()))


def _unquote(raw: str) -> Word | None:
    """What bash makes of this text, or None if to bash it is not one word."""
    text: list[str] = []
    wild: set[int] = set()
    quote, at, braces = "", 0, "," in raw or ".." in raw
    home = raw == "~" or raw.startswith("~/")
    while at < len(raw):
        char, following = raw[at], raw[at + 1 : at + 2]
        at += 1
        if quote and char == quote:
            quote = ""
        elif quote == "'":
            text.append(char)
        elif char == "\\" and following and (not quote or following in '$`"\\\n'):
            text.append(following.strip("\n"))
            at += 1
        elif char == "$" and following == "?":  # an exit code, which can only be a number
            text.append("0")
            at += 1
        elif char == "`" or (char == "$" and not (quote and following in '" |)')):
            return Word("".join(text), known=False)
        elif quote:
            text.append(char)
        elif char in "'\"":
            quote = char
        elif char in " \t\n;&|)":
            return None
        elif char in "[(<>" or (char == "{" and braces) or (char == "~" and at == 1 and not home):
            return Word("".join(text), known=False)
        else:
            if char in "*?":
                wild.add(len(text))
            text.append(char)
    if quote:
        return None
    glob = "".join(c if n in wild else escape(c) for n, c in enumerate(text)) if wild else None
    return Word("".join(text), glob=glob, home=home)
