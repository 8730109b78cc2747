import hashlib
from types import SimpleNamespace

import pytest

from ansible_collections.rackrail.vllm.plugins.module_utils.base import paths
from ansible_collections.rackrail.vllm.plugins.module_utils.base.changes import Changes
from ansible_collections.rackrail.vllm.plugins.module_utils.base.system import NodeError
from ansible_collections.rackrail.vllm.plugins.module_utils.engine import launcher
from ansible_collections.rackrail.vllm.plugins.module_utils.service import local_copies

CHANGES = Changes(SimpleNamespace(check_mode=False))


@pytest.fixture
def node(tmp_path, monkeypatch):
    monkeypatch.setattr(paths, "SERVICES", tmp_path / "services")
    monkeypatch.setattr(local_copies, "_SPARE_BYTES", 0)
    model, store = tmp_path / "share/model", tmp_path / "nvme/rackrail-weights"
    model.mkdir(parents=True)
    (model / "config.json").write_text("{}")

    def stage(replica, number, weights, recorded_as=None):
        """Return the folder that the engine is given."""
        (release := paths.release_folder(replica, number)).mkdir(parents=True, exist_ok=True)
        (model / "model.safetensors").write_bytes(weights)
        files = {str(model / "model.safetensors"): hashlib.sha256(recorded_as or weights).hexdigest()}
        local_copies.provide(CHANGES, release, {"roots": [str(model)], "files": files}, store, lambda: False)
        return loads_from(replica, number)

    def loads_from(replica, number):
        serve = launcher._with_local_model(["vllm", "serve", str(model)], paths.release_folder(replica, number))
        return tmp_path / serve[2]

    def start(replica, number):
        CHANGES.link(paths.SERVICES / replica / "current", f"releases/{number}")
        local_copies.keep_only(CHANGES, replica, number)

    return SimpleNamespace(model=model, store=store, stage=stage, start=start, loads_from=loads_from)


def test_the_weights_are_copied_once_for_a_node_and_the_rest_stays_on_the_share(node):
    folder = node.stage("llm", 1, b"one")
    weights = (folder / "model.safetensors").lstat()
    assert (folder.parent, (folder / "config.json").readlink()) == (node.store, node.model / "config.json")
    assert (node.stage("llm.r2", 1, b"one"), (folder / "model.safetensors").lstat().st_ino) == (folder, weights.st_ino)
    (node.model / "model.safetensors").unlink()
    assert (folder / "model.safetensors").read_bytes() == b"one"


def test_weights_that_change_while_they_are_copied_are_not_used(node):
    with pytest.raises(NodeError, match="has changed since this run read it"):
        node.stage("llm", 1, b"half written", recorded_as=b"one")
    assert node.loads_from("llm", 1) == node.model
    assert (node.stage("llm", 1, b"one") / "model.safetensors").read_bytes() == b"one"


def test_a_copy_goes_once_no_replica_runs_from_it(node):
    old = node.stage("llm", 1, b"one")
    node.stage("llm.r2", 1, b"one")
    node.start("llm.r2", 1)
    new = node.stage("llm", 2, b"two")
    node.start("llm", 2)
    assert set(node.store.iterdir()) == {old, new}
    node.stage("llm.r2", 2, b"two")
    node.start("llm.r2", 2)
    assert (list(node.store.iterdir()), node.loads_from("llm", 1)) == ([new], node.model)


def test_a_disk_that_is_too_small_is_named_before_anything_is_copied(node, monkeypatch):
    monkeypatch.setattr(local_copies, "_SPARE_BYTES", 2**60)
    with pytest.raises(NodeError, match="Make room, or leave `local_copy` out"):
        node.stage("llm", 1, b"one")
    assert list(node.store.glob("*/*")) == []


def test_the_copy_of_a_release_that_was_rolled_back_or_never_finished_goes_too(node):
    first = node.stage("llm", 1, b"one")
    node.start("llm", 1)
    node.stage("llm", 2, b"two")
    with pytest.raises(NodeError):
        node.stage("llm", 3, b"half written", recorded_as=b"three")
    node.start("llm", 1)
    assert list(node.store.iterdir()) == [first]
