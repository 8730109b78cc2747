import json
import subprocess
import sys

import pytest
import yaml
from clusters import cluster_of, nodes_of, offline, refused, service

from ansible_collections.rackrail.vllm.plugins.plugin_utils.exports.formats import FORMATS, Request, export, write_files
from ansible_collections.rackrail.vllm.plugins.plugin_utils.settings.service import Service
from ansible_collections.rackrail.vllm.plugins.plugin_utils.topology.build import Topology

AWKWARD = 'it\'s "$HOME"; `id` $(id) %n\nRACKRAIL_END\n\\'
SHOW = "import json, os, sys; print(json.dumps([sys.argv[1:], dict(os.environ)]))"
TWO_NODES = {"layout": {"tensor": 8, "pipeline": 2}}


def exported(kind, gpu="MI300X", request=None, **keys):
    cluster = cluster_of(services={"llm": service(**{**TWO_NODES, **keys})}, gpu_model=gpu)
    return export(cluster, {}, Request(format=kind, **(request or {})))


def test_a_script_gives_the_engine_the_plans_words_and_variables_as_typed(tmp_path):
    (tmp_path / "bin").mkdir()
    for name, text in (("vllm", f"#!{sys.executable}\n{SHOW}\n"), ("mkdir", "#!/bin/sh\n")):
        (tmp_path / "bin" / name).write_text(text)
        (tmp_path / "bin" / name).chmod(0o755)
    keys = {
        "engine": {"venv": str(tmp_path), "version": "0.32.0"},
        "args": {"chat-template": AWKWARD},
        "env": {"NCCL_NOTE": AWKWARD},
    }
    script = exported("scripts", **keys)[0]["gpu02/3-engine-llm.sh"]
    argv, env = json.loads(subprocess.run(["sh", "-c", script], capture_output=True, check=True).stdout)
    planned = nodes_of(offline(services={"llm": service(**TWO_NODES, **keys)}, gpu_model="MI300X"))[1]
    assert ["vllm", *argv] == planned["argv"]
    assert planned["env"].items() <= env.items()
    assert (AWKWARD in argv, env["NCCL_NOTE"]) == (True, AWKWARD)


@pytest.mark.parametrize("kind", [kind for kind in FORMATS if kind not in ("monitoring", "litellm")])
@pytest.mark.parametrize("executor", ["native", "ray"])
def test_no_file_holds_a_secret_and_every_script_parses(kind, executor):
    files, _ = exported(kind, executor=executor, api_key="sesame", env={"MY_TOKEN": "hunter2", "NCCL_NOTE": AWKWARD})
    whole = "".join(files.values())
    assert ("MY_TOKEN" in whole, "hunter2" in whole, "sesame" in whole) == (True, False, False)
    for text in files.values():
        first = {"run": text} if kind == "scripts" else next(yaml.safe_load_all(text))
        subprocess.run(["sh", "-n"], input=first.get("run") or first["data"]["start.sh"], text=True, check=True)


@pytest.mark.parametrize(("gpu", "device"), [("MI300X", "amd.com/gpu"), ("H100", "nvidia.com/gpu")])
def test_a_manifest_asks_for_the_vendors_devices_and_has_none_of_this_clusters_addresses(gpu, device):
    files, notices = exported("kubernetes", gpu, {"rdma_resource": "rdma/hca"})
    group = list(yaml.safe_load_all(files["llm.yaml"]))[1]["spec"]["leaderWorkerTemplate"]
    assert group["workerTemplate"]["spec"]["containers"][0]["resources"] == {"limits": {device: 8, "rdma/hca": 1}}
    assert (group["size"], notices) == (2, [])
    assert [word for word in ("192.168.", "eth2") if word in files["llm.yaml"]] == []
    assert "would talk over TCP" in exported("kubernetes", gpu)[1][0]


@pytest.mark.parametrize(
    ("kind", "keys", "words"),
    [
        ("kubernetes", {"engine": {"venv": "/v", "version": "0.32.0"}}, "pulls the engine as an image"),
        ("skypilot", {"model": "/models/mine"}, "Use a Hub id"),
        ("kubernetes", {"model": "s3://bucket/qwen"}, "need not have a client for S3"),
        ("skypilot", {"model": "s3://bucket/qwen"}, "need not have a client for S3"),
        ("scripts", {"request": {"services": ("lm",)}}, "Did you mean llm"),
    ],
)
def test_what_a_format_cannot_hold_is_refused(kind, keys, words):
    assert words in refused(exported, kind, **keys)


def with_models(monkeypatch, *models):
    monkeypatch.setattr(Service, "model_sources", lambda self: [self, *(Service(model=model) for model in models)])


def test_scripts_fetch_each_model_from_its_own_source_and_mount_them_all(tmp_path, monkeypatch):
    with_models(monkeypatch, "org/draft", "/data/adapter")
    for name in ("aws", "docker", "mkdir"):
        (tmp_path / name).write_text(f'#!/bin/sh\necho {name} "${{AWS_EC2_METADATA_DISABLED:-}}" $*\n')
        (tmp_path / name).chmod(0o755)
    cluster = cluster_of(
        services={"llm": service(model="s3://bucket/qwen", **TWO_NODES)},
        gpu_model="MI300X",
        storage_path="/s",
        hub_env={"AWS_SECRET_ACCESS_KEY": "hunter2"},
    )
    files = export(cluster, {}, Request())[0]
    fetch = ["/bin/sh", "-c", files["gpu02/2-fetch.sh"]]
    ran = subprocess.run(fetch, env={"PATH": str(tmp_path)}, capture_output=True, text=True, check=True).stdout
    assert "aws true s3 sync s3://bucket/qwen/ /s/models/@s3/bucket/qwen " in ran
    assert ran.endswith(" org/draft main /s/models/org/draft\n")
    assert ("AWS_SECRET" in ran, "/data/adapter" in ran, "hunter2" in "".join(files.values())) == (False,) * 3
    for path in ("/s/models/@s3/bucket/qwen", "/s/models/org/draft", "/data/adapter"):
        assert f"target={path}" in files["gpu02/3-engine-llm.sh"]


def test_a_pod_downloads_and_mounts_every_model(monkeypatch):
    with_models(monkeypatch, "org/draft", "/data/adapter")
    script, group = list(yaml.safe_load_all(exported("kubernetes")[0]["llm.yaml"]))[:2]
    volumes = group["spec"]["leaderWorkerTemplate"]["workerTemplate"]["spec"]["volumes"]
    kinds = {
        one["hostPath"]["path"].rpartition("/")[2]: one["hostPath"]["type"] for one in volumes if "hostPath" in one
    }
    assert kinds == {"model": "DirectoryOrCreate", "draft": "DirectoryOrCreate", "adapter": "Directory"}
    assert script["data"]["start.sh"].count("snapshot_download") == 2
    assert "do not have /data/adapter" in refused(exported, "skypilot")


@pytest.mark.parametrize("kind", ["kubernetes", "skypilot"])
def test_a_platform_is_given_no_api_server_without_a_gate(kind):
    hybrid = {"layout": {"data": 16, "expert": True}, "args": {"data-parallel-hybrid-lb": True}}
    assert "an API server on every node" in refused(exported, kind, **hybrid)


@pytest.mark.parametrize("kind", ["scripts", "kubernetes", "skypilot"])
def test_a_parked_service_is_left_out_with_a_word(kind, monkeypatch):
    monkeypatch.setattr(Topology, "of_pool", lambda self, pool: {})
    assert exported(kind) == ({}, ["llm: it is parked, with no replicas, so it is left out."])


def test_an_edited_file_is_not_overwritten_unasked(tmp_path):
    assert [write_files(tmp_path, {"a.sh": "1"}, force=False) for _ in range(2)] == [True, False]
    assert "Nothing was written" in refused(write_files, tmp_path, {"b.sh": "2", "a.sh": "2"}, force=False)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["1"]
    assert write_files(tmp_path, {"a.sh": "2"}, force=True)
