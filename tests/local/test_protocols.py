"""Every protocol of both servers, with the real model writing every reply unless a test scripts the lead."""

import json
from urllib.request import urlopen

import pytest
from local.bench import PATHS, SCRIPTED
from local.models import NO_TOOLS, SMOL, TINY

from gearshift.simulator import Reply, call

SECRET = "The word is marble.\n"
every_provider = pytest.mark.parametrize("provider", PATHS)
ollama_providers = pytest.mark.parametrize("provider", [name for name in PATHS if "OLLAMA" in name])


def check_read(local, run):
    """The model asked for the file, was sent it, and answered with a word that only the file holds."""
    assert [(c["name"], c["args"]) for c in run.of("tool_call")] == [("read", {"path": "a.txt"})]
    assert "marble" not in json.dumps(local.calls[-2].request)
    assert "marble" in json.dumps(local.calls[-1].request)
    assert "marble" in run.result["text"]
    assert "tool_call" not in "".join(event["text"] for event in run.of("text"))
    local.check_ledger()


@every_provider
def test_an_answer_is_streamed(local, provider):
    run = local.task("What is the capital of France?", f"{provider}:{SMOL}")
    pieces = [event["text"] for event in run.of("text")]
    assert len(pieces) > 1
    assert "".join(pieces) == run.result["text"]
    assert "Paris" in run.result["text"]
    assert [c.path for c in local.calls] == [PATHS[provider]]
    assert run.notices == ""
    local.check_ledger()


@every_provider
def test_a_native_call_is_run_and_its_result_is_read(local, provider):
    local.file("a.txt", SECRET)
    check_read(local, local.task("Read the file a.txt", f"{provider}:{SMOL}"))
    assert all(c.request["tools"] for c in local.calls)
    assert b"tool_call>" not in local.calls[0].body.replace(b"\\u003e", b">")  # the server parsed it


@pytest.mark.parametrize("provider", [name for name in PATHS if name.startswith("LLAMA")])
def test_the_text_protocol_works_when_settings_ask_for_it(local, provider):
    local.config(f'[models."{provider}:{SMOL}"]\ntools = false')
    local.file("a.txt", SECRET)
    check_read(local, local.task("Read the file a.txt", f"{provider}:{SMOL}"))
    assert not any("tools" in c.request for c in local.calls)


@ollama_providers
def test_a_model_without_tools_gets_the_text_protocol_unasked(local, provider):
    local.file("a.txt", SECRET)
    run = local.task("Read the file a.txt", f"{provider}:{NO_TOOLS}")
    check_read(local, run)
    if provider == "OLLAMA":  # its listing says so beforehand
        assert [c.status for c in local.calls] == [200, 200]
    else:
        assert [c.status for c in local.calls] == [400, 200, 200]
        assert b"does not support tools" in local.calls[0].body
        assert "text protocol" in run.notices
    assert not any("tools" in c.request for c in local.calls[-2:])


@every_provider
def test_a_scripted_lead_delegates_a_file_to_the_real_model(local, provider):
    local.file("a.txt", SECRET)
    order = {"model": f"{provider}:{SMOL}", "prompt": "What is the secret word?", "inputs": ["a.txt"]}
    local.script(call("model", cmd="delegate", **order), "Done.")
    run = local.task("Find the secret word.", SCRIPTED)
    assert "marble" in run.of("tool_result")[0]["text"]
    assert [row["via"] for row in local.check_ledger()] == ["delegate"]
    assert local.sim.rejections == []


@every_provider
def test_the_real_model_continues_a_scripted_conversation_from_another_protocol(local, provider):
    local.file("a.txt", SECRET)
    local.file("b.txt", "")
    reads = [("read", {"path": name}) for name in ("a.txt", "b.txt", "missing.txt")]
    local.script(Reply("Reading.", reads, thinking="Three files."), SECRET)
    local.task("Read the three files", SCRIPTED)
    run = local.task("What is the capital of France?", f"{provider}:{SMOL}", "--continue")
    assert "Paris" in run.result["text"]
    sent = json.dumps(local.calls[0].request)
    assert all(text in sent for text in ("Reading.", "missing.txt", "marble"))
    assert "Three files." not in sent
    local.check_ledger()


@ollama_providers
def test_the_real_model_switches_to_another(local, provider):
    run = local.task(f"Switch to {provider}:{TINY}", f"{provider}:{SMOL}")
    assert [c["args"] for c in run.of("tool_call")] == [{"cmd": "use", "model": f"{provider}:{TINY}"}]
    assert [row["model"] for row in local.check_ledger()] == [f"{provider}:{SMOL}", f"{provider}:{TINY}"]
    with urlopen(f"{local.ollama.url}/api/ps") as answer:
        assert TINY in [model["name"] for model in json.load(answer)["models"]]


@every_provider
def test_an_answer_cut_off_at_its_limit_is_not_saved(local, provider):
    order = {"model": f"{provider}:{SMOL}", "prompt": "Write a long story.", "max_tokens": 16}
    local.script(call("model", cmd="delegate", output="story.txt", **order), "Done.")
    run = local.task("Get a story written.", SCRIPTED)
    assert local.check_ledger()[0]["output"] == 16
    assert not (local.work / "story.txt").exists()
    assert "cut off" in run.of("tool_result")[0]["text"]
