"""Wanted against actual: which replicas restart, and what they can go back to."""

import pytest
from clusters import Site, blocker_of, fallback_of, refused, releases_started, service, steps_of, subjects_of

from ansible_collections.rackrail.vllm.plugins.plugin_utils.rollout import steps

TWO = {"a": service(gpus_per_node=4), "b": service(gpus_per_node=4, port=8001)}


@pytest.fixture
def site():
    deployed = Site()
    deployed.deploy()
    return deployed


def test_a_changed_flag_restarts_that_service_alone():
    site = Site()
    site.deploy(services=TWO)
    plan = site.plan(services={**TWO, "b": {**TWO["b"], "args": {"max-model-len": 99}}})
    assert [(planned["change"], planned["release"]) for planned in plan["services"].values()] == [
        ("none", 1),
        ("restart", 2),
    ]
    assert fallback_of(plan, "b").release == 1
    assert plan["notices"] == ["b has one replica, so it is down from its restart until it has been verified."]


@pytest.mark.parametrize(
    "settings", [{"host_vars": {"gpu02": {"engine_env": {"A": 1}}}}, {"engine_env": {"MY_KEY": "x"}}]
)
def test_a_change_on_any_node_restarts_them_all(site, settings):
    plan = site.plan(**settings)
    (halt,), (start,) = steps_of(plan, steps.Halt), steps_of(plan, steps.Start)
    assert (halt.hosts, start.hosts, start.release) == (["gpu01", "gpu02"], ["gpu01", "gpu02"], 2)


def test_a_changed_secret_variable_is_a_new_release(site):
    site.deploy(engine_env={"MY_KEY": "one"})
    assert releases_started(site.plan(engine_env={"MY_KEY": "two"})) == {"llm": 3}


def test_a_dead_node_restarts_the_group_as_the_same_release(site):
    site.facts["gpu02"]["services"]["llm"]["engine"]["active"] = False
    plan = site.plan()
    assert (subjects_of(plan, steps.Halt), releases_started(plan), fallback_of(plan)) == (["llm"], {"llm": 1}, None)


def test_a_run_that_was_interrupted_while_waiting_goes_on_waiting(site):
    for facts in site.facts.values():
        facts["services"]["llm"]["proven"] = None
    plan = site.plan()
    assert [subjects_of(plan, kind) for kind in (steps.Halt, steps.Prove, steps.Accept)] == [[], ["llm"], ["llm"]]


def test_a_replica_that_heals_is_left_to_it_and_one_that_has_given_up_is_restarted(site):
    for phase, restart in (("resting", False), ("starting", False), ("failed", True)):
        site.facts["gpu01"]["services"]["llm"]["supervisor"]["phase"] = phase
        assert bool(steps_of(site.plan(), steps.Halt)) is restart


@pytest.mark.parametrize(
    "keys", [{"port": 9000}, {"api_key": "new"}, {"api_key": [True, "more"]}, {"api_key": False}, {"body_limit": 1}]
)
def test_the_front_door_changes_with_no_restart(site, keys):
    plan = site.plan(services={"llm": service(**keys)})
    assert (steps_of(plan, steps.ConfigureDoor)[0].hosts, releases_started(plan)) == (list(site.facts), {})
    assert "leaves out gpu01" in blocker_of(site.plan(limit=["gpu02"], services={"llm": service(**keys)}))


def test_so_does_the_supervision(site):
    plan = site.plan(services={"llm": service(hang_timeout=60, max_failed_starts=2, drain_timeout=1)})
    assert (subjects_of(plan, steps.Accept), releases_started(plan)) == (["llm"], {})


def test_a_hang_is_looked_for_without_counters_too():
    plan = Site().plan(services={"llm": service(args={"disable-log-stats": True})})
    assert steps_of(plan, steps.Accept)[0].probe["hang_timeout"] == 300


def test_another_clone_only_fetches_the_key(site):
    site.credentials.clear()
    share, verify = site.plan().steps
    assert (type(share), share.is_api_key, type(verify)) == (steps.ShareSecret, True, steps.Verify)


def test_a_stopped_service_is_not_brought_back_by_a_failed_change(site):
    for facts in site.facts.values():
        facts["services"]["llm"]["proven"]["stopped"] = True
    assert fallback_of(site.plan(engine_env={"A": 1})) is None


def test_limit_never_restarts_part_of_a_replica(site):
    assert "leaves out gpu01" in blocker_of(site.plan(limit=["gpu02"], engine_env={"A": 1}))


def test_a_node_that_leaves_a_service_is_stopped_with_the_rest(site):
    plan = site.plan(services={"llm": service(hosts="gpu02")})
    hosts = [steps_of(plan, kind)[0].hosts for kind in (steps.Halt, steps.Start, steps.Leave)]
    assert (hosts, fallback_of(plan).hosts) == ([["gpu02", "gpu01"], ["gpu02"], ["gpu01"]], ["gpu01", "gpu02"])


def test_a_node_moves_from_one_service_to_another_with_the_giver_first():
    site = Site(["gpu01", "gpu02", "gpu03"])
    wide = {"layout": {"tensor": 8, "pipeline": "auto"}}
    site.deploy(services={"a": service(hosts="gpu01", **wide), "b": service(hosts="gpu02,gpu03", **wide)})
    plan = site.plan(services={"a": service(hosts="gpu01,gpu03", **wide), "b": service(hosts="gpu02", **wide)})
    assert list(releases_started(plan)) == ["b", "a"]
    assert [(step.subject, step.hosts) for step in steps_of(plan, steps.Leave)] == [("b", ["gpu03"])]


def test_new_rails_are_an_outage_and_never_for_half_a_replica(site):
    assert site.plan(rail_mtu=9000)["services"]["llm"]["change"] == "restart"
    assert "on gpu01 would cut off llm" in refused(site.plan, limit=["gpu01"], rail_subnet="10.9.0.0/24")


def test_limit_cannot_shrink_a_service_behind_a_nodes_back_however_often_it_is_run(site):
    for _ in range(2):
        plan = site.deploy(limit=["gpu01"], services={"llm": service(hosts="gpu01")})
        assert "leaves out gpu02" in blocker_of(plan)


def test_a_serving_host_that_left_the_inventory_is_pointed_out(site):
    assert "llm ran on gpu01, which the inventory no longer has" in site.plan(hosts=("gpu02",))["notices"][0]
