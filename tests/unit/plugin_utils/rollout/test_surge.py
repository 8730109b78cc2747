"""A service's only replica is updated behind a temporary second one, where GPUs are free."""

import json

import pytest
from clusters import Site, final_door, service, steps_of, subjects_of, todo_of

from ansible_collections.rackrail.vllm.plugins.plugin_utils.checks.registry import CHECKS, HealthCheck
from ansible_collections.rackrail.vllm.plugins.plugin_utils.checks.verdicts import failed, passed
from ansible_collections.rackrail.vllm.plugins.plugin_utils.rollout import steps
from ansible_collections.rackrail.vllm.plugins.plugin_utils.rollout.restart import plan_restart
from ansible_collections.rackrail.vllm.plugins.plugin_utils.rollout.rollback import plan_rollback

GIB = 2**30


def lone(seed=1, **keys):
    return service(**{"replicas": 1, "layout": {"tensor": 8}, "args": {"seed": seed}, **keys})


def llm(seed=1, **keys):
    return {"services": {"llm": lone(seed, **keys)}}


def deployed(hosts=("gpu01", "gpu02"), **settings):
    site = Site(hosts)
    site.deploy(**settings or llm())
    return site


def running(site):
    states = ((host, name, state) for host, facts in site.facts.items() for name, state in facts["services"].items())
    return {(name, host): state["release"] for host, name, state in states if state["engine"]["active"]}


def surge_gpus(plan, name="llm.r2"):
    return {host: spec["gpus"] for step in steps_of(plan, steps.Stage, name) for host, spec in step.specs.items()}


def engines_of(site):
    return {tuple(facts["doors"]["llm"]["door"]["engines"]) for facts in site.facts.values()}


def test_the_new_release_is_proved_and_reachable_before_the_old_one_drains():
    site = deployed()
    before = site.plan(**llm())["services"]["llm"]
    plan = site.deploy(**llm(2))
    kinds = (steps.ConfigureDoor, steps.Start, steps.ProveInDepth, steps.Verify, steps.Drain, steps.Withdraw)
    assert [(type(step).__name__, step.subject) for step in plan.steps if isinstance(step, kinds)] == [
        ("ConfigureDoor", "llm"),
        *((kind, "llm.r2") for kind in ("Start", "ProveInDepth", "Verify")),
        *((kind, "llm") for kind in ("Drain", "Start", "ProveInDepth", "Verify", "Withdraw", "ConfigureDoor")),
    ]
    assert steps_of(plan, steps.ConfigureDoor)[0].door["engines"] == ["192.168.50.2:20000", "192.168.50.3:20000"]
    assert steps_of(plan, steps.RequireCover)[0].cover == {"llm": ["192.168.50.3:20001"]}
    assert [20000, 20999] in plan["work"]["hosts"]["gpu02"]["firewall"]["closed"]
    shown = plan["services"]["llm"]
    assert "no outage: a temporary replica on gpu02" in shown["downtime"][0]
    assert (shown["url"], len(shown["replicas"]), shown["updates"]) == (before["url"], 1, [])
    assert (running(site), final_door(plan)["engines"]) == ({("llm", "gpu01"): 2}, ["192.168.50.2:20000"])
    assert todo_of(site.plan(**llm(2))) == {}


def test_both_replicas_are_asked_the_users_questions(tmp_path):
    """The first must not serve without them, and the second keeps the marks for the next update."""
    (questions := tmp_path / "sums.csv").write_text("question,answer\nTwo and two?,4\n")
    proof = {"proof": {"questions": str(questions)}}
    plan = deployed(**llm(**proof)).plan(**llm(2, **proof))
    assert [len(json.loads(step.brief)["questions"]) for step in steps_of(plan, steps.WriteBrief)] == [1, 1]


@pytest.mark.parametrize(
    ("verdicts", "outcome"),
    [
        (["failure"], "The old release has served throughout."),
        (["pass", "failure"], "The old release has served throughout."),
        (["pass", "pass", "failure"], "Release 1 is serving again."),
    ],
)
def test_a_failed_update_leaves_only_the_old_release(verdicts, outcome):
    site = deployed()
    assert outcome in site.deploy(verdicts, **llm(2)).ending
    assert (running(site), engines_of(site)) == ({("llm", "gpu01"): 1}, {("192.168.50.2:20000",)})
    assert not site.facts["gpu02"]["services"]
    assert site.deploy(**llm(2))["services"]["llm"]["release"] == 3


def test_the_surge_replica_stays_if_the_old_release_does_not_come_back():
    site = deployed()
    assert "llm.r2 serves the new release" in site.deploy(["pass", "pass", "failure", "failure"], **llm(2)).ending
    assert running(site) == {("llm.r2", "gpu02"): 2}
    site.deploy(**llm(2))
    assert running(site) == {("llm", "gpu01"): 3}


@pytest.mark.parametrize("seed", [1, 2, 3], ids=["put back", "run again", "changed again"])
def test_a_run_that_is_cut_off_at_any_step_is_finished_with_no_outage(seed):
    for taken in range(len(deployed().plan(**llm(2)).steps)):
        site = deployed()
        plan = site.plan(**llm(2))
        site.prepare(plan["work"])
        site.nodes.take(plan.steps[:taken])
        again = site.plan(**llm(seed))
        site.prepare(again["work"])
        for step in again.steps:
            assert site.nodes.take([step]) is None
            states = (state for facts in site.facts.values() for state in facts["services"].values())
            assert "serving" in [state["supervisor"] and state["supervisor"]["phase"] for state in states], taken
        assert (list(running(site)), engines_of(site)) == ([("llm", "gpu01")], {("192.168.50.2:20000",)}), taken


def test_the_surge_replica_stays_while_the_door_does_not_reach_the_old_release():
    site = deployed()
    site.deploy(["pass", "pass", "failure", "pass", "silence"], **llm(2))
    assert running(site) == {("llm", "gpu01"): 1, ("llm.r2", "gpu02"): 2}


def cut_off_after(kind, subject):
    """Release 2 served, and the update to release 3 got that far."""
    site = deployed(["gpu01", "gpu02", "gpu03"])
    site.deploy(**llm(2))
    site.prepare((plan := site.plan(**llm(3)))["work"])
    site.nodes.take(plan.steps[: plan.steps.index(steps_of(plan, kind, subject)[0]) + 1])
    return site


@pytest.mark.parametrize(
    ("kind", "subject", "release"),
    [
        (steps.Stage, "llm.r2", 1),
        (steps.Accept, "llm.r2", 2),
        (steps.Halt, "llm", 2),
        (steps.Start, "llm", 2),
        (steps.Accept, "llm", 2),
    ],
)
def test_a_rollback_takes_back_the_last_release_that_served_and_ends_the_surge(kind, subject, release):
    site = cut_off_after(kind, subject)
    rollback = plan_rollback("llm", site.facts)
    assert steps_of(rollback, steps.Refuse) == steps_of(plan_restart("llm", site.facts, {}), steps.Refuse) == []
    site.nodes.take(rollback.steps)
    assert (running(site), engines_of(site)) == ({("llm", "gpu01"): release}, {("192.168.50.2:20000",)})


def test_a_node_that_dies_during_the_update_can_be_repaired():
    site = cut_off_after(steps.Start, "llm")
    plan = site.deploy(**llm(3), down=["gpu01"], purpose="repair", focus=["gpu01"])
    assert (plan["work"]["failures"], subjects_of(plan, steps.Start)) == ([], ["llm"])
    assert [name for name, host in running(site) if host != "gpu01"] == ["llm"]


def test_it_takes_free_gpus_of_the_same_node_if_there_is_no_other():
    half = {"layout": {"tensor": 4}}
    assert surge_gpus(deployed(["gpu01"], **llm(**half)).deploy(**llm(2, **half))) == {"gpu01": [4, 5, 6, 7]}
    assert surge_gpus(deployed(**llm(**half)).deploy(**llm(2, **half))) == {"gpu02": [0, 1, 2, 3]}


def test_a_replica_that_spans_nodes_needs_as_many_free_ones():
    wide = {"layout": {"tensor": 8, "pipeline": 2}}
    hosts = [f"gpu0{number}" for number in range(1, 5)]
    plan = deployed(hosts, **llm(**wide)).deploy(**llm(2, **wide))
    assert list(surge_gpus(plan)) == hosts[2:]
    assert [one["name"] for one in plan["work"]["fabric"]["replicas"] if one["is_new"]] == ["llm.r2"]
    assert surge_gpus(deployed(hosts[:3], **llm(**wide)).deploy(**llm(2, **wide))) == {}


def test_two_services_never_take_the_same_spare():
    def both(seed):
        return {"services": {"llm": lone(seed), "other": lone(seed, port=8001)}}

    plan = deployed(["gpu01", "gpu02", "gpu03"], **both(1)).deploy(**both(2))
    assert sorted(subjects_of(plan, steps.Start)) == ["llm", "llm.r2", "other"]
    assert "is down from its restart" in plan["services"]["other"]["downtime"][0]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda facts: facts.update(maintenance=True),
        lambda facts: facts.update(faults=[{"check": "ecc"}]),
        lambda facts: facts["health"]["gpus"].update({"0000:03:00.0": {"memory_used": GIB, "memory_total": 8 * GIB}}),
        lambda facts: facts["health"]["gpus"].update({"0000:03:00.0": {"mig": "Enabled"}}),
    ],
    ids=["drained", "faulty", "someone else's job", "MIG"],
)
def test_a_spare_that_cannot_be_used_is_left_alone(spoil):
    site = deployed()
    spoil(site.facts["gpu02"])
    plan = site.plan(**llm(2))
    assert subjects_of(plan, steps.Start) == ["llm"]
    assert "is down from its restart" in plan["services"]["llm"]["downtime"][0]


def test_a_spare_that_fails_a_health_check_does_not_hold_the_update_up(monkeypatch):
    def judge(node, __):
        return failed("no errors", "some", "Replace it.") if node.name == "gpu02" else passed("no errors")

    monkeypatch.setitem(CHECKS, "ecc", HealthCheck("any", judge))
    plan = deployed().plan(**llm(2))
    assert (subjects_of(plan, steps.Start), plan["work"]["tolerated"]) == (["llm"], ["gpu02"])


@pytest.mark.parametrize(
    "change",
    [
        llm(2, surge=False),
        llm(2, hosts="gpu01"),
        {**llm(2), "limit": ["gpu01"]},
        {**llm(2), "down": ["gpu02"]},
        {**llm(2), "rail_subnet": "10.9.0.0/24"},
        {**llm(), "trial": {"service": "llm", "args": {"seed": 9}}},
    ],
    ids=["declined", "other hosts", "limit", "down", "new rails", "tune"],
)
def test_an_update_in_place(change):
    assert subjects_of(deployed().plan(**change), steps.Start) == ["llm"]
