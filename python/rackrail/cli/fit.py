"""The verb that needs no inventory."""

from typing import Annotated

import typer

from rackrail import fitting
from rackrail.cli import render_sizing
from rackrail.cli.options import Json, print_json

_HARDWARE, _LAYOUT, _ENGINE = "Hardware", "Layout (by default, chosen)", "Engine (flags as in vLLM)"


def _option(panel: str, text: str) -> object:
    return typer.Option(help=text, rich_help_panel=panel, show_default=False)


def fit(
    config: Annotated[str, typer.Argument(help="The model: a config.json, a model's folder or a Hugging Face Hub id.")],
    gpu: Annotated[str, _option(_HARDWARE, "The GPU model, such as MI300X, MI355X, A100-80, L40, H100, H200 or B200.")],
    gpu_memory: Annotated[
        float | None,
        _option(_HARDWARE, "Each GPU's memory in GiB, for an unknown GPU model or to override the known size."),
    ] = None,
    nodes: Annotated[
        int | None, _option(_HARDWARE, "The number of nodes. By default 1, or as many as the layout needs.")
    ] = None,
    gpus_per_node: Annotated[int, _option(_HARDWARE, "The number of GPUs in each node. By default, 8.")] = 8,
    tensor: Annotated[int | None, _option(_LAYOUT, "The tensor-parallel size: how many GPUs split each layer.")] = None,
    pipeline: Annotated[
        int | None, _option(_LAYOUT, "The pipeline-parallel size: how many stages split the layers.")
    ] = None,
    data: Annotated[int | None, _option(_LAYOUT, "The number of data-parallel ranks.")] = None,
    expert: Annotated[bool, typer.Option("--expert", help="Use expert parallelism.", rich_help_panel=_LAYOUT)] = False,
    goal: Annotated[
        str, _option(_LAYOUT, "What to optimise the layout for: latency (the default) or throughput.")
    ] = "latency",
    engine_version: Annotated[
        str | None, _option(_ENGINE, "The vLLM version. By default, the newest that Rackrail knows.")
    ] = None,
    gpu_memory_utilization: Annotated[
        float | None, _option(_ENGINE, "The fraction of GPU memory that vLLM may use. By default, 0.9.")
    ] = None,
    max_model_len: Annotated[
        str | None, _option(_ENGINE, "The context length in tokens. By default, the model's own.")
    ] = None,
    max_num_batched_tokens: Annotated[
        str | None, _option(_ENGINE, "The most tokens in one batch. By default, as in vLLM.")
    ] = None,
    kv_cache_dtype: Annotated[str | None, _option(_ENGINE, "The KV cache's data type: auto or fp8.")] = None,
    quantization: Annotated[
        str | None, _option(_ENGINE, "The quantization, if the model's config names none, such as fp8, nvfp4 or awq.")
    ] = None,
    decode_context_parallel_size: Annotated[int | None, _option(_ENGINE, "How many GPUs split a KV cache.")] = None,
    runner: Annotated[str | None, _option(_ENGINE, "Set to pooling for a decoder model that embeds or scores.")] = None,
    draft: Annotated[
        str | None, _option(_ENGINE, "A draft model for speculative decoding: a config.json, a folder or a Hub id.")
    ] = None,
    max_loras: Annotated[int | None, _option(_ENGINE, "The number of slots for LoRA adapters.")] = None,
    max_lora_rank: Annotated[
        int | None, _option(_ENGINE, "The highest rank of a LoRA adapter. By default, 16.")
    ] = None,
    all2all: Annotated[str | None, _option(_ENGINE, "The all-to-all backend, such as mori.")] = None,
    aiter: Annotated[bool, typer.Option("--aiter", help="Use AMD's AITER kernels.", rich_help_panel=_ENGINE)] = False,
    as_json: Json = False,
) -> None:
    """Work out whether a model fits your GPUs, and in which layout.

    Exits with status 1 if the model cannot run on that hardware.
    """
    result = fitting.fit(
        config,
        gpu=gpu,
        gpu_memory=gpu_memory,
        nodes=nodes,
        gpus_per_node=gpus_per_node,
        tensor=tensor,
        pipeline=pipeline,
        data=data,
        expert=expert,
        goal=goal,
        engine_version=engine_version,
        all2all=all2all,
        aiter=aiter,
        gpu_memory_utilization=gpu_memory_utilization,
        max_model_len=max_model_len,
        max_num_batched_tokens=max_num_batched_tokens,
        runner=runner,
        draft=draft,
        enable_lora=True if max_loras or max_lora_rank else None,
        max_loras=max_loras,
        max_lora_rank=max_lora_rank,
        kv_cache_dtype=None if kv_cache_dtype in ("bf16", "fp16") else kv_cache_dtype,
        quantization=quantization,
        decode_context_parallel_size=decode_context_parallel_size,
        block_size=1 if aiter or all2all else None,
    )
    (print_json if as_json else render_sizing.fit)(result)
    if result["fits"] is False:
        raise typer.Exit(1)
