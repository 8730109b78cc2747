"""When a run may take a node that another has locked."""

import os

from ansible_collections.rackrail.vllm.plugins.module_utils.base import run_lock


def test_a_lock_holds_until_its_run_is_known_to_be_over_or_falls_silent(tmp_path, monkeypatch):
    monkeypatch.setattr(run_lock, "FOLDER", tmp_path)
    assert [run_lock.take({"id": "a"}, []) for _ in range(2)] == [None, None]
    assert run_lock.take({"id": "b"}, [])["id"] == "a"
    assert run_lock.take({"id": "b"}, ["a"]) is None
    os.utime(tmp_path / "b.json", (0, 0))
    assert run_lock.take({"id": "c"}, []) is None
