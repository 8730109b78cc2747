import json

import pytest

from ansible_collections.rackrail.vllm.plugins.module_utils.base.system import NodeError
from ansible_collections.rackrail.vllm.plugins.module_utils.copies import compile_caches

GRAPH, GROUP = ".cache/vllm/torch_compile_cache/a1/rank_0_0/model", ".cache/triton/b2/__grp__kernel.json"
KERNEL = ".cache/aiter/e1/jit/moe.so"
LEFT_OUT = (".cache/aiter/e0/jit/moe.so", ".cache/aiter/e1/jit/lock_moe", ".cache/vllm/media/photo", "ray.token")


def write(home, files):
    for name, text in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)


def files_in(home):
    return {str(path.relative_to(home)): path.read_text() for path in home.rglob("*") if path.is_file()}


@pytest.fixture
def seed(tmp_path):
    theirs, archive = tmp_path / "llm", tmp_path / "caches.tar"
    group = json.dumps({"child_paths": {"cubin": f"{theirs}/.cache/triton/b2/kernel.cubin"}})
    write(theirs, {GRAPH: "graph", GROUP: group, KERNEL: "kernel", **dict.fromkeys(LEFT_OUT, "")})
    (theirs / KERNEL).with_name("shipped.so").symlink_to(theirs / "ray.token")
    sha256 = compile_caches.pack(theirs, "e1", archive)

    def unpack(home, damage=b""):
        archive.write_bytes(archive.read_bytes() + damage)
        with archive.open("rb") as stream:
            compile_caches.unpack(stream, archive.stat().st_size, sha256, str(theirs), home)

    return unpack


def test_only_that_engines_caches_arrive_and_their_indexes_name_the_new_home(seed, tmp_path):
    seed(home := tmp_path / "llm.r2")
    assert files_in(home).keys() == {GRAPH, GROUP, KERNEL}
    assert json.loads(files_in(home)[GROUP])["child_paths"]["cubin"] == f"{home}/.cache/triton/b2/kernel.cubin"


def test_no_file_is_replaced(seed, tmp_path):
    write(home := tmp_path / "llm.r2", {KERNEL: "in use"})
    seed(home)
    assert (files_in(home)[KERNEL], files_in(home)[GRAPH]) == ("in use", "graph")


def test_nothing_of_an_archive_with_another_hash_is_kept(seed, tmp_path):
    with pytest.raises(NodeError, match="damaged"):
        seed(tmp_path / "llm.r2", damage=b"\0")
    assert list((tmp_path / "llm.r2").iterdir()) == []


def test_an_engine_that_has_compiled_nothing_offers_nothing(tmp_path):
    write(tmp_path, dict.fromkeys(LEFT_OUT, ""))
    assert compile_caches.pack(tmp_path, "e1", tmp_path / "caches.tar") is None
