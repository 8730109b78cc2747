"""How steps become calls to the nodes, and which services go side by side."""

from clusters import Site, service, subjects_of

from ansible_collections.rackrail.vllm.plugins.plugin_utils.rollout import steps


def updated(hosts=("gpu01", "gpu02"), **keys):
    site = Site(hosts)
    site.deploy(services={"llm": service(args={"seed": 1}, **keys)})
    return site.plan(services={"llm": service(args={"seed": 2}, **keys)})


def states_on(host, calls):
    return [[step["state"] for step in call["steps"].get(host, ())] for call in calls if call["tasks"] == "release"]


def apart(seed=1, **keys):
    """Two services, each on two nodes of its own."""
    return {
        "a": service(hosts="gpu01,gpu02", args={"seed": seed}, **keys),
        "b": service(hosts="gpu03,gpu04", args={"seed": seed}, port=8001, **keys),
    }


def starts_and_proofs(plan):
    kinds = (steps.Start, steps.Prove)
    return [f"{type(step).__name__} {step.subject}" for step in plan.steps if isinstance(step, kinds)]


FOUR = ("gpu01", "gpu02", "gpu03", "gpu04")


def test_a_replica_on_one_node_goes_from_its_old_release_to_its_new_in_one_call():
    calls = updated(["gpu01"])["work"]["steps"]
    assert states_on("gpu01", calls) == [
        ["staged", "recorded", "briefed", "prefetched", "pending", "drained", "halted", "started"],
        ["accepted", "pending"],
    ]
    assert (
        calls[0]["title"]
        == "llm: write release 2, read its weights into memory, finish its requests, stop it, start release 2"
    )


def test_the_nodes_of_a_replica_wait_for_each_other_once_anything_that_runs_is_touched():
    in_step = [["pending"], ["drained"], ["halted"], ["started"], ["accepted"], ["pending"]]
    calls = updated()["work"]["steps"]
    assert states_on("gpu01", calls) == [["staged", "recorded", "briefed", "prefetched"], *in_step]
    assert states_on("gpu02", calls) == [["staged", "recorded", "prefetched"], *in_step]


def test_a_safeguard_that_force_overrules_has_a_call_of_its_own():
    forcible = [call for call in updated(replicas=2)["work"]["steps"] if call["is_forcible"]]
    assert [states_on(call["hosts"][0], [call]) for call in forcible] == [[["covered"]]] * 2


def test_a_first_start_does_not_claim_to_stop_anything():
    titles = [call["title"] for call in Site().plan()["work"]["steps"]]
    assert ("llm: start release 1" in titles, any("stop" in title for title in titles)) == (True, False)


def test_new_services_on_their_own_gpus_start_before_either_is_waited_for():
    assert starts_and_proofs(Site(FOUR).plan(services=apart())) == ["Start a", "Start b", "Prove a", "Prove b"]


def test_rolling_updates_overlap_but_each_service_has_only_one_replica_out():
    site = Site(FOUR)
    site.deploy(services=apart(replicas=2))
    assert starts_and_proofs(site.plan(services=apart(2, replicas=2))) == [
        *("Start a", "Start b"),
        *("Prove a", "Start a.r2", "Prove b", "Start b.r2"),
        *("Prove a.r2", "Prove b.r2"),
    ]


def test_a_replica_is_stopped_only_with_all_of_its_services_nodes_but_proved_with_its_own():
    site = Site(FOUR)
    site.deploy(services=apart(replicas=2))
    stages = site.plan(services=apart(2, replicas=2))["work"]["stages"]
    both = ["gpu01", "gpu02"]
    assert [stage["hosts"] for stage in stages if stage["service"] == "a"] == [both, ["gpu01"], both, ["gpu02"]]


def test_a_service_that_is_down_does_not_wait_for_another_to_drain():
    site = Site(FOUR)
    site.deploy(services={"a": apart(replicas=2)["a"]})
    order = starts_and_proofs(site.plan(services={"a": apart(2, replicas=2)["a"], "b": apart()["b"]}))
    assert order[:3] == ["Start b", "Prove b", "Start a"]


def test_an_outage_never_waits_for_another_service():
    site = Site(FOUR)
    site.deploy(services=apart())
    assert starts_and_proofs(site.plan(services=apart(2))) == ["Start a", "Prove a", "Start b", "Prove b"]


def test_engines_that_share_a_gpu_start_in_turn():
    small = {"gpus_per_node": 1, "args": {"gpu-memory-utilization": 0.4}}
    services = {"a": service(**small), "b": service(port=8001, **small)}
    site = Site(["gpu01"])
    for key in ("gpus", "gpus_on_the_bus"):
        site.facts["gpu01"]["hardware"][key] = site.facts["gpu01"]["hardware"][key][:1]
    plan = site.plan(services=services, gpu_count=1)
    assert starts_and_proofs(plan) == ["Start a", "Prove a", "Start b", "Prove b"]


def test_a_new_key_does_not_wait_for_another_services_start():
    site = Site(FOUR)
    site.deploy(services=apart())
    services = {"a": apart(2)["a"], "b": {**apart()["b"], "api_key": "rotated"}}
    assert [stage["service"] for stage in site.plan(services=services)["work"]["stages"]] == ["b", "a"]


def test_with_nothing_to_change_each_head_is_asked_once_and_no_phase_with_work_is_due():
    site = Site(FOUR)
    site.deploy(services=apart(replicas=2))
    plan = site.plan(services=apart(replicas=2))
    asked = {host: [one["name"] for one in replicas] for host, replicas in plan["work"]["unchanged"].items()}
    assert asked == {"gpu01": ["a"], "gpu02": ["a.r2"], "gpu03": ["b"], "gpu04": ["b.r2"]}
    assert (plan["work"]["due"], plan["work"]["stages"]) == (["check", "packets", "unchanged"], [])
    # The role `service` alone takes them as steps.
    assert subjects_of(plan, steps.Verify) == ["a", "a.r2", "b", "b.r2"]


def test_drift_makes_its_phase_due():
    site = Site()
    site.deploy()
    site.facts["gpu02"]["hosts_files"]["/etc/hosts"] = ""
    assert site.plan()["work"]["due"] == ["check", "fabric", "packets", "unchanged"]
