"""Whether weights are read ahead, by the kernel's own count of what this process has read."""

import re
from pathlib import Path

import pytest

from ansible_collections.rackrail.vllm.plugins.module_utils.models import page_cache

SIZE = 2**22


def bytes_read():
    return int(re.search(r"rchar: (\d+)", Path("/proc/self/io").read_text())[1])


@pytest.mark.parametrize(
    ("available", "is_wanted", "shards_read"),
    [(3 * SIZE, True, 2), (2 * SIZE, True, 0), (3 * SIZE, False, 0)],
    ids=["room for all", "no room to spare", "the run has ended"],
)
def test_all_shards_are_read_or_none(tmp_path, available, is_wanted, shards_read):
    shards = [tmp_path / f"model-{number}.safetensors" for number in (1, 2)]
    for shard in shards:
        shard.write_bytes(bytes(SIZE))
    before = bytes_read()
    page_cache.prefetch(shards, available, lambda: not is_wanted)
    assert (bytes_read() - before) // SIZE == shards_read
