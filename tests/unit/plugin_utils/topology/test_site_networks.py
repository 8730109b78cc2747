"""Networks that differ from those of the vendors' guides."""

from clusters import Site, link, nodes_of, refused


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
