"""Tools are fitted to each provider, and one bad tool never costs the others."""

import asyncio
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from providers.support import CHAT, CLAUDE, GEMINI, GPT, NATIVE, TEXT_ONLY, TOOLS, model, request, stored

from gearshift.errors import ProviderError
from gearshift.events import Notice
from gearshift.messages import ToolResult, ToolSpec, User
from gearshift.providers.client import Stream
from gearshift.providers.fitting.schemas import fit_schema, flattened
from gearshift.simulator import Reply, call, error
from gearshift.simulator.wire import blocks
from gearshift.simulator.wire.limits import objections

KIMI = model("MOONSHOT:kimi-k3.1-pro")
TEXT, NUMBER = {"type": "string"}, {"type": "integer"}


def having(**properties):
    return {"type": "object", "properties": properties}


SLOPPY = {
    "root choice": having(id=NUMBER, name=TEXT) | {"oneOf": [{"required": ["id"]}, {"required": ["name"]}]},
    "root union": {"anyOf": [having(kind={"const": "a"}, a=TEXT), having(kind={"const": "b"}, b=TEXT)]},
    "root allOf": {"allOf": [having(a=TEXT) | {"required": ["a"]}, having(b=TEXT)]},
    "root reference": {"$ref": "#/definitions/In", "definitions": {"In": having(a=TEXT)}},
    "empty": {},
    "no items": having(a={"type": "array"}, b={"type": ["array", "null"], "items": True}),
    "tuple": having(a={"type": "array", "items": [TEXT, NUMBER]}),
    "draft 3": having(a=TEXT | {"required": True}),
    "draft 4": having(a={"type": "number", "minimum": 0, "exclusiveMinimum": True}),
    "python types": having(a={"type": "str"}, b={"type": "any"}, c="int", d={"type": "OBJECT"}),
    "nulls": {"type": "object", "properties": None, "required": None, "description": None},
    "undefined required": having(a=TEXT) | {"required": ["a", "a", "b"]},
    "dangling reference": having(a={"$ref": "#/$defs/Gone"}, b={"$ref": "https://example.invalid/b"}),
    "recursive": having(tree={"$ref": "#/$defs/T"})
    | {"$defs": {"T": having(kids={"items": {"$ref": "#/$defs/T"}})}},
    "type beside anyOf": having(a={"type": "string", "anyOf": [{"format": "uri"}, {"maxLength": 0}]}),
    "odd keys": having(**{"$filter": TEXT, "page[size]": NUMBER, "_filter": TEXT})
    | {"required": ["$filter"]},
    "patterns": having(a=TEXT | {"pattern": "^\\p{L}+$"}, b=TEXT | {"pattern": "(["}),
}
PATCH = ToolSpec("apply_patch", "Applies a patch.", having(input=TEXT), only_for="gpt")
STRICT = [("CLAUDEAI", "claude"), ("OPENAI", "gpt"), ("GOOGLEAI", "gemini"), ("MOONSHOT", "")]


def rejections(schema):
    tool = blocks.tool("t", "", schema)
    return [why for provider, line in STRICT for why in objections(provider, line, [tool])]


@pytest.mark.parametrize("target", [*NATIVE.values(), KIMI], ids=lambda target: target.provider)
async def test_sloppy_schemas_are_accepted_the_first_time(caller, sim, target):
    tools = tuple(ToolSpec(f"t{n}", name, schema) for n, (name, schema) in enumerate(SLOPPY.items()))
    await caller.ask(target, tools=tools)
    assert (len(sim.requests[-1].tools), sim.rejections) == (len(tools), [])


@pytest.mark.parametrize(
    "name", sorted(SLOPPY.keys() - {"root union", "root allOf", "root reference", "empty", "nulls"})
)
def test_the_simulator_rejects_each_sloppy_schema_as_it_is(name):
    assert rejections(SLOPPY[name])


def test_fitting_keeps_what_a_schema_says():
    assert fit_schema(TOOLS[0].parameters) == TOOLS[0].parameters
    assert fit_schema(SLOPPY["root choice"]) == having(id=NUMBER, name=TEXT) | {
        "description": "Give one of: id; name."
    }
    kind = {"anyOf": [{"enum": ["a"]}, {"enum": ["b"]}]}
    assert fit_schema(SLOPPY["root union"]) == having(kind=kind, a=TEXT, b=TEXT)
    assert fit_schema(SLOPPY["root allOf"]) == having(a=TEXT, b=TEXT) | {"required": ["a"]}
    assert fit_schema(SLOPPY["root reference"]) == having(a=TEXT)
    assert fit_schema(SLOPPY["draft 3"]) == having(a=TEXT) | {"required": ["a"]}


def test_references_that_multiply_stay_small():
    levels = {f"L{n}": having(**dict.fromkeys("abcdefgh", {"$ref": f"#/$defs/L{n + 1}"})) for n in range(40)}  # noqa: RUF024
    assert len(json.dumps(fit_schema({"$ref": "#/$defs/L0", "$defs": levels}))) < 100_000


KEYWORDS = "type properties items required anyOf oneOf allOf $ref $defs enum const additionalProperties a b"
LEAVES = [None, True, False, 0, -1, "a", "object", "array", "string", "#", "#/$defs/a", "#/properties/a"]
JUNK = st.recursive(
    st.sampled_from(LEAVES),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYWORDS.split()), inner, max_size=5)
    ),
    max_leaves=25,
)


@settings(max_examples=120, derandomize=True, deadline=None)
@given(JUNK, JUNK)
def test_anything_becomes_a_schema_that_every_provider_accepts(root, inner):
    for schema in (root, having(a=inner) | {"$defs": {"a": root}}):
        fitted = fit_schema(schema, typed=True)
        assert rejections(fitted) == []
        Draft202012Validator.check_schema(flattened(fitted))


async def test_a_renamed_tool_and_its_arguments_come_back_under_their_own_names(caller):
    tools = (ToolSpec("21st.find", "Finds.", SLOPPY["odd keys"]),)
    asked = {"_filter_3": "x", "page_size_": 2, "_filter": "y"}
    reply = await caller.ask(CLAUDE, call("tool21st_find", **asked), tools=tools)
    assert caller.body["tools"][0]["input_schema"]["properties"].keys() == asked.keys()
    assert (reply.calls[0].name, reply.calls[0].args) == (
        "21st.find",
        {"$filter": "x", "page[size]": 2, "_filter": "y"},
    )


async def test_tools_past_the_limit_are_left_out_and_named_once(caller, sim):
    tools = tuple(ToolSpec(f"job_{n}", "Works.", having()) for n in range(130))
    await caller.ask(GPT, tools=tools)
    assert sim.requests[-1].tools == [tool.name for tool in tools[:128]]
    assert "job_128, job_129" in caller.shown(Notice)
    await caller.ask(GPT, tools=tools)
    assert caller.shown(Notice) == ""


NESTED = ToolSpec("deep", "Nests.", having(filter=having(year=NUMBER)))


@pytest.mark.parametrize(
    ("target", "objection"),
    [
        (CLAUDE, "tools.3.custom.input_schema: JSON schema is invalid."),
        (CHAT, "Invalid schema for function 'deep': something new."),
        (GEMINI, "GenerateContentRequest.tools[0].function_declarations[3].parameters: something new."),
    ],
)
async def test_a_tool_that_is_still_rejected_is_flattened_and_then_left_out(caller, sim, target, objection):
    def picky(sent):
        return error(400, objection) if "deep" in sent.tools else "Done."

    sim.script(then=picky)
    for _ in range(2):
        reply = await caller.providers.send(target, request(tools=(*TOOLS, NESTED)), Stream())
    assert reply.text == "Done."
    assert [len(sent.tools) for sent in sim.requests] == [4, 4, 3, 3]
    assert "JSON Schema: " in sim.requests[1].text


async def test_a_rejection_that_names_no_tool_flattens_them_all_and_then_stands(caller, sim):
    sim.script(then=error(400, "tools.function.parameters is not a valid moonshot flavored json schema"))
    with pytest.raises(ProviderError, match="flavored"):
        await caller.providers.send(KIMI, request(tools=(*TOOLS, NESTED)), Stream())
    assert ["JSON Schema: " in sent.text for sent in sim.requests] == [False, True]


async def test_apply_patch_is_for_gpt_alone_and_its_calls_survive_any_switch(caller, sim):
    tools, patch = (*TOOLS, PATCH), '*** Begin Patch\n*** Add File: a\n+"é"\n*** End Patch\n'
    targets = [
        *NATIVE.values(),
        TEXT_ONLY["text"],
        model("OPENAI:gpt-4o-mini"),
        model("OPENROUTER:openai/gpt-5.6-terra"),
    ]
    history, first = [User("Go.")], {}
    for target in targets:
        await caller.ask(target, "Hi.", *history, tools=tools)
        first[target] = sim.requests[-1]
        assert ("apply_patch" in first[target].text) == ("gpt-5" in target.id)
    reply = await caller.ask(
        GPT, Reply(thinking="Hm.", calls=[("apply_patch", {"input": patch})]), *history, tools=tools
    )
    assert caller.body["tools"][-1] == {
        "type": "custom",
        "name": "apply_patch",
        "description": PATCH.description,
    }
    assert reply.calls[0].args == {"input": patch}
    history += stored(reply), ToolResult(reply.calls[0].id, "apply_patch", "Added a.")
    for target in targets:
        await caller.ask(target, "Done.", *history, tools=tools)
        assert sim.requests[-1].extends(first[target])
        assert "Add File: a" in sim.requests[-1].text


async def test_an_objection_to_every_tool_is_an_error_and_costs_no_tool(caller, sim):
    sim.script(error(400, "tools.0.input_schema: Extra inputs are not permitted"))
    with pytest.raises(ProviderError, match="Extra inputs"):
        await caller.providers.send(CLAUDE, request(), Stream())
    await caller.ask(CLAUDE)
    assert [len(sent.tools) for sent in sim.requests] == [3, 3]


async def test_two_calls_that_meet_the_same_objection_at_once_both_keep_the_tool(caller, sim):
    objection = error(400, "Invalid schema for function 'deep'")
    sim.script(then=lambda sent: "Done." if "JSON Schema: " in sent.text else objection)
    both = (caller.providers.send(CHAT, request(tools=(*TOOLS, NESTED)), Stream()) for _ in range(2))
    await asyncio.gather(*both)
    assert {len(sent.tools) for sent in sim.requests} == {4}
