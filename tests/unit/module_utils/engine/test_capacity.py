"""An engine's own account of its memory."""

from types import SimpleNamespace

from ansible_collections.rackrail.vllm.plugins.module_utils.engine import capacity
from ansible_collections.rackrail.vllm.plugins.module_utils.service import memory


def figures(log):
    return list(capacity.in_log(log.splitlines()).values())


def test_the_tightest_rank_of_the_latest_start_counts():
    log = """rackrail: starting
INFO Model loading took 99.0 GiB and 5.9 seconds
INFO GPU KV cache size: 16 tokens
rackrail: starting
(Worker_PP0 pid=1) INFO Model loading took 3.2810 GiB and 5.9 seconds
(Worker_PP1 pid=2) INFO Model loading took 4.2612 GiB memory and 5.3 seconds
(Worker_PP0 pid=1) INFO Available KV cache memory: 70.80 GiB
(Worker_PP1 pid=2) INFO Available KV cache memory: 69.80 GiB
INFO GPU KV cache size: 2,257,264 tokens
INFO Maximum concurrency for 8,192 tokens per request: 275.54x"""
    assert figures(log) == [4.26, 69.8, 2257264, 275.54]


def test_a_cache_of_a_fixed_size_is_read_on_gpus_and_cpus():
    log = """INFO Explicitly set (0.25/15.6) GiB for KV cache on node 0.
INFO CPU KV cache size: 11,648 tokens, Maximum concurrency for 2,048 tokens per request: 5.69x"""
    assert figures(log) == [None, 0.25, 11648, 5.69]
    assert figures("Initial free memory 79.0 GiB, reserved 8.0 GiB memory for KV Cache as") == [None, 8, None, None]


def test_the_metrics_count_only_where_they_give_tokens():
    old = 'vllm:cache_config_info{block_size="16",kv_cache_memory_bytes="None",num_gpu_blocks="100"} 1.0'
    new = old.replace('"None"', '"536870912",kv_cache_max_concurrency="1.5625",kv_cache_size_tokens="1600"')
    assert not any(capacity.in_metrics(old).values())
    assert list(capacity.in_metrics(new).values()) == [None, 0.5, 1600, 1.56]


def test_the_engine_is_asked_only_once_the_journal_has_lost_the_start(monkeypatch):
    journal = SimpleNamespace(
        returncode=0, stdout="KV cache size: 32 tokens\nrackrail: starting\nKV cache size: 16 tokens"
    )
    engine = SimpleNamespace(metrics=lambda: 'vllm:cache_config_info{kv_cache_size_tokens="8"} 1.0')
    monkeypatch.setattr(memory, "attempt", lambda *_: journal)
    monkeypatch.setattr(memory, "engine_of", lambda *_: engine)
    assert memory.read_capacity("id", 1, {"model": "m"})["kv_tokens"] == 32
    journal.stdout = ""
    assert [memory.read_capacity("id", 1, probe)["kv_tokens"] for probe in ({"model": "m"}, None)] == [8, None]
