"""Nodes of their own, with no shared storage."""

import pytest
from nodes import NODES, changes_in, fresh_lab

pytestmark = pytest.mark.slow

OWN = {"rackrail_storage_path": "/srv/own", "rackrail_storage_shared": False, "rackrail_copy_between_nodes": True}
SUMS = "cd /srv/own/models; find . -name .cache -prune -o -type f -print | sort | xargs sha256sum"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    yield from fresh_lab(tmp_path_factory.mktemp("variables"))


def test_one_node_fetches_the_image_and_the_model_and_the_other_copies_them(lab):
    tags = "--tags=prepare,rails,engine,model"
    lab.site(tags, **OWN)
    pulled = f"docker image inspect --format='{{{{len .RepoDigests}}}}' {lab.smol['engine']['image']}"
    downloaded = "find /srv/own -name model.safetensors.metadata | wc -l"
    assert [lab.sh(node, f"{pulled}; {downloaded}").split() for node in NODES] == [["1", "1"], ["0", "0"]]
    (sums,) = {lab.sh(node, SUMS) for node in NODES}
    assert "model.safetensors" in sums
    assert lab.sh("node1", "systemctl is-active rackrail-copy || true") == "inactive\n"
    assert changes_in(lab.site(tags, **OWN)) == [0, 0]
