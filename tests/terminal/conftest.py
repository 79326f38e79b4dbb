from pathlib import Path

import pytest
from terminal.driver import Terminal, environment


@pytest.fixture
def sim(sim):
    yield sim
    assert sim.rejections == []


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "shop"
    folder.mkdir()
    (folder / "calc.py").write_text("def add(a, b):\n    return a - b\n")
    return folder


@pytest.fixture
def env(tmp_path, tmp_path_factory, sim):
    bytecode = tmp_path_factory.getbasetemp() / "bytecode"  # shared, so that only the first launch compiles
    return environment(tmp_path, sim) | {"PYTHONPYCACHEPREFIX": str(bytecode)}


@pytest.fixture
def home(env):
    folder = Path(env["GEARSHIFT_HOME"])
    folder.mkdir()
    return folder


@pytest.fixture
def launch(project, env):
    """Starts the program. Unless `ready` is off, it waits until the session is open."""
    terminals = []

    def start(*args, ready=True, **options):
        terminals.append(terminal := Terminal(*args, folder=project, env=env, **options))
        if ready:
            terminal.idle()
        return terminal

    yield start
    for terminal in terminals:
        terminal.close()
        assert b"Traceback" not in terminal.raw
        assert b"This is a bug" not in terminal.raw
