import json
import shutil

import pytest

from ansible_collections.rackrail.vllm.plugins.module_utils.base.system import NodeError
from ansible_collections.rackrail.vllm.plugins.module_utils.models import hub_download
from ansible_collections.rackrail.vllm.plugins.module_utils.models.integrity import inspect_model

FIRST, SECOND, INDEX = "model-1.safetensors", "model-2.safetensors", "model.safetensors.index.json"


def shard(*tensors):
    entries = {
        name: {"dtype": "U8", "shape": [16], "data_offsets": [16 * n, 16 * n + 16]} for n, name in enumerate(tensors)
    }
    header = json.dumps({"__metadata__": {"format": "pt"}, **entries}).encode()
    return len(header).to_bytes(8, "little") + header + bytes(16 * len(tensors))


@pytest.fixture
def folder(tmp_path):
    path = tmp_path / "model"
    path.mkdir()
    (path / "config.json").write_text('{"model_type": "llama"}')
    (path / FIRST).write_bytes(shard("a", "b"))
    (path / SECOND).write_bytes(shard("c"))
    # Some real indexes claim twice their size, so total_size must not count.
    (path / INDEX).write_text(
        json.dumps({"metadata": {"total_size": 96}, "weight_map": {"a": FIRST, "b": FIRST, "c": SECOND}})
    )
    return path


def test_a_whole_model_passes_and_its_copy_has_the_same_fingerprint(folder, tmp_path):
    state = inspect_model(folder)
    assert (state["missing"], state["damaged"]) == ([], [])
    other = shutil.copytree(folder, tmp_path / "copy")
    assert inspect_model(other)["fingerprint"] == state["fingerprint"]
    (other / SECOND).write_bytes(shard("c", "d"))
    assert inspect_model(other)["fingerprint"] != state["fingerprint"]


def test_a_shard_cut_at_any_byte_is_found(folder):
    whole = (folder / FIRST).read_bytes()
    for length in range(len(whole)):
        (folder / FIRST).write_bytes(whole[:length])
        (fault,) = inspect_model(folder)["damaged"]
        assert fault.startswith(f"{folder / FIRST} is {'truncated' if length >= len(whole) - 32 else 'cut off'}")


@pytest.mark.parametrize(
    ("name", "content", "fault"),
    [
        (SECOND, b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "is a Git LFS pointer"),
        (SECOND, shard("z"), "lacks 1 of the tensors that the index puts in it, such as c"),
        (SECOND, shard("c") + b"x", "is too long"),
        (SECOND, (2).to_bytes(8, "little") + b"[]", "has a header that cannot be read"),
        (INDEX, b'{"weight_map": {"a"', "is cut off or is not JSON"),
        (INDEX, b"{}", "has no usable weight_map"),
        ("config.json", b"", "is cut off or is not JSON"),
    ],
)
def test_damage_is_named(folder, name, content, fault):
    (folder / name).write_bytes(content)
    (found,) = inspect_model(folder)["damaged"]
    assert found.startswith(f"{folder / name} {fault}")


def test_missing_files_are_told_from_damaged_ones(folder, tmp_path):
    (folder / SECOND).unlink()
    (folder / hub_download.MANIFEST).write_text(
        json.dumps({"format": 1, "commit": "c1", "files": {"tokenizer.json": 5}})
    )
    state = inspect_model(folder)
    assert (state["missing"], state["damaged"], state["commit"]) == ([SECOND, "tokenizer.json"], [], "c1")
    assert inspect_model(tmp_path / "nothing")["missing"] == ["config.json"]


def test_sound_weights_may_replace_a_downloads_but_a_format_with_no_header_keeps_its_size(folder):
    (folder / "pytorch_model.bin").write_bytes(b"cut")
    manifest = {"format": 1, "commit": "c1", "files": {FIRST: 1, "pytorch_model.bin": 9}}
    (folder / hub_download.MANIFEST).write_text(json.dumps(manifest))
    assert inspect_model(folder)["damaged"] == [f"{folder}/pytorch_model.bin has 3 bytes, but 9 on the hub"]


def test_a_config_alone_is_no_model(tmp_path):
    (tmp_path / "config.json").write_text("{}")
    assert inspect_model(tmp_path)["missing"] == ["*.safetensors"]


def test_a_snapshot_of_links_names_the_folder_that_it_needs(folder, tmp_path):
    snapshot = tmp_path / "snapshots/abc"
    snapshot.mkdir(parents=True)
    for path in folder.iterdir():
        (snapshot / path.name).symlink_to(f"../../model/{path.name}")
    assert inspect_model(snapshot)["linked_folders"] == {str(folder): str(folder)}
    (tmp_path / "a/b/c").mkdir(parents=True)
    (tmp_path / "a/b/c/alias").symlink_to(snapshot)
    assert inspect_model(tmp_path / "a/b/c/alias")["linked_folders"] == {f"{tmp_path}/a/b/model": str(folder)}


def test_a_newer_format_is_refused_not_misread(folder):
    (folder / hub_download.MANIFEST).write_text('{"format": 2}')
    with pytest.raises(NodeError, match="Upgrade Rackrail"):
        inspect_model(folder)


def test_weights_are_downloaded_in_one_format():
    names = [
        "config.json",
        "model.safetensors",
        "pytorch_model.bin",
        "tf_model.h5",
        "original/params.json",
        "onnx/m.onnx",
    ]
    assert list(hub_download.wanted_files(dict.fromkeys(names, 1))) == names[:2]
    assert list(hub_download.wanted_files({"pytorch_model.bin": 1})) == ["pytorch_model.bin"]


def test_only_what_is_still_missing_needs_room(folder):
    hub_download.require_space(folder, {FIRST: 2**60})
    with pytest.raises(hub_download.Refused, match="Make room"):
        hub_download.require_space(folder, {"model-3.safetensors": 2**60})
