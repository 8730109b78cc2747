import pytest

from ansible_collections.rackrail.vllm.plugins.module_utils.engine.engine_log import CAUSE, first_error, stage
from ansible_collections.rackrail.vllm.plugins.plugin_utils.rollout.failure_message import failure_message

WORKER = "(Worker_PP1 pid=51) ERROR 01-02 10:00:00 [multiproc_executor.py:9] "
CRASH = [
    "WARNING 01-02 10:00:00 [x.py:1] Failed to import y: ImportError: no y",
    "(Worker pid=5) WARNING 01-02 10:00:00 [x.py:1] RuntimeError: ignored",
    f"{WORKER}Traceback (most recent call last):",
    f"{WORKER}    raise RuntimeError(message)",
    f"\x1b[36m{WORKER}\x1b[0mtorch.OutOfMemoryError: HIP out of memory",
    "(APIServer pid=1) RuntimeError: Engine core initialization failed. See root cause above.",
    "rackrail: vLLM ended with status 1",
]


def error_in(lines, start=0):
    return first_error(list(enumerate(lines, start)))


@pytest.mark.parametrize(
    ("lines", "text"),
    [
        (CRASH, "torch.OutOfMemoryError: HIP out of memory"),
        (CRASH[5:], "RuntimeError: Engine core initialization failed. See root cause above."),
        (["usage: vllm [-h]", "vllm: error: unrecognized arguments: --x"], "vllm: error: unrecognized arguments: --x"),
        (
            ["rackrail: vLLM was killed by signal 9", "rackrail: the container ended with status 1"],
            "rackrail: vLLM was killed by signal 9",
        ),
        (
            [
                "pydantic_core.ValidationError: 1 validation error for ModelConfig",
                "  Value error, too long [type=value_error]",
            ],
            "pydantic_core.ValidationError: 1 validation error for ModelConfig Value error, too long",
        ),
    ],
)
def test_the_first_real_error_is_found(lines, text):
    assert error_in(lines)["text"] == text


def test_a_healthy_log_full_of_warnings_has_no_error(samples):
    lines = (samples / "logs/healthy-vllm-0.11-ray-rocm.log").read_text().splitlines()
    assert error_in(lines) is None
    assert stage(lines) == "starting the API server"


def test_the_node_with_the_cause_is_blamed_even_if_its_clock_is_late():
    peer = ["RuntimeError: [pair.cc:1] Connection closed by peer [192.168.50.3]:1"]
    logs = {"gpu01": {"error": error_in(peer)}, "gpu02": {"error": error_in(CRASH, start=100)}}
    assert logs["gpu02"]["error"]["kind"] == CAUSE
    assert failure_message("llm", {"msg": "stopped"}, logs).startswith("gpu02: services.llm: torch.OutOfMemoryError")
    logs["gpu02"] = {"unreachable": True}
    assert failure_message("llm", {"msg": "stopped"}, logs).startswith("gpu02: services.llm: the node was lost")


def test_the_stage_is_the_furthest_that_any_rank_has_reached():
    lines = [
        "rackrail: waiting for Ray: 1 of 2 nodes",
        "Starting to load model x",
        "Loading safetensors checkpoint shards:  40% Completed",
    ]
    assert [stage(lines[:count]) for count in range(4)] == [
        "starting",
        "waiting for Ray: 1 of 2 nodes",
        "loading the weights",
        "loading the weights, 40%",
    ]
    assert stage([*lines, "Starting to load model x"]) == "loading the weights, 40%"


def test_a_parsers_error_gives_way_to_the_one_that_names_the_file():
    inner, outer = "json.decoder.JSONDecodeError: Expecting value", "OSError: /m/config.json is not JSON"
    chained = [inner, "During handling of the above exception, another exception occurred:", outer]
    assert [first_error(list(enumerate(lines)))["text"] for lines in (chained, [inner, outer])] == [outer, inner]
