"""Two real supervisors on loopback, whose model is replaced under them."""

import hashlib

from groups import Group
from running import eventually

from ansible_collections.rackrail.vllm.plugins.module_utils.base.system import record_text


def test_a_release_is_not_started_on_replaced_weights_and_is_once_its_own_are_back(tmp_path):
    group = Group(tmp_path)
    for folder in group.folders.values():
        (folder / "model").write_text("old")
        files = {str(folder / "model"): hashlib.sha256(b"old").hexdigest()}
        (folder / "releases/1/model.json").write_text(record_text({"roots": list(files), "files": files}))
    weights = group.folders["worker"] / "model"
    group.accept()
    group.boot()
    try:
        group.reaches("worker", phase="serving")
        weights.write_text("new")
        group.shut_down("head")
        group.boot("head")
        eventually(lambda: f"{weights} has changed" in group.state()["detail"])
        assert (group.state("worker")["starts"], group.state()["failed_starts"]) == (1, 0)
        weights.write_text("old")
        group.reaches("worker", phase="serving", starts=2)
    finally:
        group.shut_down()
