"""The workloads beside serving. One lab serves them all, in the order of their files."""

import pytest
from environments import add_example_wheels
from nodes import fresh_lab


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    yield from fresh_lab(tmp_path_factory.mktemp("variables"))


@pytest.fixture(scope="session")
def engine(lab):
    """A venv with all that the examples need."""
    return add_example_wheels(lab)
