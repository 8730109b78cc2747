"""Runs around nodes that are down, repairs, and nodes that are taken away."""

import pytest
from clusters import Site, refused, service, steps_of, subjects_of, todo_of

from ansible_collections.rackrail.vllm.plugins.module_utils.contracts import roster
from ansible_collections.rackrail.vllm.plugins.plugin_utils.plan.repairs import mended, to_evacuate
from ansible_collections.rackrail.vllm.plugins.plugin_utils.rollout import steps
from ansible_collections.rackrail.vllm.plugins.plugin_utils.topology.occasion import Occasion

HOSTS = ("gpu01", "gpu02", "gpu03")
ONE_NODE = {"tensor": 8, "pipeline": 1}
OLD, NEW = "old-key-0123456789abcdef", "new-key-0123456789abcdef"


def llm(seed=1, **keys):
    return {"services": {"llm": service(**{"replicas": 2, "args": {"seed": seed}, **keys})}}


def deployed(settings, hosts=HOSTS):
    site = Site(hosts)
    site.deploy(**settings)
    return site


def places(plan):
    return {one["name"]: [node["host"] for node in one["nodes"]] for one in plan["services"]["llm"]["replicas"]}


def behind_at_boot(site, host, peer):
    """What the node closes once that peer has answered."""
    entry = site.facts[peer]["roster"]["stored"]["entries"].get(host, roster.blank_entry())
    return roster.behind(site.facts[host]["roster"]["editions"], entry)


def drain(site, host, cause="operator", **record):
    site.facts[host].update(maintenance=True, maintenance_record={"cause": cause, "has_rebooted": False, **record})


def test_the_other_replica_changes_and_the_run_ends_red_naming_the_node():
    site = deployed(llm(replicas=3))
    plan = site.deploy(down=["gpu02"], **llm(2, replicas=3))
    assert subjects_of(plan, steps.Accept) == ["llm", "llm.r3"]
    assert all("gpu02" not in step.hosts for step in plan.steps)
    assert [failure.partition(":")[0] for failure in plan["work"]["failures"]] == ["gpu02"]
    assert behind_at_boot(site, "gpu02", "gpu01") == ["llm.r2"]

    assert site.plan(**llm(2, replicas=3))["work"]["hosts"]["gpu02"]["watchdog"]["lag"]["behind"] == ["llm.r2"]
    assert subjects_of(site.deploy(**llm(2, replicas=3)), steps.Accept) == ["llm.r2"]
    assert site.facts["gpu02"]["roster"]["behind"] == []
    assert todo_of(site.deploy(**llm(2, replicas=3))) in ({}, {"gpu02": ["watchdog"]})


def test_a_node_that_has_missed_nothing_serves_when_it_is_back():
    site = deployed(llm())
    assert not steps_of(site.deploy(down=["gpu01"], **llm()), steps.Start)
    assert behind_at_boot(site, "gpu01", "gpu02") == []


def test_a_node_with_a_revoked_key_keeps_its_door_closed_and_its_replica_running():
    site = deployed(llm(api_key=[NEW, OLD]))
    assert not steps_of(site.deploy(down=["gpu01"], **llm(api_key=NEW)), steps.Start)
    assert behind_at_boot(site, "gpu01", "gpu03") == ["the door of llm"]


def test_of_two_nodes_that_have_each_missed_a_run_the_one_with_the_later_run_stays_open():
    site = deployed(llm(api_key=OLD), HOSTS[:2])
    site.deploy(down=["gpu01"], **llm(api_key=NEW))
    site.deploy(down=["gpu02"], **llm(api_key=f"{NEW}-2"))
    first, second = (site.facts[host]["roster"] for host in HOSTS[:2])
    assert second["stored"]["entries"]["gpu01"]["since"] <= first["heard"]
    assert first["stored"]["entries"]["gpu02"]["since"] > second["heard"]


def test_a_drained_node_that_is_down_leaves_the_run_green():
    site = deployed(llm(replicas=3))
    drain(site, "gpu03", reason="")
    site.deploy(**llm(replicas=3))
    assert site.deploy(down=["gpu03"], **llm(2, replicas=3))["work"]["failures"] == []


def test_a_repair_moves_only_the_lost_replica_and_keeps_the_url():
    site = deployed(llm())
    url = site.plan(**llm())["services"]["llm"]["url"]
    repair = {"purpose": "repair", "focus": ["gpu01"], "down": ["gpu01"], **llm()}
    plan = site.deploy(**repair)
    assert places(plan) == {"llm": ["gpu03"], "llm.r2": ["gpu02"]}
    assert (subjects_of(plan, steps.Start), plan["work"]["failures"]) == (["llm"], [])
    assert behind_at_boot(site, "gpu01", "gpu02") == ["llm"]
    assert not steps_of(site.deploy(**repair), steps.Start)

    back = site.deploy(purpose="repair", **llm())
    assert (places(back), back["services"]["llm"]["url"]) == (places(plan), url)
    assert (site.facts["gpu01"]["services"], steps_of(back, steps.Start)) == ({}, [])


def test_a_repair_gives_a_spanning_replica_a_new_group_and_proves_its_fabric():
    settings = llm(layout={"tensor": 8, "pipeline": 2})
    site = deployed(settings, (*HOSTS, "gpu04", "gpu05"))
    plan = site.deploy(purpose="repair", focus=["gpu04"], down=["gpu04"], **settings)
    assert places(plan) == {"llm": ["gpu01", "gpu02"], "llm.r2": ["gpu03", "gpu05"]}
    assert subjects_of(plan, steps.Start) == ["llm.r2"]
    assert [replica["is_new"] for replica in plan["work"]["fabric"]["replicas"]] == [False, True]


@pytest.mark.parametrize("spare", ["none", "maintenance", "is_being_upgraded"])
def test_a_repair_with_no_spare_in_service_says_so_and_restarts_nothing(spare):
    settings = llm(replicas=3 if spare == "none" else 2, layout=ONE_NODE)
    site = deployed(settings)
    if spare != "none":
        site.facts["gpu03"][spare] = True
    plan = site.deploy(purpose="repair", focus=["gpu01"], down=["gpu01"], **settings)
    assert "llm cannot leave gpu01, since no node in service has 8 GPUs free" in plan["work"]["failures"][0]
    assert not steps_of(plan, steps.Start)


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        ({"seed": 2}, "restart llm.r2, which serves"),
        ({"port": 8100}, "change its front door"),
        ({"api_key": False}, "change its front door"),
        ({"replicas": 3}, "add llm.r3"),
    ],
)
def test_a_repair_does_not_roll_out_an_edited_inventory(edit, said):
    site = deployed(llm(layout=ONE_NODE), (*HOSTS, "gpu04"))
    plan = site.deploy(purpose="repair", focus=["gpu01"], down=["gpu01"], **llm(layout=ONE_NODE, **edit))
    assert f"the inventory would {said}" in plan["work"]["failures"][0]
    assert list(plan.steps) == []


def test_a_repair_that_leaves_no_door_ends_red():
    settings = llm(door_hosts="gpu01")
    plan = deployed(settings).deploy(purpose="repair", focus=["gpu01"], down=["gpu01"], **settings)
    assert "no client can reach it" in plan["work"]["failures"][0]


@pytest.mark.parametrize(("limit", "seed", "closed"), [("gpu03", 1, []), ("gpu01", 2, []), ("gpu01", 1, ["gpu02"])])
def test_a_door_outside_the_limit_closes_only_if_another_has_got_the_new_keys(limit, seed, closed):
    site = deployed(llm(api_key=[NEW, OLD]))
    site.deploy(limit=[limit], **llm(seed, api_key=NEW))
    assert [host for host in HOSTS if behind_at_boot(site, host, limit)] == closed


def test_a_node_that_never_had_a_roster_is_not_said_to_close_by_itself():
    site = deployed(llm())
    for facts in site.facts.values():
        facts["roster"] = roster.blank_state()
    for _ in range(2):
        assert "would serve with its old keys" in site.deploy(down=["gpu01"], **llm(api_key=NEW))["notices"][0]


def test_only_a_node_on_which_something_starts_must_pass_the_checks():
    site = deployed(llm())
    assert Site(HOSTS).plan(**llm())["work"]["tolerated"] == []
    assert site.plan(**llm(api_key=NEW))["work"]["tolerated"] == list(HOSTS)
    assert site.plan(**llm(2))["work"]["tolerated"] == ["gpu03"]


def test_a_repair_clears_the_dead_and_the_unfit_but_not_the_drained_or_one_that_its_peers_hear():
    site = deployed(llm(), (*HOSTS, "gpu04", "gpu05"))
    drain(site, "gpu02", reason="")
    drain(site, "gpu03", "hardware", reason="3 uncorrected errors")
    facts = {host: site.facts[host] for host in HOSTS}
    occasion = Occasion("repair", dict.fromkeys(["gpu04", "gpu05"], "timed out"))
    assert to_evacuate(facts, occasion, answering=["gpu05"]) == ["gpu03", "gpu04"]
    assert mended(facts, HOSTS) == []
    facts["gpu03"]["maintenance_record"]["has_rebooted"] = facts["gpu02"]["maintenance_record"]["has_rebooted"] = True
    assert (mended(facts, HOSTS), mended(facts, ["gpu01"])) == (["gpu03"], [])


@pytest.mark.parametrize("gone", HOSTS)
@pytest.mark.parametrize("replicas", [2, 3])
def test_taking_a_node_away_restarts_no_other_replica_and_announces_a_url_that_moves(gone, replicas):
    site, rest = deployed(llm(replicas=replicas)), [host for host in HOSTS if host != gone]
    before = site.plan(**llm(replicas=replicas))
    plan = site.deploy(hosts=rest, **llm())
    staying = {name: hosts for name, hosts in places(before).items() if gone not in hosts}
    assert staying.items() <= places(plan).items()
    assert staying.keys().isdisjoint(subjects_of(plan, steps.Start))
    assert gone not in dict(site.facts[rest[0]]["doors"]["llm"]["door"]["hosts"])
    has_moved = plan["services"]["llm"]["url"] != before["services"]["llm"]["url"]
    assert has_moved == any("llm no longer answers at http://gpu01" in notice for notice in plan["notices"])


def test_a_node_that_no_other_has_heard_of_must_be_reached():
    site = deployed(llm(), HOSTS[:2])
    site.add("gpu03")
    assert "gpu03" in refused(site.plan, down=["gpu03"], **llm())


def test_a_spare_has_all_the_packages_that_a_repair_needs():
    site, services = Site(("gpu01", "gpu02", "gpu03")), {"llm": service(replicas=2)}
    site.deploy(services=services)
    plan = site.plan(services=services, down=["gpu02"], purpose="repair", focus=["gpu02"])
    assert "llm.r2 moves from gpu02 to gpu03." in plan["notices"]
    assert plan["work"]["hosts"]["gpu03"]["packages"] == []


def test_a_repair_that_is_run_again_after_a_failure_still_announces_the_move():
    site = Site(("gpu01", "gpu02", "gpu03"))
    services = {"llm": service(replicas=1, layout={"tensor": 8, "pipeline": 2})}
    repair = {"services": services, "down": ["gpu02"], "purpose": "repair", "focus": ["gpu02"]}
    site.deploy(services=services)
    site.facts["gpu01"]["services"]["llm"]["supervisor"]["phase"] = "waiting"
    site.prepare(site.plan(**repair)["work"])
    assert "llm moves from gpu02 to gpu03." in site.deploy(**repair)["work"]["outages"]
    assert site.plan(**repair)["work"]["outages"] == []
