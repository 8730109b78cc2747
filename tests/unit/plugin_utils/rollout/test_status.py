"""The status of a service, from what its nodes report."""

from ansible_collections.rackrail.vllm.plugins.plugin_utils.rollout.status import left_without, service_status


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
