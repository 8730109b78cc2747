"""Tests on VM nodes. Each names a fixture that starts a lab of them, or finds the running one fit."""

import pytest
from labs import RUINED
from nodes import molecule
from vms import CONVERGED, FRESH_VMS, REBOOT_PENDING, Vms


def pytest_addoption(pluginmanager):
    pluginmanager.import_plugin("labs")


@pytest.fixture(scope="session")
def vms(labs, tmp_path_factory):
    return Vms(labs.lab, tmp_path_factory.mktemp("plays"))


@pytest.fixture
def fresh_vms(labs):
    labs.lend(FRESH_VMS, leaves=FRESH_VMS, build=lambda: labs.replace("--vm"))


@pytest.fixture(scope="session")
def converge(labs):
    """Gives a function that runs the scenario `vm`, on nodes that have not had its reboot yet."""

    def run_scenario():
        labs.lend(FRESH_VMS, REBOOT_PENDING, leaves=RUINED, build=lambda: labs.replace("--vm"))
        molecule("test", "vm")
        labs.condition = CONVERGED

    return run_scenario


@pytest.fixture
def converged_vms(labs, converge):
    labs.lend(CONVERGED, leaves=CONVERGED, build=converge)
