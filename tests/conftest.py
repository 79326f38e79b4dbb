import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture
def bench(tmp_path):
    from workbench import Workbench

    from gearshift.simulator import Simulator

    with Simulator() as sim:
        yield Workbench(tmp_path.resolve(), sim)
