"""Rollbacks, maintenance, the status, and the lock."""

import copy
import os
import subprocess
import sys

import pytest
from clusters import Site, blocker_of, refused, releases_started, service
from running import eventually

from ansible_collections.rackrail.vllm.plugins.module_utils.base import run_lock
from ansible_collections.rackrail.vllm.plugins.plugin_utils.actions import run_identity
from ansible_collections.rackrail.vllm.plugins.plugin_utils.rollout.rollback import plan_rollback
from ansible_collections.rackrail.vllm.plugins.plugin_utils.rollout.status import left_without, service_status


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


def test_a_deployment_passes_over_a_replica_in_maintenance_and_needs_another():
    site = Site()
    site.deploy(**seeded(1))
    site.facts["gpu01"]["maintenance"] = True
    plan = site.deploy(**seeded(2))
    assert seeds(site) == [1, 2]
    assert "llm is left as it is while gpu01 is in maintenance" in plan["notices"][0]
    site.facts["gpu02"]["maintenance"] = True
    assert "`rackrail resume gpu01`" in blocker_of(site.plan(**seeded(2)))


def report(name, host, **supervisor):
    supervisor = {"phase": "serving", "detail": "", "starts": 1, "failed_starts": 0, "last_failure": None, **supervisor}
    known = {
        "release": 1,
        "current": 1,
        "hosts": [host],
        "model": "llm",
        "edition": "e",
        "update": None,
        "running": True,
        "supervisor": supervisor,
    }
    door = {"port": 8000, "keyed": True, "tls": False, "door_hosts": ["a", "b"], "is_open": True}
    return {"services": {name: {**known, "health": {"healthy": True, "detail": "answered"}}}, "doors": {"llm": door}}


def status(**reports):
    wanted = {"model": "llm", "replicas": {"llm": ["a", "b"], "llm.r2": ["a", "b"]}}
    return service_status({"services": {"llm": wanted}, "url_hosts": {}, "credentials_path": "/keys"}, reports)


def test_the_status_says_why_a_replica_has_given_up():
    failure = {"host": "b", "text": "out of memory", "time": 1}
    gave_up = {
        "phase": "failed",
        "detail": "to start 5 times",
        "starts": 6,
        "failed_starts": 5,
        "last_failure": failure,
    }
    assert status(a=report("llm", "a"), b=report("llm.r2", "b"))["services"]["llm"]["healthy"]
    found = status(a=report("llm", "a"), b=report("llm.r2", "b", **gave_up))
    llm = found["services"]["llm"]
    assert llm["detail"] == "1 of 2 replicas answer; llm.r2: failed to start 5 times; b: out of memory"
    assert [(replica["state"], replica["restarts"]) for replica in llm["replicas"]] == [("serving", 0), ("failed", 5)]
    assert [left_without(found, [host]) for host in "ab"] == [["llm has no other replica that serves"], []]


def test_the_url_is_that_of_a_door_that_is_open():
    llm = status(a={"msg": "timed out"}, b=report("llm.r2", "b"))["services"]["llm"]
    assert (llm["healthy"], llm["url"]) == (False, "http://b:8000/v1")


def test_a_lock_holds_until_its_run_is_known_to_be_over_or_falls_silent(tmp_path, monkeypatch):
    monkeypatch.setattr(run_lock, "FOLDER", tmp_path)
    assert [run_lock.take({"id": "a"}, []) for _ in range(2)] == [None, None]
    assert run_lock.take({"id": "b"}, [])["id"] == "a"
    assert run_lock.take({"id": "b"}, ["a"]) is None
    os.utime(tmp_path / "b.json", (0, 0))
    assert run_lock.take({"id": "c"}, []) is None


def test_a_killed_run_is_over_at_once_but_only_on_its_own_machine():
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as process:
        run = run_identity.run_of(process.pid)
        assert not run_identity.has_ended(run)
        process.kill()
        eventually(lambda: run_identity.has_ended(run))
    assert not run_identity.has_ended(run | {"machine": "another"})


def test_missing_firewall_rules_fail_the_status():
    llm = status(a=report("llm", "a") | {"firewall_is_missing": True}, b=report("llm.r2", "b"))["services"]["llm"]
    assert (llm["healthy"], llm["detail"][:37]) == (False, "the firewall's rules are missing on a")


def test_the_status_tells_of_replicas_on_different_settings():
    other = report("llm.r2", "b")
    other["services"]["llm.r2"]["edition"] = "another"
    assert "different settings" in status(a=report("llm", "a"), b=other)["services"]["llm"]["detail"]


def test_the_node_with_the_only_door_is_not_drained_unasked():
    found = status(a=report("llm", "a"), b=report("llm.r2", "b"))
    assert left_without(found, ["a"]) == []
    found["services"]["llm"]["doors"] = ["a"]
    assert "no other front door" in left_without(found, ["a"])[0]
