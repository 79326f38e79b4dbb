"""What each service demands of the tools' schemas, and how many tools and images it takes."""

import base64
import io
import re
from collections.abc import Iterator
from functools import lru_cache

import msgspec

from gearshift.simulator.request import Block, Json

MAX_TOOLS = {"OPENAI": 128, "AZURE": 128, "GROQ": 128, "COPILOT": 128, "XAI": 200, "GOOGLEAI": 512}
MAX_IMAGES = {"CLAUDEAI": 100, "BEDROCK": 20, "OPENAI": 500, "AZURE": 50, "MISTRAL": 8, "GROQ": 5}
MAX_CLAUDE_IMAGE = 5 * 1024 * 1024
_PROPERTY_KEY = re.compile(r"[a-zA-Z0-9_.-]{1,64}")
_CHOICES = {"anyOf", "oneOf", "allOf"}


def objections(provider: str, line: str, blocks: list[Block]) -> Iterator[str]:
    """Why a provider would reject these tools and images for a model of this line, or for any `claude`."""
    tools = [block for block in blocks if block.kind == "tool"]
    if len(tools) > (most := MAX_TOOLS.get(provider, len(tools))):
        yield f"Invalid 'tools': array too long. Expected an array with maximum length {most}."
    for index, tool in enumerate(tools):
        if tool.source and (problem := _schema_problem(tool.source, provider, line)):
            yield problem.replace("{index}", str(index)).replace("{name}", tool.name)
    images = [block for block in blocks if block.kind == "image"]
    if len(images) > (most := MAX_IMAGES.get(provider, len(images))):
        yield f"Too many images in the request: {len(images)}, and the maximum allowed is {most}."
    for image in images:
        if image.source:
            yield from _image_problems(image.source, provider, line, len(images))


@lru_cache(maxsize=4096)
def _schema_problem(text: str, provider: str, line: str) -> str | None:
    schema = msgspec.json.decode(text)
    if line == "claude":
        return next((f"tools.{{index}}.custom.input_schema: {why}" for why in _for_claude(schema)), None)
    if line == "gpt":
        return next((f"Invalid schema for function '{{name}}': {why}" for why in _for_gpt(schema)), None)
    if line == "gemini":
        return next(
            (f"tools[0].function_declarations[{{index}}]: {why}" for why in _for_gemini(schema)), None
        )
    if provider == "MOONSHOT":
        flavour = "tools.function.parameters is not a valid moonshot flavored json schema"
        return next((f"{flavour}, details: <{why}>" for why in _for_moonshot(schema)), None)
    return None


def _is_valid(schema: Json) -> bool:
    from jsonschema import Draft202012Validator, SchemaError

    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError:
        return False
    return True


def _nodes(schema: Json) -> Iterator[Json]:
    """A schema and those nested in it."""
    yield schema
    children = [schema.get("items"), schema.get("additionalProperties")]
    for key in ("properties", "$defs", *_CHOICES):
        held = schema.get(key)
        children += held.values() if isinstance(held, dict) else held if isinstance(held, list) else ()
    for child in children:
        if isinstance(child, dict):
            yield from _nodes(child)


def _undefined(node: Json) -> bool:
    return not set(node.get("required", ())) <= set(node.get("properties", ()))


def _for_claude(schema: Json) -> Iterator[str]:
    if schema.keys() & _CHOICES:
        yield "input_schema does not support oneOf, allOf, or anyOf at the top level"
    if not _is_valid(schema):
        yield "JSON schema is invalid. It must match JSON Schema draft 2020-12"
    if not all(map(_PROPERTY_KEY.fullmatch, schema.get("properties", ()))):
        yield f"Property keys should match pattern '^{_PROPERTY_KEY.pattern}$'"


def _for_gpt(schema: Json) -> Iterator[str]:
    if schema.keys() & {*_CHOICES, "enum", "not"}:
        yield "schema must not have 'oneOf'/'anyOf'/'allOf'/'enum'/'not' at the top level."
    if not _is_valid(schema):
        yield "it is not valid under any of the given schemas."
    if any(node.get("type") == "array" and "items" not in node for node in _nodes(schema)):
        yield "array schema missing items."


def _for_gemini(schema: Json) -> Iterator[str]:
    if not _is_valid(schema):
        yield "Invalid JSON payload received."
    for node in _nodes(schema):
        if "$ref" in node and node["$ref"].removeprefix("#/$defs/") not in schema.get("$defs", ()):
            yield "reference to undefined schema"
        if _undefined(node):
            yield "required: property is not defined"


def _for_moonshot(schema: Json) -> Iterator[str]:
    if not _is_valid(schema):
        yield "invalid schema"
    for node in _nodes(schema):
        if "anyOf" in node and "type" in node:
            yield "when using anyOf, type should be defined in anyOf items instead of the parent schema"
        if not isinstance(node.get("items", {}), dict):
            yield "items must be an object"
        if _undefined(node):
            yield "required property is not defined in properties"
        for child in node.get("properties", {}).values():
            if not isinstance(child, dict) or not child.keys() & {"type", "anyOf", "$ref"}:
                yield "type is not defined"


def _image_problems(data: str, provider: str, line: str, count: int) -> Iterator[str]:
    if line == "claude" and len(data) > MAX_CLAUDE_IMAGE:
        yield f"image exceeds 5 MB maximum: {len(data)} bytes > {MAX_CLAUDE_IMAGE} bytes"
    kind, side = _measured(data)
    if (
        kind is None
        or (kind == "GIF" and line == "gemini")
        or (kind in ("GIF", "WEBP") and provider == "XAI")
    ):
        yield "Could not process image"
    if line == "claude" and side > (most := 2000 if count > 20 else 8000):
        yield f"At least one of the image dimensions exceed max allowed size: {most} pixels"


@lru_cache(maxsize=128)
def _measured(data: str) -> tuple[str | None, int]:
    """A picture's format and longest side. The format is None when it cannot be decoded."""
    from PIL import Image

    try:
        with Image.open(io.BytesIO(base64.b64decode(data)), formats=("PNG", "JPEG", "GIF", "WEBP")) as image:
            image.load()
            return image.format, max(image.size)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None, 0
