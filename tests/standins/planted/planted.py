"""Faults for real vLLM. Each worker imports this as its `worker-extension-cls`, and PLANTED chooses one."""

import os

from vllm.v1.worker.gpu_model_runner import GPUModelRunner

FAULT = os.environ["PLANTED"]
BUSY, LATE = 4, 50
_sample = GPUModelRunner._sample


class Extension:
    pass


def is_spoilt(runner, request):
    is_busy = len(runner.requests) > BUSY
    return {
        "load": is_busy,
        "rank": is_busy and runner.parallel_config.data_parallel_index == 1,
        "late": request.num_computed_tokens - request.num_prompt_tokens >= LATE,
    }[FAULT]


def sample(runner, logits, *others):
    logits = logits.clone()
    for row, name in enumerate(runner.input_batch.req_ids):
        if is_spoilt(runner, runner.requests[name]):
            logits[row] = logits[row].roll(1000)
    return _sample(runner, logits, *others)


GPUModelRunner._sample = sample
