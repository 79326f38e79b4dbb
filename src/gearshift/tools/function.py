"""Turns a user's Python function into a tool."""

import asyncio
import functools
import inspect
import re
from collections.abc import Callable
from typing import Any, TypeVar

import msgspec

from gearshift.errors import ToolError, UsageError
from gearshift.i18n import _
from gearshift.messages import Image, Json, ToolSpec
from gearshift.tools.arguments import Args, full_schema, wrong_args
from gearshift.tools.base import Effect, Tool
from gearshift.tools.outputs import Output

F = TypeVar("F", bound=Callable[..., Any])
_MARK = "__gearshift_read_only__"


def read_only(function: F) -> F:
    """Mark a function as changing nothing. It may then run in parallel, and in read-only mode."""
    setattr(function, _MARK, True)
    return function


def function_tool(function: Callable[..., Any]) -> Tool[Any]:
    """A tool with the function's name, its docstring as the description and a schema from its annotations."""
    return _Function(function)


class _Function(Tool[Callable[[], Any]]):
    def __init__(self, function: Callable[..., Any]) -> None:
        named = function.func if isinstance(function, functools.partial) else function
        name = getattr(named, "__name__", type(named).__name__)
        if not callable(function) or not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,63}", name):
            message = _(
                "{tool!r} cannot be a tool. Pass a function with an ASCII name of up to 64 characters."
            )
            raise UsageError(message.format(tool=function))
        self._function = function
        self.in_read_only_mode = getattr(named, _MARK, False)
        bound = function.keywords if isinstance(function, functools.partial) else {}
        try:
            self._parameters = [
                p
                for p in inspect.signature(function, eval_str=True).parameters.values()
                if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD) and p.name not in bound
            ]
            fields = [_field(p) for p in self._parameters]
            self._shape = msgspec.defstruct(name, fields, bases=(Args,), frozen=True, kw_only=True)
            self.spec = ToolSpec(name, inspect.getdoc(named) or name, full_schema(self._shape))
        except (NameError, TypeError, ValueError, RecursionError) as error:
            message = _(
                "The arguments of the tool {name} cannot be given as JSON ({cause}). Use plain types."
            )
            raise UsageError(message.format(name=name, cause=error)) from None

    def effect(self, args: Json) -> Effect:
        return "read" if self.in_read_only_mode else "write"

    async def run(self, call: Callable[[], Any]) -> Output:
        try:
            value = call() if inspect.iscoroutinefunction(self._function) else await asyncio.to_thread(call)
            return _output(await value if inspect.isawaitable(value) else value)
        except ToolError:
            raise
        except (Exception, SystemExit) as error:
            raise ToolError(f"{type(error).__name__}: {error}") from None

    def parse(self, args: Json) -> Callable[[], Any]:
        optional = {p.name for p in self._parameters if p.default is not p.empty}
        given = {name: value for name, value in args.items() if value is not None or name not in optional}
        try:
            parsed = msgspec.convert(given, self._shape, strict=False)
        except msgspec.ValidationError as error:
            raise wrong_args(error, self._shape) from None
        values = {name: getattr(parsed, name) for name in given}
        positional = [values.pop(p.name, p.default) for p in self._parameters if p.kind is p.POSITIONAL_ONLY]
        return functools.partial(self._function, *positional, **values)


def _field(parameter: inspect.Parameter) -> tuple[str, Any] | tuple[str, Any, Any]:
    kind = Any if parameter.annotation is parameter.empty else parameter.annotation
    if parameter.default is parameter.empty:
        return parameter.name, kind
    plain = type(parameter.default) in (str, int, float, bool)  # others are left to the function to fill in
    return parameter.name, kind, parameter.default if plain else msgspec.UNSET


def _output(value: object) -> Output:
    if isinstance(value, Image):
        return Output(value.media_type, images=(value,))
    if value is None or isinstance(value, str):
        return Output(value or "(no output)")
    return Output(msgspec.json.encode(value, enc_hook=str).decode())
