"""Faults that take minutes each. The files share a lab (see lab/labs.py), and each brings its own service."""

import pytest
import standin


def pytest_addoption(pluginmanager):
    pluginmanager.import_plugin("labs")


@pytest.fixture(scope="module")
def standin_engine(lab):
    """The stand-in for `vllm`, and its model, are in the shared folder."""
    standin.install(lab)
