"""Rewrites a tool's JSON Schema into the part of the standard that every provider accepts.

MCP servers publish schemas of many drafts, and often invalid ones, and a provider rejects the whole request
for one of them. The result here may allow more than the original, since the tool still checks its arguments.
A schema that is already plain comes out equal.
"""

import re
import warnings
from collections.abc import Callable
from typing import Any

from gearshift.messages import Json
from gearshift.providers.codec import dumps

MAX_DEPTH = 16
MAX_NODES = 2000
"""References are written out in place, which could otherwise grow without end."""
MAX_QUOTED = 1000

_TYPES = {
    **{name: name for name in ("object", "array", "string", "integer", "number", "boolean", "null")},
    "dict": "object",
    "list": "array",
    "str": "string",
    "int": "integer",
    "float": "number",
    "double": "number",
    "bool": "boolean",
    "nonetype": "null",
}
_ANNOTATIONS = ("description", "title", "default", "examples")
_ROOT_KEYWORDS = ("description", "title", "required", "additionalProperties")


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) <= 2**53


def _is_count(value: Any) -> bool:
    return type(value) is int and 0 <= value < 2**31


def _is_portable_pattern(value: Any) -> bool:
    """Whether every provider's engine compiles this: none has look-around, and few have Unicode classes."""
    if not isinstance(value, str) or re.search(r"\(\?[^:]|\\[pPAZzk1-9]", value):
        return False
    try:
        with warnings.catch_warnings(action="ignore"):
            re.compile(value)
    except (re.error, RecursionError, OverflowError):
        return False
    return True


# The keywords that are copied as they are, and the values that each may have.
_COPIED: dict[str, Callable[[Any], bool]] = {
    **dict.fromkeys(("description", "title", "format"), lambda value: isinstance(value, str)),
    **dict.fromkeys(("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"), _is_number),
    **dict.fromkeys(("minLength", "maxLength", "minItems", "maxItems"), _is_count),
    **dict.fromkeys(("minProperties", "maxProperties"), _is_count),
    "multipleOf": lambda value: _is_number(value) and value > 0,
    "uniqueItems": lambda value: isinstance(value, bool),
    "enum": lambda value: isinstance(value, list | tuple) and bool(value),
    "examples": lambda value: isinstance(value, list),
    "default": lambda value: True,
    "pattern": _is_portable_pattern,
}


def fit_schema(schema: Any, *, typed: bool = False) -> Json:
    """The schema as one object with properties. With `typed`, every property is given a type."""
    root = _SchemaFitter(schema, typed).fit(schema, 0, ("#",))
    if "anyOf" in root:
        root = _merged_choice(root)
    kept = {key: value for key, value in root.items() if key in _ROOT_KEYWORDS}
    return {"type": "object", "properties": root.get("properties", {}), **kept}


def flattened(schema: Json) -> Json:
    """A fitted schema with only the type of each argument. The rest is quoted in its description."""
    properties = {}
    for name, detail in schema["properties"].items():
        kind = next(
            (branch["type"] for branch in (detail, *detail.get("anyOf", ())) if "type" in branch), "string"
        )
        plain: Json = {"type": kind if isinstance(kind, str) else kind[0]}
        if plain["type"] == "array":
            item = detail.get("items", {}).get("type")
            plain["items"] = {"type": item if isinstance(item, str) and item != "array" else "string"}
        rest = {
            key: value for key, value in detail.items() if key != "description" and plain.get(key) != value
        }
        quoted = f"JSON Schema: {dumps(rest).decode()[:MAX_QUOTED]}" if rest else ""
        if description := f"{detail.get('description', '')} {quoted}".strip():
            plain["description"] = description
        properties[name] = plain
    return schema | {"properties": properties}


class _SchemaFitter:
    """One pass over one schema."""

    def __init__(self, root: Any, typed: bool) -> None:
        self._root = root
        self._typed = typed
        self._nodes = 0

    def fit(self, node: Any, depth: int, open_references: tuple[str, ...]) -> Json:
        """A valid schema for a node. `open_references` are the ones being written out around it."""
        if not isinstance(node, dict):
            node = {"type": node}  # `true` has no type, and some servers write just the name of one
        self._nodes += 1
        if depth > MAX_DEPTH or (self._nodes > MAX_NODES and depth > 1):
            return _outline(node)
        if isinstance(reference := node.get("$ref"), str):
            return self._written_out(node, reference, depth, open_references)

        def inner(child: Any) -> Json:
            return self.fit(child, depth + 1, open_references)

        fitted = _own_keywords(node) | self._members(node, inner)
        for part in _listed(node.get("allOf")):
            fitted = _combined(fitted, inner(part))
        if choices := _listed(node.get("anyOf")) or _listed(node.get("oneOf")):
            fitted = self._with_choice(fitted, choices, inner)
        required = _required(node, fitted)
        return fitted | {"required": required} if required or node.get("required") == [] else fitted

    def _written_out(self, node: Json, reference: str, depth: int, open_references: tuple[str, ...]) -> Json:
        from urllib.parse import unquote

        target = self._root if reference.startswith("#") else {}
        for step in reference.split("/")[1:]:
            key = unquote(step).replace("~1", "/").replace("~0", "~")
            if isinstance(target, list):
                target = {str(index): item for index, item in enumerate(target)}
            target = target.get(key) if isinstance(target, dict) else None
        if not isinstance(target, dict) or (reference != "#" and "/" not in reference):
            target = {}
        siblings = {key: value for key, value in node.items() if key != "$ref"}
        if reference in open_references or len(open_references) > MAX_DEPTH:
            return _outline(target | siblings)
        return self.fit(target | siblings, depth, (*open_references, reference))

    def _members(self, node: Json, inner: Callable[[Any], Json]) -> Json:
        """The keywords that describe an object's properties or an array's items."""
        members: Json = {}
        if isinstance(properties := node.get("properties"), dict):
            members["properties"] = {
                str(name): self._property(inner(child))
                for name, child in properties.items()
                if child is not False
            }
        others = node.get("additionalProperties")
        if isinstance(others, bool | dict) and "patternProperties" not in node:
            members["additionalProperties"] = others if isinstance(others, bool) else inner(others)
        items = node.get("items")
        if positions := _listed(node.get("prefixItems")) or _listed(items):
            members["items"] = _either([inner(position) for position in positions])
        elif items is not None or "array" in _types(node):
            members["items"] = inner(items)
        return members

    def _property(self, fitted: Json) -> Json:
        if not self._typed or "type" in fitted:
            return fitted
        if "anyOf" in fitted:
            return fitted | {"anyOf": [self._property(choice) for choice in fitted["anyOf"]]}
        if "properties" in fitted or "items" in fitted:
            return fitted | {"type": "object" if "properties" in fitted else "array"}
        example = fitted.get("enum", [""])[0]
        kind = _TYPES.get(type(example).__name__.lower(), "string")
        return fitted | {"type": kind} | ({"items": {}} if kind == "array" else {})

    def _with_choice(self, fitted: Json, choices: list[Any], inner: Callable[[Any], Json]) -> Json:
        """Add `anyOf`. Moonshot allows nothing but annotations beside it."""
        if "properties" in fitted:
            # A choice may require one of the properties that are declared beside it.
            declared = dict.fromkeys(fitted["properties"], True)
            choices = [_declaring(choice, declared) for choice in choices]
            return _merged_choice(fitted | {"anyOf": [inner(choice) for choice in choices]})
        shared = {key: value for key, value in fitted.items() if key not in (*_ANNOTATIONS, "anyOf")}
        annotations = {key: value for key, value in fitted.items() if key in _ANNOTATIONS}
        branches = [leaf for choice in map(inner, choices) for leaf in choice.get("anyOf", [choice])]
        return annotations | {"anyOf": [shared | branch for branch in branches]}


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else []


def _types(node: Json) -> list[str]:
    written = _listed(node.get("type")) or [node.get("type")]
    known = (_TYPES.get(name.lower()) for name in written if isinstance(name, str))
    return list(dict.fromkeys(filter(None, known)))


def _own_keywords(node: Json) -> Json:
    """The valid keywords of a node that hold no other schema."""
    types = _types(node)
    fitted: Json = {"type": types[0] if len(types) == 1 else types} if types else {}
    fitted |= {key: value for key, value in node.items() if key in _COPIED and _COPIED[key](value)}
    if "const" in node:
        fitted["enum"] = [node["const"]]  # Gemini ignores `const`
    if isinstance(pattern := node.get("pattern"), str) and "pattern" not in fitted:
        fitted["description"] = f"{fitted.get('description', '')} Pattern: {pattern[:MAX_QUOTED]}".strip()
    return fitted


def _outline(node: Json) -> Json:
    """A node without what is nested in it."""
    return _own_keywords(node) | ({"items": {}} if "array" in _types(node) else {})


def _required(node: Json, fitted: Json) -> list[str]:
    """The required properties that exist. Draft 3 marked each with `"required": true` in its own schema."""
    names = [*fitted.get("required", ()), *_listed(node.get("required"))]
    if isinstance(properties := node.get("properties"), dict):
        names += (
            name
            for name, child in properties.items()
            if isinstance(child, dict) and child.get("required") is True
        )
    existing = fitted.get("properties", {})
    return list(dict.fromkeys(name for name in names if isinstance(name, str) and name in existing))


def _declaring(choice: Any, declared: Json) -> Any:
    if not isinstance(choice, dict) or "$ref" in choice:
        return choice
    own = choice.get("properties")
    named = {
        name: True for name in _listed(choice.get("required")) if isinstance(name, str) and name in declared
    }
    return choice | {"properties": named | (own if isinstance(own, dict) else {})}


def _either(options: list[Json]) -> Json:
    """A schema that allows each of these."""
    leaves = [leaf for option in options for leaf in option.get("anyOf", [option])]
    distinct = list({dumps(leaf): leaf for leaf in leaves}.values())
    return distinct[0] if len(distinct) == 1 else {"anyOf": distinct}


def _combined(first: Json, second: Json) -> Json:
    """Two fitted schemas that must both hold, as one."""
    both = second | first
    if "properties" in first and "properties" in second:
        both["properties"] = second["properties"] | first["properties"]
        both.pop("additionalProperties", None)
    if required := [*first.get("required", ()), *second.get("required", ())]:
        both["required"] = list(dict.fromkeys(required))
    if "anyOf" in both and "properties" in both:
        return _merged_choice(both)
    return {key: both[key] for key in (*_ANNOTATIONS, "anyOf") if key in both} if "anyOf" in both else both


def _merged_choice(fitted: Json) -> Json:
    """A choice between objects as one object with all their properties. Its description lists the choices."""
    merged = {key: value for key, value in fitted.items() if key not in ("anyOf", "additionalProperties")}
    choices = [choice for choice in fitted["anyOf"] if choice.get("type") != "null"]
    variants: dict[str, list[Json]] = {}
    for choice in choices:
        for name, detail in choice.get("properties", {}).items():
            variants.setdefault(name, []).append(detail)
    declared = fitted.get("properties", {})
    merged["properties"] = declared | {
        name: _either(each) for name, each in variants.items() if name not in declared
    }
    needs = [choice.get("required", []) for choice in choices]
    always = [name for name in variants if all(name in need for need in needs)]
    if required := list(dict.fromkeys([*fitted.get("required", ()), *always])):
        merged["required"] = required
    groups = list(dict.fromkeys(", ".join(name for name in need if name not in required) for need in needs))
    if len(groups) > 1 and all(groups):
        merged["description"] = f"{merged.get('description', '')} Give one of: {'; '.join(groups)}.".strip()
    return merged
