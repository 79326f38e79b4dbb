"""The tools of a request as one provider accepts them, and its calls in the tools' own terms again."""

import re

from msgspec import Struct
from msgspec.structs import replace

from gearshift.catalog.model import Model
from gearshift.messages import Json, Reply, ToolCall, ToolSpec
from gearshift.providers.family import is_claude
from gearshift.providers.fitting.schemas import fit_schema, flattened
from gearshift.providers.handoff import legal_name
from gearshift.providers.table import Provider

_MAX_TOOLS_BY_PROTOCOL = {"openai_chat": 128, "openai_responses": 128, "gemini": 512}
_MAX_TOOLS_BY_PROVIDER = {"XAI": 200}
_MAX_KEY = 64


class ToolRules(Struct, frozen=True):
    """What one model's provider demands of tools, and what it has rejected so far.

    `typed` says that every property needs a type, and `plain_keys` that an argument's name may hold only
    letters, digits and `_.-`. The tools named in `flatten` get the simplest schema, and those in `leave_out`
    are not sent.
    """

    max_tools: int | None
    typed: bool
    plain_keys: bool
    flatten: frozenset[str] = frozenset()
    leave_out: frozenset[str] = frozenset()


def tool_rules(provider: Provider, protocol: str, model: Model) -> ToolRules:
    """The rules that are known in advance."""
    return ToolRules(
        _MAX_TOOLS_BY_PROVIDER.get(provider.like) or _MAX_TOOLS_BY_PROTOCOL.get(protocol),
        typed=provider.like == "MOONSHOT" or "kimi" in model.id.lower(),
        plain_keys=is_claude(model.id),
    )


class FittedTools:
    """`specs` are the tools to send, and `left_out` names the others. The first in the list have priority."""

    def __init__(self, tools: tuple[ToolSpec, ...], rules: ToolRules) -> None:
        self.left_out: list[str] = []
        self._originals: dict[str, tuple[str, dict[str, str]]] = {}  # the tool's name, and its arguments'
        specs: list[ToolSpec] = []
        for tool in tools:
            name = legal_name(tool.name)
            if name in self._originals or name in rules.leave_out or len(specs) == rules.max_tools:
                self.left_out.append(tool.name)
                continue
            schema = fit_schema(tool.parameters, typed=rules.typed)
            if name in rules.flatten:
                schema = flattened(schema)
            keys = _plain_keys(schema) if rules.plain_keys else {}
            self._originals[name] = tool.name, {new: old for old, new in keys.items()}
            specs.append(replace(tool, name=name, parameters=_renamed(schema, keys) if keys else schema))
        self.specs = tuple(specs)

    def restore(self, reply: Reply) -> Reply:
        """The reply with each call's tool and arguments under their own names."""
        return replace(reply, calls=tuple(map(self._restored, reply.calls)))

    def _restored(self, call: ToolCall) -> ToolCall:
        name, keys = self._originals.get(call.name, (call.name, {}))
        return replace(call, name=name, args={keys.get(key, key): value for key, value in call.args.items()})


def _plain_keys(schema: Json) -> dict[str, str]:
    """A new name for each argument that needs one, such as `$filter` or `page[size]`."""
    keys: dict[str, str] = {}
    taken = set(schema["properties"])
    for key in schema["properties"]:
        new = stem = re.sub(r"[^a-zA-Z0-9_.-]", "_", key)[:_MAX_KEY] or "_"
        if new != key:
            if new in taken:
                new = f"{stem[: _MAX_KEY - 8]}_{len(taken)}"
            taken.add(new)
            keys[key] = new
    return keys


def _renamed(schema: Json, keys: dict[str, str]) -> Json:
    properties = {}
    for key, detail in schema["properties"].items():
        if key in keys:
            detail = detail | {"description": f"{key}: {detail.get('description', '')}".removesuffix(": ")}
        properties[keys.get(key, key)] = detail
    required = (
        {"required": [keys.get(key, key) for key in schema["required"]]} if "required" in schema else {}
    )
    return schema | {"properties": properties} | required
