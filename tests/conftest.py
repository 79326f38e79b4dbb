import signal

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture
def sim():
    from gearshift.simulator import Simulator

    with Simulator() as simulator:
        yield simulator


@pytest.fixture
def bench(tmp_path, sim):
    from workbench import Workbench

    return Workbench(tmp_path.resolve(), sim)


@pytest.fixture(scope="session", autouse=True)
def _heed_ctrl_c():
    """A shell starts background jobs with SIGINT ignored, and the commands under test would inherit that."""
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)
