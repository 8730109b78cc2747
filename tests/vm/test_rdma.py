"""Soft-RoCE: real RDMA devices, GIDs and verbs, on the rails that the scenario has set."""

import json

import pytest
from labs import RUINED
from running import rackrail_json
from vms import CONVERGED, LOSSLESS, NODES, WITH_RDMA

pytestmark = pytest.mark.usefixtures("rdma_devices")

# Emulated soft-RoCE is nowhere near the rate that it reports, nor steady.
SETTINGS = {
    "rackrail_rail_interfaces": None,
    "rackrail_perftest_program": "/usr/bin/ib_write_bw",
    "rackrail_fabric_floor": 0,
    "rackrail_fabric_evenness": 0,
    "rackrail_nfs_source": None,
    "rackrail_nfs_server": False,
    "rackrail_storage_path": "/srv/rackrail",
    "rackrail_waive": ["all_reduce"],
    "rackrail_services": {
        "llm": {"model": "org/model", "engine": {"image": "tiny:1", "mounts": ["/usr"]}, "layout": {"pipeline": 2}}
    },
}
# The image takes Python and rdma-core from the node's /usr.
IMAGE = """
systemctl start docker
tar -cC / --no-recursion bin lib lib64 usr etc/libibverbs.d etc/libibverbs.d/rxe.driver | docker import - {}
"""
# Another address takes GID index 1 for a moment, so that the rail's address gets index 2.
MOVE_GID = """
ip address flush dev eth2
ip address add 192.0.2.1/32 dev eth2; sleep 1
ip address add 192.168.51.3/24 dev eth2; sleep 1
ip address delete 192.0.2.1/32 dev eth2
"""


def add_devices(vms):
    # The VMs' kernel has AppArmor, and their Docker lacks its parser, which this role installs.
    vms.role("docker", "gpu_nodes")
    for node, name in zip(NODES, ("rxe", "roce"), strict=True):
        add = (f"rdma link add {name}{number} type rxe netdev eth{number}" for number in range(3))
        vms.sh(node, "\n".join(["modprobe rdma_rxe", *add, IMAGE.format("tiny:1")]))
    vms.sh("node2", MOVE_GID)


@pytest.fixture
def rdma_devices(labs, vms, converge):
    def build():
        labs.lend(CONVERGED, leaves=RUINED, build=converge)
        add_devices(vms)

    labs.lend(WITH_RDMA, leaves=WITH_RDMA, build=build)


def prove(vms, *options, status=0, **settings):
    options = ("-i", vms.inventory, "-e", json.dumps(SETTINGS | settings), *options)
    return rackrail_json("check", "--fabric", *options, status=status)["fabric"]


def test_discovered_rails_carry_rdma_writes_and_a_container_can_use_them(vms):
    report = prove(vms)
    assert report["findings"] == []
    ports = {
        host: [(port["interface"], port["device"], port["rdma_mtu"], port["gid_index"]) for port in found]
        for host, found in report["ports"].items()
    }
    assert ports == {
        "node1": [("eth1", "rxe1", 4096, 1), ("eth2", "rxe2", 4096, 1)],
        "node2": [("eth1", "roce1", 4096, 1), ("eth2", "roce2", 4096, 2)],
    }
    assert min(port["gbps"] for found in report["ports"].values() for port in found) > 0
    assert report["tests"]["verbs"]["detail"] == "llm: 4 devices opened and registered memory"
    assert report["replicas"]["llm"]["memlock"] == "unlimited"
    left = "pgrep ib_write_bw || true; docker ps -aq; systemctl list-units --all --plain --no-legend 'rackrail-fabric*'"
    assert [vms.sh(node, left) for node in NODES] == ["", ""]


def test_a_fixed_gid_index_is_refused_where_the_gid_has_moved(vms):
    (finding,) = prove(vms, "--depth=ports", status=1, rackrail_engine_env={"NCCL_IB_GID_INDEX": 1})["findings"]
    assert finding["message"].startswith(
        "node2 eth2 (roce2): has its IPv4 RoCE v2 GID at index 2, but NCCL_IB_GID_INDEX is 1"
    )


def test_an_image_without_the_nics_library_is_named(vms):
    vms.sh("node2", IMAGE.format("tiny:1").replace("rxe.driver", "mlx5.driver"))
    report = prove(vms, status=1, rackrail_waive=["bandwidth", "packets", "tcp", "all_reduce"])
    vms.sh("node2", IMAGE.format("tiny:1"))
    assert [finding["message"].partition(";")[0] for finding in report["findings"]] == [
        f"node2 eth{number} (roce{number}): is not among the engine's RDMA devices" for number in (1, 2)
    ]


def test_the_lossless_class_is_refused_by_a_nic_without_dcb_and_else_set_by_a_unit(vms, labs):
    labs.condition = LOSSLESS
    variables = {"roce_interfaces": ["eth1", "eth2"], "roce_qos": {"devices": {"eth1": "rxe1"}}}
    assert "did not take the lossless class" in vms.role("roce", "node1", status=2, **variables)
    dcb = '#!/bin/sh\necho "$@" >>/run/dcb\necho prio-pfc 2:off 3:on\n'
    vms.sh("node1", "cat >/usr/local/sbin/dcb; chmod +x /usr/local/sbin/dcb", stdin=dcb)
    vms.role("roce", "node1", **variables)
    assert "changed=0" in vms.role("roce", "node1", **variables)
    shown = vms.sh(
        "node1", "cat /sys/kernel/config/rdma_cm/rxe1/ports/1/*_tos /run/dcb; systemctl is-enabled rackrail-qos"
    )
    assert [line for line in shown.splitlines() if " show " not in line] == [
        "104",
        "app replace dev eth1 dscp-prio 26:3 48:7",
        "pfc set dev eth1 prio-pfc all:off 3:on",
        "enabled",
    ]
