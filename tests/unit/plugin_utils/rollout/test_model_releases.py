"""What the plan and a rollback make of a model's files."""

import pytest
from clusters import (
    IMAGE,
    Site,
    artifacts_of,
    blocker_of,
    content,
    fallback_of,
    model,
    refused,
    releases_started,
    service,
    steps_of,
    todo_of,
)

from ansible_collections.rackrail.vllm.plugins.plugin_utils.base.vaulted import marked
from ansible_collections.rackrail.vllm.plugins.plugin_utils.rollout import steps
from ansible_collections.rackrail.vllm.plugins.plugin_utils.rollout.rollback import plan_rollback

FOLDER, WEIGHTS = "/srv/ft", "/srv/ft/model.safetensors"
SHARE = {"mount_point": "/srv", "source": "nas:/x", "networked": True}


def settings(**keys):
    return {"services": {"llm": service(**{"model": FOLDER, "replicas": 2, **keys})}}


def put(site, files, root=FOLDER, hosts=None, **times):
    for host in hosts or site.facts:
        site.facts[host]["contents"][root] = content(files, **times)


def change_of(plan):
    return plan["services"]["llm"]["change"], plan["services"]["llm"]["release"]


def readers(plan):
    return {host: work["reader"] for host, work in artifacts_of(plan, FOLDER).items()}


@pytest.fixture
def site():
    deployed = Site()
    deployed.deploy(**settings())
    return deployed


@pytest.mark.parametrize(
    ("files", "said"),
    [({WEIGHTS: "w2"}, "has changed"), ({WEIGHTS: "w1", f"{FOLDER}/chat_template.jinja": "t"}, "is new")],
)
def test_files_replaced_in_place_make_a_new_release_with_no_way_back(site, files, said):
    put(site, files)
    plan = site.deploy(**settings())
    assert change_of(plan) == ("restart", 2)
    assert plan["services"]["llm"]["reasons"] == [f"{list(files)[-1]} {said}"]
    for replica in ("llm", "llm.r2"):
        assert fallback_of(plan, replica) is None
        assert "Release 1 cannot be put back" in steps_of(plan, steps.Prove, replica)[0].on_failure[-1].outcome
    assert todo_of(site.plan(**settings())) == {}


def test_a_model_in_another_folder_keeps_the_way_back(site):
    assert fallback_of(site.plan(**settings(model="/srv/ft2"))).release == 1


def test_a_touched_file_is_read_first_and_restarts_nothing(site):
    put(site, {WEIGHTS: None}, hosts=["gpu02"])
    plan = site.plan(**settings())
    assert (change_of(plan), plan["services"]["llm"]["pending"]) == (("none", 1), ["model"])
    assert todo_of(plan) == {"gpu02": ["model"]}
    assert "restarts llm only if its content is new" in plan["notices"][0]
    put(site, {WEIGHTS: "w1"}, changed_at=999)
    assert todo_of(site.plan(**settings())) == {}


def test_nodes_with_different_weights_are_refused_but_not_for_a_stray_file(site):
    put(site, {WEIGHTS: "w1", f"{FOLDER}/notes.json": "n"}, hosts=["gpu02"])
    assert todo_of(site.plan(**settings())) == {}
    put(site, {WEIGHTS: "w2"}, hosts=["gpu02"])
    assert f"{WEIGHTS} is not the same on gpu01 as on gpu02" in refused(site.plan, **settings())


def test_limit_gives_no_replica_new_weights_alone(site):
    put(site, {WEIGHTS: "w2"})
    assert "leaves out gpu01" in blocker_of(site.plan(limit=["gpu02"], **settings()))


@pytest.mark.parametrize(("unread", "reader"), [(None, "gpu01"), (["gpu01"], "gpu02")])
def test_one_node_reads_a_share_for_all(site, unread, reader):
    put(site, {WEIGHTS: None}, hosts=unread)
    assert readers(site.plan(**settings())) == {host: host for host in unread or site.facts}
    for facts in site.facts.values():
        facts["mounts"][FOLDER] = SHARE
    assert list(readers(site.plan(**settings())).values()) == [reader, reader]


@pytest.mark.parametrize(
    "args",
    [
        {"chat-template": "/opt/x/it"},
        {"lora-modules": ["sql=/opt/x/it"], "allowed-local-media-path": "/opt/x/media"},
        {"speculative-config": '{"model": "/opt/x/it"}', "chat-template": "/in/the/image.jinja"},
    ],
)
def test_a_file_that_args_names_belongs_to_the_release(args):
    site, wanted = Site(), settings(args=args, engine={"image": IMAGE, "mounts": ["/opt/x"]})
    put(site, {"/opt/x/it": "1"}, "/opt/x/it")
    put(site, {}, "/in/the/image.jinja")
    site.deploy(**wanted)
    assert site.nodes.records["gpu01", "llm", 1]["roots"] == [FOLDER, "/opt/x/it"]
    put(site, {"/opt/x/it": "2"}, "/opt/x/it")
    assert change_of(site.plan(**wanted)) == ("restart", 2)


@pytest.mark.parametrize(
    ("changed_at", "started_at", "change"), [(50, 110, "none"), (150, 200, "none"), (150, 110, "restart")]
)
def test_a_release_with_no_record_takes_todays_files_unless_its_engine_has_others(site, changed_at, started_at, change):
    put(site, {WEIGHTS: "w1"}, changed_at=changed_at)
    for facts in site.facts.values():
        for state in facts["services"].values():
            state["files"] = {"recorded": None, "written_at": 100, "started_at": started_at}
    plan = site.deploy(**settings())
    assert (change_of(plan)[0], todo_of(plan)["gpu01"][0]) == (change, "service")
    assert steps_of(plan, steps.RecordFiles, "llm")[0].records["gpu01"]["files"] == {WEIGHTS: "w1"}
    assert todo_of(site.plan(**settings())) == {}


def roll_back(site, **lacks):
    whole = {"silence": None, "absent": [], "docker_runs": True, "engine": "e1", "model": model()}
    whole["contents"] = {FOLDER: content({WEIGHTS: "w1"})}
    return plan_rollback("llm", site.facts, {"gpu01": {"llm": whole}, "gpu02": {"llm.r2": {**whole, **lacks}}})


@pytest.mark.parametrize(
    ("lacks", "said"),
    [
        ({"absent": [f"{FOLDER}/."]}, f"{FOLDER} is gone"),
        ({"model": model(missing=["config.json"])}, f"{FOLDER} lacks config.json"),
        ({"model": model(damaged=["x is truncated"])}, "x is truncated"),
        ({"model": model(fingerprint="m2")}, f"{FOLDER} has another model now"),
        ({"contents": {FOLDER: content({WEIGHTS: "w2"})}}, f"{WEIGHTS} has changed"),
        ({"engine": None}, f"Docker no longer has its build of {IMAGE}"),
        ({"engine": None, "docker_runs": False}, "Docker is not running"),
        ({"silence": "the mount on /srv gives no answer"}, "the mount on /srv gives no answer"),
    ],
)
def test_a_rollback_checks_its_model_and_image_first(site, lacks, said):
    site.deploy(**settings(model="/srv/ft2"))
    assert releases_started(roll_back(site))["llm.r2"] == 1
    assert refused(roll_back, site, **lacks).startswith(f"gpu02: services.llm: release 1 cannot start: {said}")


def test_a_release_with_no_record_is_a_way_back_until_its_files_change(site):
    site.nodes.records.clear()
    site.deploy(**settings(model="/srv/ft2"))
    assert releases_started(roll_back(site))["llm.r2"] == 1
    newer = {FOLDER: content({WEIGHTS: None}, changed_at=150)}
    assert "has changed since the release was made" in refused(roll_back, site, contents=newer)


def test_the_plan_does_not_name_a_changed_file_whose_path_came_from_a_vault():
    args = {"chat-template": marked("/opt/x/it")}
    site, wanted = Site(), settings(args=args, engine={"image": IMAGE, "mounts": ["/opt/x"]})
    put(site, {"/opt/x/it": "1"}, "/opt/x/it")
    site.deploy(**wanted)
    put(site, {"/opt/x/it": "2"}, "/opt/x/it")
    told = str({key: value for key, value in site.plan(**wanted).items() if key != "work"})
    assert ("(secret) has changed" in told, "/opt/x/it" in told) == (True, False)
