"""Rollbacks, and deployments while a node is in maintenance."""

import copy

import pytest
from clusters import Site, blocker_of, refused, releases_started, service

from ansible_collections.rackrail.vllm.plugins.plugin_utils.rollout import steps
from ansible_collections.rackrail.vllm.plugins.plugin_utils.rollout.rollback import plan_rollback


def seeded(seed, replicas=2, **keys):
    return {"services": {"llm": service(replicas=replicas, args={"seed": seed}, **keys)}}


def seeds(site):
    states = ((host, *item) for host, facts in site.facts.items() for item in facts["services"].items())
    specs = (site.nodes.specs[host, replica, state["release"]]["serve"] for host, replica, state in states)
    return [int(argv[argv.index("--seed") + 1]) for argv in specs]


def roll_back(site):
    site.nodes.take(plan_rollback("llm", site.facts).steps)
    return seeds(site)


def test_each_rollback_goes_one_change_further_back_and_a_deployment_forward_again():
    site = Site()
    for seed in (1, 2, 3):
        site.deploy(**seeded(seed))
    assert [roll_back(site), roll_back(site)] == [[2, 2], [1, 1]]
    assert "no earlier release" in refused(plan_rollback, "llm", site.facts)
    assert site.deploy(**seeded(3))["services"]["llm"]["release"] == 4
    assert roll_back(site) == [1, 1]


@pytest.mark.parametrize("is_completed", [False, True])
def test_an_update_that_ended_halfway_is_taken_back_as_one_change(is_completed):
    site = Site()
    for seed in (1, 2, 3):
        untouched = copy.deepcopy(site.facts["gpu02"])
        site.deploy(**seeded(seed))
    site.facts["gpu02"] = untouched
    if is_completed:
        site.deploy(**seeded(3))
    assert roll_back(site) == [2, 2]


def test_after_an_update_that_was_cut_off_the_way_back_is_the_last_proven_release():
    site = Site()
    for seed in (1, 2, 3):
        proven = site.facts["gpu02"]["services"].get("llm.r2", {}).get("proven")
        site.deploy(**seeded(seed))
    site.facts["gpu02"]["services"]["llm.r2"].update(proven=proven, supervisor=None)
    assert list(releases_started(plan_rollback("llm", site.facts))) == ["llm.r2", "llm"]
    assert roll_back(site) == [2, 2]


def test_a_rollback_on_some_nodes_leaves_the_others_in_the_door():
    site = Site()
    for seed in (1, 2):
        site.deploy(**seeded(seed))
    rollback = plan_rollback("llm", {"gpu01": site.facts["gpu01"]})
    site.nodes.take(rollback.steps)
    assert (seeds(site), len(site.facts["gpu01"]["doors"]["llm"]["door"]["engines"])) == ([1, 2], 2)


def test_a_rollback_to_a_place_that_is_gone_is_refused():
    site = Site()
    site.deploy(**seeded(1, 1))
    site.deploy(**seeded(2, 1, hosts="gpu01"))
    assert "release 1 of llm ran on gpu02, which has left" in refused(plan_rollback, "llm", site.facts)

    site = Site(["gpu01"])
    site.deploy(**seeded(1, 1))
    site.deploy(services={"llm": service(gpus_per_node=4), "other": service(gpus_per_node=4, port=1)})
    assert "other now has the GPUs" in refused(plan_rollback, "llm", site.facts)


def without(site, host):
    return {other: facts for other, facts in site.facts.items() if other != host}


def test_a_drained_node_does_not_hold_a_rollback_up():
    site = Site(["gpu01", "gpu02", "gpu03"])
    for seed in (1, 2):
        site.deploy(**seeded(seed, 3))
    site.facts["gpu03"]["maintenance"] = True
    assert releases_started(plan_rollback("llm", site.facts)) == {"llm": 1, "llm.r2": 1}


@pytest.mark.parametrize("replicas", [2, 3])
def test_a_node_that_is_down_is_noted_as_behind_after_the_first_refusal_and_before_the_first_stop(replicas):
    site = Site(["gpu01", "gpu02", "gpu03"][:replicas])
    for seed in (1, 2):
        site.deploy(**seeded(seed, replicas))
    rollback = plan_rollback("llm", without(site, "gpu01"), None, ["gpu01"], now=7).steps
    watched = (steps.Refuse, steps.RequireCover, steps.NoteMissed, steps.Drain)
    refusal, noted, drain, *later = (step for step in rollback if isinstance(step, watched))
    assert isinstance(refusal, steps.Refuse if replicas == 2 else steps.RequireCover)
    assert noted == steps.NoteMissed("llm", list(without(site, "gpu01")), ["gpu01"], 7)
    assert (isinstance(drain, steps.Drain), noted in later) == (True, False)


def test_an_update_that_reached_only_a_node_that_is_down_takes_no_other_replica_back():
    site = Site()
    for seed in (1, 2):
        site.deploy(**seeded(seed))
    assert releases_started(plan_rollback("llm", without(site, "gpu01"), None, ["gpu01"])) == {"llm.r2": 1}
    untouched = copy.deepcopy(site.facts["gpu02"]["services"])
    site.deploy(**seeded(3))
    facts = {"gpu02": {**site.facts["gpu02"], "services": untouched}}
    assert "release 3, reached only nodes that are down" in refused(plan_rollback, "llm", facts, None, ["gpu01"])


def test_a_replica_that_is_behind_or_was_repaired_does_not_hold_a_rollback_up():
    site, layout = Site([f"gpu0{number}" for number in range(1, 6)]), {"tensor": 8, "pipeline": 2}
    for seed in (1, 2):
        site.deploy(**seeded(seed, layout=layout))
    behind = copy.deepcopy(site.facts)
    behind["gpu04"]["services"]["llm.r2"]["is_behind"] = True
    assert releases_started(plan_rollback("llm", behind)) == {"llm": 1}
    site.deploy(down=["gpu04"], purpose="repair", focus=["gpu04"], **seeded(2, layout=layout))
    assert releases_started(plan_rollback("llm", without(site, "gpu04"), None, ["gpu04"])) == {"llm": 1}


def test_a_deployment_passes_over_a_replica_in_maintenance_and_needs_another():
    site = Site()
    site.deploy(**seeded(1))
    site.facts["gpu01"]["maintenance"] = True
    plan = site.deploy(**seeded(2))
    assert seeds(site) == [1, 2]
    assert "llm is left as it is while gpu01 is in maintenance" in plan["notices"][0]
    site.facts["gpu02"]["maintenance"] = True
    assert "`rackrail resume gpu01`" in blocker_of(site.plan(**seeded(2)))
