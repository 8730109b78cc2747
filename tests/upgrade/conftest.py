"""For each file, a fresh lab that the last release deploys, and on which today's code then runs."""

import os

import pytest
from running import ROOT, run

RELEASED = "d0c62e7"


def pytest_addoption(pluginmanager):
    pluginmanager.import_plugin("labs")


@pytest.fixture(scope="module")
def lab(labs):
    return labs.replace()


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    """Runs that commit's `rackrail`, with the tools of today's venv."""
    folder = tmp_path_factory.mktemp("released")
    run("git", "archive", f"--output={folder}/source.tar", RELEASED, cwd=ROOT)
    run("tar", "--extract", "--file=source.tar", cwd=folder)
    its_code = ("env", f"PYTHONPATH={folder / 'python'}{os.pathsep}{folder / 'collections'}")
    where = "from rackrail.collection import collection_folder; print(collection_folder())"
    assert run(*its_code, "python", "-c", where, cwd=folder).stdout.startswith(str(folder))
    return lambda *argv, **options: run(*its_code, "rackrail", *argv, cwd=folder, **options)
