"""The CPU platform, made to start processes and share work as the GPU platforms do."""

import contextlib
import importlib
import os
from typing import Any

from vllm.platforms.cpu import CpuPlatform


class LabPlatform(CpuPlatform):
    # Ray only counts this resource; it does not look for a device.
    ray_device_key = "GPU"
    # The image has no compiler, and the first request for log-probabilities would kill the engine in Inductor.
    simple_compile_backend = "eager"

    @classmethod
    def check_and_update_config(cls, vllm_config: Any) -> None:
        super().check_and_update_config(vllm_config)
        # The CPU platform spawns, for OpenMP's sake, and each process then takes ten seconds to import vLLM again.
        if os.environ.get("OMP_NUM_THREADS") == "1":
            os.environ["VLLM_WORKER_MULTIPROC_METHOD"] = "fork"

    @classmethod
    def import_kernels(cls) -> None:
        # Only the AVX2 kernels are built, and vLLM would look for others on a processor with AVX-512.
        # The library registers its operators and then fails as a Python module, which vLLM ignores too.
        with contextlib.suppress(ImportError):
            importlib.import_module("vllm._C_AVX2")

    @classmethod
    def get_device_communicator_cls(cls) -> str:
        return "rackrail_lab_platform.experts.ExpertCommunicator"
