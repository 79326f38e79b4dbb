"""A tool's arguments are one struct. It both reads a call and gives the schema that the model sees."""

from typing import Any, TypeVar

import msgspec
from msgspec import Meta, Struct

from gearshift.errors import ToolError
from gearshift.messages import Json

T = TypeVar("T", bound=Struct)

UNLISTED = Meta(extra_json_schema={"unlisted": True})
"""Marks an argument that is accepted, but not worth the tokens of being offered."""


class Args(Struct, frozen=True, forbid_unknown_fields=True):
    """The base of a tool's arguments. An unknown one is an error, since ignoring it changes the meaning."""


def parse_args(args: Json, shape: type[T]) -> T:
    """The arguments as a `shape`. "5" passes for 5, and null for an argument that is left out."""
    try:
        return msgspec.convert({k: v for k, v in args.items() if v is not None}, shape, strict=False)
    except msgspec.ValidationError as error:
        raise wrong_args(error, shape) from None


def wrong_args(error: msgspec.ValidationError, shape: type[Struct]) -> ToolError:
    """What to tell a model whose arguments do not fit a `shape`."""
    names = ", ".join(
        f.encode_name if f.required else f"{f.encode_name}?" for f in msgspec.structs.fields(shape)
    )
    return ToolError(f"{error}. The arguments are: {names or 'none'}.")


def full_schema(shape: type[Struct]) -> Json:
    """A struct's JSON Schema with its references written out, since not every provider follows them."""
    (top,), definitions = msgspec.json.schema_components([shape], ref_template="{name}")

    def inline(node: Any) -> Any:
        if isinstance(node, list):
            return [inline(item) for item in node]
        if not isinstance(node, dict):
            return node
        found = definitions[node["$ref"]] if "$ref" in node else {}
        merged = {k: v for k, v in found.items() if k != "title"} | node
        return {key: inline(value) for key, value in merged.items() if key != "$ref"}

    return {key: value for key, value in inline(top).items() if key in ("type", "properties", "required")}


def short_schema(shape: type[Struct]) -> Json:
    """The schema with only each argument's type, for built-in tools, which are paid for on every turn."""
    schema = full_schema(shape)
    listed = {name: field for name, field in schema["properties"].items() if not field.get("unlisted")}
    short: Json = {"type": "object", "properties": {name: _type_of(field) for name, field in listed.items()}}
    return short | {"required": schema["required"]} if schema.get("required") else short


def _type_of(field: Json) -> Json:
    """A field's type. Of several, such as `str | None`, the first is offered."""
    first = field.get("anyOf", [field])[0]
    return {key: first[key] for key in ("type", "items", "enum") if key in first}
