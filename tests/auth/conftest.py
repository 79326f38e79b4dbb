import pytest


@pytest.fixture
def keyless(bench):
    """The bench of a newcomer: every address is the simulator's, and nothing has a key."""
    for name in ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "GEARSHIFT_MODEL"):
        del bench.env[name]
    bench.sim.served["OLLAMA"] = []
    return bench
