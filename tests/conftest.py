import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def samples():
    """Other people's tool output and logs, which are not part of this project."""
    folder = os.environ.get("RACKRAIL_SAMPLES")
    if not folder:
        pytest.skip("RACKRAIL_SAMPLES does not name a folder of samples")
    return Path(folder)


@pytest.fixture
def note(capsys):
    """Show a measurement. None of them decides a test."""

    def show(text):
        with capsys.disabled():
            print(f"\n    {text}", flush=True)

    return show
