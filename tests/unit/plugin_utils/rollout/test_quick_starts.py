"""What is done for a replica before it starts: compile caches from a peer, a local copy, and a loader's checks."""

import pytest
from clusters import IMAGE, Site, engine, refused, service, steps_of, subjects_of, todo_of

from ansible_collections.rackrail.vllm.plugins.plugin_utils.rollout import steps

HOSTS = ["gpu01", "gpu02", "gpu03", "gpu04"]


def llm(seed=1, **keys):
    return {"services": {"llm": service(**{"replicas": 2, "layout": {"tensor": 8}, "args": {"seed": seed}, **keys})}}


def seeds(plan):
    return {step.subject: (step.source, step.senders) for step in steps_of(plan, steps.SeedCaches)}


def test_only_the_first_replica_compiles_in_a_deployment_and_in_an_update():
    site = Site(HOSTS)
    for seed in (1, 2):
        plan = site.deploy(**llm(seed, replicas=3))
        assert seeds(plan) == {"llm.r2": ("llm", {"gpu02": "gpu01"}), "llm.r3": ("llm", {"gpu03": "gpu01"})}
        order = [(type(step), step.subject) for step in plan.steps]
        assert order.index((steps.Accept, "llm")) < order.index((steps.SeedCaches, "llm.r2"))
        assert order.index((steps.SeedCaches, "llm.r2")) < order.index((steps.Halt, "llm.r2"))


def test_a_new_replica_takes_from_the_nodes_with_the_same_ranks():
    site, wide = Site(HOSTS), {"layout": {"tensor": 8, "pipeline": 2}}
    site.deploy(**llm(replicas=1, **wide))
    assert seeds(site.plan(**llm(**wide))) == {"llm.r2": ("llm", {"gpu03": "gpu01", "gpu04": "gpu02"})}


def test_a_repair_and_a_surge_start_warm():
    site = Site(HOSTS[:3])
    site.deploy(**llm())
    repair = site.plan(**llm(), down=["gpu01"], purpose="repair", focus=["gpu01"])
    assert seeds(repair) == {"llm": ("llm.r2", {"gpu03": "gpu02"})}
    site = Site()
    site.deploy(**llm(replicas=1))
    assert seeds(site.plan(**llm(2, replicas=1))) == {
        "llm.r2": ("llm", {"gpu02": "gpu01"}),
        "llm": ("llm.r2", {"gpu01": "gpu02"}),
    }


def test_a_replica_that_moves_takes_its_own_caches_along():
    site = Site()
    site.deploy(**llm(replicas=1))
    assert seeds(site.plan(**llm(replicas=1, hosts="gpu02"))) == {"llm": ("llm", {"gpu02": "gpu01"})}


def test_nothing_comes_from_another_engine_or_driver_or_when_declined():
    site = Site()
    site.deploy(**llm(replicas=1))
    assert seeds(site.plan(**llm(seed_caches=False))) == {}
    for facts in site.facts.values():
        facts["engines"]["example/other:v0.32.0"] = engine(fingerprint="e2")
    assert "llm.r2" not in seeds(site.plan(**llm(engine={"image": "example/other:v0.32.0"})))
    site.facts["gpu02"]["hardware"]["driver"] = "6.16.6"
    assert seeds(site.plan(**llm())) == {}


def test_a_local_copy_is_made_before_the_old_release_stops_and_only_then():
    site = Site()
    site.deploy(**llm())
    for keys, copies in (({"local_copy": "/nvme"}, ["llm", "llm.r2"]), ({}, [])):
        plan = site.deploy(**llm(**keys))
        assert plan["services"]["llm"]["reasons"] == ["its local copy changes"]
        assert subjects_of(plan, steps.CopyWeights) == copies
        kinds = [type(step) for step in plan.steps if isinstance(step, (steps.CopyWeights, steps.Drain))]
        assert kinds[0] is (steps.CopyWeights if copies else steps.Drain)
        assert todo_of(site.plan(**llm(**keys))) == {}


def test_ray_across_nodes_has_no_local_copy():
    keys = {"replicas": 1, "layout": {"tensor": 8, "pipeline": 2}, "executor": "ray", "local_copy": "/nvme"}
    assert "services.llm.local_copy: under Ray" in refused(Site().plan, **llm(**keys))


@pytest.mark.parametrize(
    ("loader", "vendor", "complaint"),
    [
        ("runai_streamer", "amd", "does not have the package runai-model-streamer"),
        ("instanttensor", "amd", "instanttensor does not load to"),
        ("fastsafetensors", "amd", None),
        ("instanttensor", "nvidia", None),
    ],
)
def test_a_loader_that_would_fail_is_refused(loader, vendor, complaint):
    site, settings = Site(vendor=vendor), llm(args={"load-format": loader})
    for facts in site.facts.values():
        facts["engines"][IMAGE] = engine(lacks_loaders=["runai_streamer"])
    if complaint:
        assert complaint in refused(site.plan, **settings)
    else:
        assert loader in site.plan(**settings)["services"]["llm"]["replicas"][0]["nodes"][0]["argv"]


def test_an_engine_whose_stored_report_is_silent_about_loaders_is_asked_again_only_for_one():
    site = Site()
    site.deploy(**llm())
    assert site.plan(**llm(2))["services"]["llm"]["pending"] == []
    assert site.plan(**llm(args={"load-format": "runai_streamer"}))["services"]["llm"]["pending"] == ["engine"]
