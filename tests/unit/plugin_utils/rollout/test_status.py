"""The status of a service, from what its nodes report."""

from ansible_collections.rackrail.vllm.plugins.plugin_utils.rollout.status import left_without, service_status
from rackrail.cli import render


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


def test_a_drain_that_would_be_an_outage_names_the_node_to_resume():
    places = stored("a", 1, llm="a", llm_r2="b")
    found = status(a=report("llm", "a") | places, b=report("llm.r2", "b", phase="drained") | {"maintenance": True})
    assert left_without(found, ["a"])[0].endswith("until `rackrail resume b` brings one back")


def test_the_url_is_that_of_a_door_that_is_open():
    llm = status(a={"msg": "timed out"}, b=report("llm.r2", "b"))["services"]["llm"]
    assert (llm["healthy"], llm["url"]) == (False, "http://b:8000/v1")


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


def test_the_gateways_only_host_is_not_drained_unasked():
    found = status(a=report("llm", "a"), b=report("llm.r2", "b"))
    assert "the gateway has no other host" in left_without(found | {"gateway": {"hosts": ["a"]}}, ["a"])[0]
    for hosts in (["a", "edge"], ["b"], []):
        assert left_without(found | {"gateway": {"hosts": hosts}}, ["a"]) == []


def status_of(wanted, **reports):
    described = {"services": {"llm": wanted}, "url_hosts": {host: host for host in "abc"}, "credentials_path": "/keys"}
    return service_status(described, reports)


def stored(node, generation, **heads):
    places = {name.replace("_", "."): {"head": at, "first_port": 1, "gpus": {at: [0]}} for name, at in heads.items()}
    return {"membership": {"node": node, "generation": generation, "hosts": {}, "services": places}}


def test_an_automatic_replica_on_a_node_that_is_down_is_missed_and_one_that_has_gone_is_not():
    reports = {
        "a": report("llm", "a") | stored("a", 2, llm="a", llm_r2="b", other="c"),
        "b": {"msg": "timed out"},
        "c": {"services": {}} | stored("c", 1, llm="a", llm_r2="c", llm_r3="c"),
    }
    llm = status_of({"is_auto": True, "replicas": {"llm": ["a", "b", "c"]}}, **reports)["services"]["llm"]
    assert (llm["healthy"], llm["detail"]) == (False, "1 of 2 replicas answer; llm.r2: cannot ask b: timed out")
    assert llm["hosts"] == ["a", "b"]


def test_a_service_is_parked_once_it_has_stopped(capsys):
    wanted = {"parked": True, "replicas": {}}
    assert not status_of(wanted, a=report("llm", "a"))["services"]["llm"]["parked"]
    found = status_of(wanted, a={"services": {}})
    assert [found["services"]["llm"][key] for key in ("parked", "healthy", "detail")] == [True, False, "parked"]
    assert left_without(found, ["a"]) == []
    render.status(found)
    assert capsys.readouterr().out == "llm is parked, with `replicas: 0`.\n"


def test_the_engines_figures_from_all_nodes_stand_beside_the_estimate(capsys):
    head, worker = report("llm", "a"), report("llm", "b")
    unknown = dict.fromkeys(("weights_gib", "kv_gib", "kv_tokens", "concurrency"))
    head["services"]["llm"] |= {"hosts": ["a", "b"], "task": "embed", "adapters": ["sql"], "capacity": unknown}
    head["services"]["llm"]["estimate"] = {**unknown, "weights_gib": 4.1}
    assert status_of({}, a=head, b=worker)["services"]["llm"]["replicas"][0]["memory"] is None
    head["services"]["llm"]["capacity"] = {"weights_gib": 3.3, "kv_gib": 70.8, "kv_tokens": 2000, "concurrency": 2.5}
    worker["services"]["llm"]["capacity"] = {**unknown, "weights_gib": 4.26, "kv_gib": 69.8}
    render.status(status_of({}, a=head, b=worker))
    lines = {" ".join(line.split()) for line in capsys.readouterr().out.splitlines()}
    assert {"Engine 4.26 69.80 2,000 2.5", "Estimate 4.10 - - -", "Task: embed", "Adapters: sql"} <= lines


def test_healthy_degraded_and_down_are_told_apart():
    def condition(**reports):
        return status(**reports)["services"]["llm"]["condition"]

    first, second, lost = report("llm", "a"), report("llm.r2", "b"), {"msg": "timed out"}
    conditions = [condition(a=first, b=second), condition(a=first, b=lost), condition(a=lost, b=lost)]
    assert conditions == ["healthy", "degraded", "down"]


def test_a_start_after_a_drain_is_no_restart():
    found = status(
        a=report("llm", "a", starts=3, planned_starts=1), b=report("llm.r2", "b", starts=2, planned_starts=1)
    )
    assert [replica["restarts"] for replica in found["services"]["llm"]["replicas"]] == [1, 0]
