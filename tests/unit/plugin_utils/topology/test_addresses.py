import ipaddress

import pytest
from clusters import Site, link, nodes_of, offline, refused, service, todo_of
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.rackrail.vllm.plugins.plugin_utils.base.addressing import assign_indexes

host_names = st.lists(
    st.from_regex(r"(gpu|GPU_|10\.1\.0\.)[1-9][0-9]?", fullmatch=True), min_size=1, max_size=12, unique=True
)


def indexes_of(plan):
    return {host: planned["index"] for host, planned in plan["hosts"].items()}


def test_indexes_follow_natural_order_around_pins():
    assert assign_indexes({"gpu10": None, "gpu2": None, "gpu3": 2}, {}) == {"gpu2": 3, "gpu3": 2, "gpu10": 4}


def test_a_node_has_one_host_number_on_every_rail():
    host = offline(rail_subnet="10.9.0.0/26")["hosts"]["gpu02"]
    assert host["rails"] == [
        {"interface": "eth2", "address": "10.9.0.3/26", "mtu": 4200},
        {"interface": "eth3", "address": "10.9.0.67/26", "mtu": 4200},
    ]
    assert (host["cluster_address"], host["cluster_interface"], host["provisional"]) == ("10.9.0.3", "eth2", True)


@given(host_names, st.integers(1, 8), st.integers(20, 28), st.randoms())
def test_addresses_are_unique_usable_and_blind_to_inventory_order(hosts, rails, prefix, random):
    settings = {"rail_interfaces": [f"eth{n}" for n in range(rails)], "rail_subnet": f"10.16.0.0/{prefix}"}
    plan = offline(hosts=hosts, **settings)
    addresses = [ipaddress.ip_interface(rail["address"]) for host in plan["hosts"].values() for rail in host["rails"]]
    assert len({address.ip for address in addresses}) == len(hosts) * rails
    assert len({address.network for address in addresses}) == rails
    assert all(address.network[1] < address.ip < address.network[-1] for address in addresses)
    assert offline(hosts=random.sample(hosts, len(hosts)), **settings) == plan


@given(st.lists(host_names, min_size=2, max_size=5))
def test_no_host_is_ever_renumbered(inventories):
    remembered = {}
    for hosts in inventories:
        indexes = assign_indexes(dict.fromkeys(hosts), remembered)
        assert all(remembered.get(host, index) == index for host, index in indexes.items())
        remembered |= indexes
        assert len(set(remembered.values())) == len(remembered)


def test_a_new_host_that_sorts_first_takes_neither_an_index_nor_the_head():
    site = Site(["gpu02", "gpu03"])
    site.deploy()
    site.add("gpu01")
    wide = {"llm": service(layout={"tensor": 8, "pipeline": 3})}
    plan = site.plan(services=wide, host_vars={"gpu01": {"node_index": 1}})
    assert indexes_of(plan) == {"gpu01": 1, "gpu02": 2, "gpu03": 3}
    assert [node["host"] for node in nodes_of(plan)] == ["gpu02", "gpu01", "gpu03"]


def test_a_reinstalled_node_gets_its_index_back_from_the_others():
    site = Site(["gpu02", "gpu03"])
    site.deploy()
    site.add("gpu01")
    site.deploy()
    site.add("gpu02")
    assert indexes_of(site.plan()) == {"gpu01": 4, "gpu02": 2, "gpu03": 3}


def test_a_renamed_host_keeps_its_index():
    site = Site()
    site.deploy()
    site.facts["zulu"] = site.facts.pop("gpu01")
    assert indexes_of(site.plan()) == {"gpu02": 3, "zulu": 2}


def test_a_departed_hosts_index_is_taken_only_by_a_pin():
    site = Site(["gpu01", "gpu02", "gpu03"])
    site.deploy(hosts=("gpu01", "gpu02"))
    assert indexes_of(site.plan(hosts=("gpu01", "gpu03")))["gpu03"] == 4
    assert indexes_of(site.plan(hosts=("gpu01", "gpu03"), host_vars={"gpu03": {"node_index": 3}}))["gpu03"] == 3


def test_a_pin_cannot_renumber_another_host():
    site = Site()
    site.deploy()
    message = refused(site.plan, host_vars={"gpu01": {"node_index": 3}})
    assert message.startswith("gpu01: rackrail_node_index: gpu02 already has index 3")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"node_index": 7}, "gpu02: rackrail_node_index: gpu01 already has index 7.\n  Use 2, which is free."),
        ({"rail_subnet": "10.9.0.0/30"}, "no address for node index 3.\n  Use 10.9.0.0/29 or larger."),
        ({"rail_subnet": ["10.9.0.0/23", "10.9.1.0/24"]}, "10.9.0.0/23 and 10.9.1.0/24 overlap"),
        ({"rail_subnet": "255.255.255.0/24"}, "there are not 2 subnets"),
        ({"rail_subnet": "127.0.0.0/24"}, "hosts cannot have addresses"),
        (
            {"rail_subnet": "10.0.0.0/25"},
            "overlaps this host's route to 10.0.0.0/24 on eth0.\n  192.168.128.0/25 is free",
        ),
        ({"rail_subnet": "9.255.255.0/24"}, "10.0.0.0/24, for eth3, overlaps"),
        (
            {"rail_interfaces": ["eth2", "eth33"]},
            "there is no NIC eth33.\n  Did you mean eth3? These could be rails: eth2, eth3.",
        ),
        ({"rail_interfaces": ["eth0"]}, "eth0 is the management NIC"),
        ({"rail_interfaces": ["eth2", "eth2"]}, "eth2 is named twice"),
        ({"cluster_address": "10.7.7.7"}, "there is no 10.7.7.7 on any NIC"),
        ({"cluster_interface": "ib0"}, "there is no IPv4 address on ib0"),
        ({"gpu_count": 4}, "it shows 8 GPUs, but rackrail_gpu_count is 4"),
    ],
)
def test_the_planner_refuses(settings, message):
    assert message in refused(Site().plan, **settings)


def test_offline_a_rail_cannot_cover_the_ssh_address():
    assert "holds the address that SSH uses" in refused(offline, host_vars={"gpu01": {"ssh_host": "192.168.51.9"}})


def test_two_hosts_cannot_share_an_address():
    assert "gpu02: gpu01 has the address 10.1.1.1 too" in refused(offline, cluster_address="10.1.1.1")


def test_the_nics_under_a_management_bond_are_protected():
    site = Site(["gpu01"])
    links = site.facts["gpu01"]["network"]["links"]
    links["eth0"]["lower"], links["eth2"]["master"] = ["eth2"], "eth0"
    assert "eth2 is the management NIC" in refused(site.plan)


def test_with_no_rails_and_no_default_route_the_ssh_address_is_used():
    site = Site(["gpu01"])
    del site.facts["gpu01"]["network"]["routes"][0]
    host = site.plan(rail_interfaces=[])["hosts"]["gpu01"]
    assert (host["rails"], host["cluster_address"], host["cluster_interface"]) == ([], "10.0.0.10", "eth0")


def test_blank_rdma_nics_become_rails_and_stay_ours():
    site = Site()
    plan = site.deploy(rail_interfaces=None)
    assert [rail["address"] for rail in plan["hosts"]["gpu01"]["rails"]] == ["192.168.50.2/24", "192.168.51.2/24"]
    assert todo_of(site.plan(rail_interfaces=None)) == {}


def test_configured_rdma_nics_are_adopted_untouched():
    site = Site(["gpu01"])
    site.facts["gpu01"]["network"]["links"] |= {
        "eth2": link("10.5.0.7/31", rdma="a"),
        "eth3": link("10.6.0.7/31", rdma="b"),
    }
    host = site.plan(rail_interfaces=None)["hosts"]["gpu01"]
    assert host["cluster_address"] == "10.5.0.7"
    assert "rails" not in host["todo"]


@pytest.mark.parametrize("addressed", [["eth1"], ["eth2", "eth3"]])
def test_a_storage_nic_or_a_spare_port_is_not_a_rail(addressed):
    site = Site(["gpu01"])
    links = site.facts["gpu01"]["network"]["links"]
    links["eth1"] = link(rdma="mlx5_9")
    for name in addressed:
        links[name]["addresses"] = [f"10.5.{name[-1]}.7/24"]
    rails = site.plan(rail_interfaces=None)["hosts"]["gpu01"]["rails"]
    assert [rail["interface"] for rail in rails] == ["eth2", "eth3"]


def test_a_node_that_lacks_one_rdma_nic_is_refused():
    site = Site()
    del site.facts["gpu02"]["network"]["links"]["eth2"]
    assert "gpu01 has 2, gpu02 has 1" in refused(site.plan, rail_interfaces=None)


@pytest.mark.parametrize("named", [["eth2", "eth3"], None])
def test_a_controller_that_is_a_node_may_come_in_by_our_rail(named):
    site = Site()
    site.deploy(rail_interfaces=named)
    site.facts["gpu02"]["network"]["ssh_address"] = "192.168.50.3"
    assert todo_of(site.plan(rail_interfaces=named)) == {}


def test_new_nodes_added_one_at_a_time_with_limit_renumber_nobody():
    site = Site(["gpu02", "gpu03"])
    site.deploy()
    for host in ("gpu01", "gpu00"):
        site.add(host)
        site.deploy(limit=[host])
    site.deploy(limit=["gpu02"])
    site.deploy(limit=["gpu03"], host_vars={"gpu03": {"cluster_interface": "eth3"}})
    assert indexes_of(site.plan()) == {"gpu00": 5, "gpu01": 4, "gpu02": 2, "gpu03": 3}


def test_a_new_node_is_not_numbered_blindly():
    site = Site()
    assert "while gpu01 cannot be asked" in refused(site.plan, limit=["gpu02"], down=["gpu01"])
    pinned = site.plan(limit=["gpu02"], down=["gpu01"], host_vars={"gpu02": {"node_index": 9}})
    assert indexes_of(pinned)["gpu02"] == 9
