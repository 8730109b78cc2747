"""Nodes with no shared storage."""

import math

import pytest
from nodes import changes_in

COUNT = 4
LOCAL_STORAGE = {
    "rackrail_storage_path": "/srv/local",
    "rackrail_storage_shared": False,
    "rackrail_copy_between_nodes": True,
}
SUMS = "cd /srv/local/models; find . -name .cache -prune -o -type f -print | sort | xargs sha256sum"


@pytest.fixture(scope="module")
def lab(labs):
    return labs.replace(f"--nodes={COUNT}")


def test_one_node_fetches_the_image_and_the_model_and_the_others_copy_them(lab, record):
    tags, image = "--tags=prepare,rails,engine,model", lab.smol["engine"]["image"]
    said = lab.site(tags, **LOCAL_STORAGE)
    # Only a pull leaves a digest, and only a download the hub's metadata.
    for what, name, trace in (
        ("image", image, f"docker image inspect --format='{{{{len .RepoDigests}}}}' {image}"),
        ("model", "/srv/local", "find /srv/local -name model.safetensors.metadata | wc -l"),
    ):
        reads = sum(int(lab.sh(node, trace)) for node in lab.addresses)
        rounds = said.count(f"TASK [Take {name}")
        assert (reads, rounds) == (1, math.log2(COUNT))
        record(f"reads of the {what}'s source", reads, f"for {COUNT} nodes", most=1)
        record(f"rounds of copying the {what}", rounds, "log2 N", most=int(math.log2(COUNT)))
    (sums,) = {lab.sh(node, SUMS) for node in lab.addresses}
    assert "model.safetensors" in sums
    assert lab.sh("node1", "systemctl is-active rackrail-copy || true") == "inactive\n"
    assert changes_in(lab.site(tags, **LOCAL_STORAGE)) == [0] * COUNT
