"""What a new user does: no settings, or a recipe from the manual, and each server on its default port."""

import json
import re
import shlex
from pathlib import Path

import pytest
from local.models import NARROW, NO_TOOLS, SMOL, TINY, WINDOW, jinja_template
from local.servers import ollama_env, private_network, program, serving

MANUAL = Path(__file__).parents[2] / "docs" / "how-to" / "local-model.md"
QUESTION = "What is the capital of France?"


def recipe():
    """The manual's settings for llama.cpp, and the options that it starts the server with."""
    page = MANUAL.read_text()
    return re.search(r"\[providers\.LLAMACPP\][^`]+", page)[0], re.search(r"`llama-server (-.*?)`", page)[1]


@pytest.fixture
def fresh(local):
    """No key, no variable and no settings, in a network of its own."""
    (local.home / "config.toml").unlink()
    local.env = {name: local.env[name] for name in ("PATH", "HOME", "GEARSHIFT_HOME")}
    with private_network() as local.prefix:
        yield local


def test_ollama_is_found_with_no_set_up(fresh, model_cache, tmp_path):
    fresh.cli("doctor", status=1)
    command = [*fresh.prefix, program("ollama", "OLLAMA_BIN"), "serve"]
    with serving(command, ollama_env(model_cache), tmp_path / "log", "Listening on"):
        listed = json.loads(fresh.cli("models", "--json").stdout)
        assert {m["handle"]: (m["context_window"], m["capabilities"]) for m in listed} == {
            f"OLLAMA:{name}": (WINDOW, [] if name == NO_TOOLS else ["tools"])
            for name in (SMOL, TINY, NO_TOOLS, NARROW)
        }
        assert re.search(r"✓ OLLAMA +answers, with 4 models", fresh.cli("doctor").stdout)
        assert "Paris" in fresh.cli("run", QUESTION).stdout
    assert [row["model"].partition(":")[0] for row in fresh.ledger()["calls"]] == ["OLLAMA"]


@pytest.mark.parametrize("tools", [True, False], ids=["template with tools", "template without"])
def test_the_llama_cpp_recipe_works_as_written(fresh, ollama, llama_env, tmp_path, monkeypatch, tools):
    (tmp_path / "chat.jinja").write_text(jinja_template(tools=tools))
    env = llama_env | {"LLAMA_ARG_CHAT_TEMPLATE_FILE": "chat.jinja"}
    settings, options = recipe()
    (fresh.home / "config.toml").write_text(settings)
    fresh.file("a.txt", "The word is marble.\n")
    (tmp_path / "model.gguf").symlink_to(ollama[1])
    command = [*fresh.prefix, program("llama-server", "LLAMA_SERVER_BIN"), *shlex.split(options)]
    monkeypatch.chdir(tmp_path)
    with serving(command, env, tmp_path / "log", "server is listening"):
        [listed] = json.loads(fresh.cli("models", "--json").stdout)
        assert (listed["handle"], listed["capabilities"]) == ("LLAMACPP:model.gguf", ["tools"] * tools)
        assert re.search(r"✓ LLAMACPP +answers, with 1 model", fresh.cli("doctor").stdout)
        assert "marble" in fresh.cli("run", "Read the file a.txt").stdout
    assert [(row["model"], row["cost_usd"]) for row in fresh.ledger()["calls"]] == [
        ("LLAMACPP:model.gguf", 0)
    ] * 2
