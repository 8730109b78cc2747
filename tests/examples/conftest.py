"""The workloads beside serving. Most files share a lab: see lab/labs.py."""

import pytest
from environments import add_example_wheels


def pytest_addoption(pluginmanager):
    pluginmanager.import_plugin("labs")


@pytest.fixture(scope="module")
def engine(lab):
    """A venv with all that the examples need."""
    return add_example_wheels(lab)
