"""Holds an agent to an answer in JSON that fits the user's schema."""

import json
import math
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.validators import validator_for
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012, specification_with

from gearshift.agent.hooks.base import Hook
from gearshift.agent.hooks.check import CheckError
from gearshift.errors import UsageError
from gearshift.i18n import _
from gearshift.messages import Json
from gearshift.text import one_line

TRIES = 3
_MOST_PROBLEMS = 5


class AnswerSchema(Hook):
    """Gives each gear three tries. A schema that cannot be used raises `UsageError` before any call."""

    def __init__(self, schema: Json) -> None:
        if not isinstance(schema, dict):
            raise UsageError(_('The output schema must be a JSON object, such as {"type": "object"}.'))
        try:
            known = isinstance(schema.get("$schema"), str)
            kind = validator_for(schema, Draft202012Validator) if known else Draft202012Validator
            kind.check_schema(schema)
            resource = specification_with(schema.get("$schema", ""), DRAFT202012).create_resource(schema)
            _check_references(resource, Registry().resolver_with_root(resource))
            self._text = json.dumps(schema, ensure_ascii=False, separators=(",", ":"))
        except SchemaError as error:
            message = _("The output schema is not valid at {place}: {cause}")
            raise UsageError(
                message.format(place=error.json_path, cause=one_line(error.message, 300))
            ) from None
        except (RecursionError, TypeError, ValueError) as error:
            raise UsageError(_("The output schema cannot be read: {cause}").format(cause=error)) from None
        # An empty registry fetches nothing, where the default one would download a remote `$ref`.
        self._validator = kind(schema, registry=Registry(), format_checker=kind.FORMAT_CHECKER)
        self._failures = 0

    @property
    def request(self) -> str:
        """What the model is told along with the task."""
        return f"Your final reply must be only JSON that fits this JSON Schema:\n{self._text}"

    def shifted(self) -> None:
        self._failures = 0

    async def stop(self, answer: str) -> str | None:
        if not (problems := self._problems(json_in(answer))):
            return None
        self._failures += 1
        detail = "\n".join(["The answer was not accepted. Reply with only the corrected JSON.", *problems])
        if self._failures < TRIES:
            return detail
        message = _("The answer does not fit the output schema. {problem}").format(problem=problems[0])
        raise CheckError(message, detail, answer)

    def _problems(self, text: str) -> list[str]:
        try:
            value = json.loads(text, parse_constant=_finite, parse_float=_finite, object_pairs_hook=_unique)
        except (ValueError, RecursionError) as error:
            return [f"It is not JSON: {error}"]
        try:
            errors = list(islice(self._validator.iter_errors(value), _MOST_PROBLEMS))
        except RecursionError:
            raise UsageError(_("The output schema refers to itself without end. Mend its $ref.")) from None
        return [f"{error.json_path}: {_short(error.message)}" for error in errors]


def json_in(answer: str) -> str:
    """The JSON in an answer, without its code fence, and with nothing that a terminal would act on."""
    text = answer.strip()
    fenced = re.split(r"(?mi)^[ \t]*```(?:json)?[ \t]*\r?$", text)
    if len(fenced) == 3:
        text = fenced[1].strip()
    text = text.replace("\r\n", "\n")
    return re.sub("[\x7f-\x9f\u200e-\u202e\u2066-\u2069]", lambda match: f"\\u{ord(match[0]):04x}", text)


def _short(message: str) -> str:
    """A message quotes the value and then says what is wrong with it, so a long one loses its middle."""
    return message if len(message) <= 300 else f"{message[:100]} … {message[-200:]}"


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text} is not a number that JSON can hold")
    return number


def _unique(pairs: list[tuple[str, Any]]) -> Json:
    """Readers disagree on which of two equal keys counts, so one of them would go unchecked."""
    if len(value := dict(pairs)) < len(pairs):
        raise ValueError("an object has the same key twice")
    return value


def _check_references(resource: Resource[Any], resolver: Any) -> None:
    for reference in _references(resource.contents):
        try:
            resolver.lookup(reference)
        except Unresolvable:
            message = _("The output schema refers to {name}, which is not in it. Copy that part into $defs.")
            raise UsageError(message.format(name=reference)) from None
    for inner in resource.subresources():
        _check_references(inner, resolver.in_subresource(inner))


def _references(schema: object) -> Iterator[str]:
    for key in ("$ref", "$dynamicRef"):
        if isinstance(schema, dict) and isinstance(schema.get(key), str):
            yield schema[key]
