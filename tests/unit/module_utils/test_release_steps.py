"""Several steps in one call of the release module, while the run's lock is renewed, lost or taken over."""

import contextlib
from types import SimpleNamespace

import pytest

from ansible_collections.rackrail.vllm.plugins.module_utils.base import run_lock
from ansible_collections.rackrail.vllm.plugins.module_utils.base.system import NodeError, record_text
from ansible_collections.rackrail.vllm.plugins.modules import release


@pytest.mark.parametrize(
    ("holder_after", "taken"),
    [("ours", ["drained", "started"]), (None, ["drained"]), ("another", ["drained"])],
    ids=["renewed", "released", "taken over"],
)
def test_the_steps_go_on_only_while_the_same_run_has_the_lock(tmp_path, monkeypatch, holder_after, taken):
    done = []

    def lock(run, began):
        (tmp_path / f"{run}.json").write_text(record_text({"id": run, "began": began}))

    def take_step(params, __):
        done.append(params["state"])
        if params["state"] == "drained":
            (tmp_path / "ours.json").unlink()
            if holder_after:
                lock(holder_after, began=2.0)

    monkeypatch.setattr(run_lock, "FOLDER", tmp_path)
    monkeypatch.setattr(release, "take_step", take_step)
    lock("ours", began=1.0)
    with contextlib.nullcontext() if holder_after == "ours" else pytest.raises(NodeError, match="lost its lock"):
        release.take_steps(
            {"steps": [{"state": "drained"}, {"state": "started"}]}, SimpleNamespace(check_mode=False, diffs=[])
        )
    assert done == taken
