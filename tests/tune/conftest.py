"""A small project with a history, and a way to measure gears on it in this process."""

import shutil

import pytest
from tune.project import Project


@pytest.fixture
def project(bench):
    if not shutil.which("bwrap"):
        pytest.skip("needs bubblewrap")
    return Project(bench)
