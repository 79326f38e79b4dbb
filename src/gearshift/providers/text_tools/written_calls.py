"""Reading the tool calls that a model wrote as text.

One pass, left to right. Code and quoted results are skipped, and the first call that cannot be read ends
it, so the time is linear in the text.
"""

import json
import re
from typing import Any

from gearshift.messages import Json, ToolSpec
from gearshift.providers.decoder import CallCollector
from gearshift.providers.text_tools.syntax import SHELL_TAGS, SYNTAX
from gearshift.text import tool_name

_NEXT = re.compile(
    r"""(?P<fence>^[ \t]*+(?:`{3,}+(?=[^`\n]*+$)|~{3,}+))
      | (?P<code>``(?:[^`\n]|`(?!`))++``|`[^`\n]++`)
      | (?P<result><tool_result\b)
      | (?P<wrapper><function_calls>|</function_calls>|<tool_calls>|</tool_calls>)
      | (?P<call><tool_call\b)
      | (?P<function><function=|<invoke\s+name=|<function\s+name=)
      | (?P<stray></tool_call>)
      | ^[ \t]*+(?:(?P<object>\{)(?=\s*+"(?:name|type|arguments)")
                 | (?P<tag><(?P<name>@?[\w-]++)(?=[\s/>])))""",
    re.MULTILINE | re.VERBOSE,
)
_ATTRIBUTE = re.compile(r"""\s*+(\w++)\s*+=\s*+(["']?)""")
_BARE_VALUE = re.compile(r"[^\s/>]*")
_TAG_END = re.compile(r"\s*+(/?)>")
_SPACE = re.compile(r"\s*+")
_FUNCTION = re.compile(r"""<(?:function=|(?:invoke|function)\s+name=)["']?([^\s"'<>]++)["']?\s*+>""")
_PARAMETER = re.compile(r"""\s*+<parameter(?:=|\s+name=)["']?([^\s"'<>]++)["']?\s*+>""")
_FUNCTION_END = re.compile(r"\s*+</(?:function|invoke)>")
_CALL_END = re.compile(r"\s*+</tool_call>")
_UNNAMED = "tool_call"
_ARGUMENT_KEYS = ("args", "arguments", "parameters", "input")
_decode = json.JSONDecoder(strict=False).raw_decode


def read_calls(text: str, tools: tuple[ToolSpec, ...], *, native: bool) -> tuple[str, CallCollector]:
    """A reply's prose and its calls. One that cannot be read has an `error`.

    A model with `native` tools has no reason to write calls, and is more likely quoting one: there they
    count only when they start a line, name a tool and end the reply.
    """
    return _CallReader(text, tools, native).read()


class _CallReader:
    def __init__(self, text: str, tools: tuple[ToolSpec, ...], native: bool) -> None:
        self._text = text
        self._tools = {tool.name: tool for tool in tools}
        self._native = native
        self._calls = CallCollector()
        self._prose: list[str] = []
        self._kept = 0  # where the prose that is not yet in the list begins
        self._at = 0
        self._name = ""
        self._objects = True  # off after one that is not JSON, since each failure costs a scan of the text

    def read(self) -> tuple[str, CallCollector]:
        text = self._text
        while found := _NEXT.search(text, self._at):
            self._at, self._name = found.end(), ""
            start = found.start(found.lastgroup or 0)
            try:
                self._take(found, start)
            except (ValueError, RecursionError) as cause:
                how = (
                    "Use your native tool calls." if self._native else f"Write it exactly like this: {SYNTAX}"
                )
                self._add(start, None, f"Not run: the tool call could not be read ({cause}). {how}")
                self._kept = self._at = len(text)
        self._prose.append(text[self._kept :])
        known = all(call.name in (*self._tools, _UNNAMED) for call in self._calls.made)
        if self._native and (not known or any(piece.strip() for piece in self._prose[1:])):
            return text, CallCollector()
        return "".join(self._prose).rstrip(), self._calls

    def _take(self, found: re.Match[str], start: int) -> None:
        text, kind = self._text, found.lastgroup
        if kind == "fence":
            fence = found[0].lstrip()
            closing = re.compile(rf"^[ \t]*+{fence[0]}{{{len(fence)},}}+[ \t\r]*+$", re.MULTILINE)
            end = closing.search(text, self._at)
            self._at = end.end() if end else len(text)
        elif kind == "result" and self._calls.made:  # the model went on to imagine the results
            self._drop(start, len(text))
        elif kind == "result":
            if self._starts_line(start):
                close = text.find("</tool_result>", self._at)
                self._at = close if close >= 0 else len(text)
        elif kind == "wrapper":
            if (
                self._calls.made
                or _FUNCTION.match(text, self._skip())
                or text.startswith("<tool_call", self._at)
            ):
                self._drop(start, self._at)
        elif kind == "code" or (self._native and not self._starts_line(start)):
            return
        elif kind == "call":
            self._add(start, self._tag("tool_call"))
        elif kind == "function":
            self._at = start
            self._add(start, self._function())
        elif kind == "object":
            self._object(start)
        elif kind == "stray":
            if not self._calls.made:
                raise ValueError("it has a closing tag but no opening one")
            self._drop(start, self._at)
        elif not self._native and (name := tool_name(found["name"])) in (*self._tools, *SHELL_TAGS):
            self._name = name
            self._add(start, self._tag(found["name"]))

    def _starts_line(self, start: int) -> bool:
        before = self._text[max(self._kept, start - 80) : start].rstrip(" \t")
        return not before or before.endswith("\n")

    def _drop(self, start: int, end: int) -> None:
        self._prose.append(self._text[self._kept : start])
        self._kept = self._at = end

    def _add(self, start: int, args: object, error: str | None = None) -> None:
        name = tool_name(self._name)
        if not name and error is None:
            raise ValueError("it names no tool")
        self._match(_CALL_END)
        self._drop(start, self._at)
        self._calls.add(None, name or _UNNAMED, args, error)

    def _match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self._text, self._at):
            self._at = found.end()
        return found

    def _skip(self) -> int:
        self._match(_SPACE)
        return self._at

    def _json(self) -> Any:
        try:
            value, self._at = _decode(self._text, self._skip())
        except json.JSONDecodeError as error:
            raise ValueError(f"the arguments are not valid JSON: {error.msg}") from None
        return value

    def _until(self, end: str) -> str:
        if (close := self._text.find(end, self._at)) < 0:
            raise ValueError(f"{end} is missing")
        value, self._at = self._text[self._at : close], close + len(end)
        return value

    def _tag(self, tag: str) -> object:
        """The arguments of a tag: in an attribute, or in its body."""
        args: object = None
        while attribute := self._match(_ATTRIBUTE):
            key, quote = attribute.groups()
            if key in _ARGUMENT_KEYS:
                args = self._quoted_json(quote)
            elif key in ("name", "tool", "id"):
                bare = None if quote else self._match(_BARE_VALUE)
                value = bare[0] if bare else self._until(quote)
                self._name = self._name if key == "id" else value.strip()
            else:
                raise ValueError(f"{key} must be inside args")
        if not (end := self._match(_TAG_END)):
            raise ValueError("the tag is not closed")
        if not end[1] and args is None and not self._text.startswith(f"</{tag}>", self._skip()):
            if self._text.startswith("<", self._at):
                return self._function()
            args = self._json()
            args = self._unwrapped(args) if not self._name else args
        if not end[1] and self._text.startswith(f"</{tag}>", self._skip()):
            self._at += len(tag) + 3
        return args

    def _quoted_json(self, quote: str) -> object:
        """An attribute's JSON. It is read as JSON, so quotes and `>` in its strings do not end it."""
        head = self._text[self._at : self._at + 12].replace(" ", "")
        if quote and head.startswith(quote):
            return self._until(quote)
        if quote == '"' and head.startswith('{\\"'):
            self._at -= 1
            return self._json()
        if quote and head.startswith("{&"):
            import html

            return html.unescape(self._until(quote))
        args = self._json()
        if not self._text.startswith(quote, self._skip()):
            raise ValueError("the quote after the arguments is missing")
        self._at += len(quote)
        return args

    def _unwrapped(self, call: object) -> object:
        """The arguments of `{"name": ..., "arguments": ...}`."""
        if not (isinstance(call, dict) and isinstance(call.get("name"), str)):
            raise ValueError("it names no tool")
        self._name = call["name"]
        key = next((key for key in _ARGUMENT_KEYS if key in call), None)
        if key is None and call.keys() - {"name", "id", "type"}:
            raise ValueError('the arguments must be under "arguments"')
        return call.get(key)

    def _object(self, start: int) -> None:
        """Bare JSON is a call when it names a tool, and either ends the reply or has a closing tag."""
        if not self._objects:
            return
        self._at = start
        try:
            value = self._json()
        except (ValueError, RecursionError):
            self._objects, self._at = False, start + 1
            return
        named = tool_name(str(value.get("name"))) in self._tools
        ends = self._skip() == len(self._text) or self._text.startswith(("</tool_call>", "{"), self._at)
        if named and ends and "description" not in value and any(key in value for key in _ARGUMENT_KEYS):
            self._add(start, self._unwrapped(value))

    def _function(self) -> object:
        """The XML forms of Qwen, Llama and Claude, whose parameters are raw text."""
        if not (head := self._match(_FUNCTION)):
            raise ValueError("its body is not JSON")
        self._name = head[1]
        tool = self._tools.get(tool_name(self._name))
        properties: Json = tool.parameters.get("properties", {}) if tool else {}
        args: Json = {}
        if self._text.startswith("{", self._skip()):
            args = self._json()
        while parameter := self._match(_PARAMETER):
            value = self._until("</parameter>").removeprefix("\n").removesuffix("\n")
            structured = properties.get(parameter[1], {}).get("type") not in (None, "string")
            args[parameter[1]] = (
                json.loads(value.lower() if value in ("True", "False") else value) if structured else value
            )
        if not self._match(_FUNCTION_END):
            raise ValueError("the function block is not closed")
        return args
