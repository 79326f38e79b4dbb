"""Steps, output limits and faults of delivery."""

import json
from http.client import HTTPConnection, IncompleteRead

import pytest

from gearshift.simulator import Reply, Simulator, call, error


def test_steps_run_in_order_and_may_read_the_request(sim, claude):
    async def echo(request):
        return request.system

    sim.script(call("read", name="a"), echo, then="Over.")
    first, *rest = [json.load(claude("Hi", system="Be kind."))["content"][0] for _ in range(4)]
    assert first["input"] == {"name": "a"}
    assert [block["text"] for block in rest] == ["Be kind.", "Over.", "Over."]


def ask_ollama(sim):
    connection = HTTPConnection(sim.url.removeprefix("http://"))
    body = {"model": "qwen2.5:14b", "messages": [{"role": "user", "content": "Hi"}]}
    connection.request("POST", "/api/chat", json.dumps(body))
    connection.getresponse().read()
    connection.close()


def test_a_failing_step_fails_the_block():
    sim = Simulator()
    sim.script(lambda request: 1 / 0)
    with pytest.raises(ZeroDivisionError), sim:
        ask_ollama(sim)


def test_keep_bounds_the_requests():
    with Simulator(keep=2) as sim:
        for _ in range(5):
            ask_ollama(sim)
    assert len(sim.requests) == 2


def test_the_output_limit_cuts_a_call_in_its_arguments(sim, send):
    sim.script(Reply("Sure", [("write", {"content": "x" * 500})]))
    body = {"model": "big", "messages": [{"role": "user", "content": "Hi"}], "max_tokens": 10}
    reply = json.load(send("WORK", "/chat/completions", body))
    (choice,) = reply["choices"]
    assert (choice["finish_reason"], reply["usage"]["completion_tokens"]) == ("length", 10)
    assert choice["message"]["tool_calls"][0]["function"]["arguments"].endswith("xx")


def test_a_dropped_stream_ends_at_its_byte_and_bills_part_of_the_output(sim, claude):
    sim.script(Reply("x" * 4000, drop=2000))
    with pytest.raises(IncompleteRead) as raised:
        claude("Hi", stream=True).read()
    assert len(raised.value.partial) == 2000
    assert 0 < sim.requests[0].usage.output < 1000


def test_a_stall_sends_only_keep_alives(sim, claude):
    sim.script(Reply("Hello", stall=1, keep_alive=0.001))
    response = claude("Hi", stream=True)
    events = [response.readline() for _ in range(9)][::3]
    assert events == [b"event: message_start\n", b"event: ping\n", b"event: ping\n"]


def test_an_error_inside_a_200_replaces_the_ending(sim, claude):
    sim.script(Reply("ação", error=error(529, "Overloaded"), split=1))
    response = claude("Hi", stream=True)
    body = response.read().decode()
    assert response.status == 200
    assert body.index("ação") < body.index("overloaded_error")
    assert "message_stop" not in body


def test_plain_json_and_raw_bytes_replace_a_stream(sim, claude):
    sim.script(Reply("Hi", json=True, model="other"), Reply(raw=(502, "text/html", b"<p>", {"via": "proxy"})))
    assert json.load(claude("Hi", stream=True))["model"] == "other"
    response = claude("Hi", stream=True)
    assert (response.status, response.headers["via"], response.read()) == (502, "proxy", b"<p>")


def test_a_stackspot_token_expires(sim, send):
    connection = HTTPConnection(sim.url.removeprefix("http://"))
    path = sim.base_url("STACKSPOT").removeprefix(sim.url) + "/realm/oidc/oauth/token"
    connection.request("POST", path, "grant_type=client_credentials&client_id=a&client_secret=b")
    token = json.load(connection.getresponse())
    connection.close()
    chat = "/v1/agent/agent/chat", {"user_prompt": "Hi"}, {"authorization": f"Bearer {token['access_token']}"}
    assert json.load(send("STACKSPOT", *chat))["message"] == "Done."
    sim.advance(token["expires_in"])
    assert send("STACKSPOT", *chat).status == 401
