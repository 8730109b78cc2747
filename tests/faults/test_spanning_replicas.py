"""Two replicas of two nodes each, and a spare with the gateway, under steady clients."""

import time

import load
import pytest
import standin
from labs import RUINED
from nodes import changes_in
from running import eventually, rackrail, rackrail_json, run

from rackrail.lab import network, state
from rackrail.lab import nodes as lab_nodes

KEY = "app-0123456789abcdef"
DEPLOYED = "five nodes, with two pipelines of the stand-in engine"
NODES = ("node1", "node2", "node3", "node4", "node5")


def settings(lab):
    gateway = {"hosts": "node5", "keys": {"app": {"key": KEY}}}
    return {**standin.llm(lab, layout={"pipeline": 2}), "rackrail_gateway": gateway}


@pytest.fixture
def lab(labs):
    def build():
        standin.install(lab := labs.replace("--nodes=5"))
        lab.site(**settings(lab))

    return labs.lend(DEPLOYED, leaves=DEPLOYED, build=build)


def said(lab, *arguments, status=0):
    return rackrail_json(*arguments, *lab.options(settings(lab)), status=status)


def clients(lab):
    return standin.streams(standin.Endpoint(lab.addresses["node5"], 4000, KEY, 30))


def boots(lab):
    return {node: lab.sh(node, "cat /proc/sys/kernel/random/boot_id") for node in NODES}


def places(lab):
    return [replica["hosts"] for replica in said(lab, "status")["services"]["llm"]["replicas"]]


def set_mtu_of_switch_port(port, mtu):
    run(*network.inside(state.load(), network.SWITCH), "ip", "link", "set", port, "mtu", str(mtu))


def test_an_upgrade_reboots_only_the_nodes_that_need_it_and_loses_no_request(lab):
    for node in NODES:
        # Debian's real security updates would make every node due.
        lab.sh(node, "rm -f /etc/apt/sources.list /etc/apt/sources.list.d/*")
    due, before = ["node2", "node3", "node4"], boots(lab)
    for node in due:
        lab.sh(node, "touch /run/reboot-required")
    with load.none_lost(clients(lab), 4):
        said(lab, "upgrade", "--reboot")
    assert [node for node, boot in boots(lab).items() if boot != before[node]] == due
    service = said(lab, "status")["services"]["llm"]
    assert (service["condition"], [replica["restarts"] for replica in service["replicas"]]) == ("healthy", [0, 0])


def test_a_replica_keeps_its_living_node_and_takes_the_spare_once_their_fabric_is_sound(lab, labs):
    labs.condition = RUINED
    invocation = "systemctl show --value -p InvocationID rackrail-engine@llm.r2"
    survivor = [lab.sh(node, invocation) for node in ("node3", "node4")]
    assert places(lab) == [["node1", "node2"], ["node3", "node4"]]

    with load.counted(clients(lab), 4) as outcomes:
        time.sleep(3)
        lab_nodes.power_off(state.load(), "node2")
        eventually(lambda: lab.supervisor("node1", "llm")["phase"] != "serving", 120, 0.5)

        set_mtu_of_switch_port("node5-eth2", 1500)
        assert "node5 eth2: drops packets over 1500 bytes" in said(lab, "repair", status=1)["error"]
        assert lab.sh("node5", "docker ps --quiet") == ""
        lost_with_the_node = load.lost(outcomes)

        set_mtu_of_switch_port("node5-eth2", 9000)
        assert "llm moves from node2 to node5." in said(lab, "repair")["notices"]
        assert places(lab) == [["node1", "node5"], ["node3", "node4"]]

        rackrail("lab", "crash", "node2")
        said(lab, "repair")
        assert changes_in(lab.site(**settings(lab))) == [0] * 5

    assert len(lost_with_the_node) <= 4
    assert load.lost(outcomes) == lost_with_the_node
    assert [lab.sh(node, invocation) for node in ("node3", "node4")] == survivor
    assert (places(lab)[0], lab.sh("node2", "ls /var/lib/rackrail/services; docker ps -q")) == (["node1", "node5"], "")
