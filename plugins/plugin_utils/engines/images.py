"""What an image's name gives away, before tens of gigabytes have been pulled to ask it."""

import re

from ..base.problems import refusal
from ..hardware.gpus import GpuKind

_OTHER_SERVERS = re.compile(
    r"sglang|text-generation-inference|text-embeddings-inference|tensorrt-llm|ollama|llama\.cpp"
)
_BUILT_FOR = {"amd": re.compile(r"rocm"), "nvidia": re.compile(r"(^|/)vllm/vllm-openai(:|@|$)|cuda|cu1\d\d|^nvcr\.io/")}
_RUNTIMES = {"amd": "ROCm", "nvidia": "CUDA"}
_OFFICIAL = {"amd": "vllm/vllm-openai-rocm", "nvidia": "vllm/vllm-openai"}


def require_vllm(image: str) -> None:
    if "vllm" not in image and (other := _OTHER_SERVERS.search(image)):
        fix = "Use an image with vLLM. If this one has it, give its `version`."
        raise refusal(f"by its name, {image} has {other[0]} and no vLLM", fix, "engine")


def require_runtime(image: str, gpu: GpuKind) -> None:
    built_for = [vendor for vendor, pattern in _BUILT_FOR.items() if pattern.search(image)]
    if gpu.vendor in _RUNTIMES and built_for and gpu.vendor not in built_for:
        what = (
            f"by its name, {image} is built for {_RUNTIMES[built_for[0]]}, but {gpu.name} needs {_RUNTIMES[gpu.vendor]}"
        )
        raise refusal(
            what,
            f"Use {_OFFICIAL[gpu.vendor]} or another such build. To deploy anyway, set overrule: [driver].",
            "engine",
        )
