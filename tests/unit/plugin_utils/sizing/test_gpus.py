"""The names of GPUs, and the weight formats that each can run."""

import pytest
from models import LLAMA_8B, QWEN_235B, write_model

import rackrail
from ansible_collections.rackrail.vllm.plugins.plugin_utils.hardware.gpus import discovered_gpu, named_gpu

NVFP4 = {"quantization_config": {"quant_method": "modelopt", "quant_algo": "NVFP4"}}
MODELOPT_FP8 = {"quantization_config": {"quant_method": "modelopt", "quant_algo": "FP8"}}
QUARK = {"quant_method": "quark", "global_quant_config": {"weight": {"dtype": "fp4", "group_size": 32}}}


@pytest.mark.parametrize(
    ("architecture", "gib", "stated", "name"),
    [
        ("sm100", 178.4, None, "B200"),
        ("sm100", 184.0, "B200", "GB200"),
        ("sm103", 267.7, None, "B300"),
        ("gfx950", 287.98, None, "MI350X or MI355X"),
        ("gfx950", 287.98, "MI355X", "MI355X"),
        ("sm120", 31.4, None, "sm120"),
    ],
)
def test_a_discovered_gpu_is_named(architecture, gib, stated, name):
    vendor = "amd" if architecture.startswith("gfx") else "nvidia"
    gpu = {"vendor": vendor, "pci": "", "architecture": architecture, "memory_bytes": int(gib * 2**30)}
    assert discovered_gpu([gpu], stated and named_gpu(stated)).name == name


@pytest.mark.parametrize(
    ("config", "gpu", "version", "where"),
    [
        ({**QWEN_235B, **NVFP4}, "MI300X", "0.19.1", ["problems"]),
        ({**QWEN_235B, **NVFP4}, "MI300X", "0.20.0", ["warnings"]),
        ({**LLAMA_8B, **NVFP4}, "MI300X", "0.19.1", ["warnings"]),
        ({"n_routed_experts": 64, **NVFP4}, "MI300X", "0.19.1", ["problems"]),
        ({**LLAMA_8B, **NVFP4}, "H100", "0.8.5", ["problems"]),
        ({**LLAMA_8B, **NVFP4}, "H100", "0.9.0", []),
        ({**LLAMA_8B, **MODELOPT_FP8}, "A100-80", "0.26.0", ["problems"]),
        ({**LLAMA_8B, **MODELOPT_FP8}, "A100-80", "0.27.0", []),
        ({**LLAMA_8B, "quantization_config": QUARK}, "MI300X", "0.36.0", ["warnings"]),
        ({**LLAMA_8B, "quantization_config": QUARK}, "MI350X", "0.36.0", []),
    ],
)
def test_a_format_is_refused_without_kernels_and_warned_of_when_emulated(fit, config, gpu, version, where):
    found = fit(config, gpu, tensor=4, engine_version=version)
    assert [key for key in ("problems", "warnings") if "rule: weight format" in str(found[key])] == where


def test_a_format_that_only_the_name_gives_is_never_refused(tmp_path):
    found = rackrail.fit(write_model(tmp_path / "Qwen-NVFP4", QWEN_235B), gpu="MI300X", engine_version="0.19.1")
    assert found["problems"] == []
    assert "NVFP4 by its name" in found["warnings"][0]
