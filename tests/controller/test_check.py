"""`rackrail check`, its playbook and the gate, through real Ansible.

A node's Python is a stand-in that answers any module with a made-up server's facts, so nothing runs on this machine.
"""

import json
import socket
import sys

import pytest
from running import rackrail, rackrail_json, run
from standins import sysfs
from unit.checked_nodes import Server, complaints

from rackrail import Cluster

NODE_PYTHON = """\
import json, sys, time
open(__file__ + ".calls", "a").write("x")
if len(sys.argv) == 1:
    sys.stdin.read()
result = json.loads({result!r})
if "facts" in result:
    result["facts"]["health"]["clock"] = time.time() + {skew}
print(json.dumps(result))
"""
GATE = """\
- hosts: gpu_nodes
  gather_facts: false
  roles:
    - {role: rackrail.vllm.check, check_gate: true}
- hosts: gpu_nodes
  gather_facts: false
  tasks:
    - ansible.builtin.debug: {msg: past the gate}
"""


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    servers = {name: Server(tmp_path_factory.mktemp(name)) for name in ("good", "slow", "dated")}
    servers["slow"].gpu(1, current_link_width=4)
    servers["dated"].write({"opt/rocm/.info/version": "6.4.1"})
    servers["fresh"] = Server(tmp_path_factory.mktemp("fresh"), driver_loaded=False)
    return {name: server.discover() for name, server in servers.items()}


@pytest.fixture
def closed_port():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        yield unheard.getsockname()[1]


def node(folder, name, result, skew=0, **variables):
    python = folder / f"python-{name}"
    python.write_text(f"#!{sys.executable}\n{NODE_PYTHON.format(result=json.dumps(result), skew=skew)}")
    python.chmod(0o755)
    return {name: {"ansible_connection": "local", "ansible_python_interpreter": str(python), **variables}}


def inventory(folder, hosts, **variables):
    path = folder / "hosts.json"
    path.write_text(json.dumps({"gpu_nodes": {"hosts": hosts, "vars": {"ansible_become": False, **variables}}}))
    return path


def test_every_node_is_reported_whatever_the_others_do(found, closed_port, tmp_path):
    hosts = {"a-down": {"ansible_host": "127.0.0.1", "ansible_port": closed_port}}
    hosts |= node(tmp_path, "b-damaged", {"failed": True, "msg": "membership.json is damaged"})
    hosts |= node(tmp_path, "fresh", found["fresh"]) | node(tmp_path, "good", found["good"])
    hosts |= node(tmp_path, "late", found["good"], skew=-600)
    report = rackrail_json("check", "-i", inventory(tmp_path, hosts), f"--report={tmp_path}/page.html", status=1)
    assert (report["format"], report["ok"]) == (1, False)
    assert [host["status"] for host in report["hosts"].values()] == [
        "unreachable",
        "unreachable",
        "fail",
        "pass",
        "fail",
    ]
    assert "Connection refused" in report["hosts"]["a-down"]["reason"]
    assert "is damaged" in report["hosts"]["b-damaged"]["reason"]
    assert complaints(report, "fresh")["gpu_driver"] == "fail"
    assert complaints(report, "late") == {"clock": "fail"}
    page = (tmp_path / "page.html").read_text()
    assert [words for words in (*hosts, "Connection refused", "gpu_driver", "clock") if words not in page] == []


def test_a_node_that_cannot_be_reached_gets_no_tick_and_sudos_prompt_is_not_shown_again(closed_port, tmp_path):
    hosts, events, output = {"down": {"ansible_host": "127.0.0.1", "ansible_port": closed_port}}, [], []
    Cluster(inventory(tmp_path, hosts), become_password="x", on_event=events.append, on_output=output.append).check()
    last = [event for event in events if event.kind != "started"][-1]
    assert (last.kind, last.text) == ("failed", "Discover the node")
    assert ("Discover the node" in str(output), "BECOME" in str(output)) == (True, False)


def test_a_failed_deployment_does_not_try_an_unreachable_node_again(closed_port, tmp_path):
    hosts = {"down": {"ansible_host": "127.0.0.1", "ansible_port": closed_port}}
    failure = rackrail_json("deploy", "-i", inventory(tmp_path, hosts), status=1)
    assert failure["error"].startswith("down: the node is unreachable")
    assert failure["diagnosis"] == {"findings": [], "unexplained": {}}


def test_a_verb_that_needs_an_answer_blames_a_node_that_is_down(closed_port, tmp_path):
    hosts = {"down": {"ansible_host": "127.0.0.1", "ansible_port": closed_port}}
    services = {"llm": {"model": "org/model", "engine": {"image": "vllm/vllm-openai:v0.32.0"}}}
    failure = rackrail_json("evaluate", "-i", inventory(tmp_path, hosts, rackrail_services=services), status=1)
    assert failure["error"].endswith("Check that its nodes are up and reachable by SSH.")


def test_warnings_and_waived_failures_end_well_and_the_password_is_not_shown(found, closed_port, tmp_path):
    hosts = node(tmp_path, "slow", found["slow"], rackrail_waive="pcie_links") | node(tmp_path, "fresh", found["fresh"])
    bmc = {
        "rackrail_bmc_address": f"127.0.0.1:{closed_port}",
        "rackrail_bmc_user": "a",
        "rackrail_bmc_password": "hunter2",
    }
    done = rackrail("check", "-i", inventory(tmp_path, hosts, **bmc), "--limit", "slow", "--all")
    assert "waived: pcie_links (fail)" in done.stdout
    assert "slow: bkc warns\n  expected: 01.25.03.12\n  found:    unknown: 127.0.0.1" in done.stdout
    assert "hunter2" not in done.stdout + done.stderr
    assert not (tmp_path / "python-fresh.calls").exists()


def test_bad_input_reaches_no_node(found, tmp_path):
    path = inventory(tmp_path, node(tmp_path, "good", found["good"]), rackrail_waive=["pcie_link"])
    assert "Did you mean pcie_links?" in rackrail_json("check", "-i", path, status=2)["error"]
    assert not (tmp_path / "python-good.calls").exists()


def test_the_playbook_fails_with_the_finding(found, tmp_path):
    path = inventory(tmp_path, node(tmp_path, "dated", found["dated"]) | node(tmp_path, "slow", found["slow"]))
    printed = run("ansible-playbook", "rackrail.vllm.check", "-i", path, "--check", status=2).stdout
    assert "dated: rocm warns" in printed
    assert f"32 GT/s x4 instead of 32 GT/s x16 on {sysfs.GPUS[1]}" in printed


def gate(folder, found, todo, *options, status, tolerated=()):
    hosts = {}
    for name in todo:
        hosts |= node(folder, name, {}, rackrail_facts=found[name])
    plan = {"hosts": {name: {"todo": steps} for name, steps in todo.items()}, "services": {}, "ray_clusters": {}}
    plan["work"] = {"unjudged": [], "tolerated": list(tolerated), "occasion": {"down": {}}}
    (folder / "gate.yml").write_text(GATE)
    # With no user or password, asking this BMC would be refused as a mistake.
    path = inventory(folder, hosts, rackrail_plan=plan, rackrail_bmc_address="127.0.0.1")
    done = run("ansible-playbook", folder / "gate.yml", "-i", path, *options, status=status)
    assert not list(folder.glob("*.calls"))
    return done


def test_the_gate_stops_every_host_with_one_message(found, tmp_path):
    printed = gate(tmp_path, found, {"good": [], "slow": []}, status=2).stdout
    assert "past the gate" not in printed
    assert printed.count("fatal:") == 1
    for part in ("slow: pcie_links fails", "expected: 32 GT/s x16", "reseat", "rackrail_waive: [pcie_links]"):
        assert part in printed


def test_the_gate_only_warns_of_a_sick_host_on_which_nothing_starts(found, tmp_path):
    done = gate(tmp_path, found, {"good": [], "slow": []}, status=0, tolerated=["slow"])
    assert "slow fails pcie_links. The run goes on" in done.stderr


def test_the_gate_lets_warnings_and_in_check_mode_a_fresh_host_through(found, tmp_path):
    done = gate(tmp_path, found, {"dated": [], "fresh": ["amdgpu"]}, "--check", status=0)
    assert done.stdout.count("past the gate") == 2
    assert "dated: health checks warn: rocm." in done.stderr
    assert "fresh: the health checks are pending" in done.stderr
