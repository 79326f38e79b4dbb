import pytest
from models.listed import world_fixture  # noqa: F401

from gearshift.cli.completion import completions


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("to", ["top"]), ("opus@x", ["opus@xhigh"]), ("top@m", ["top@medium", "top@max"]), ("@", [])],
)
def test_a_shell_completes_roles_and_efforts(world, monkeypatch, typed, offered):
    monkeypatch.setattr("os.environ", world.env)
    monkeypatch.chdir(world.home)
    assert [item.value for item in completions("model", typed)] == offered
