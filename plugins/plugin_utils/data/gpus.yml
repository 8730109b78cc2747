---
# Memory is in GiB as PyTorch reports it in public logs, which is less than the data sheets say.
# `logged` marks those for which the estimates have been held against a start-up log.
models:
  # A card shows as two GPUs, its two GCDs. This is one of them.
  MI250: {vendor: amd, architecture: gfx90a, memory_gib: 63.98, aliases: [MI250X]}
  MI300X: {vendor: amd, architecture: gfx942, memory_gib: 191.98, logged: true}
  MI325X: {vendor: amd, architecture: gfx942, memory_gib: 255.98}
  # Some report only 251.98.
  MI350X: {vendor: amd, architecture: gfx950, memory_gib: 287.98}
  MI355X: {vendor: amd, architecture: gfx950, memory_gib: 287.98}
  A100-80: {vendor: nvidia, architecture: sm80, memory_gib: 79.25, aliases: [A100-80GB, A100-SXM4-80GB]}
  L40: {vendor: nvidia, architecture: sm89, memory_gib: 44.4, aliases: [L40S]}
  H100: {vendor: nvidia, architecture: sm90, memory_gib: 79.19, logged: true, aliases: [H100-80, H100-80GB-HBM3]}
  H200: {vendor: nvidia, architecture: sm90, memory_gib: 139.8, logged: true}
  H20: {vendor: nvidia, architecture: sm90, memory_gib: 95.0}
  B200: {vendor: nvidia, architecture: sm100, memory_gib: 178.35, logged: true}
  GB200: {vendor: nvidia, architecture: sm100, memory_gib: 184.31}
  B300: {vendor: nvidia, architecture: sm103, memory_gib: 267.69, aliases: [B300-SXM6-AC]}
  GB300: {vendor: nvidia, architecture: sm103, memory_gib: 276.5}
  RTX-PRO-6000:
    vendor: nvidia
    architecture: sm120
    memory_gib: 94.97
    aliases: [RTX-PRO-6000-BLACKWELL, RTX-PRO-6000-BLACKWELL-SERVER-EDITION]

# What an architecture is known not to do. Nothing is assumed of one that is not here.
lacks:
  gfx90a: [aiter]
  sm80: [aiter]

# Where vLLM has no fast kernels for a weight format. The first entry that matches applies, and only warns unless it
# `refuses`. `gpus` are vendors or architectures, `method` is the config's quant_method, and `before` is a vLLM version.
format_gaps:
  - {format: NVFP4, gpus: [amd], experts: true, before: 0.20.0, refuses: true, what: has no kernels for such experts,
     fix: &other_copy "Use an FP8, MXFP4 or 16-bit copy of the model."}
  - {format: NVFP4, gpus: [amd], before: 0.10.2, refuses: true, what: has no kernels for them, fix: *other_copy}
  - {method: modelopt_mixed, gpus: [amd], before: 0.21.0, refuses: true, what: does not load mixed precision,
     fix: &newer Use a newer engine.}
  - {format: NVFP4, gpus: [amd], before: 0.20.0, what: runs them only with Petit or by emulation, fix: *other_copy}
  - {format: NVFP4, gpus: [amd], what: "only emulates them, which is slow", fix: *other_copy}
  - {format: NVFP4, gpus: [sm80, sm86, sm89, sm90], before: 0.9.0, refuses: true, what: has no kernels for them,
     fix: *newer}
  - {format: MXFP4, method: quark, gpus: [gfx90a, gfx942, nvidia], what: "may only emulate them, which is slow",
     fix: Use an FP8 or 16-bit copy of the model.}
  - {format: FP8, gpus: [gfx90a], before: 0.20.0, refuses: true, what: has neither FP8 hardware nor other kernels,
     fix: &plain_copy Use a 16-bit copy of the model.}
  - {format: FP8, method: modelopt, gpus: [amd], before: 0.21.0, refuses: true, what: does not load ModelOpt's FP8,
     fix: *newer}
  - {format: FP8, gpus: [gfx90a], what: has no FP8 hardware and only some other kernels, fix: *plain_copy}
  - {format: FP8, gpus: [sm80, sm86], experts: true, before: 0.9.0, refuses: true,
     what: has neither FP8 hardware nor other kernels for experts, fix: *newer}
  - {format: FP8, method: modelopt, gpus: [sm80, sm86], before: 0.27.0, refuses: true,
     what: does not load ModelOpt's FP8, fix: *newer}
  - {method: modelopt_mixed, gpus: [sm80, sm86], before: 0.24.0, refuses: true, what: does not load mixed precision,
     fix: *newer}
  - {method: bitsandbytes, gpus: [amd], before: 0.17.0, refuses: true, what: does not load them, fix: *plain_copy}

oldest_runtime:
  gfx950: "7.0"
  sm100: "12.8"
  sm103: "12.8"
  sm120: "12.8"

# The ROCm user space that each amdgpu module supports, first to last, from AMD's compatibility table.
# With no last, the table has it support the newest.
amdgpu_modules:
  6.10.5: ["6.1", "7.0"]
  6.12.12: ["6.1", "7.2"]
  6.14.14: ["6.2", null]
  6.16.6: ["6.3", null]
  6.16.13: ["6.3", null]

# The oldest NVIDIA driver for each major version of CUDA.
cuda_drivers:
  "11": 450
  "12": 525
  "13": 580
