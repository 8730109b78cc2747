"""Several services and replicas on the same nodes: the order in which they change."""

import itertools

import pytest
from clusters import Site, blocker_of, offline, refused, releases_started, service, steps_of, subjects_of, todo_of

from ansible_collections.rackrail.vllm.plugins.plugin_utils.rollout import steps

FOUR = [f"gpu0{number}" for number in range(1, 5)]
FIRST, SECOND = "192.168.50.2:20000", "192.168.50.3:20000"


def places(plan, name="llm"):
    return [
        " ".join(f"{node['host']}:{''.join(map(str, node['gpus']))}" for node in replica["nodes"])
        for replica in plan["services"][name]["replicas"]
    ]


def copies(count, **keys):
    return {"services": {"llm": service(replicas=count, **keys)}}


@pytest.mark.parametrize("counts", list(itertools.permutations([1, 2, 4, 8], 2)))
def test_any_change_of_the_count_starts_nothing_on_a_busy_gpu_and_settles(counts):
    site = Site(FOUR)
    for count in counts:
        site.deploy(**copies(count))
        assert todo_of(site.plan(**copies(count))) == {}
        assert len({name for facts in site.facts.values() for name in facts["services"]}) == count


def test_replicas_change_in_turn_behind_a_door_that_stays_as_it_is():
    site = Site()
    assert steps_of(site.deploy(**copies(2)), steps.ConfigureDoor)[0].door["engines"] == [FIRST, SECOND]
    update = site.plan(**copies(2, args={"seed": 1}))
    assert steps_of(update, steps.ConfigureDoor) == []
    assert subjects_of(update, steps.Drain) == subjects_of(update, steps.RequireCover) == ["llm", "llm.r2"]
    assert "one replica at a time" in update["notices"][0]


def test_a_replica_that_is_down_is_updated_first_and_then_serves_for_the_other():
    site = Site()
    site.deploy(**copies(2))
    site.facts["gpu02"]["services"]["llm.r2"]["supervisor"]["phase"] = "failed"
    plan = site.plan(**copies(2, args={"seed": 1}))
    assert list(releases_started(plan)) == ["llm.r2", "llm"]
    assert "one replica at a time" in plan["notices"][0]


def test_a_door_that_moves_stays_open_in_its_old_place_until_the_end():
    site = Site()
    site.deploy(**copies(2))
    first, *_, last = site.plan(**copies(2, door_hosts="gpu02")).steps
    assert [list(dict(step.door["hosts"])) for step in (first, last)] == [["gpu02", "gpu01"], ["gpu02"]]


def test_a_second_replica_brings_no_router():
    assert offline(**copies(2))["services"]["llm"]["router"] is None


def test_a_dead_replica_restarts_alone():
    site = Site()
    site.deploy(**copies(2))
    site.facts["gpu02"]["services"]["llm.r2"]["engine"]["active"] = False
    assert subjects_of(site.plan(**copies(2)), steps.Halt) == ["llm.r2"]


def withdrawals(plan):
    return [(step.subject, step.state, step.replicas) for step in steps_of(plan, steps.Withdraw)]


def test_hosts_come_and_go_without_moving_the_other_replicas():
    site = Site(FOUR)
    site.deploy(**copies(2, hosts="gpu03,gpu04"))
    grown = site.deploy(**copies(3, hosts="gpu01,gpu03,gpu04"))
    assert subjects_of(grown, steps.Halt) == ["llm.r3"]
    shrunk = site.plan(**copies(2, hosts="gpu03,gpu04"))
    assert (withdrawals(shrunk), releases_started(shrunk)) == ([("llm.r2", "left", {"gpu01": ["llm.r3"]})], {})
    *_, removal, door, door_removal = shrunk.steps
    assert (type(removal), steps_of(shrunk, steps.ConfigureDoor)) == (steps.Withdraw, [door])
    assert [len(form["engines"]) for form in (site.facts["gpu03"]["doors"]["llm"]["door"], door.door)] == [3, 2]
    assert (type(door_removal), door_removal.hosts) == (steps.RemoveDoor, ["gpu01"])


def test_limit_leaves_the_door_whole_and_changes_no_replica():
    site = Site()
    site.deploy(**copies(2))
    assert todo_of(site.plan(limit=["gpu01"], **copies(2))) == {}
    blocked = site.plan(limit=["gpu02"], **copies(2, args={"seed": 1}))
    assert "leaves out gpu01" in blocker_of(blocked)


@pytest.mark.parametrize(
    ("before", "after"), [(copies(1, hosts="gpu01"), copies(2)), (copies(2), copies(1, hosts="gpu01"))]
)
def test_limit_changes_no_count_behind_a_nodes_back(before, after):
    site = Site()
    site.deploy(**before)
    assert "leaves out gpu02" in blocker_of(site.plan(limit=["gpu01"], **after))


def test_replicas_that_make_room_keep_their_releases_until_the_last_is_proven():
    site = Site(["gpu01"])
    site.deploy(**copies(4))
    plan = site.plan(**copies(2))
    assert withdrawals(plan) == [
        ("llm", "halted", {"gpu01": ["llm.r2", "llm.r3", "llm.r4"]}),
        ("llm.r2", "left", {"gpu01": ["llm.r3", "llm.r4"]}),
    ]
    assert plan.steps.index(steps_of(plan, steps.Withdraw)[-1]) > plan.steps.index(steps_of(plan, steps.Prove)[-1])


def pair(a, b):
    return {"services": {"a": service(**a), "b": service(port=8001, **b)}}


def test_a_service_waits_for_the_one_whose_place_it_takes_and_a_swap_is_refused():
    site = Site(FOUR)
    site.deploy(**pair({"hosts": "gpu01"}, {"hosts": "gpu02"}))
    assert "`rackrail stop a` first" in refused(site.plan, **pair({"hosts": "gpu02"}, {"hosts": "gpu01"}))
    assert list(releases_started(site.deploy(**pair({"hosts": "gpu02"}, {"hosts": "gpu03"})))) == ["b", "a"]


@pytest.mark.parametrize(("before", "after"), [((2, 6), (6, 2)), ((6, 2), (2, 6))])
def test_a_node_is_split_anew_whichever_service_grows(before, after):
    site = Site(["gpu01"])
    for sizes in (before, after):
        plan = site.deploy(**pair(*({"gpus_per_node": size} for size in sizes)))
    assert [len(places(plan, name)[0]) - len("gpu01:") for name in "ab"] == list(after)
