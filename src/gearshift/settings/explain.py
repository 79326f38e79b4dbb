"""Turns a failed validation of a config file into a message that names the key and the fix."""

import difflib
from typing import Any

import msgspec
from msgspec import inspect

from gearshift.i18n import _
from gearshift.messages import Json
from gearshift.settings.schema import Config


def explain(layer: Json, error: msgspec.ValidationError) -> str:
    """What is wrong with the first bad key. msgspec's own message leaves out the keys of tables."""
    return _fault(layer, inspect.type_info(Config), "") or str(error)


def _fault(value: Any, shape: inspect.Type, key: str) -> str | None:
    if isinstance(shape, inspect.UnionType):
        shape = next(t for t in shape.types if not isinstance(t, inspect.NoneType))
    if isinstance(shape, inspect.VarTupleType) and isinstance(shape.item_type, inspect.StructType):
        if not (isinstance(value, list | tuple) and all(isinstance(item, dict) for item in value)):
            return _("{key} must be a list of tables, each written as [[{key}]].").format(key=key)
        faults = (_fault(item, shape.item_type, f"{key}[{n}]") for n, item in enumerate(value, 1))
        return next(filter(None, faults), None)
    if not isinstance(shape, inspect.StructType | inspect.DictType):
        wanted = _wanted(value, shape)
        return wanted and _("{key} is {value!r}, but must be {wanted}.").format(
            key=key, value=value, wanted=wanted
        )
    if not isinstance(value, dict):
        return _("{key} must be a table, written as [{key}].").format(key=key)
    if isinstance(shape, inspect.StructType):
        known = {field.name: field.type for field in shape.fields}
        missing = [field.name for field in shape.fields if field.required and field.name not in value]
    else:
        names = shape.key_type.values if isinstance(shape.key_type, inspect.LiteralType) else value
        known, missing = dict.fromkeys(map(str, names), shape.value_type), []
    for name, inner in value.items():
        path = ".".join(filter(None, (key, f'"{name}"' if ":" in name else name)))
        if name not in known:
            near = difflib.get_close_matches(name.lower(), known, n=1) or list(known)
            return _("unknown key {key}. Did you mean {near}?").format(key=path, near=", ".join(near))
        if fault := _fault(inner, known[name], path):
            return fault
    return _("{key} needs {names}.").format(key=key, names=", ".join(missing)) if missing else None


def _wanted(value: Any, shape: inspect.Type) -> str | None:
    """What the value should have been, or None if it is right."""
    number = isinstance(value, int | float) and not isinstance(value, bool)
    match shape:
        case inspect.LiteralType(values=values) if value not in values:
            return _("one of {choices}").format(choices=", ".join(map(str, values)))
        case inspect.BoolType() if not isinstance(value, bool):
            return _("true or false, without quotes")
        case inspect.StrType() if not isinstance(value, str):
            return _("text in quotes")
        case inspect.IntType(gt=above):
            least = 1 if above == 0 else 0
            if not (number and isinstance(value, int) and value >= least):
                return _("a whole number, at least {least}").format(least=least)
        case inspect.FloatType() if not (number and value > 0):
            return _("a number above 0")
        case inspect.DecimalType() if not number:
            return _("a number of dollars such as 2.50, without quotes")
        case inspect.VarTupleType() if not (
            isinstance(value, list | tuple) and all(isinstance(item, str) for item in value)
        ):
            return _('a list of texts such as ["a", "b"]')
    return None
