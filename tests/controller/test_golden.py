"""Plans, release specs, probes and doors, held against those in tests/golden.

A change to a spec restarts every service that has it, on every user's cluster. If that is meant, say so in the
changelog, and run these tests with RACKRAIL_REWRITE_GOLDEN=1.
"""

import json
import os

import pytest
from clusters import Site, engine, link
from running import ROOT, run

from ansible_collections.rackrail.vllm.plugins.plugin_utils.rollout.steps import ConfigureDoor, Stage, Verify
from rackrail.lab import inventory as lab_inventory
from rackrail.lab.state import Lab

GOLDEN = ROOT / "tests/golden"
SHIPPED = sorted(path.name for path in (ROOT / "inventories").iterdir())


@pytest.fixture(params=[*SHIPPED, "lab", "mixed"])
def name(request):
    return request.param


@pytest.fixture
def inventory(name, tmp_path, monkeypatch):
    if name != "lab":
        return ROOT / "inventories" / name if name in SHIPPED else GOLDEN / f"{name}.yml"
    monkeypatch.setattr("rackrail.lab.state.run_folder", lambda: tmp_path)
    lab = Lab("0", ["node1", "node2"], 2, "192.0.2.0/24")
    lab_inventory.write(lab)
    return lab.inventory


def settings_of(inventory, folder):
    """Each host's, as Ansible templates them. The debug module connects to no host."""
    run(
        "ansible",
        "gpu_nodes",
        "-i",
        inventory,
        "-m",
        "debug",
        "-a",
        "msg={{ hostvars[inventory_hostname] }}",
        "-t",
        folder,
    )
    found = {path.name: json.loads(path.read_text())["msg"] for path in sorted(folder.iterdir())}
    return {
        host: {"ssh_host": variables["ansible_host"]}
        | {key.removeprefix("rackrail_"): value for key, value in variables.items() if key.startswith("rackrail_")}
        for host, variables in found.items()
    }


def site_for(offline, settings):
    """Nodes with the hardware, the addresses and the engines that the offline plan expects."""
    site = Site(())
    for host, planned in offline["hosts"].items():
        site.add(host, planned["gpu_vendor"])
        facts = site.facts[host]
        facts["hardware"]["gpus"] = facts["hardware"]["gpus"][: planned["gpu_count"]]
        links = facts["network"]["links"] = {"eth0": facts["network"]["links"]["eth0"]}
        links |= {rail["interface"]: link(rdma=f"mlx5_{at}") for at, rail in enumerate(planned["rails"])}
        if not planned["rails"]:
            links["eth1"] = link(f"{planned['cluster_address']}/24")
        if settings[host].get("storage_shared"):
            storage = settings[host]["storage_path"]
            facts["mounts"][storage] = {"mount_point": storage, "source": "storage:/shared", "networked": True}
        for service in offline["services"].values():
            wanted = service["engine"]
            facts["engines"][wanted["image"] or wanted["venv"]] = engine(
                wanted["planned_for"], packages={"vllm": wanted["planned_for"], "ray": "2.48.0"}
            )
    return site


def test_the_plan_and_what_nodes_store_are_the_golden_ones(name, inventory, tmp_path):
    settings = settings_of(inventory, tmp_path / "settings")
    offline = Site(tuple(settings)).plan(limit=(), host_vars=settings)
    online = site_for(offline, settings).plan(host_vars=settings)
    probes = {step.subject: step.probe for step in online.steps if isinstance(step, Verify)}
    staged = [step for step in online.steps if isinstance(step, Stage)]
    found = {
        "plan": offline.value.public,
        "releases": {step.subject: {"specs": step.specs, "probe": probes[step.subject]} for step in staged},
        "doors": {step.subject: step.door for step in online.steps if isinstance(step, ConfigureDoor)},
    }
    file = GOLDEN / f"{name}.json"
    if os.environ.get("RACKRAIL_REWRITE_GOLDEN"):
        file.write_text(json.dumps(found, indent=1, sort_keys=True) + "\n")
    assert json.loads(json.dumps(found)) == json.loads(file.read_text())
