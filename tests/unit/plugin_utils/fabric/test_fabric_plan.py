"""Finding the rails, the three kinds of fabric, and what the libraries are told."""

import pytest
import yaml
from clusters import Site, link, nodes_of, offline, rdma_device, refused, service, todo_of
from fabrics import Wires, described, messages, site_of
from standins import sysfs

from ansible_collections.rackrail.vllm.plugins.module_utils.hardware import rdma
from ansible_collections.rackrail.vllm.plugins.module_utils.hardware.gpus import read_gpu_paths, read_hardware
from ansible_collections.rackrail.vllm.plugins.module_utils.network import rails

MORI = {"llm": service(layout={"data": 16, "expert": True}, all2all="mori")}


def servers(tmp_path, kind="mi300x"):
    root, site = sysfs.build(tmp_path, kind), Site()
    for facts in site.facts.values():
        facts["hardware"] = read_hardware(root)
        facts |= {"gpu_paths": read_gpu_paths(facts["hardware"], root), "rdma": rdma.read_devices(root / "sys")}
        facts["network"]["links"] |= {
            device["interfaces"][0]: link(rdma=name) for name, device in facts["rdma"].items()
        }
    return site


def rdma_of(site, host="gpu01", **settings):
    plan = site.plan(**{"rail_interfaces": None, "gpu_count": None, "services": {}, **settings})
    return [tuple(port.values()) for port in plan["hosts"][host]["rdma"]]


@pytest.mark.parametrize(("kind", "step"), [("mi300x", 1), ("mi300x-guest", 1), ("mi300x-cpx", 8)])
def test_each_nic_is_paired_with_the_gpu_on_its_switch_in_hip_order(tmp_path, kind, step):
    expected = [(f"mlx5_{nic}", f"eth{nic + 2}", hip * step) for hip, nic in enumerate(sysfs.KFD_ORDER)]
    assert rdma_of(servers(tmp_path, kind)) == expected


def test_the_management_nic_a_storage_nic_and_a_dark_second_port_are_left_out(tmp_path):
    site = servers(tmp_path)
    before, facts = rdma_of(site), site.facts["gpu01"]
    beside_a_gpu = facts["rdma"]["mlx5_0"]["path"]
    facts["network"]["links"]["eth0"]["rdma_device"] = "mlx5_8"
    facts["network"]["links"] |= {"eth10": link(rdma="mlx5_9"), "eth11": link(rdma="mlx5_10")}
    facts["rdma"] |= {
        "mlx5_8": rdma_device("eth0", path=beside_a_gpu),
        "mlx5_9": rdma_device("eth10", path=["pci0000:00", "0000:00:05.0"]),
        "mlx5_10": rdma_device("eth11", path=beside_a_gpu, state="DOWN"),
    }
    facts["rdma"]["mlx5_4"]["state"] = "DOWN"
    assert rdma_of(site) == before


def add_port(facts, name, beside, pci, **more):
    facts["network"]["links"][name] = link(rdma=f"mlx5_{name}")
    facts["rdma"][f"mlx5_{name}"] = rdma_device(name, path=[*facts["rdma"][beside]["path"][:-1], pci], **more)


@pytest.mark.parametrize("first_ports", ["ACTIVE", "DOWN"])
@pytest.mark.parametrize("gpus_on_a_switch", [1, 2])
def test_cards_with_two_ports_give_one_rail_each_on_cabled_and_on_fresh_nodes(tmp_path, first_ports, gpus_on_a_switch):
    site = servers(tmp_path)
    if gpus_on_a_switch == 2:
        for facts in site.facts.values():
            for paths in ([device["path"] for device in facts["rdma"].values()], sorted(facts["gpu_paths"].values())):
                for one, other in zip(paths[::2], paths[1::2], strict=True):
                    other[:3] = one[:3]
    before = rdma_of(site)
    for facts in site.facts.values():
        for name, device in list(facts["rdma"].items()):
            device["state"] = first_ports
            add_port(facts, f"{device['interfaces'][0]}p1", name, device["path"][-1][:-1] + "1", state="DOWN")
    assert (rdma_of(site), sorted(gpu for _, _, gpu in before)) == (before, list(range(8)))


@pytest.mark.parametrize("rails_are", ["ACTIVE", "DOWN"])
def test_a_storage_nic_on_a_gpus_switch_is_no_rail(tmp_path, rails_are):
    site = servers(tmp_path)
    before, facts = rdma_of(site), site.facts["gpu01"]
    for device in facts["rdma"].values():
        device["state"] = rails_are
    add_port(facts, "stor0", "mlx5_2", "0000:01:00.0", rate_gbps=100.0)
    facts["network"]["links"]["stor0"]["addresses"] = ["10.9.0.1/24"] if rails_are == "DOWN" else []
    assert rdma_of(site) == before


def test_a_providers_vlans_are_adopted():
    site = Site()
    for number, facts in enumerate(site.facts.values()):
        for rail in (0, 1):
            vlan = link(f"172.20.{rail}.{number + 1}/24", rdma=f"mlx5_{rail}", lower=[f"eth{rail + 2}"])
            facts["network"]["links"][f"eth{rail + 2}.100"] = vlan
    assert [port[:2] for port in rdma_of(site)] == [("mlx5_0", "eth2.100"), ("mlx5_1", "eth3.100")]


def test_nics_that_have_only_ipv6_are_left_alone_with_a_warning():
    site = site_of(rails=1)
    for facts in site.facts.values():
        facts["network"]["links"]["eth2"]["has_ipv6"] = True
    report = Wires(described(site)).prove()
    assert (rdma_of(site), report["ok"]) == ([], True)
    assert messages(report)[0].startswith("gpu01 eth2 (mlx5_0), gpu02 eth2 (mlx5_0): has no IPv4 address")


def test_a_providers_nic_that_has_lost_its_address_is_named():
    site = site_of(3, rails=4)
    for number, facts in enumerate(site.facts.values()):
        for rail in range(4):
            facts["network"]["links"][f"eth{rail + 2}"] |= {
                "addresses": [f"172.20.{rail}.{number + 1}/24"],
                "mtu": 9000,
            }
    site.facts["gpu02"]["network"]["links"]["eth4"]["addresses"] = []
    report = Wires(described(site)).prove()
    assert not report["ok"]
    assert [message.partition(",")[0] for message in messages(report)] == ["gpu02 eth4 (mlx5_2): has no IPv4 address"]


def test_names_and_makers_may_differ_from_host_to_host():
    site = Site()
    for host, prefix in (("gpu01", "bnxt_re"), ("gpu02", "ionic_")):
        links = site.facts[host]["network"]["links"]
        del links["eth2"], links["eth3"]
        links |= {f"{host}p{number}": link(rdma=f"{prefix}{number}") for number in (0, 1)}
    head, other = (node["env"] for node in nodes_of(site.plan(rail_interfaces=None, services=MORI)))
    assert (head["NCCL_IB_HCA"], head["NCCL_SOCKET_IFNAME"]) == ("=bnxt_re0,bnxt_re1", "=gpu01p0")
    assert (other["MORI_RDMA_DEVICES"], other["MORI_SOCKET_IFNAME"]) == ("ionic_0,ionic_1", "gpu02p0")
    assert not [name for name in head if "GID" in name]


def test_infiniband_needs_no_address_and_gets_none(tmp_path):
    site = servers(tmp_path)
    for device in (found for facts in site.facts.values() for found in facts["rdma"].values()):
        device["infiniband"] = True
    plan = site.plan(rail_interfaces=None, roce_qos=True)
    env = nodes_of(plan)[0]["env"]
    assert (plan["hosts"]["gpu01"]["rails"], env["VLLM_HOST_IP"]) == ([], "10.0.0.10")
    assert env["NCCL_IB_HCA"] == "=" + ",".join(f"mlx5_{nic}" for nic in sysfs.KFD_ORDER)
    assert env.keys().isdisjoint(["NCCL_IB_TC", "NCCL_CROSS_NIC"])


def test_a_subnet_for_each_rail_keeps_the_libraries_to_their_rail():
    env = nodes_of(Site().plan(services=MORI, roce_qos={"dscp": 24}))[0]["env"]
    names = ("NCCL_CROSS_NIC", "MORI_ENABLE_RAIL_ONLY", "NCCL_IB_TC", "MORI_RDMA_TC", "MORI_RDMA_SL")
    assert [env[name] for name in names] == ["0", "1", "96", "96", "3"]
    assert "NCCL_CROSS_NIC" not in nodes_of(Site().plan(rail_only=False))[0]["env"]


def test_routed_rails_have_a_table_each_and_leave_the_main_one_alone():
    addresses = {
        "gpu01": {"rail_addresses": "10.1.0.1/31,10.2.0.0/31"},
        "gpu02": {"rail_addresses": "10.1.0.3/31,10.2.0.2/31"},
    }
    plan = Site().plan(host_vars=addresses)
    head = plan["hosts"]["gpu01"]
    assert ([rail["gateway"] for rail in head["rails"]], head["cluster_address"]) == (
        ["10.1.0.0", "10.2.0.1"],
        "10.0.0.10",
    )
    assert "NCCL_CROSS_NIC" not in nodes_of(plan)[0]["env"]
    (text,) = rails.files_for("netplan", head["rails"]).values()
    second = list(yaml.safe_load(text)["network"]["ethernets"].values())[1]
    assert {route["table"] for route in second["routes"]} == {102}
    assert second["routing-policy"] == [{"from": "10.2.0.0", "table": 102, "priority": 1020}]


def test_a_providers_rails_are_adopted_with_their_routes_and_sysctls():
    site = Site()
    for number, facts in enumerate(site.facts.values()):
        for rail in (2, 3):
            routed = {"mtu": 9000, "gateway": f"172.20.{rail}.254", "rdma": f"mlx5_{rail}"}
            facts["network"]["links"][f"eth{rail}"] = link(f"172.20.{rail}.{number + 1}/24", **routed)
    plan = site.plan(rail_interfaces=None)
    assert {"rails", "roce"}.isdisjoint(todo_of(plan)["gpu01"])
    assert plan["hosts"]["gpu02"]["rails"][1] == {
        "interface": "eth3",
        "address": "172.20.3.2/24",
        "mtu": 9000,
        "gateway": "172.20.3.254",
    }
    assert "is changed only if it is named" in refused(site.plan, rail_interfaces=None, rail_gateways="first")


def test_sysctls_that_drift_and_a_lost_perftest_are_mended():
    site = Site()
    site.deploy()
    assert todo_of(site.plan()) == {}
    site.facts["gpu01"]["roce"]["sysctls"]["eth3/arp_ignore"] = "0"
    site.facts["gpu02"]["perftest"]["programs"] = []
    assert todo_of(site.plan()) == {"gpu01": ["roce"], "gpu02": ["perftest"]}
    assert todo_of(site.plan(perftest_program="/usr/bin/ib_write_bw")) == {"gpu01": ["roce"]}


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"rail_gateways": ["192.168.50.1"]}, "1 gateways for 2 rails"),
        ({"rail_gateways": ["192.168.50.1", "10.9.9.9"]}, "10.9.9.9 cannot be the gateway of 192.168.51.2/24"),
        ({"rail_addresses": ["10.1.0.1"]}, "an address with its prefix length"),
        ({"rail_addresses": ["10.1.0.0/24", "10.2.0.1/24"]}, "10.1.0.0/24 is no host's address"),
        ({"rail_addresses": ["10.1.0.1/24", "10.2.0.1/24"]}, "10.1.0.1"),
        ({"roce_qos": {"dscp": 48}}, "congestion notices would be paused"),
        ({"fabric_depth": "bandwith"}, "Did you mean bandwidth?"),
        ({"perftest_commit": "master"}, "a commit"),
        ({"perftest_repository": "https://me:hunter2@git.example.com/perftest"}, "a login in this address"),
    ],
)
def test_bad_settings(settings, words):
    message = refused(offline, **settings)
    assert words in message
    assert "hunter2" not in message


def test_the_gid_is_found_by_type_address_and_nic_at_any_index(tmp_path):
    port, mapped = tmp_path / "class/infiniband/mlx5_0/ports/1", "0000:0000:0000:0000:0000:ffff:c0a8:3903"
    slots = {
        1: ("fe80:0000:0000:0000:0000:0000:0000:0001", "RoCE v2", "eth2"),
        3: (mapped, "RoCE v2", "macvlan0"),
        10: (mapped, "IB/RoCE v1", "eth2"),
        11: (mapped, "RoCE v2", "eth2"),
    }
    for index, (gid, kind, nic) in slots.items():
        sysfs.write(port, {f"gids/{index}": gid, f"gid_attrs/types/{index}": kind, f"gid_attrs/ndevs/{index}": nic})
    sysfs.write(port, {"gids/0": "0000:" * 7 + "0000"})
    assert rdma.roce_v2_gids("mlx5_0", "eth2", tmp_path) == {"192.168.57.3": 11}
    assert [rdma.roce_mtu(mtu) for mtu in (1500, 4096, 4191, 4192, 9000)] == [1024, 2048, 2048, 4096, 4096]
