"""What a run may stop: the last serving replica, a door that clients know, and rails beneath an engine."""

import pytest
from clusters import Site, final_door, patterns_of, refused, releases_started, service, steps_of, subjects_of

from ansible_collections.rackrail.vllm.plugins.plugin_utils.components.registry import COMPONENTS
from ansible_collections.rackrail.vllm.plugins.plugin_utils.plan.planner import make_plan
from ansible_collections.rackrail.vllm.plugins.plugin_utils.rollout import steps
from ansible_collections.rackrail.vllm.plugins.plugin_utils.rollout.rollback import plan_rollback
from ansible_collections.rackrail.vllm.plugins.plugin_utils.settings.inventory import InventoryHost, read_cluster

OTHER_SUBNET = {"rail_subnet": "10.9.0.0/24"}


def pair(seed=1, **keys):
    return {"services": {"llm": service(**{"replicas": 2, "args": {"seed": seed}, **keys})}}


@pytest.fixture
def site():
    deployed = Site()
    deployed.deploy(**pair())
    return deployed


def needs_force(plan):
    """The pools for which the run asks for consent, once for each turn."""
    refusals = (step.message for step in steps_of(plan, steps.Refuse) if step.is_forcible)
    return [message.partition(":")[0].removeprefix("services.") for message in refusals]


def test_each_turn_names_the_supervisor_that_must_be_ready_meanwhile(site):
    covers = [(*step.hosts, step.cover) for step in steps_of(site.plan(**pair(2)), steps.RequireCover)]
    assert covers == [("gpu01", {"llm": ["192.168.50.3:20001"]}), ("gpu02", {"llm": ["192.168.50.2:20001"]})]


def test_the_last_serving_replica_needs_consent_and_a_lone_one_does_not(site):
    site.deploy(**pair(2))
    site.facts["gpu02"]["maintenance"] = True
    site.facts["gpu02"]["services"]["llm.r2"]["supervisor"]["phase"] = "waiting"
    plan = site.plan(**pair(3))
    assert needs_force(plan) == ["llm"]
    assert "needs --force" in plan["work"]["outages"][0]

    lone = Site()
    lone.deploy(**pair(replicas=1))
    assert needs_force(lone.plan(**pair(2, replicas=1))) == []


def test_so_does_a_rollback_and_a_change_that_stops_all_replicas_at_once():
    site = Site(["gpu01"])
    for seed in (1, 2):
        site.deploy(**pair(seed, replicas=4))
    assert needs_force(site.plan(**pair(2, layout={"tensor": 4}))) == ["llm"]

    site = Site()
    for seed in (1, 2):
        site.deploy(**pair(seed))
    site.facts["gpu02"]["services"]["llm.r2"]["proven"]["earlier"] = []
    site.facts["gpu02"]["services"]["llm.r2"]["supervisor"]["phase"] = "failed"
    assert needs_force(plan_rollback("llm", site.facts)) == ["llm"]


def test_the_nodes_are_told_what_to_prove_and_what_to_go_back_to(site):
    update = steps_of(site.plan(**pair(2)), steps.HandOver)[0].updates["gpu01"]["llm"]
    assert (update["trial"]["release"], update["fallback"]) == (2, 1)
    tuned = site.plan(**pair(), trial={"service": "llm", "args": {"seed": 9}})
    assert steps_of(tuned, steps.HandOver)[0].updates["gpu01"]["llm"] == {"trial": None, "fallback": 1}


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (pair(2), "its flags change"),
        (pair(env={"OMP_NUM_THREADS": 2}), "its variables change"),
        (pair(env={"MY_TOKEN": "a"}), "its variables change"),
        ({**pair(), **OTHER_SUBNET}, "its rails change"),
    ],
)
def test_the_plan_says_why_a_service_restarts(site, change, reason):
    assert site.plan(**change)["services"]["llm"]["reasons"][0] == reason


@pytest.mark.parametrize(
    ("keys", "change"),
    [({}, "restart"), ({"replicas": 1}, "none"), ({"replicas": 1, "args": {"disable-log-stats": True}}, "restart")],
)
def test_an_earlier_supervisor_is_replaced_only_where_the_service_needs_that(keys, change):
    site = Site()
    site.deploy(**pair(**keys))
    for state in (state for facts in site.facts.values() for state in facts["services"].values()):
        state["supervisor_revision"] = 1
    planned = site.plan(**pair(**keys))["services"]["llm"]
    assert (planned["change"], "supervisor" in "".join(planned["reasons"])) == (change, change == "restart")


@pytest.mark.parametrize("keys", [{"port": 9000}, {"api_key": "another"}, {"api_key": False}, {"body_limit": 1}])
def test_what_clients_know_of_the_door_changes_only_after_the_replicas(site, keys):
    plan = site.plan(**pair(2, **keys))
    (door,) = steps_of(plan, steps.ConfigureDoor)
    assert (door.hosts, door.secrets) == (["gpu01", "gpu02"], "given")
    last_proof = plan.steps.index(steps_of(plan, steps.Prove)[-1])
    assert not any(isinstance(step, (steps.ConfigureDoor, steps.ShareSecret)) for step in plan.steps[:last_proof])
    alone = [type(step) for step in site.plan(**pair(**keys)).steps if not isinstance(step, steps.ShareSecret)]
    assert alone == [steps.ConfigureDoor, steps.Verify, steps.Verify]


def test_several_replicas_have_two_doors_where_the_port_is_free():
    site = Site(["gpu01", "gpu02", "gpu03"])
    assert site.plan(**pair(replicas=3))["services"]["llm"]["doors"] == ["gpu01", "gpu02"]
    site.facts["gpu02"]["network"]["listening_ports"].append(8000)
    assert site.plan(**pair(replicas=3))["services"]["llm"]["doors"] == ["gpu01", "gpu03"]
    assert "llm has one front door, on gpu01" in site.plan(**pair(hosts="gpu01,gpu02"))["notices"][0]
    assert site.plan(**pair(replicas=1))["services"]["llm"]["doors"] == ["gpu01"]


def test_a_key_changes_without_a_node_that_is_down_and_the_run_names_its_door(site):
    plan = site.plan(limit=["gpu01"], **pair(api_key="another"))
    assert steps_of(plan, steps.Block) == []
    (door,), (refusal,) = steps_of(plan, steps.ConfigureDoor), steps_of(plan, steps.Refuse)
    assert (door.hosts, refusal) == (["gpu01"], plan.steps[-1])
    assert "not in the front door on gpu02" in refusal.message


def test_the_replica_that_goes_is_the_one_whose_node_has_left(site):
    plan = site.deploy(**pair(replicas=1, hosts="gpu02"))
    (removal,) = steps_of(plan, steps.Withdraw)
    assert (removal.subject, removal.replicas, removal.state) == ("llm.r2", {"gpu01": ["llm"]}, "left")
    assert releases_started(plan) == {}
    assert "no longer answers at http://gpu01.example.com:8000" in plan["notices"][0]
    assert plan["notices"][0] in plan["work"]["outages"]
    assert subjects_of(site.plan(**pair()), steps.Halt) == ["llm"]


def test_new_rails_go_replica_by_replica_with_both_addresses_meanwhile(site):
    plan = site.plan(**pair(), **OTHER_SUBNET)
    first, second = (step for step in steps_of(plan, steps.SetRails) if step.mode == "Try")
    assert (first.hosts, second.hosts, needs_force(plan)) == (["gpu01"], ["gpu02"], [])
    assert steps_of(plan, steps.GiveSpares)[0].spares["gpu02"] == {"eth2": ["10.9.0.3/24"], "eth3": ["10.9.1.3/24"]}
    assert first.spares["gpu01"] == {"eth2": ["192.168.50.2/24"], "eth3": ["192.168.51.2/24"]}
    tests = steps_of(plan, steps.SendPackets)[0].tests["gpu01"]
    assert [test["targets"][0]["address"] for test in tests] == ["10.9.0.3", "10.9.1.3"]
    assert {"192.168.50.3", "10.9.0.3"} <= set(plan["work"]["shared"]["firewall"])


def test_a_larger_mtu_is_tried_in_full_once_both_ends_have_it(site):
    sent = steps_of(site.plan(**pair(), rail_mtu=9000), steps.SendPackets)
    sizes = [tests[0]["targets"][0]["mtu"] for step in sent for tests in step.tests.values()]
    assert sizes == [4200, 9000]


def test_services_that_share_nodes_take_turns_node_by_node():
    site = Site()
    both = {"services": {name: service(replicas=2, port=port) for name, port in (("a", 8000), ("b", 8001))}}
    site.deploy(**both)
    plan = site.plan(**both, **OTHER_SUBNET)
    # Each door opens before its service's first turn, and gets its final form after the last.
    assert [(type(step), step.subject) for step in plan.steps if type(step) in (steps.ConfigureDoor, steps.Start)] == [
        (steps.ConfigureDoor, "a"),
        (steps.Start, "a"),
        (steps.ConfigureDoor, "b"),
        (steps.Start, "b"),
        (steps.Start, "a.r2"),
        (steps.ConfigureDoor, "a"),
        (steps.Start, "b.r2"),
        (steps.ConfigureDoor, "b"),
    ]
    assert steps_of(plan, steps.HandOver, "a")[0].updates == {"gpu01": {"b": {"trial": None, "fallback": 1}}}
    assert steps_of(plan, steps.RequireCover, "a.r2")[0].cover == {"a": ["10.9.0.2:20001"], "b": ["10.9.0.2:21001"]}
    assert needs_force(plan) == []


def test_a_subnet_that_moves_to_another_nic_cannot_be_bridged_and_needs_consent(site):
    assert needs_force(site.plan(**pair(), rail_subnet="192.168.51.0/24")) == ["llm", "llm"]


def test_a_nic_that_becomes_another_rail_has_its_cabling_checked_first(site):
    plan = site.plan(**pair(), host_vars={"gpu02": {"rail_interfaces": ["eth3", "eth2"]}})
    assert isinstance(plan.steps[0], steps.CheckCabling)
    ((host, tests),) = plan.steps[0].tests.items()
    asked = [(test["interface"], test["targets"][0]["address"]) for test in tests]
    assert (host, asked) == ("gpu02", [("eth3", "192.168.50.2"), ("eth2", "192.168.51.2")])


def test_rails_do_not_change_under_a_service_that_the_inventory_lacks(site):
    assert "would cut off llm, which runs there" in refused(site.plan, services={}, rail_interfaces=[])


def test_drifted_rails_and_those_of_idle_nodes_are_mended_at_once(site):
    site.facts["gpu02"]["network"]["links"]["eth3"]["mtu"] = 1500
    assert not site.plan(**pair())["work"]["changes_rails"]
    for facts in site.facts.values():
        next(iter(facts["services"].values()))["engine"]["active"] = False
    assert not site.plan(**pair(), **OTHER_SUBNET)["work"]["changes_rails"]


def test_an_inventory_whose_settings_did_not_load_is_refused_by_nodes_that_serve(site):
    bare = read_cluster({host: InventoryHost({}, host) for host in site.facts}, patterns_of(site.facts), COMPONENTS)
    assert "the nodes have llm, but the inventory has no rackrail_services" in refused(make_plan, bare, site.facts)


def test_a_door_that_is_held_back_opens_its_old_port_on_no_further_node():
    site, other = Site(), service(hosts="gpu02", port=8000, gpus_per_node=4)
    site.deploy(services={**pair(gpus_per_node=4)["services"], "other": other})
    site.facts["gpu02"]["network"]["listening_ports"].append(8000)
    plan = site.deploy(["failure"], services={**pair(2, gpus_per_node=4, port=9000)["services"], "other": other})
    door = site.facts["gpu01"]["doors"]["llm"]["door"]
    assert (door["port"], list(dict(door["hosts"]))) == (8000, ["gpu01"])
    assert not site.facts["gpu02"]["doors"]["llm"]["is_open"]
    assert (final_door(plan)["port"], list(dict(final_door(plan)["hosts"]))) == (9000, ["gpu01", "gpu02"])


def test_limit_does_not_make_a_second_door_seem_possible():
    site = Site()
    site.facts["gpu02"]["network"]["listening_ports"].append(8000)
    site.deploy(**pair())
    assert steps_of(site.plan(limit=["gpu01"], **pair()), steps.Block) == []


def test_a_bad_setting_is_the_only_complaint_when_rails_change_too(site):
    assert "would cut off" not in refused(site.plan, **pair(args={"sedd": 1}), **OTHER_SUBNET)


def test_nothing_is_copied_to_an_address_that_a_node_has_yet_to_get(site):
    image = "example/vllm-openai:v0.31.0"
    for facts in site.facts.values():
        facts["engines"][image] = None
    plan = site.plan(**pair(engine={"image": image}), copy_between_nodes=True, **OTHER_SUBNET)
    assert plan["work"]["copy_rounds"]["engine"] == []


def test_replicas_that_differ_in_a_hidden_value_are_of_different_editions():
    plans = (Site().plan(**pair(env={"MY_MODE": mode})) for mode in "ab")
    editions = {step.probe["edition"] for plan in plans for step in steps_of(plan, steps.Accept)}
    assert len(editions) == 2
