"""The heap from which MoRI takes the buffers in which ranks exchange tokens. The sizes are those of MoRI 1.2.2."""

import math
from collections.abc import Iterator

from ..engines.ranks import Layout
from ..engines.vllm.all2all import uses_mori
from ..hardware.gpus import GIB
from .cases import Case, Finding

VARIABLE = "MORI_SHMEM_HEAP_SIZE"
DEFAULT_GIB = 4
# vLLM tells MoRI that a node has this many GPUs, whatever it has.
_GPUS_PER_NODE = 8
# Each token's scales, and its indexes and weights for up to 16 experts, are at most this share of its size.
_WITH_ROUTING = 1.04
# The runtime and RCCL have taken at least this much by the time vLLM looks at the free memory.
_RUNTIME_GIB = 1


def heap_gib(case: Case, layout: Layout) -> int | None:
    """What each GPU needs. None without MoRI or a known shape, and for a MoRI from before the heap."""
    profile, ranks = case.engine.profile, layout.expert_shards
    is_used = uses_mori(case.workload.all2all) and layout.expert and layout.data > 1
    if not (is_used and case.shape) or (profile and profile.has_early_mori):
        return None
    nodes = math.ceil(ranks / _GPUS_PER_NODE)
    buffers = 2 * ranks + 1 + (3 * nodes + 1 if nodes > 1 else 0)
    # A draft layer that is quantised otherwise gets buffers of its own.
    sets = 2 if case.workload.speculates else 1
    size = sets * buffers * case.batched_tokens * case.shape.hidden * case.workload.plain_bytes * _WITH_ROUTING
    return max(math.ceil(size / GIB), DEFAULT_GIB)


def heap_findings(case: Case, layout: Layout) -> Iterator[Finding]:
    """The heap is taken first. vLLM then refuses to start unless its whole share of the GPU is still free."""
    heap, total = heap_gib(case, layout), case.gpu.memory_gib if case.gpu else None
    if heap and total and heap + _RUNTIME_GIB > (outside := total * (1 - case.workload.utilization)):
        what = (
            f"MoRI needs a heap of {heap} GiB for batches of {case.batched_tokens} tokens, and "
            f"gpu-memory-utilization {case.workload.utilization:g} leaves it {outside:.1f} GiB"
        )
        fix = "Lower max-num-batched-tokens or gpu-memory-utilization. To deploy anyway, set overrule: [memory]."
        yield Finding("MoRI's heap", what, refuses=not case.overrule_memory, fix=fix)
