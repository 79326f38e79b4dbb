import json

import pytest

SCHEMA = {
    "type": "object",
    "properties": {"n": {"$ref": "#/$defs/count"}},
    "required": ["n"],
    "$defs": {"count": {"type": "number"}},
}


def test_stdout_is_only_the_validated_json(bench):
    bench.file("s.json", "\ufeff" + json.dumps(SCHEMA, indent=1).replace("\n", "\r\n"))
    bench.script("It is four.", '{"n": "4"}', 'Here:\n```json\n{"n": 4.10}\n```')
    assert bench.cli("run", "--output-schema", "s.json", "Count.").stdout == '{"n": 4.10}\n'
    assert "$.n: '4' is not of type 'number'" in bench.requests[2].text


@pytest.mark.parametrize("answer", ["{}", '{"n": NaN}', '{"n": "x", "n": 1}', "[" * 5000], ids=range(4))
async def test_an_answer_that_never_fits_fails_after_three_tries(bench, answer):
    bench.script(then=lambda request: answer)
    result = await bench.run(output_schema=SCHEMA)
    assert (result.status, result.text, len(bench.requests)) == ("failed", "", 3)


@pytest.mark.parametrize(
    "schema", [{"type": "text"}, {"items": {"$ref": "#/nowhere"}}, {"pattern": "("}, {"$schema": 1}, []]
)
async def test_a_schema_that_cannot_be_used_costs_nothing(bench, schema):
    assert ((await bench.run(output_schema=schema)).exit_status, bench.requests) == (2, [])


async def test_a_reference_to_another_document_is_not_followed(bench):
    other = bench.file("other.json", "{}").as_uri()
    result = await bench.run(output_schema={"properties": {"a": {"$ref": other}}})
    assert (result.exit_status, bench.requests) == (2, [])
    assert other in result.error


async def test_the_answer_of_a_fresh_context_is_validated_too(bench):
    bench.script("Two faults.", '{"n": 2}')
    assert (await bench.run("/review", output_schema=SCHEMA)).text == '{"n": 2}'
