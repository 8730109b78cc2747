"""The programs that download and hash a model, as a node runs them, against a hub on loopback."""

import hashlib
import json
import shutil
import sys
from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from standins.background_server import BackgroundServer

from ansible_collections.rackrail.vllm.plugins.module_utils.base.system import NodeError
from ansible_collections.rackrail.vllm.plugins.module_utils.models import hub_download
from ansible_collections.rackrail.vllm.plugins.module_utils.models.download_unit import Download, Hashing
from ansible_collections.rackrail.vllm.plugins.module_utils.models.hashes import Hashes
from ansible_collections.rackrail.vllm.plugins.module_utils.models.intake import INCOMING, MANIFEST, absent_files

COMMIT = "c" * 40
FILES = {"config.json": b"hello world\n", "model.safetensors": b"weights"}
LISTING = [
    # What `git hash-object` gives.
    {"type": "file", "path": "config.json", "size": 12, "oid": "3b18e512dba79e4c8300dd08aeb37f8e728b8dad"},
    {
        "type": "file",
        "path": "model.safetensors",
        "size": 7,
        "oid": "0" * 40,
        "lfs": {"oid": hashlib.sha256(b"weights").hexdigest(), "size": 7, "pointerSize": 1},
    },
]


@pytest.fixture
def hub(changes, tmp_path):
    served, listings, heads, outages = dict(FILES), {"main": LISTING, COMMIT: LISTING}, [], set()

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            name, described = urlsplit(self.path).path.rpartition("/")[2], {"id": "org/model", "sha": COMMIT}
            if "/tree/" in self.path:
                described = listings.get(name)
            elif "/api/" in self.path and heads:
                described["sha"] = heads.pop(0)
            body = served.get(name) or json.dumps(described).encode()
            self.send_response(502 if (self.command, name) in outages else 200 if described else 404)
            outages.discard((self.command, name))
            for name, value in {"X-Repo-Commit": COMMIT, "ETag": '"1"', "Content-Length": len(body)}.items():
                self.send_header(name, value)
            self.end_headers()
            return body

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    def download():
        request = {"id": "org/model", "revision": None, "token": None, "config_only": False, "weights": "all"}
        env = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}"}
        (job := Download(tmp_path / "model")).start(changes, sys.executable, {**request, "env": env})
        return job.error()

    with BackgroundServer(("127.0.0.1", 0), Handler) as server:
        yield SimpleNamespace(
            served=served, listings=listings, heads=heads, outages=outages, download=download, folder=tmp_path / "model"
        )


@pytest.mark.parametrize(("name", "kind"), [("config.json", "git_sha1"), ("model.safetensors", "sha256")])
def test_a_damaged_download_is_named_kept_out_and_fetched_anew(hub, name, kind):
    hub.served[name] = FILES[name][::-1]
    assert f"{name} from the hub is damaged: its {kind} is" in hub.download()
    assert absent_files(hub.folder) == [name]
    hub.served[name] = FILES[name]
    assert hub.download() is None
    assert Hashes(hub.folder).files() == {
        str(hub.folder / name): hashlib.sha256(content).hexdigest() for name, content in FILES.items()
    }


def test_a_download_from_a_manifest_of_sizes_is_checked_too_and_leaves_an_edited_file(hub):
    hub.folder.mkdir()
    sizes = {name: len(content) for name, content in FILES.items()}
    (hub.folder / MANIFEST).write_text(json.dumps({"format": 1, "id": "org/model", "commit": COMMIT, "files": sizes}))
    (hub.folder / "config.json").write_text("mine")
    hub.served["model.safetensors"] = b"WEIGHTS"
    assert "model.safetensors from the hub is damaged" in hub.download()
    assert (hub.folder / "config.json").read_text() == "mine"


def test_a_mirror_that_lists_only_the_branch_will_do(hub):
    del hub.listings[COMMIT]
    assert (hub.download(), absent_files(hub.folder)) == (None, [])


def test_a_push_while_the_files_are_listed_does_not_mix_two_commits(hub):
    hub.heads += [COMMIT, "d" * 40]
    hub.listings["main"] = [{**LISTING[0], "oid": "1" * 40}, LISTING[1]]
    assert (hub.download(), absent_files(hub.folder)) == (None, [])


def test_a_hash_that_the_hub_blots_out_is_not_kept():
    entry = SimpleNamespace(path="model.safetensors", size=1, blob_id="0" * 40, lfs=SimpleNamespace(sha256="*" * 64))
    assert hub_download.manifest_of("org/model", COMMIT, [entry])["hashes"] == {}


def test_a_depots_file_enters_the_folder_only_with_the_hubs_hash(hub, changes, tmp_path):
    hub.download()
    node = tmp_path / "node"
    (node / INCOMING).mkdir(parents=True)
    shutil.copy(hub.folder / MANIFEST, node)
    shutil.copy(hub.folder / "config.json", node / INCOMING)
    (node / INCOMING / "model.safetensors").write_bytes(b"WEIGHTS")
    with pytest.raises(NodeError, match=r"model\.safetensors from the depot is damaged.*rackrail gather"):
        Hashing(node).advance(changes, may_start=True, from_depot=True)
    assert absent_files(node) == ["model.safetensors"]
    shutil.copy(hub.folder / "model.safetensors", node / INCOMING)
    assert Hashing(node).advance(changes, may_start=True, from_depot=True) is None
    assert (absent_files(node), Hashes(node).unread()) == ([], [])


def test_the_job_hashes_a_folder_of_the_users(changes, tmp_path):
    (tmp_path / "mine").mkdir()
    (path := tmp_path / "mine/model.gguf").write_bytes(b"weights")
    assert Hashing(path.parent).advance(changes, may_start=True) is None
    assert Hashes(path.parent).files() == {str(path): hashlib.sha256(b"weights").hexdigest()}


def test_a_download_outlasts_a_hubs_bad_moments(hub):
    hub.outages |= {("GET", "model"), ("GET", "model.safetensors"), ("HEAD", "config.json")}
    assert (hub.download(), absent_files(hub.folder), hub.outages) == (None, [], set())


def test_one_set_of_weights_is_taken_with_its_own_index():
    shards = ["model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors", "model.safetensors.index.json"]
    consolidated, common = ["consolidated.safetensors"], ["config.json", "params.json", "tekken.json"]
    sizes = dict.fromkeys([*common, *shards, *consolidated], 1)
    assert list(hub_download.wanted_files(sizes, "shards")) == common + shards
    assert list(hub_download.wanted_files(sizes, "consolidated")) == common + consolidated
    assert list(hub_download.wanted_files(dict.fromkeys(common + shards, 1), "consolidated")) == common + shards
    listing = [SimpleNamespace(path=name, size=1, blob_id=None, lfs=None) for name in sizes]
    assert [
        hub_download.manifest_of("m", COMMIT, part, "shards").get("weights") for part in (listing, listing[:-1])
    ] == ["shards", None]
    with pytest.raises(hub_download.Refused, match="It has 2 GGUF models"):
        hub_download.wanted_files(dict.fromkeys(["Q4.gguf", "Q8-00001-of-00002.gguf", "Q8-00002-of-00002.gguf"], 1))


def test_an_embedders_own_module_keeps_its_only_weights():
    kept = ["2_Dense/pytorch_model.bin", "3_Dense/model.safetensors", "model.safetensors"]
    names = [*kept, "3_Dense/pytorch_model.bin", "pytorch_model.bin", "old/model.pt"]
    assert sorted(hub_download.wanted_files(dict.fromkeys(names, 1))) == kept
