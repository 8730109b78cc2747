"""What a service that serves can count on when others come and go."""

import json

import pytest
from clusters import IMAGE, Site, model, refused, releases_started, service, todo_of
from hypothesis import given, reject, settings
from hypothesis import strategies as st
from models import BERT, LLAMA_8B, LLAMA_70B, R1

from ansible_collections.rackrail.vllm.plugins.plugin_utils.base.problems import Refusal

CONFIGS = {"8b": LLAMA_8B, "70b": LLAMA_70B, "r1": R1, "bert": BERT}
HOSTS = [f"gpu0{number}" for number in range(1, 6)]
WHOLE = "01234567"


def site_of(nodes):
    """One node holds R1, and half of one does not."""
    site = Site(HOSTS[:nodes])
    for facts in site.facts.values():
        for gpu in facts["hardware"]["gpus"]:
            gpu.update(architecture="gfx942", memory_bytes=141 * 2**30)
        for name, config in CONFIGS.items():
            facts["models"][f"/srv/rackrail/models/org/{name}"] = model(config=json.dumps(config))
    return site


def tensor(size, **keys):
    return {"layout": {"tensor": size}, **keys}


def sized(name, **keys):
    return {"model": f"org/{name}", **keys}


def fleet(**services):
    return {name: service(port=8000 + ord(name), **keys) for name, keys in services.items()}


def places(plan, name):
    """Such as "2:0123" for the first four GPUs of gpu02."""
    replicas = (replica["nodes"] for replica in plan["services"][name]["replicas"])
    return [" ".join(f"{node['host'][-1]}:{''.join(map(str, node['gpus']))}" for node in nodes) for nodes in replicas]


def adding(nodes, serving, newcomer):
    site = site_of(nodes)
    site.deploy(services=fleet(**serving))
    return site.plan(services=fleet(**serving, n=newcomer))


def restarted(plan):
    return {replica for replica in releases_started(plan) if replica[0] != "n"}


@pytest.mark.parametrize("newcomer", [tensor(8), tensor(8, replicas="auto"), sized("r1"), sized("8b", replicas=1)])
@pytest.mark.parametrize("serving", ["70b", "r1"])
def test_a_newcomer_leaves_a_service_its_front_doors(serving, newcomer):
    plan = adding(4, {"a": sized(serving)}, newcomer)
    assert (restarted(plan), [notice for notice in plan["notices"] if "no longer answers" in notice]) == (set(), [])


@pytest.mark.parametrize(
    ("serving", "newcomer"),
    [
        ({"a": tensor(8), "b": sized("r1")}, tensor(4)),
        ({"a": tensor(8), "b": sized("8b")}, tensor(1)),
        ({"a": tensor(2), "b": sized("8b")}, tensor(8)),
        ({"a": sized("r1", replicas=1)}, sized("8b")),
    ],
)
def test_a_newcomer_gets_its_gpus_from_a_service_that_fills_its_hosts_and_restarts_nothing(serving, newcomer):
    plan = adding(3, serving, newcomer)
    assert (restarted(plan), "n" in releases_started(plan)) == (set(), True)


@pytest.mark.parametrize("newcomer", [tensor(8), tensor(8, replicas="auto")])
def test_a_newcomer_is_refused_before_a_service_that_serves_is_spread_over_nodes(newcomer):
    message = refused(adding, 3, {"a": tensor(1, replicas=2), "b": sized("r1")}, newcomer)
    assert message.startswith("services.n: it needs 8 GPUs on ")


def test_a_new_service_crosses_nodes_only_if_no_node_is_left_whole():
    assert places(adding(2, {"a": tensor(4, replicas=2)}, sized("r1")), "n") == ["1:4567 2:4567"]
    assert places(adding(3, {"a": tensor(4, replicas=2)}, sized("r1")), "n") == [f"3:{WHOLE}"]


def test_replicas_with_no_layout_make_room_for_one_that_needs_a_whole_node():
    services = fleet(a=sized("70b", replicas=2), b=tensor(8, replicas="auto"))
    crowded, roomy = site_of(2).plan(services=services), site_of(3).plan(services=services)
    assert (places(crowded, "a"), places(crowded, "b")) == (["2:0123", "2:4567"], [f"1:{WHOLE}"])
    assert (places(roomy, "a"), places(roomy, "b")) == ([f"1:{WHOLE}", f"2:{WHOLE}"], [f"3:{WHOLE}"])


def test_a_newcomer_gets_an_equal_part():
    assert len(places(adding(4, {"a": sized("r1")}, sized("8b")), "n")) == 16
    assert len(places(adding(4, {"a": sized("8b")}, sized("r1")), "n")) == 2


def test_a_neighbour_that_leaves_restarts_nothing_but_a_lower_count_takes_the_gpus():
    site = site_of(1)
    site.deploy(services=fleet(a=sized("8b", replicas=2), b=tensor(4)))
    parked = tensor(4, replicas=0)
    assert restarted(site.deploy(services=fleet(a=sized("8b", replicas=2), b=parked))) == set()
    assert places(site.plan(services=fleet(a=sized("8b", replicas=1), b=parked)), "a") == [f"1:{WHOLE}"]


@pytest.mark.parametrize("replicas", [1, "auto"])
def test_a_ray_cluster_and_a_model_that_needs_a_whole_node_have_half_of_each_node(replicas):
    site, ray = site_of(2), {"jobs": {"engine": {"image": IMAGE}}}
    services = fleet(a=sized("r1", replicas=replicas))
    plan = site.deploy(services=services, ray_clusters=ray)
    assert places(plan, "a") == ["1:0123 2:0123"]
    assert releases_started(site.plan(services=services, ray_clusters=ray)) == {}


def test_a_larger_model_restarts_no_neighbour():
    site = site_of(2)
    site.deploy(services=fleet(a=sized("8b"), b=sized("70b")))
    assert {replica[0] for replica in restarted(site.plan(services=fleet(a=sized("70b"), b=sized("70b"))))} == {"a"}


def test_a_host_can_leave_a_model_of_unknown_size():
    site, services = site_of(3), fleet(a=sized("model"), b=tensor(8, replicas="auto"), c=sized("8b"))
    site.deploy(services=services)
    assert restarted(site.plan(services=services, hosts=["gpu01", "gpu03"])) == {"a"}


def test_a_service_that_can_only_share_gpus_by_memory_has_a_replica_on_each_host():
    share = {"args": {"gpu-memory-utilization": 0.45}}
    site, services = site_of(3), fleet(a=tensor(8, replicas=3, **share), b=sized("8b", **share))
    assert places(site.deploy(services=services), "b") == ["1:0", "2:0", "3:0"]
    assert todo_of(site.plan(services=services)) == {}


def test_a_small_service_cannot_ask_for_more_gpus_than_a_node_has():
    assert "gpu01 has only 8 GPUs" in refused(site_of(1).plan, services=fleet(a=sized("bert", gpus_per_node=9)))


SERVICES = st.one_of(
    st.builds(tensor, st.sampled_from([1, 2, 4, 8, 16]), replicas=st.sampled_from([1, 2, "auto"])),
    st.builds(sized, st.sampled_from([*CONFIGS, "model"])),
    st.builds(sized, st.sampled_from([*CONFIGS, "model"]), replicas=st.sampled_from([1, 2, "auto"])),
)


@settings(max_examples=25)
@given(st.integers(2, 3), st.lists(SERVICES, min_size=2, max_size=3))
def test_a_fleet_stays_where_it_is_under_a_second_run_a_limit_and_a_new_host(nodes, wanted):
    site, hosts, services = site_of(nodes + 1), HOSTS[:nodes], fleet(**dict(zip("abc", wanted, strict=False)))
    try:
        first = site.deploy(services=services, hosts=hosts)
    except Refusal:
        reject()
    limited = site.plan(services=services, hosts=hosts, limit=["gpu02"])
    assert todo_of(site.plan(services=services, hosts=hosts)) == {}
    assert [places(limited, name) for name in services] == [places(first, name) for name in services]
    grown = site.plan(services=services)
    for name, keys in services.items():
        # A number of replicas is spread over the hosts, and a model of unknown size takes them all.
        if keys.get("replicas") != 2 and ("layout" in keys or keys["model"] != "org/model"):
            assert places(grown, name)[0] == places(first, name)[0]
