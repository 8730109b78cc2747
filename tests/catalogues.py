"""A made-up catalogue in the shape of vLLM's."""

import yaml

from ansible_collections.rackrail.vllm.plugins.plugin_utils.base.tables import table

NAME = "Acme/Heron-9B"
RELEASE = table("catalogue")["release"]


def heron(*base_args, **fields):
    model = {"model_id": "acme/Heron-9B", "min_vllm_version": "0.20.0", "base_args": list(base_args)}
    return {
        "meta": {"tasks": ["text"], "hardware": {"h200": "verified", "mi325x": "unsupported"}},
        "variants": {
            "default": {"precision": "bf16", "vram_minimum_gb": 100},
            "fp8": {"model_id": "acme/Heron-9B-FP8", "precision": "fp8", "vram_minimum_gb": 50},
            "nvfp4": {"model_id": "acme/Heron-9B-NVFP4", "precision": "nvfp4", "vram_minimum_gb": 25},
        },
        "compatible_strategies": ["single_node_tp", "single_node_dep", "multi_node_tp", "multi_node_dep", "pd_cluster"],
        **fields,
        "model": model | fields.get("model", {}),
    }


def write_catalogue(folder, recipe, name=NAME, models="recipes/models"):
    file = folder / models / f"{name}.yaml"
    file.parent.mkdir(parents=True, exist_ok=True)
    content = recipe if isinstance(recipe, str | bytes) else yaml.safe_dump(recipe, sort_keys=False)
    file.write_bytes(content.encode() if isinstance(content, str) else content)
    return file
