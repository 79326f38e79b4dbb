"""Each test here has a quick size, and a long one for `make endurance`."""

import os
import random

import pytest

LONG = bool(os.environ.get("GEARSHIFT_ENDURANCE"))


@pytest.fixture
def size():
    """`size(quick, long)` gives the one that applies."""
    return lambda quick, long: long if LONG else quick


@pytest.fixture
def dice():
    return random.Random(os.environ.get("GEARSHIFT_SEED", "1"))


@pytest.fixture
def report(capsys):
    """Prints a long run's figures."""

    def say(text):
        if LONG:
            with capsys.disabled():
                print(f"\n{text}")

    return say
