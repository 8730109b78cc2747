"""The GPUs and ports that services and their replicas get."""

from collections import Counter

import pytest
from clusters import Site, blocker_of, nodes_of, offline, option, refused, service, steps_of, todo_of
from hypothesis import assume, given
from hypothesis import strategies as st

from ansible_collections.rackrail.vllm.plugins.plugin_utils.base.problems import Refusal
from ansible_collections.rackrail.vllm.plugins.plugin_utils.rollout import steps

FOUR = [f"gpu0{number}" for number in range(1, 5)]
SERVICES = st.fixed_dictionaries(
    {"replicas": st.integers(1, 4)},
    optional={
        "gpus_per_node": st.sampled_from([1, 2, 4]),
        "layout": st.sampled_from([{"tensor": 2}, {"tensor": 2, "pipeline": "auto"}, {"data": "auto"}]),
    },
)
TWO = {"a": service(gpus_per_node=4), "b": service(gpus_per_node=4, port=8001)}


@pytest.fixture
def site():
    deployed = Site()
    deployed.deploy()
    return deployed


@pytest.mark.parametrize("host", ["gpu01", "gpu02"])
def test_limit_changes_no_rank_and_nothing_else(site, host):
    whole, limited = site.plan(gpu_count=None), site.plan(gpu_count=None, limit=[host])
    assert [(node["host"], node["ranks"], node["argv"]) for node in nodes_of(limited)] == [
        (node["host"], node["ranks"], node["argv"]) for node in nodes_of(whole)
    ]
    assert todo_of(limited) == {}


def test_limit_on_a_fresh_cluster_gives_the_same_addresses():
    plan = Site().plan(limit=["gpu02"])
    assert plan["hosts"]["gpu02"]["cluster_address"] == "192.168.50.3"
    assert "leaves out gpu01" in blocker_of(plan)


def test_a_new_service_takes_free_gpus_and_ports_and_moves_no_other():
    site = Site()
    site.deploy(services={"b": TWO["b"]})
    plan = site.plan(services=TWO)
    assert plan["services"]["b"]["change"] == "none"
    assert nodes_of(plan, "a")[0]["env"]["HIP_VISIBLE_DEVICES"] == "4,5,6,7"
    assert steps_of(plan, steps.Accept, "a")[0].probe["engine_port"] == 21000


def test_a_service_that_left_the_inventory_keeps_its_gpus_until_it_is_removed(site):
    assert "but llm has 8 of the 8" in refused(site.plan, services={"other": service(port=1)})
    assert "`rackrail remove llm`" in site.plan(services={})["notices"][0]
    for facts in site.facts.values():
        facts["services"].clear()
    assert site.plan(services={"other": service()})["notices"] == []


def test_a_port_that_is_taken_is_refused_before_the_model_loads():
    site = Site()
    assert "a has port 8000 on gpu01 too" in refused(site.plan, services={"a": TWO["a"], "b": TWO["a"]})
    site.facts["gpu01"]["network"]["listening_ports"].append(8000)
    assert "another program listens on port 8000 of gpu01.\n  Stop it, or use 8001." in refused(site.plan)


def test_gpus_without_a_driver_are_named():
    site = Site()
    site.facts["gpu02"]["hardware"]["gpus"] = []
    assert (
        refused(site.plan)
        == "gpu02: it has 8 GPUs, but no driver offers them.\n  `dmesg` says why amdgpu does not take them."
    )


def places(plan, name="llm"):
    return [
        " ".join(f"{node['host']}:{''.join(map(str, node['gpus']))}" for node in replica["nodes"])
        for replica in plan["services"][name]["replicas"]
    ]


def copies(count, **keys):
    return {"services": {"llm": service(replicas=count, **keys)}}


@pytest.mark.parametrize(
    ("count", "keys", "expected"),
    [
        (2, {}, ["gpu01:01234567", "gpu02:01234567"]),
        (4, {}, ["gpu01:0123", "gpu02:0123", "gpu01:4567", "gpu02:4567"]),
        (3, {"layout": {"tensor": 2}}, ["gpu01:01", "gpu02:01", "gpu01:23"]),
        (
            2,
            {"layout": {"tensor": 4, "pipeline": 2}, "gpus_per_node": 4},
            ["gpu01:0123 gpu02:0123", "gpu01:4567 gpu02:4567"],
        ),
    ],
)
def test_where_replicas_go(count, keys, expected):
    assert places(offline(**copies(count, **keys))) == expected


def test_replicas_that_cannot_be_placed():
    assert "it needs 8 GPUs on gpu01, but llm has 8" in refused(offline, **copies(3, layout={"tensor": 8}))


def test_services_that_name_no_size_share_what_the_others_leave():
    services = {"a": service(), "b": service(port=8001), "c": service(port=8002, layout={"tensor": 4})}
    plan = offline(hosts=["gpu01"], services=services)
    assert [places(plan, name) for name in services] == [["gpu01:01"], ["gpu01:23"], ["gpu01:4567"]]


@given(st.integers(1, 4), st.sampled_from([4, 6, 8]), st.lists(SERVICES, min_size=1, max_size=3))
def test_no_gpu_port_or_address_is_given_twice(nodes, gpus, described):
    services = {f"s{number}": service(port=8000 + number, **keys) for number, keys in enumerate(described)}
    try:
        plan = offline(hosts=FOUR[:nodes], gpu_count=gpus, services=services)
    except Refusal:
        assume(False)
    used = Counter(rail["address"] for host in plan["hosts"].values() for rail in host["rails"])
    for name, planned in plan["services"].items():
        layout = planned["layout"]
        assert len(planned["replicas"]) == services[name]["replicas"]
        for replica in (replica["nodes"] for replica in planned["replicas"]):
            ranks = [rank for node in replica for rank, _ in zip(node["ranks"], node["gpus"], strict=True)]
            assert ranks == list(range(layout["tensor"] * layout["pipeline"] * layout["data"]))
            used.update((node["host"], gpu) for node in replica for gpu in node["gpus"])
            used.update((node["host"], option(replica[0], "--port")) for node in replica)
    assert set(used.values()) == {1}


def pair(a, b):
    return {"services": {"a": service(**a), "b": service(port=8001, **b)}}


def test_replicas_go_where_other_services_leave_room():
    plan = offline(**pair({"replicas": 3, "layout": {"tensor": 4}}, {"hosts": "gpu01", "layout": {"tensor": 4}}))
    assert [place.partition(":")[0] for place in places(plan, "a")] == ["gpu02", "gpu01", "gpu02"]


def test_nobody_picks_gpus_by_hand_on_a_shared_node():
    assert "the plan chooses the GPUs" in refused(offline, **copies(4, env={"HIP_VISIBLE_DEVICES": "0,1"}))


@pytest.mark.parametrize(
    "settings",
    [
        {"services": {"llm": service(hosts=None)}},
        {"services": {"llm": service(door_hosts=None)}},
        {"services": {"llm": service(prefill={"hosts": None}, decode={"hosts": "gpu02"})}},
        {"services": {}, "ray_clusters": {"ray": {"engine": {"image": "ray:2"}, "hosts": None}}},
    ],
)
def test_hosts_with_nothing_after_it_is_not_every_host(settings):
    assert "hosts: this names no host" in refused(offline, **settings)
