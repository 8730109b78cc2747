"""A model's identity on a node, in real folders."""

import hashlib
import os
import shutil
import subprocess
import sys
import threading
import time

import pytest
from running import eventually

from ansible_collections.rackrail.vllm.plugins.module_utils.base.system import NodeError, record_text
from ansible_collections.rackrail.vllm.plugins.module_utils.models import hashes as model_hashes
from ansible_collections.rackrail.vllm.plugins.module_utils.models import release_files
from ansible_collections.rackrail.vllm.plugins.module_utils.models.content import engine_files
from ansible_collections.rackrail.vllm.plugins.module_utils.models.hashes import Hashes, Meter, read_content
from ansible_collections.rackrail.vllm.plugins.module_utils.service import release_artifacts
from ansible_collections.rackrail.vllm.plugins.module_utils.supervision.file_check import FileCheck

READ = [
    "config.json",
    "generation_config.json",
    "model.safetensors",
    "pytorch_model.bin",
    "tokenizer.model.v3",
    "merges.txt",
    "chat_template.jinja",
    "additional_chat_templates/tools.jinja",
    "modeling_x.py",
    "qwen.tiktoken",
    "1_Pooling/config.json",
]
UNREAD = [
    "README.md",
    ".git/HEAD",
    ".cache/incoming/model.safetensors",
    ".model.safetensors.Xy12ab",
    "model.safetensors.bak",
    "optimizer.pt",
    "rng_state_0.pth",
    "trainer_state.json",
    "eval_results.json",
    "train.log",
    "checkpoint-500/model.safetensors",
    "best/model.safetensors",
    "best/trainer_state.json",
    "__pycache__/modeling_x.pyc",
]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(model_hashes, "STORE", tmp_path / "hashes")
    for name in READ + UNREAD:
        (tmp_path / "model" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "model" / name).write_text(name)
    return tmp_path / "model"


@pytest.fixture
def release(folder, tmp_path):
    bytes_read(folder)
    (tmp_path / "release").mkdir()
    record = {"roots": [str(folder)], "files": Hashes(folder).files()}
    (tmp_path / "release/model.json").write_text(record_text(record))
    return tmp_path / "release"


def bytes_read(root):
    Hashes(root).read(meter := Meter())
    return meter.done


def replace_keeping_size_and_mtime(path):
    before = path.stat()
    path.write_bytes(path.read_bytes()[::-1])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_the_identity_is_what_an_engine_reads(folder):
    assert engine_files(folder) == sorted(folder / name for name in READ)
    bytes_read(folder)
    assert Hashes(folder).files() == {str(folder / name): hashlib.sha256(name.encode()).hexdigest() for name in READ}


def test_each_file_is_read_once_and_never_by_discovery(folder):
    assert set(read_content(folder)["files"].values()) == {None}
    assert [bytes_read(folder), bytes_read(folder)] == [len("".join(READ)), 0]
    replace_keeping_size_and_mtime(folder / "model.safetensors")
    assert Hashes(folder).unread() == ["model.safetensors"]
    assert bytes_read(folder) == len("model.safetensors")


def test_one_file_can_be_a_root(folder):
    bytes_read(path := folder / "chat_template.jinja")
    assert read_content(path)["files"] == {str(path): hashlib.sha256(path.read_bytes()).hexdigest()}


def test_a_file_that_changes_while_it_is_read_gets_no_hash(folder):
    class Writer(Meter):
        def add(self, count):
            os.utime(folder / "config.json", (1, 1))

    with pytest.raises(NodeError, match=r"config\.json changed while it was read"):
        Hashes(folder / "config.json").read(Writer())
    assert Hashes(folder / "config.json").unread()


def test_a_node_takes_a_peers_hashes_only_for_the_files_that_it_sees_alike(folder, tmp_path, monkeypatch):
    bytes_read(folder)
    theirs = Hashes(folder).look()
    monkeypatch.setattr(model_hashes, "STORE", tmp_path / "peer")
    replace_keeping_size_and_mtime(folder / "merges.txt")
    Hashes(folder).learn(theirs)
    assert Hashes(folder).unread() == ["merges.txt"]
    Hashes(copy := shutil.copytree(folder, tmp_path / "copy")).learn(theirs)
    assert len(Hashes(copy).unread()) == len(READ)


def test_a_damaged_store_is_filled_again(folder, tmp_path):
    bytes_read(folder)
    next((tmp_path / "hashes").glob("*.json")).write_text("{")
    assert [bool(bytes_read(folder)), bytes_read(folder)] == [True, 0]


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda folder: replace_keeping_size_and_mtime(folder / "model.safetensors"), "model.safetensors has changed"),
        (lambda folder: (folder / "chat_template.jinja").unlink(), "chat_template.jinja is gone"),
        (lambda folder: (folder / "tokenizer.json").touch(), "tokenizer.json is new"),
    ],
)
def test_the_supervisor_and_status_name_a_file_that_is_not_the_releases(folder, release, change, said):
    watcher = FileCheck(release)
    assert (watcher.need(), release_artifacts.describe_drift(release)) == (None, None)
    change(folder)
    assert eventually(lambda: said in watcher.need())
    assert said in release_artifacts.describe_drift(release)


@pytest.mark.parametrize("is_disk_full", [False, True])
def test_a_touch_is_read_in_the_background_and_then_holds_nothing_up(folder, release, monkeypatch, is_disk_full):
    (folder / "model.safetensors").touch()
    (folder / "notes.json").touch()
    assert release_artifacts.roots_in_doubt(release) == [str(folder)]
    if is_disk_full:
        monkeypatch.setattr(model_hashes, "STORE", folder / "config.json/unwritable")
    may_read, watcher = threading.Event(), FileCheck(release)
    monkeypatch.setattr(Meter, "add", lambda *__: may_read.wait(60))
    assert all("to be read again" in watcher.need() for __ in range(2))
    may_read.set()
    assert eventually(lambda: watcher.need() is None)
    assert (FileCheck(release).need() is None) != is_disk_full


def test_a_folder_that_was_swapped_shows_though_its_files_are_old(folder):
    time.sleep(0.02)
    moved = folder.rename(folder.with_name("moved"))
    content = read_content(moved)
    old = {"recorded": None, "written_at": 0, "started_at": max(content["changed_at"].values())}
    assert release_files.change_since(old, {str(moved): content}) == f"{moved} has changed since its engine started"


def test_an_engines_start_is_that_of_the_supervisors_child():
    program = "import subprocess; child = subprocess.Popen(['cat']); print(flush=True); child.wait()"
    before = time.time()
    with subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        assert before - 1 < release_files.oldest_child_start(parent.pid) < time.time() + 1


def test_a_rollback_sees_what_is_gone(folder, release, tmp_path):
    spec = {"needs": [f"{folder}/.", "/no/mount"], "model": {"commit": None}, "container": None, "venv": str(tmp_path)}
    found = release_artifacts.read_artifacts(spec, release)
    assert (found["absent"], found["engine"]) == (["/no/mount"], None)
    assert found["contents"][str(folder)]["files"] == release_files.read_recorded(release)["files"]
