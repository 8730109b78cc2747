"""Nodes with Python 3.9, as Rocky and RHEL 9 have. This test replaces the lab with one of its own."""

import os
import shutil

import gateways
import pytest
from by_hand import answers
from nodes import NODES, changes_in
from running import eventually, rackrail_json, run

from ansible_collections.rackrail.vllm.plugins.module_utils.contracts.gateway import REQUIREMENTS
from ansible_collections.rackrail.vllm.plugins.module_utils.engine.client import Endpoint

PREFIX = os.environ.get("RACKRAIL_PYTHON39")
ON_NODES = "/mnt/shared/python3.9"
PYTHON = f"{ON_NODES}/bin/python3.9"
UNITS = "'rackrail-engine@*' 'rackrail-relay@*' rackrail-exporter"

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not PREFIX, reason="RACKRAIL_PYTHON39 is not set")]


@pytest.fixture
def lab(labs):
    return labs.replace()


def test_the_modules_the_supervisor_the_relays_and_the_exporter(lab):
    shutil.copytree(PREFIX, lab.shared / "python3.9", symlinks=True)
    # As a system's own Python does, it sees the libraries that apt installs.
    (lab.shared / "python3.9/lib/python3.9/site-packages/apt.pth").write_text("/usr/lib/python3/dist-packages\n")
    for node in NODES:
        lab.sh(node, f"echo {ON_NODES}/lib >/etc/ld.so.conf.d/python3.9.conf; ldconfig")
    # As an extra variable, it would hold for the controller's own tasks too.
    (group_vars := lab.inventory.parent / "group_vars").mkdir()
    (group_vars / "gpu_nodes.yml").write_text(f"ansible_python_interpreter: {PYTHON}\n")
    settings = {
        "rackrail_services": {"smol": {**lab.smol, "layout": {"pipeline": 1}, "replicas": 2}},
        "rackrail_monitoring": {"scrapers": [lab.controller_address()]},
    }
    lab.site(**settings)

    # The units name the system's Python, which Debian's netplan needs back afterwards.
    for node in NODES:
        lab.sh(node, f"ln -sf {PYTHON} /usr/bin/python3; systemctl restart {UNITS}")
    eventually(lambda: answers(Endpoint(lab.addresses["node1"], 8000, lab.key("smol"))), 300, 1)
    assert "rackrail_replica_serving" in Endpoint(lab.addresses["node1"], 9470).request("/metrics")[1]
    running = lab.sh(
        "node1", f"for id in $(systemctl show --value -p MainPID {UNITS}); do readlink /proc/$id/exe; done"
    )
    assert running.split() == [PYTHON] * 3

    run(f"{PREFIX}/bin/python3.9", "-m", "pip", "download", "--dest", lab.shared / "wheels", *REQUIREMENTS)
    lab.sh("node1", "sed -i '/^find-links/s|$| /mnt/shared/wheels|' /etc/pip.conf")
    settings["rackrail_gateway"] = {"hosts": "node1"}
    lab.site("--tags=gateway", **settings)
    assert answers(gateways.endpoint(lab, "default"))
    relay = "readlink /proc/$(systemctl show --value -p MainPID rackrail-gateway-relay)/exe"
    assert lab.sh("node1", relay).strip() == PYTHON
    for node in NODES:
        lab.sh(node, "ln -sf python3.11 /usr/bin/python3")

    assert changes_in(lab.site(**settings)) == [0, 0]
    assert rackrail_json("status", *lab.options(settings))["services"]["smol"]["healthy"]
    assert rackrail_json("doctor", *lab.options(settings))["findings"] == []
