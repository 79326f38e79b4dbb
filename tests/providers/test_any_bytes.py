"""Whatever a server sends, the result is a well-formed reply or a typed error."""

import json
import random

import msgspec
import pytest
from providers.support import NATIVE, custom, model, request, serving, stored

from gearshift.errors import ProviderError
from gearshift.messages import Reply, User
from gearshift.providers.client import Stream
from gearshift.providers.transport import Transport
from gearshift.simulator import Reply as Scripted

JUNK = [None, True, -1, 1e400, "", "x", "\ud800", [], [1], [[]], {}, {"type": {}}, {"text": 5}]


def mutated(value, rng):
    if not (value and isinstance(value, dict | list)) or rng.random() < 0.15:
        return rng.choice(JUNK)
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    value[key] = mutated(value[key], rng)
    return value


def damaged(body, rng):
    """The body with its bytes changed, or with a value of the wrong type in one of its events."""
    lines = body.split(b"\n")
    events = [
        n for n, line in enumerate(lines) if line.startswith((b"data: {", b"{")) and line.endswith(b"}")
    ]
    if events and rng.random() < 0.8:
        n = rng.choice(events)
        start = lines[n].index(b"{")
        lines[n] = lines[n][:start] + json.dumps(mutated(json.loads(lines[n][start:]), rng)).encode()
        return b"\n".join(lines)
    at = rng.randrange(len(body))
    return body[:at] + rng.randbytes(rng.randrange(9)) + body[at + rng.choice([0, 1, 40, 9999]) :]


@pytest.mark.parametrize("whole", [False, True], ids=["stream", "json"])
@pytest.mark.parametrize("protocol", NATIVE)
async def test_a_damaged_reply_is_read_or_rejected_and_never_poisons_the_history(
    caller, connect, protocol, whole
):
    target, rng, transport = NATIVE[protocol], random.Random(protocol), Transport({})
    step = Scripted("Hi.", [("read", {"path": "a"})], "Hmm.", json=whole)
    await caller.ask(target, step)
    answer = [500, {}, []]
    async with serving(lambda _: answer) as (url, seen):
        providers = connect(providers=custom(url, protocol))
        subject = model(f"X:{target.id}")
        with pytest.raises(ProviderError):
            await providers.send(subject, request(), Stream())
        caller.sim.script(step)
        address = caller.sim.base_url(target.provider) + seen[0][1]
        keys = {
            k: v
            for k, v in caller.sim.requests[0].headers.items()
            if k.lower() not in ("content-length", "host")
        }
        async with transport.open("POST", address, keys, json.dumps(caller.body).encode()) as response:
            kind, body = response.header("content-type"), await response.read()
        await transport.aclose()

        history, outcomes = [], set()
        for _ in range(150):
            answer = [rng.choice([200] * 9 + [400]), {"Content-Type": kind}, [damaged(body, rng)]]
            try:
                reply = await providers.send(subject, request(User("Go."), *history), Stream(lambda _: None))
            except ProviderError as error:
                outcomes.add(str(error).encode() and "error")
            else:
                assert msgspec.json.decode(msgspec.json.encode(reply), type=Reply) == reply
                history = [stored(reply)]
                outcomes.add("reply")
    assert "error" in outcomes
    assert "reply" in outcomes or (protocol, whole) == ("bedrock", False)  # its frames have checksums
