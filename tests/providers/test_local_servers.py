"""What real Ollama and llama-server need or get wrong, replayed on the simulator."""

import pytest
from msgspec.structs import replace
from providers.support import GPT, NATIVE, custom, document, model, request, serving, sse

from gearshift.errors import ProviderError
from gearshift.messages import Assistant, User
from gearshift.providers.client import Stream
from gearshift.simulator import Reply, error


async def test_responses_gets_one_user_message_a_turn_and_typed_assistant_messages(caller):
    await caller.ask(GPT, "Done.", User("[A note.]", "note"), User("Go."), Assistant("Gone."), User("Again."))
    assert caller.body["input"] == [
        {"role": "user", "content": "[A note.]\n\nGo."},
        {"type": "message", "role": "assistant", "content": "Gone."},
        {"role": "user", "content": "Again."},
    ]


@pytest.mark.parametrize(
    ("local", "limit", "usage", "outcome"),
    [
        (False, 40, {"input": 100, "output": 40}, "length"),
        (False, 40, {"input": 100, "output": 39}, "tool_calls"),
        (False, 5, {"input": 100, "output": 16}, "length"),  # the protocol's least limit was sent
        (True, None, {"input": 8000, "output": 192}, "length"),
        (True, None, {"input": 8000, "output": 191}, "tool_calls"),
        (False, None, {"input": 8000, "output": 192}, "tool_calls"),  # a hosted window may count input alone
    ],
)
async def test_a_completed_response_that_ran_out_of_room_is_cut_off(caller, local, limit, usage, outcome):
    target = replace(GPT, local=local, context_window=8192)
    reply = await caller.ask(target, Reply("Half", [("read", {})], usage=usage), max_tokens=limit)
    assert (reply.outcome, reply.text) == (outcome, "Half")
    assert bool(reply.calls[0].error) == (outcome == "length")


@pytest.mark.parametrize(
    "message",
    [
        "the input length exceeds the context length",
        "request (9700 tokens) exceeds the available context size (8192 tokens), try increasing it",
    ],
)
async def test_an_overflow_names_its_fix(caller, message):
    with pytest.raises(ProviderError, match="use a model with a larger window") as raised:
        await caller.ask(NATIVE["openai_chat"], error(400, message))
    assert raised.value.fault == "overflow"


@pytest.mark.parametrize(
    ("props", "capabilities"),
    [
        (document({"chat_template_caps": {"supports_tools": False}}), ()),
        (
            document({"chat_template_caps": {"supports_tools": True}, "modalities": {"vision": True}}),
            ("vision", "tools"),
        ),
        (document({"chat_template": "from before there were caps"}), None),
        (document([]), None),
        ((404, {}, []), None),
    ],
)
async def test_llama_server_is_asked_whether_its_template_has_tools(connect, props, capabilities):
    listing = document({"data": [{"id": "m.gguf", "owned_by": "llamacpp", "meta": {"n_ctx": 4096}}]})
    async with serving({"/v1/models": listing, "/props": props}.get) as (url, _):
        providers = connect(providers=custom(f"{url}/v1"))
        [listed] = await providers.list_models(providers.all["X"])
    assert (listed.id, listed.context_window, listed.capabilities) == ("m.gguf", 4096, capabilities)


async def test_a_local_server_gets_a_new_connection_for_each_call(connect):
    body = sse({"choices": [{"delta": {"content": "Hi."}, "finish_reason": "stop"}]}, "[DONE]")
    async with serving(lambda _: (200, {"Content-Type": "text/event-stream"}, [body])) as (url, seen):
        providers = connect(providers=custom(url, local=True))
        for _ in range(3):
            await providers.send(model("X:m"), request(), Stream())
    assert [connection for connection, *_ in seen] == [0, 1, 2]
