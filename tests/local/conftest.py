"""Real Ollama and llama-server on loopback. Nothing here is collected unless GEARSHIFT_LOCAL is set."""

import json
import os
import shutil
from pathlib import Path

import pytest
from local import models
from local.bench import LocalBench
from local.recorder import Recorder
from local.servers import free_port, ollama_env, program, serving
from platformdirs import user_cache_path

from gearshift.simulator import Simulator

collect_ignore_glob = [] if os.environ.get("GEARSHIFT_LOCAL") else ["test_*.py"]


@pytest.fixture(scope="session")
def model_cache():
    folder = Path(os.environ.get("GEARSHIFT_LOCAL_CACHE") or user_cache_path("gearshift-test-models"))
    folder.mkdir(parents=True, exist_ok=True)
    return folder.resolve()


@pytest.fixture(scope="session")
def ollama(model_cache, tmp_path_factory):
    """The port of an Ollama that has the models, and the GGUF file that it made."""
    path, port = program("ollama", "OLLAMA_BIN"), free_port()
    env = ollama_env(model_cache, port)
    with serving([path, "serve"], env, tmp_path_factory.mktemp("ollama") / "log", "Listening on"):
        yield port, models.install(path, env, model_cache)


@pytest.fixture(scope="session")
def llama_env(ollama, tmp_path_factory):
    """What llama-server needs for this model on a small machine, as variables so that any command line works."""
    folder = tmp_path_factory.mktemp("llama")
    (folder / "chat.jinja").write_text(models.jinja_template())
    return {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        "LLAMA_OFFLINE": "1",
        "LLAMA_ARG_THREADS": "1",
        "LLAMA_ARG_TOP_K": "1",
        "LLAMA_ARG_N_PREDICT": str(models.MOST_OUTPUT),
        "LLAMA_ARG_CHAT_TEMPLATE_FILE": str(folder / "chat.jinja"),
    }


@pytest.fixture(scope="session")
def llama(ollama, llama_env):
    """The port of a llama-server that runs the 360M."""
    port = free_port()
    command = [program("llama-server", "LLAMA_SERVER_BIN"), "-m", ollama[1], "--alias", models.SMOL]
    command += ["--port", str(port), "--jinja", "--offline", "-c", str(models.WINDOW)]
    command += ["--override-kv", "tokenizer.ggml.pre=str:smollm"]  # Ollama's converter does not name it
    with serving(command, llama_env, Path(llama_env["HOME"]) / "log", "server is listening"):
        yield port


@pytest.fixture
def local(ollama, llama, tmp_path, tmp_path_factory):
    root = tmp_path_factory.getbasetemp() / "bench"  # one path, so that the servers' prompt caches hold
    shutil.rmtree(root, ignore_errors=True)
    root.mkdir()
    with Simulator() as sim, Recorder(ollama[0]) as at_ollama, Recorder(llama) as at_llama:
        yield LocalBench(root, sim, at_ollama, at_llama)
        with (tmp_path / "wire.log").open("w") as log:  # for whoever looks into a failure
            for call in at_ollama.calls:
                print(call.path, json.dumps(call.request), call.status, call.body.decode(), file=log)
