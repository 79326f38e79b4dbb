import pytest
from providers.support import Caller

from gearshift.providers.client import Providers
from gearshift.settings.load import load_settings
from gearshift.simulator.hosts import HOSTS


@pytest.fixture
async def connect(tmp_path):
    """Makes `Providers` from an environment and settings, and closes them afterwards."""
    made = []

    def make(env=None, **flags):
        settings = load_settings(tmp_path, env={"GEARSHIFT_HOME": str(tmp_path), **(env or {})}, flags=flags)
        made.append(Providers(settings))
        return made[-1]

    yield make
    for providers in made:
        await providers.aclose()


@pytest.fixture
async def caller(sim, connect):
    """Every built-in provider and a custom one, WORK, all on the simulator."""
    work = {"protocol": "openai_chat", "base_url": sim.base_url("WORK")}
    sim.strict_templates.add("WORK")
    sim.capabilities["qwen2.5:14b"] = ["completion", "tools", "thinking", "vision"]
    return Caller(sim, connect(sim.env_for(*HOSTS), providers={"WORK": work}))
