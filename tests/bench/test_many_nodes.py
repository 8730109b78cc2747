"""Nodes with no Docker and no engine: one lab, divided into a small cluster and a large one."""

import json
from pathlib import Path

import pytest
import yaml
from clock import seconds
from running import run

FEW, MANY = 8, 64


@pytest.fixture(scope="module")
def lab(labs):
    return labs.replace(f"--nodes={FEW + MANY}")


def seconds_a_host(lab, nodes, subnet, path):
    service = {**lab.smol, "layout": {"pipeline": 2}, "replicas": len(nodes) // 2}
    settings = {"rackrail_rail_subnet": subnet, "rackrail_firewall": False, "rackrail_services": {"smol": service}}
    hosts = {node: {"ansible_host": lab.addresses[node]} for node in nodes}
    path.write_text(yaml.safe_dump({"gpu_nodes": {"hosts": hosts, "vars": lab.variables | settings}}))
    playbook = Path(__file__).with_name("light.yml")
    taken = seconds(lambda: run("ansible-playbook", playbook, "-i", path, "--skip-tags=packages,docker"))
    hosts_file, spec = (
        lab.sh(nodes[-1], f"cat {file}")
        for file in ("/etc/hosts", "/var/lib/rackrail/services/*/releases/1/release.json")
    )
    assert all(node in hosts_file.split() for node in nodes)
    assert json.dumps(lab.smol["engine"]["image"]) in spec
    return taken / len(nodes)


def test_the_time_for_a_host(lab, record, tmp_path):
    nodes = list(lab.addresses)
    few = seconds_a_host(lab, nodes[:FEW], "192.168.50.0/24", tmp_path / "few.yml")
    many = seconds_a_host(lab, nodes[FEW:], "192.168.60.0/24", tmp_path / "many.yml")
    record(f"time for a host among {MANY} / among {FEW}", many / few, f"{many:.1f} s, {few:.1f} s", most=1.2)
