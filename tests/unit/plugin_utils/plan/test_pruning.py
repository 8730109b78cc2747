"""What prune may take, and how it deletes a model."""

import json
from unittest import mock

from clusters import IMAGE, MODEL_PATH, cluster_of, refused

from ansible_collections.rackrail.vllm.plugins.module_utils.base.changes import Changes
from ansible_collections.rackrail.vllm.plugins.module_utils.upkeep.stock import read_stock, remove_model
from ansible_collections.rackrail.vllm.plugins.plugin_utils.plan.pruning import unneeded

OLD = f"{MODEL_PATH}@old"


def stock(images=(), models=(), share=None, is_foreign=False, **needed):
    return {
        "images": [{"name": name, "id": f"id-{name}", "bytes": 1, "claim": None} for name in images],
        "models": [
            {"path": path, "real_path": path, "bytes": 1, "share": share, "is_foreign": is_foreign} for path in models
        ],
        "caches": [],
        "needed_images": [],
        "needed_paths": [],
        **needed,
    }


def listed(*named, **stocks):
    return [(item["host"], item["name"], item["kept"]) for item in unneeded(cluster_of(), stocks, named)]


def test_what_the_inventory_or_a_release_on_any_node_needs_stays():
    own = stock([IMAGE, "previous", "ancient"], [MODEL_PATH, OLD, f"{MODEL_PATH}-2"])
    other = stock(needed_images=["id-previous"], needed_paths=[f"{OLD}/adapter"])
    assert listed(gpu01=own, gpu02=other) == [("gpu01", "ancient", None), ("gpu01", f"{MODEL_PATH}-2", None)]


def test_a_model_on_someone_elses_share_goes_only_by_name_and_only_if_every_node_has_answered():
    client = stock(models=[OLD], share="s", is_foreign=True)
    assert "another cluster may use" in listed(gpu01=client, gpu02=client)[0][2]
    assert listed(f"{OLD}/", gpu01=client, gpu02=client) == [("gpu01", OLD, None)]
    assert "gpu02 could not be asked" in listed(OLD, gpu01=client)[0][2]
    assert listed(gpu01=client, gpu02=stock(models=[OLD], share="s")) == [("gpu02", OLD, None)]


def test_a_model_that_is_served_through_a_link_or_a_mount_of_its_parent_stays(tmp_path):
    for name in ("linked", "pieced", "unused"):
        (folder := tmp_path / "models/org" / name).mkdir(parents=True)
        (folder / ".rackrail-model.json").write_text(json.dumps({"format": 1, "id": name, "commit": "c", "files": {}}))
    (tmp_path / "current").symlink_to("models/org/linked")
    (tmp_path / "own").mkdir()
    (tmp_path / "own/weights").symlink_to("../models/org/pieced/weights")
    found = read_stock(str(tmp_path), [f"{tmp_path}/current", f"{tmp_path}/own"])
    assert listed(gpu01=found, gpu02=stock()) == [("gpu01", f"{tmp_path}/models/org/unused", None)]
    assert "a service has all of" in listed(gpu01=found, gpu02=stock(needed_paths=[str(tmp_path)]))[0][2]


def test_a_named_folder_that_is_needed_or_not_ours_is_refused():
    for path in (MODEL_PATH, "/home"):
        assert "nothing was removed" in refused(listed, path, gpu01=stock(models=[MODEL_PATH]), gpu02=stock())


def test_only_the_fetched_files_of_a_model_are_deleted(tmp_path):
    fetched = {"pure": ["weights", "inner/config.json"], "mixed": ["weights", "../../../precious"]}
    for name, files in fetched.items():
        folder = tmp_path / "models/org" / name
        (folder / "inner").mkdir(parents=True)
        for file in files:
            (folder / file).write_text("x")
        manifest = {"format": 1, "id": name, "commit": "c", "files": dict.fromkeys(files, 1)}
        (folder / ".rackrail-model.json").write_text(json.dumps(manifest))
        remove_model(Changes(mock.Mock(check_mode=False)), folder)
    left = sorted(str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*"))
    assert left == ["models", "models/org", "models/org/mixed", "models/org/mixed/inner", "precious"]
