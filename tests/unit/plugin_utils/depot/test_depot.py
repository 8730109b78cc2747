"""What a depot must hold, and what a plan takes from one."""

import json
from types import SimpleNamespace

import pytest
from clusters import IMAGE, MODEL_PATH, Site, cluster_of, model, refused, service
from machines import KERNEL, ROCKY, UBUNTU, host_state

from ansible_collections.rackrail.vllm.plugins.module_utils.base.changes import Changes
from ansible_collections.rackrail.vllm.plugins.module_utils.base.system import NodeError
from ansible_collections.rackrail.vllm.plugins.module_utils.depot import debs
from ansible_collections.rackrail.vllm.plugins.module_utils.software import depot_cache
from ansible_collections.rackrail.vllm.plugins.plugin_utils.depot.contents import contents
from ansible_collections.rackrail.vllm.plugins.plugin_utils.depot.work import read_depot

FILES = {"model.safetensors": 3, "config.json": 2}


def wanted(state=None, kernel=None, **settings):
    return contents(cluster_of(**settings), state or host_state(), kernel)


def packages_of(found):
    return {
        package["names"][0]: package["version"]
        for order in found["software"]["orders"]
        for package in order["packages"]
    }


@pytest.fixture
def folder(tmp_path):
    software = {"system": UBUNTU, "sha256": "s1", "request": "r1"}
    manifest = {"format": 1, "id": "org/model", "commit": "c1", "files": FILES}
    files = {"depot.json": json.dumps({"format": 1, "software": software, "images": {IMAGE: "image.tar"}})}
    files |= {"software.tar": "", "image.tar": "", "models/org/model/.rackrail-model.json": json.dumps(manifest)}
    for name, text in (files | {f"models/org/model/{name}": "x" * size for name, size in FILES.items()}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    return tmp_path


@pytest.fixture
def empty_nodes():
    site = Site()
    for facts in site.facts.values():
        facts["engines"][IMAGE] = None
        facts["models"][MODEL_PATH] = model(missing=["config.json"], commit=None)
    return site


def test_the_drivers_follow_the_gpu_model_whatever_the_connected_machine_has():
    connected = host_state(packages={"dkms": ["3"]}, on_disk={"amdgpu": "6.10.5"}, offering=["amdgpu"], rocm="6.3.3")
    amd = packages_of(wanted(connected, gpu_model="MI300X", doca_version="2.9.3"))
    assert (amd["amdgpu-dkms"], amd["rocm-hip-sdk"], amd["doca-ofed"]) == ("6.14.14", "7.0.2", "2.9.3")
    assert {"dkms", f"linux-headers-{KERNEL}", "docker.io", "libibverbs-dev"} <= amd.keys()
    nvidia = packages_of(wanted(kernel="6.8.0-90-generic", gpu_model="B200"))
    assert nvidia["nvidia-open-580"] == nvidia["nvidia-fabricmanager"] == "580.196.07"
    assert {"linux-headers-6.8.0-90-generic", "nvidia-container-toolkit"} <= nvidia.keys()
    assert "doca-ofed" not in nvidia


def test_it_says_what_it_leaves_out():
    assert "No drivers are gathered for gpu01, gpu02" in wanted()["notices"][0]
    rocky = wanted(host_state(system=ROCKY), gpu_model="H100")
    assert (rocky["software"]["orders"], rocky["images"]) == ([], [IMAGE])
    assert "only for apt" in rocky["notices"][0]


def test_every_image_model_and_venv_is_listed_once():
    services = {
        "a": service(revision="refs/pr/1", port=8001),
        "b": service(revision="refs/pr/1", port=8002, engine={"venv": "/opt/v", "version": "0.32.0"}),
        "c": service(model="/data/own", port=8003, engine={"image": "own:1", "file": "/data/own.tar"}),
    }
    found = wanted(services=services, gpu_model="MI300X", monitoring={"host": "gpu01", "image": "prometheus:3"})
    assert [image.partition(":")[0] for image in found["images"]] == [
        *("example/vllm-openai", "prometheus", "rocm/device-metrics-exporter")
    ]
    assert found["models"] == [
        {
            "id": "org/model",
            "revision": "refs/pr/1",
            "folder": "models/org/model@refs--pr--1",
            "weights": "consolidated",
        }
    ]
    assert "vllm==0.32.0" in found["software"]["venvs"][1]["requirements"]


def test_an_image_that_is_named_by_its_digest_is_refused():
    services = {"llm": service(engine={"image": f"vllm/vllm-openai@sha256:{'a' * 64}"})}
    assert "Name it by a tag" in refused(wanted, services=services)


def test_a_library_brings_what_the_machine_has_from_its_source():
    installed = "installed libc6 glibc\ninstalled locales glibc\nconfig-files nscd glibc\ninstalled vim vim\n"
    assert debs.siblings(["libc6", "libc6-dev"], installed) == ["locales"]


def test_nodes_take_the_software_first_and_a_models_manifest_before_its_files(folder, empty_nodes):
    empty_nodes.facts["gpu02"]["depot"] = "s1"
    plan = empty_nodes.plan(from_depot=read_depot(folder))
    assert [host["todo"][0] == "depot" for host in plan["hosts"].values()] == [True, False]
    work = plan["work"]["depot"]
    assert work["images"] == {IMAGE: str(folder / "image.tar")}
    assert work["models"][MODEL_PATH]["descriptions"] == [".rackrail-model.json", "config.json"]
    assert work["models"][MODEL_PATH]["rest"] == ["model.safetensors"]
    assert ["depot" in host["todo"] for host in empty_nodes.plan()["hosts"].values()] == [False, True]


def test_an_archive_needs_its_size_and_the_reserve(folder, empty_nodes):
    (folder / "image.tar").write_text("x" * 7)
    assert empty_nodes.plan(from_depot=read_depot(folder))["work"]["depot"]["image_room"] == {IMAGE: 4 * 2**30 + 7}


def test_a_model_from_s3_is_gathered_and_found_however_deep_its_folder(folder):
    (gathered,) = wanted(services={"llm": service(model="s3://bucket/team/qwen/v2")})["models"]
    assert (gathered["id"], gathered["folder"]) == ("s3://bucket/team/qwen/v2", "models/@s3/bucket/team/qwen/v2")
    (folder / gathered["folder"]).parent.mkdir(parents=True)
    (folder / "models/org/model").rename(folder / gathered["folder"])
    assert list(read_depot(folder).models) == [gathered["folder"]]


def test_what_was_lost_on_the_way_is_refused_only_if_a_node_needs_it(folder, empty_nodes):
    (folder / "image.tar").unlink()
    (folder / "models/org/model/model.safetensors").write_text("x")
    said = refused(empty_nodes.plan, from_depot=read_depot(folder))
    assert f"it lacks the image {IMAGE}" in said
    assert "it lacks models/org/model, or a part of that" in said
    assert Site().plan(from_depot=read_depot(folder))["work"]["depot"]["models"] == {}


def test_another_system_or_commit_is_refused(folder, empty_nodes):
    empty_nodes.facts["gpu01"]["host"] = host_state(system={**UBUNTU, "name": "Ubuntu 22.04", "version": "22.04"})
    empty_nodes.facts["gpu02"]["models"][MODEL_PATH] = model(commit="c0")
    said = refused(empty_nodes.plan, from_depot=read_depot(folder))
    assert "gpu01: rackrail_depot: it was gathered on Ubuntu 24.04.3 LTS, and the node runs Ubuntu 22.04" in said
    assert "it has commit c1 of org/model, and a node has c0" in said


@pytest.mark.parametrize(("index", "said"), [("{", "is damaged"), ('{"format": 9}', "newer"), ("", "lacks depot.json")])
def test_a_folder_that_is_no_depot_is_refused(folder, index, said):
    (folder / "depot.json").write_text(index) if index else (folder / "depot.json").unlink()
    assert said in refused(read_depot, folder)


def test_a_damaged_archive_leaves_the_nodes_software_as_it_was(tmp_path, monkeypatch):
    (tmp_path / "software.tar").write_text("cut off")
    monkeypatch.setattr(depot_cache, "ARCHIVE", tmp_path / "software.tar")
    monkeypatch.setattr(depot_cache, "FOLDER", tmp_path)
    with pytest.raises(NodeError, match="damaged"):
        depot_cache.unpack(Changes(SimpleNamespace(check_mode=False)), "0" * 64)
    assert (tmp_path / "software.tar").exists()
