"""Two made-up GPU servers with a replica each, and the gateway on a third host, under steady clients."""

import json
import os
import signal
import subprocess
import time

import load
import pytest
import standin
import yaml
from labs import RUINED
from nodes import NODES, changes_in
from running import BIN, ROOT, eventually, rackrail, rackrail_json, run
from standins.sysfs import GPUS

KEY = "app-0123456789abcdef"
SERVERS = "two servers with the old stand-in driver, and a gateway"
OLD, NEW = "6.4.3", "30.10.2"
AS_SERVERS = {
    "rackrail_gpu_model": "MI300X",
    "rackrail_gpu_count": 8,
    "rackrail_fabric_depth": "none",
    "rackrail_proxy": "http://ops:hunter2@127.0.0.1:3128",
    "rackrail_mirrors": {"https://": "http://mirror.example"},
    "rackrail_rocm_packages": [],
    "rackrail_reboot_timeout": 120,
}
BECOME_A_SERVER = """
apt-get -qq update; apt-get -qq install --no-install-recommends dkms gcc gpg gpg-agent pciutils apt-utils
cp -r /mnt/shared/standins /opt; rm -f /etc/apt/sources.list.d/*; /opt/standins/become_a_server.sh apt
for suite in security updates; do
  echo "deb [signed-by=/var/lib/standin/sites/system.asc] http://mirror.example/$suite bookworm-$suite main"
done >/etc/apt/sources.list.d/system.list
# A lab node may not raise its limits.
cat >/usr/local/bin/docker <<'END'
#!/bin/sh
for word; do shift; case $word in --ulimit=*) ;; *) set -- "$@" "$word" ;; esac; done
exec /usr/bin/docker "$@"
END
chmod +x /usr/local/bin/docker
"""


def write_inventory(lab, **variables):
    """Beside the lab's own, which has the credentials. node3 is no GPU node."""
    group = yaml.safe_load(lab.inventory.with_name("hosts.yml").read_text())["gpu_nodes"]
    edge = {"node3": group["hosts"].pop("node3")}
    gateway = {"hosts": "node3", "keys": {"app": {"key": KEY}}}
    service = standin.llm(lab, layout={"tensor": 1, "data": 1}, overrule=["driver"])
    groups = {"gpu_nodes": {"hosts": group["hosts"], "vars": variables}, "edge": {"hosts": edge}}
    everyone = {**group["vars"], **service, "rackrail_gateway": gateway}
    lab.inventory = lab.inventory.with_name("servers.yml")
    lab.inventory.write_text(yaml.safe_dump({"all": {"vars": everyone, "children": groups}}))


def with_driver(lab, version):
    write_inventory(lab, **AS_SERVERS, rackrail_amdgpu_version=version)


def build_servers(labs):
    """A first deployment brings the packages and the image, while the nodes still reach their mirrors."""
    lab = labs.replace("--nodes=3")
    standin.install(lab)
    run("cp", "-r", ROOT / "tests/standins", lab.shared / "standins")
    write_inventory(lab)
    lab.site()
    lab.rackrail("remove")
    for node in NODES:
        lab.sh(node, BECOME_A_SERVER)
    with_driver(lab, OLD)
    lab.site(rackrail_reboot=True)


@pytest.fixture
def lab(labs):
    lab = labs.lend(SERVERS, leaves=SERVERS, build=lambda: build_servers(labs))
    with_driver(lab, OLD if "6.12" in driver_of(lab, "node1") else NEW)
    return lab


def driver_of(lab, node):
    return lab.sh(node, "cat /sys/module/amdgpu/version").strip()


def boot_of(lab, node):
    return lab.sh(node, "cat /proc/sys/kernel/random/boot_id")


def clients(lab):
    return standin.streams(standin.Endpoint(lab.addresses["node3"], 4000, KEY, 30))


def said(lab, verb, *arguments, status=0):
    return rackrail_json(verb, "-i", lab.inventory, *arguments, status=status)


def hardware_events(lab):
    events = said(lab, "history")["events"]
    return [(*event["hosts"], event["subject"], event["text"]) for event in events if event["kind"] == "hardware"]


def is_drained(lab, node):
    return "maintenance.json" in lab.sh(node, "ls /var/lib/rackrail")


def plant(lab, node, gpu, fault):
    lab.sh(node, f"/opt/standins/server.py plant {gpu} {fault}")


def test_an_upgrade_that_is_killed_once_takes_both_replicas_through_a_driver_and_a_reboot(lab):
    boots = [boot_of(lab, node) for node in NODES]
    with_driver(lab, NEW)
    assert "`rackrail upgrade` does that one replica at a time" in said(lab, "deploy", status=1)["error"]
    assert "Allow it with --reboot" in said(lab, "upgrade", status=1)["error"]
    change = "amdgpu 6.14.14 takes the place of 6.12.12; security updates for librdmacm1t64, linux-image-amd64"
    assert said(lab, "upgrade", "--reboot", "--check")["notices"] == [f"{node}: {change}." for node in NODES]

    with load.none_lost(clients(lab), 4):
        command = [BIN / "rackrail", "upgrade", "--reboot", "-i", lab.inventory]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, start_new_session=True) as upgrade:
            eventually(lambda: "6.1.150-1" in lab.sh("node1", "dpkg-query --show linux-image-amd64"), 300, 0.5)
            os.killpg(upgrade.pid, signal.SIGKILL)
        status = said(lab, "status", status=1)
        assert status["services"]["llm"]["condition"] == "degraded"
        assert [node["reason"] for node in status["nodes"].values()] == ["drained for an upgrade", ""]
        assert [boot_of(lab, node) for node in NODES] == boots
        said(lab, "upgrade", "--reboot")

    for node, boot in zip(NODES, boots, strict=True):
        assert (driver_of(lab, node), boot_of(lab, node) != boot) == ("6.14.14", True)
        versions = lab.sh(node, "dpkg-query --show curl librdmacm1t64 linux-image-amd64 pciutils").split()[1::2]
        assert (versions[1:3], "99" in versions[0] + versions[3]) == (["50.0-3", "6.1.150-1"], False)
        assert {"amdgpu-dkms", "curl", "linux-image-amd64"} <= set(lab.sh(node, "apt-mark showhold").split())
    assert [replica["restarts"] for replica in said(lab, "status")["services"]["llm"]["replicas"]] == [0, 0]
    assert said(lab, "upgrade")["notices"] == ["There is nothing to upgrade."]
    assert changes_in(lab.site())[:2] == [0, 0]
    assert f"upgraded: {change}" in [event["text"] for event in said(lab, "history", "node1")["events"]]


def test_an_upgrade_stops_at_a_replica_that_answers_wrongly_and_keeps_clients_from_it(lab):
    boot = boot_of(lab, "node2")
    for node in NODES:
        lab.sh(node, "touch /run/reboot-required")
    with load.none_lost(clients(lab), 4):
        said(lab, "drain", "node2")
        assert "llm has no other replica that serves" in said(lab, "upgrade", "--reboot", status=1)["error"]
        said(lab, "resume", "node2")
        command = [BIN / "rackrail", "upgrade", "--reboot", "--json", "-i", lab.inventory]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as upgrade:
            eventually(lambda: "upgrade.json" in lab.sh("node1", "ls /var/lib/rackrail"), 120, 0.5)
            lab.sh("node1", "touch /var/cache/rackrail/llm/garbage")
            assert "llm does not start: node1: wrong answer" in json.load(upgrade.stdout)["error"]
        assert boot_of(lab, "node2") == boot
        lab.sh("node1", "rm /var/cache/rackrail/llm/garbage")
        said(lab, "upgrade", "--reboot")
    assert boot_of(lab, "node2") != boot
    assert said(lab, "status")["services"]["llm"]["condition"] == "healthy"


@pytest.mark.parametrize(
    ("node", "gpu", "fault", "check", "what"),
    [
        ("node1", 5, "ecc", "ecc", "3 uncorrected errors"),
        ("node2", 2, "link", "gpu_links", "6 of 7 links up (down: 4)"),
    ],
)
def test_a_planted_fault_is_traced_to_its_gpu_and_drains_its_node(lab, node, gpu, fault, check, what):
    with load.none_lost(clients(lab), 4):
        plant(lab, node, gpu, fault)
        eventually(lambda: is_drained(lab, node), 90, 0.5)
        assert said(lab, "status", status=1)["nodes"][node]["reason"] == f"drained for {what} on {GPUS[gpu]}"
        findings = said(lab, "check", status=1)["hosts"][node]["findings"]
        assert {one["check"]: one["found"] for one in findings if one["status"] == "fail"} == {
            check: f"{what} on {GPUS[gpu]}"
        }
        assert (node, GPUS[gpu], f"{check}: {what}") in hardware_events(lab)

    plant(lab, node, gpu, "nothing")
    rackrail("lab", "crash", node)
    with load.none_lost(clients(lab), 4):
        assert f"{node} is healthy again, and back in service." in said(lab, "repair")["notices"]
    assert said(lab, "status")["services"]["llm"]["condition"] == "healthy"


def test_the_same_fault_on_all_nodes_drains_none(lab):
    with load.none_lost(clients(lab), 4):
        for node in NODES:
            plant(lab, node, 0, "ecc")
        for node in NODES:
            eventually(lambda node=node: "say the same" in lab.sh(node, "cat /run/rackrail/hardware.json"), 90, 0.5)
        time.sleep(20)
        assert [is_drained(lab, node) for node in NODES] == [False, False]
        assert set(said(lab, "repair")["changed"].values()) == {0}
        told = {event for event in hardware_events(lab) if "not drained" in event[-1]}
        assert {text for *__, text in told} == {"not drained, since 2 of 3 nodes say the same"}
        for node in NODES:
            plant(lab, node, 0, "nothing")


def test_uninstall_removes_the_drivers_only_if_they_are_named(lab, labs):
    labs.condition = RUINED
    said(lab, "uninstall", "--yes")
    assert lab.sh("node1", "apt-mark showhold; ls /etc/apt/sources.list.d").split() == [
        *("curl", "rackrail-amdgpu.sources", "system.list")
    ]
    assert lab.sh("node3", "ls -d /etc/rackrail /opt/rackrail /var/lib/rackrail* 2>/dev/null || true").split() == [
        "/var/lib/rackrail-gateway"
    ]
    said(lab, "uninstall", "--yes", "--drivers")
    assert "amdgpu" not in lab.sh("node1", "dpkg-query --show; ls -R /etc/apt")
