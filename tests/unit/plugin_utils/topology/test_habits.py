"""How clusters differ from the guides' two tidy servers."""

import pytest
from clusters import Site, cluster_of, link, nodes_of, refused


@pytest.mark.parametrize("no", ["false", "False", "no", "off", "0", 0, False])
def test_no_reboot_is_no_reboot_however_it_is_spelt(no):
    notices = Site().plan(reboot=no, kernel_arguments=["iommu=pt"])["notices"]
    assert "which rackrail_reboot does not allow" in notices[0]
    assert cluster_of(reboot=no).hosts["gpu01"].reboot is False


def test_a_real_name_of_digits_alone_is_used_for_nothing():
    site = Site()
    site.facts["gpu01"]["hostname"] = "12345"
    plan = site.plan()
    head = nodes_of(plan)[0]
    assert (head["env"]["GLOO_SOCKET_IFNAME"], head["env"]["VLLM_HOST_IP"]) == ("eth2", "192.168.50.2")
    assert "12345" not in str([head, plan["work"]["shared"]["hosts"]])


def test_the_hosts_file_can_be_left_alone():
    assert "hosts" not in Site().plan(hosts_file="no")["hosts"]["gpu01"]["todo"]


def test_the_address_for_ssh_the_clusters_and_the_rails_are_three():
    site = Site(["gpu01"])
    site.facts["gpu01"]["network"]["links"]["eth1"] = link("10.7.0.4/24")
    plan = site.plan(cluster_address="10.7.0.4", ssh_host="203.0.113.9")
    env = nodes_of(plan)[0]["env"]
    assert plan["services"]["llm"]["url"] == "https://203.0.113.9:8000/v1"
    assert (env["VLLM_HOST_IP"], env["GLOO_SOCKET_IFNAME"]) == ("10.7.0.4", "eth1")
    assert plan["hosts"]["gpu01"]["rails"][0]["address"] == "192.168.50.2/24"


def test_a_bond_can_be_a_rail_and_its_ports_cannot():
    site = Site(["gpu01"])
    ports = {name: link(master="bond0") for name in ("eth2", "eth3")}
    site.facts["gpu01"]["network"]["links"] |= {**ports, "bond0": link(rdma="mlx5_bond_0", lower=list(ports))}
    assert nodes_of(site.plan(rail_interfaces=["bond0"]))[0]["env"]["NCCL_IB_HCA"] == "=mlx5_bond_0"
    assert "eth2 is part of bond0" in refused(site.plan, rail_interfaces=["eth2"])


def test_one_subnet_for_all_rails_is_refused():
    message = refused(Site().plan, rail_subnet=["10.9.0.0/24", "10.9.0.0/24"])
    assert "Give each rail a subnet of its own" in message


def test_a_container_gets_each_hosts_own_render_group():
    site = Site()
    site.facts["gpu02"]["hardware"]["group_ids"] = {"render": 110}
    groups = [[word for word in node["container_options"] if "group-add" in word] for node in nodes_of(site.plan())]
    assert groups == [["--group-add=992"], ["--group-add=110"]]
