"""Faults that take minutes each. One lab serves them all, and each file brings its own service."""

import pytest
from nodes import fresh_lab


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    yield from fresh_lab(tmp_path_factory.mktemp("variables"))
