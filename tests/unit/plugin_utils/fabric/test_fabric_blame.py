import itertools

import pytest
from fabrics import Wires, blamed, described, messages, site_of, statuses
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.rackrail.vllm.plugins.plugin_utils.fabric.blame import Attempt, Symptom, blame
from ansible_collections.rackrail.vllm.plugins.plugin_utils.fabric.model import Port
from ansible_collections.rackrail.vllm.plugins.plugin_utils.fabric.pairs import pairings
from ansible_collections.rackrail.vllm.plugins.plugin_utils.fabric.report import failure_message

BAD = Symptom("is bad", "mend it")


@pytest.fixture(scope="module")
def large():
    return described(site_of(256), services={})


@pytest.fixture(scope="module")
def four():
    return described(site_of(4, rails=3), services={})


@given(st.integers(2, 300))
def test_four_rounds_of_disjoint_pairs_join_any_cluster(size):
    rounds = pairings(range(size), mesh=False)
    assert len(rounds) == min(4, size - 1 + size % 2)
    assert {len({member for pair in pairs for member in pair}) for pairs in rounds} == {size - size % 2}
    pairs, joined = [set(pair) for in_round in rounds for pair in in_round], {0}
    assert len(pairs) == len(set(map(frozenset, pairs))) == len(rounds) * (size // 2)
    while new := {member for pair in pairs if pair & joined for member in pair} - joined:
        joined |= new
    assert len(joined) == size


@pytest.mark.parametrize(("size", "count"), [(2, 1), (5, 5), (256, 255)])
def test_the_mesh_has_every_pair_once(size, count):
    rounds = pairings(range(size), mesh=True)
    assert len(rounds) == count
    assert sorted(tuple(sorted(pair)) for in_round in rounds for pair in in_round) == list(
        itertools.combinations(range(size), 2)
    )


@given(st.integers(5, 64), st.data(), st.booleans())
def test_any_two_bad_ports_are_named_and_no_other(size, data, mesh):
    ports = [Port(f"n{number}", 0, "eth2", None) for number in range(size)]
    bad = data.draw(st.sets(st.sampled_from(ports), max_size=2))
    trials = [
        Attempt(*pair, BAD if bad & {*pair} else None) for in_round in pairings(ports, mesh=mesh) for pair in in_round
    ]
    assert {(verdict.scope, *verdict.ports) for verdict in blame(trials)} == {("port", port) for port in bad}


def test_a_port_that_passes_now_and_then_is_still_named():
    ports = [Port(f"n{number}", 0, "eth2", None) for number in range(8)]
    pairs = [pair for in_round in pairings(ports, mesh=False) for pair in in_round]
    unlucky = [pair for pair in pairs if ports[2] in pair][1:]
    (verdict,) = blame([Attempt(*pair, BAD if pair in unlucky else None) for pair in pairs])
    assert (verdict.scope, verdict.ports) == ("port", (ports[2],))


def test_a_healthy_cluster_of_256_takes_as_many_rounds_as_one_of_six(large):
    small, wires = Wires(described(site_of(6), services={})), Wires(large)
    small.prove()
    report = wires.prove()
    assert (report["ok"], report["findings"]) == (True, [])
    assert {(port["gbps"], port["proven"]) for ports in report["ports"].values() for port in ports} == {(391, True)}
    assert [len(fabric.rounds["bandwidth"]) for fabric in (small, wires)] == [8, 8]
    for job in (job for jobs in wires.rounds["bandwidth"] for job in jobs.values()):
        assert sorted(port["rail"] for port in job["servers"] + job["clients"]) == list(range(8))


def test_several_faults_at_once_among_256_nodes_with_a_whole_rail_down(large):
    report = Wires(
        large,
        mtu={("gpu07", 3): 1500},
        loss={("gpu200", 3): 20, ("gpu201", 0): 1},
        dead={("gpu01", 0): True, ("gpu02", 0): True, ("gpu90", 1): True},
        reads={("gpu90", 1): {"link": "dark"}},
        closed={("gpu256", 2): True},
        cut=lambda one, other: one[1] == 6,
    ).prove()
    no_answer = "gets no answer; check its cable, the switch port's VLAN, and that ICMP may pass"
    *ports, rail = sorted(messages(report))
    assert ports == [
        f"gpu01 eth2 (mlx5_0): {no_answer}",
        f"gpu02 eth2 (mlx5_0): {no_answer}",
        "gpu07 eth5 (mlx5_3): drops packets over 1500 bytes; check the switch port's MTU",
        "gpu200 eth5 (mlx5_3): loses 10% of its packets; check its cable and both transceivers",
        "gpu256 eth4 (mlx5_2): takes no TCP (timed out); "
        "open its firewall (ufw, firewalld, nftables or the cloud's) to the other nodes",
        "gpu90 eth3 (mlx5_1): has no link; check its cable, both transceivers and the switch port",
    ]
    assert rail.startswith("rail 6 (gpu01 eth8 (mlx5_6), ")
    assert "and 252 more): every port gets no answer" in rail
    assert report["tests"]["bandwidth"] == {"status": "skipped", "detail": "an earlier test failed", "hosts": []}
    assert failure_message(report).endswith("rackrail_waive: [ports, packets, tcp]")


def test_a_break_between_two_switches_blames_no_port(large):
    def cut(one, other):
        return one[1] == 2 and (int(one[0][3:]) <= 128) != (int(other[0][3:]) <= 128)

    (message,) = messages(Wires(large, cut=cut).prove())
    assert message.startswith("rail 2 (")
    assert "check the links between the switches" in message


def test_slow_ports_among_256_are_named_with_their_direction(large):
    report = Wires(large, gbps={("gpu07", 3): 190}, sends={("gpu99", 0): 303}).prove()
    assert [message.partition(";")[0] for message in sorted(messages(report))] == [
        "gpu07 eth5 (mlx5_3): sends 190 Gb/s, under the floor of 360 for a link of 400",
        "gpu99 eth2 (mlx5_0): sends 303 Gb/s, under the floor of 360 for a link of 400",
    ]


def test_with_two_nodes_both_ends_are_named():
    assert messages(Wires(described(site_of(2)), mtu={("gpu02", 1): 1500}).prove()) == [
        "gpu01 eth3 (mlx5_1) or gpu02 eth3 (mlx5_1): drops packets over 1500 bytes; check the switch port's MTU"
    ]


def test_a_link_that_trained_down_meets_its_floor_but_not_the_other_rails(four):
    end = ("gpu03", 1)
    assert [
        message.partition(";")[0]
        for message in messages(Wires(four, reads={end: {"rate_gbps": 200}}, gbps={end: 195}).prove())
    ] == [
        "gpu03 eth3 (mlx5_1): runs at 200 Gb/s, and its peers at 400",
        "gpu03 eth3 (mlx5_1): sends 195 Gb/s, where the other rails' median is 391",
    ]


def test_gpu_memory_that_cannot_be_registered_is_the_fault_of_its_own_node():
    report = Wires(described(site_of(2)), errors={("gpu02", 5): "Couldn't allocate MR"}).prove()
    assert blamed(report) == {("gpu02", 5)}
    assert "peer memory" in messages(report)[0]


@pytest.mark.parametrize(
    ("reading", "words"),
    [
        ({"link": "absent"}, "has vanished"),
        ({"link": "down"}, "is switched off"),
        ({"addresses": []}, "lacks its address 172.16.4.3"),
        ({"mtu": 1500}, "has MTU 1500, not 4200"),
        ({"state": "INIT"}, "is INIT, not ACTIVE; start a subnet manager"),
        ({"gids": {}}, "has no RoCE v2 GID for 172.16.4.3"),
    ],
)
def test_a_port_that_knows_its_fault_is_named_alone(four, reading, words):
    (message,) = messages(Wires(four, reads={("gpu02", 1): reading}, dead={("gpu02", 1): True}).prove())
    assert message.startswith(f"gpu02 eth3 (mlx5_1): {words}")


def test_a_small_rdma_mtu_warns_everywhere_and_fails_on_one_node():
    everywhere = Wires(described(site_of(3), rail_mtu=4096)).prove()
    assert (everywhere["ok"], statuses(everywhere)["ports"]) == (True, "warn")
    one = Wires(described(site_of(3, rails=1), host_vars={"gpu02": {"rail_mtu": 1500}})).prove()
    assert (one["ok"], messages(one)[0].partition(";")[0]) == (
        False,
        "gpu02 eth2 (mlx5_0): has RDMA MTU 1024, and its peers 4096",
    )


def test_a_gid_index_that_the_user_fixed_is_held_against_each_port():
    fabric = described(site_of(2), engine_env={"NCCL_IB_GID_INDEX": 3})
    assert Wires(fabric).prove()["ok"]
    (message,) = messages(Wires(fabric, reads={("gpu02", 0): {"gids": {"172.16.0.3": 5}}}).prove())
    assert message.startswith("gpu02 eth2 (mlx5_0): has its IPv4 RoCE v2 GID at index 5, but NCCL_IB_GID_INDEX is 3")


def test_a_stranger_with_our_address_is_named_and_a_switch_that_answers_for_all_is_not(four):
    holders = {(host, 0): ["switch"] for host in ("gpu01", "gpu02")} | {("gpu03", 1): ["02:aa", "gpu03/2"]}
    assert messages(Wires(four, holders=holders).prove()) == [
        "gpu03 eth3 (mlx5_1): its address 172.16.4.4 is also in use by 02:aa; find that machine, or use another address"
    ]


def test_routed_rails_must_reach_each_other():
    routed = described(site_of(4, rails=3), rail_gateways="last")
    assert statuses(Wires(routed).prove())["cross_rail"] == "pass"
    (message,) = messages(Wires(routed, cut=lambda one, other: one[1] != other[1]).prove())
    assert message.endswith("set rackrail_rail_only: true")
    one = Wires(routed, cut=lambda *ends: ends[0][1] != ends[1][1] and ("gpu02", 1) in ends).prove()
    assert blamed(one) == {("gpu02", 1)}


def test_a_node_that_lacks_a_nic_is_still_paired_by_subnet():
    site = site_of(3, rails=3)
    for number, facts in enumerate(site.facts.values()):
        for rail in range(3):
            facts["network"]["links"][f"eth{rail + 2}"] |= {
                "addresses": [f"172.20.{rail}.{number + 1}/24"],
                "mtu": 9000,
            }
    del site.facts["gpu02"]["network"]["links"]["eth2"]
    report = Wires(described(site, services={}), cut=lambda one, other: one[1] != other[1]).prove()
    assert [port["rail"] for port in report["ports"]["gpu02"]] == [1, 2]
    assert [message.partition(";")[0] for message in messages(report)] == [
        "gpu02: has fewer rails than the 3 of its peers"
    ]


def test_a_waiver_leaves_its_host_out_of_that_test():
    fabric = described(site_of(3), services={}, host_vars={"gpu02": {"waive": ["bandwidth"]}})
    report = Wires(fabric, gbps={("gpu02", 0): 1}).prove()
    assert (report["ok"], sorted(report["tests"]["bandwidth"]["hosts"])) == (True, ["gpu01", "gpu03"])
