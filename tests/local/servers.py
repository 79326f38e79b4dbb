"""Starts and stops the real servers."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import pytest

START_SECONDS = 120


def program(name, variable):
    """The program that a variable names, or the one on PATH."""
    found = shutil.which(os.environ.get(variable) or name)
    if found is None:
        pytest.exit(f"{name} was not found. Put it on PATH, or set {variable} to its path.", returncode=2)
    return os.path.abspath(found)  # noqa: PTH100 (a link stays a link: both programs look beside themselves)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def ollama_env(cache, port=None):
    """The environment of an Ollama that keeps everything in the cache folder and stays off its cloud."""
    env = {
        "PATH": os.environ["PATH"],
        "HOME": str(cache),
        "OLLAMA_MODELS": str(cache / "ollama"),
        "OLLAMA_NO_CLOUD": "1",
        "OLLAMA_KEEP_ALIVE": "1h",
    }
    return env | ({"OLLAMA_HOST": f"127.0.0.1:{port}"} if port else {})


@contextmanager
def private_network():
    """A network with nothing but loopback, where default ports are free. Gives the prefix that runs a command in it."""
    script = "ip link set lo up && echo ready && exec cat"
    command = ["sh", "-c", 'exec unshare --map-root-user --net sh -c "$0"', script]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("needs network namespaces, with unshare, nsenter and ip")
        yield ["nsenter", f"--target={holder.pid}", "--user", "--net", "--preserve-credentials"]


@contextmanager
def serving(command, env, log, ready):
    """Run a server until the block ends. It is up once its log holds `ready`."""
    with log.open("wb") as output:
        process = subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + START_SECONDS
        while ready.encode() not in log.read_bytes():
            if process.poll() is not None or time.monotonic() > deadline:
                pytest.fail(f"{command[0]} did not start:\n{log.read_text(errors='replace')[-2000:]}")
            time.sleep(0.1)
        yield process
    finally:
        process.terminate()  # Ollama then ends its runners
        with suppress(subprocess.TimeoutExpired):
            process.wait(10)
        process.kill()
        process.wait()
