"""Planning and deploying some services alone."""

from clusters import Site, refused, service, subjects_of

from ansible_collections.rackrail.vllm.plugins.plugin_utils.rollout import steps


def pair(seed=1, a="gpu01", b="gpu02", **of_b):
    return {
        "a": service(hosts=a, args={"seed": seed}),
        "b": {**service(hosts=b, port=8001, args={"seed": seed}), **of_b},
    }


def deployed(**settings):
    site = Site(("gpu01", "gpu02", "gpu03"))
    site.deploy(services=pair(), **settings)
    return site


def test_only_the_named_service_changes_and_the_other_follows_in_a_later_run():
    site = deployed()
    plan = site.deploy(services=pair(2, b="gpu03", api_key="rotated"), only=["a"])
    assert ({step.subject for step in plan.steps}, list(plan["services"])) == ({"a"}, ["a"])
    assert "This run leaves out the changes to b." in plan["notices"]
    assert list(site.facts["gpu01"]["membership"]["services"]["b"]["gpus"]) == ["gpu02"]
    assert subjects_of(site.plan(services=pair(2, b="gpu03")), steps.Start) == ["b"]


def test_an_edit_that_is_taken_back_before_it_is_deployed_restarts_nothing():
    site = deployed()
    site.deploy(services=pair(b="gpu03"), only=["a"])
    assert subjects_of(site.plan(services=pair()), steps.Start) == []


def test_a_service_cannot_take_the_gpus_of_one_that_is_left_out():
    said = refused(deployed().plan, services=pair(a="gpu02", b="gpu03"), only=["a"])
    assert "services.a: it needs GPUs or ports that b still uses.\n  Deploy b in the same run." in said


def test_the_chat_ui_waits_only_for_a_service_whose_address_has_yet_to_change():
    site, webui = deployed(), {"host": "gpu01"}
    assert site.plan(services=pair(2), webui=webui, only=["a"])["work"]["phases"]["addons"] != []
    plan = site.plan(services=pair(port=8002), webui=webui, only=["a"])
    assert plan["work"]["phases"]["addons"] == []
    assert any("keeps its old addresses and keys until b is deployed" in notice for notice in plan["notices"])


def test_a_service_that_is_yet_to_be_parked_keeps_its_place():
    site = deployed()
    site.deploy(services=pair(replicas=0), only=["a"])
    assert list(site.facts["gpu01"]["membership"]["services"]["b"]["gpus"]) == ["gpu02"]


def test_new_rails_need_every_service():
    assert "Deploy without naming a service" in refused(deployed().plan, services=pair(), rail_mtu=9000, only=["a"])


def test_a_mistyped_name_is_refused():
    assert "there is no service lm.\n  Did you mean llm?" in refused(Site().plan, only=["lm"])
