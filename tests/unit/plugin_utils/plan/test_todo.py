"""Wanted against actual: which roles run, and which services restart."""

import pytest
from clusters import (
    IMAGE,
    MODEL_PATH,
    Site,
    artifacts_of,
    blocker_of,
    engine,
    fallback_of,
    model,
    nodes_of,
    refused,
    releases_started,
    service,
    steps_of,
    subjects_of,
    todo_of,
)

from ansible_collections.rackrail.vllm.plugins.plugin_utils.rollout import steps

TWO = {"a": service(gpus_per_node=4), "b": service(gpus_per_node=4, port=8001)}
VENV = {"venv": "/srv/rackrail/venv", "version": "0.32.0"}


@pytest.fixture
def site():
    deployed = Site()
    deployed.deploy()
    return deployed


def test_a_fresh_node_needs_every_role_and_a_deployed_one_none(site):
    roles = ["membership", "packages", "rails", "roce", "hosts", "firewall", "perftest", "watchdog", "service"]
    assert todo_of(Site().plan())["gpu01"] == roles
    assert todo_of(site.plan()) == {}


@pytest.mark.parametrize(
    ("role", "drift"),
    [
        ("rails", lambda facts: facts["network"]["links"]["eth3"].update(mtu=1500)),
        ("rails", lambda facts: facts["network"]["links"]["eth3"]["addresses"].append("10.8.8.8/32")),
        ("hosts", lambda facts: facts["hosts_files"].update({"/etc/hosts": "127.0.1.1 gpu02\n"})),
        ("firewall", lambda facts: facts.update(firewall_rules=None)),
        ("firewall", lambda facts: facts.update(firewall_kept=False)),
        ("docker", lambda facts: facts["docker"].update(running=False)),
        ("membership", lambda facts: facts.update(membership=None)),
    ],
)
def test_drift_brings_back_one_role_on_one_host(site, role, drift):
    drift(site.facts["gpu02"])
    assert todo_of(site.plan()) == {"gpu02": [role]}


def test_docker_is_installed_only_where_there_is_none():
    site = Site()
    site.facts["gpu02"]["docker"] = {"installed": False, "running": False}
    hosts = site.plan()["work"]["hosts"]
    assert ["docker.io" in hosts[host]["packages"] for host in hosts] == [False, True]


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


@pytest.mark.parametrize("host", ["gpu01", "gpu02"])
def test_limit_changes_no_rank_and_nothing_else(site, host):
    whole, limited = site.plan(gpu_count=None), site.plan(gpu_count=None, limit=[host])
    assert [(node["host"], node["ranks"], node["argv"]) for node in nodes_of(limited)] == [
        (node["host"], node["ranks"], node["argv"]) for node in nodes_of(whole)
    ]
    assert todo_of(limited) == {}


def test_limit_never_restarts_part_of_a_replica(site):
    assert "leaves out gpu01" in blocker_of(site.plan(limit=["gpu02"], engine_env={"A": 1}))


def test_limit_on_a_fresh_cluster_gives_the_same_addresses():
    plan = Site().plan(limit=["gpu02"])
    assert plan["hosts"]["gpu02"]["cluster_address"] == "192.168.50.3"
    assert "leaves out gpu01" in blocker_of(plan)


def test_a_node_that_leaves_a_service_is_stopped_with_the_rest(site):
    plan = site.plan(services={"llm": service(hosts="gpu02")})
    hosts = [steps_of(plan, kind)[0].hosts for kind in (steps.Halt, steps.Start, steps.Leave)]
    assert (hosts, fallback_of(plan).hosts) == ([["gpu02", "gpu01"], ["gpu02"], ["gpu01"]], ["gpu01", "gpu02"])


def test_a_new_service_takes_free_gpus_and_ports_and_moves_no_other():
    site = Site()
    site.deploy(services={"b": TWO["b"]})
    plan = site.plan(services=TWO)
    assert plan["services"]["b"]["change"] == "none"
    assert nodes_of(plan, "a")[0]["env"]["HIP_VISIBLE_DEVICES"] == "4,5,6,7"
    assert steps_of(plan, steps.Accept, "a")[0].probe["engine_port"] == 21000


def test_a_service_that_left_the_inventory_keeps_its_gpus_until_it_is_removed(site):
    assert "but llm has 8 of the 8" in refused(site.plan, services={"other": service(port=1)})
    assert "`rackrail remove llm`" in site.plan(services={})["notices"][0]
    for facts in site.facts.values():
        facts["services"].clear()
    assert site.plan(services={"other": service()})["notices"] == []


def test_a_port_that_is_taken_is_refused_before_the_model_loads():
    site = Site()
    assert "a has port 8000 on gpu01 too" in refused(site.plan, services={"a": TWO["a"], "b": TWO["a"]})
    site.facts["gpu01"]["network"]["listening_ports"].append(8000)
    assert "another program listens on port 8000 of gpu01.\n  Stop it, or use 8001." in refused(site.plan)


def test_the_firewall_spares_ssh_and_the_front_door_and_names_bystanders():
    site = Site()
    site.facts["gpu01"]["network"].update(ssh_ports=[50022], listening_ports=[9100, 40000, 50022])
    plan = site.plan(services={"llm": service(port=50000)})
    assert plan["work"]["hosts"]["gpu01"]["firewall"] == {
        "closed": [[20000, 20999], [32768, 60999]],
        "open": [22, 50000, 50022],
        "site": True,
        "doors": [50000],
    }
    assert "ports [40000]" in plan["notices"][0]


def test_hosts_entries_have_names_only():
    site = Site(["10.0.0.10", "gpu_02", "gpu03"])
    site.facts["gpu_02"]["hostname"] = site.facts["gpu03"]["hostname"] = "ubuntu"
    site.facts["10.0.0.10"]["hostname"] = "real"
    assert list(site.plan()["work"]["shared"]["hosts"].values()) == [["real"], ["gpu03"], ["gpu_02"]]


@pytest.mark.parametrize(("networked", "downloads"), [(True, [True, False]), (False, [True, True])])
def test_a_model_is_downloaded_once_to_shared_storage_else_once_a_node(networked, downloads):
    site = Site()
    for facts in site.facts.values():
        facts["models"][MODEL_PATH] = model(missing=["config.json"], commit=None)
        facts["mounts"][MODEL_PATH] = {"mount_point": "/srv", "source": "x", "networked": networked}
    assert [work["download"] for work in artifacts_of(site.plan(), MODEL_PATH).values()] == downloads


def test_a_node_that_joins_gets_the_commit_and_the_packages_of_the_others():
    site = Site()
    site.facts["gpu02"]["models"][MODEL_PATH] = model(missing=["config.json"], commit=None)
    site.facts["gpu01"]["engines"][VENV["venv"]] = engine(packages={"vllm": "0.32.0+cu129", "torch": "2.13.0"})
    site.facts["gpu02"]["engines"][VENV["venv"]] = None
    plan = site.plan(services={"llm": service(engine=VENV)})
    assert artifacts_of(plan, MODEL_PATH)["gpu02"]["revision"] == "c1"
    assert artifacts_of(plan, VENV["venv"]).keys() == {"gpu02"}
    assert artifacts_of(plan, VENV["venv"])["gpu02"]["requirements"] == ["vllm==0.32.0+cu129", "torch==2.13.0"]


def test_a_shared_venv_is_built_once_with_pinned_vllm_and_ray():
    site = Site()
    for facts in site.facts.values():
        facts["engines"][VENV["venv"]] = None
        facts["mounts"]["/srv/rackrail"] = {"mount_point": "/srv", "source": "x", "networked": False}
    work = artifacts_of(site.plan(services={"llm": service(engine=VENV)}, storage_shared=True), VENV["venv"])
    assert [fetch["install"] for fetch in work.values()] == [True, False]
    assert work["gpu01"]["requirements"] == ["vllm==0.32.0", "ray[default]==2.56.1"]


def test_a_live_venv_is_never_upgraded_in_place():
    site = Site(["gpu01"])
    site.facts["gpu01"]["engines"][VENV["venv"]] = engine(packages={"vllm": "0.31.0"})
    assert "a `venv` of their own" in refused(site.plan, services={"llm": service(engine=VENV)})


@pytest.mark.parametrize(
    ("kind", "name", "state", "message"),
    [
        ("engines", IMAGE, engine(fingerprint="e2"), "not the same on gpu01 as on gpu02.\n  The tag has moved"),
        ("models", MODEL_PATH, model(fingerprint="m2"), "not the same on gpu01 as on gpu02"),
        ("models", MODEL_PATH, model(commit="c2"), "Set `revision` to one commit"),
        ("models", MODEL_PATH, model(damaged=["x is truncated"]), "gpu02: services.llm: x is truncated"),
    ],
)
def test_nodes_must_have_the_same_whole_engine_and_model(kind, name, state, message):
    site = Site()
    site.facts["gpu02"][kind][name] = state
    assert message in refused(site.plan)


def test_nothing_is_downloaded_onto_the_root_disk_in_place_of_a_share():
    assert "Mount " in refused(Site().plan, storage_shared=True)


def test_gpus_without_a_driver_are_named():
    site = Site()
    site.facts["gpu02"]["hardware"]["gpus"] = []
    assert (
        refused(site.plan)
        == "gpu02: it has 8 GPUs, but no driver offers them.\n  `dmesg` says why amdgpu does not take them."
    )


def test_two_services_fetch_into_one_shared_folder_once():
    site = Site()
    for facts in site.facts.values():
        facts["models"][MODEL_PATH] = model(missing=["config.json"], commit=None)
        facts["mounts"][MODEL_PATH] = {"mount_point": "/srv", "source": "nas:/x", "networked": True}
    plan = site.plan(services={"a": service(hosts="gpu01"), "b": service(hosts="gpu02")})
    assert [work["configs"] for work in plan["work"]["hosts"].values()] == [[MODEL_PATH], []]
    assert [work["download"] for work in artifacts_of(plan, MODEL_PATH).values()] == [True, False]


def test_no_package_changes_under_a_proven_release():
    site = Site(["gpu01"])
    site.facts["gpu01"]["engines"][VENV["venv"]] = engine(packages={"vllm": "0.32.0", "numba": "0.1"})
    site.deploy(services={"llm": service(engine=VENV)})
    changed = {"llm": service(engine={**VENV, "packages": ["numba==0.2"]})}
    assert "pip would change /srv/rackrail/venv under llm" in refused(site.plan, services=changed)


def test_a_node_moves_from_one_service_to_another_with_the_giver_first():
    site = Site(["gpu01", "gpu02", "gpu03"])
    site.deploy(services={"a": service(hosts="gpu01"), "b": service(hosts="gpu02,gpu03")})
    plan = site.plan(services={"a": service(hosts="gpu01,gpu03"), "b": service(hosts="gpu02")})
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


def test_turning_the_firewall_off_restarts_nothing(site):
    assert todo_of(site.plan(firewall=False)) == {"gpu01": ["firewall"], "gpu02": ["firewall"]}
