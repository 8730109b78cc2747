---
# What Rackrail must know to read vLLM's catalogue of recipes.

# The release that runs a recipe which pins none. A change restarts every service that has no `engine` of its own.
release: 0.36.0
# How far back to look for a release that still has all of a recipe's flags.
oldest_release: 0.25.0
# `examples` is where the image has vLLM's folder of that name, with its chat templates.
images:
  nvidia: {repository: vllm/vllm-openai, examples: /vllm-workspace/examples}
  amd: {repository: vllm/vllm-openai-rocm, examples: /app/vllm/examples}

# By the catalogue's names. Memory is the data sheet's, in GB. A node has 8 GPUs unless `gpus` says otherwise.
hardware:
  h100: {architecture: sm90, memory: 80}
  h200: {architecture: sm90, memory: 141}
  b200: {architecture: sm100, memory: 180}
  gb200: {architecture: sm100, memory: 192, gpus: 4}
  b300: {architecture: sm103, memory: 268}
  gb300: {architecture: sm103, memory: 288, gpus: 4}
  dgx_station_gb300: {architecture: sm103, memory: 252, gpus: 1}
  dgx_spark_gb10: {architecture: sm121, memory: 128, gpus: 1}
  rtx_pro_6000: {architecture: sm120, memory: 96, gpus: 1}
  rtx_pro_5000: {architecture: sm120, memory: 72, gpus: 1}
  rtx_5090: {architecture: sm120, memory: 32, gpus: 1}
  rtx_4090: {architecture: sm89, memory: 24, gpus: 1}
  mi300x: {architecture: gfx942, memory: 192}
  mi325x: {architecture: gfx942, memory: 256}
  mi355x: {architecture: gfx950, memory: 288}
generations: {sm89: ada, sm90: hopper, sm100: blackwell, sm103: blackwell, sm107: rubin, sm120: blackwell, sm121: blackwell}

# The engine runs as root, so only what tunes it is taken from a recipe. These are shell patterns.
flags: [
  async-scheduling, attention-config, block-size, calculate-kv-scales, chat-template-content-format,
  compilation-config, config-format, convert, cp-kv-cache-interleave-size, cpu-offload-gb, cuda-graph-sizes,
  cudagraph-capture-sizes, data-parallel-hybrid-lb, dbo-*, dcp-*, decode-context-parallel-size,
  default-chat-template-kwargs, diffusion-config, disable-cascade-attn, disable-chunked-mm-input,
  disable-custom-all-reduce, disable-hybrid-kv-cache-manager, disable-log-requests, disable-sliding-window, dtype,
  enable-auto-tool-choice, enable-chunked-prefill, enable-cumem-allocator, enable-dbo, enable-ep-weight-filter,
  enable-eplb, enable-flashinfer-autotune, enable-mamba-*, enable-prefix-caching, enable-prompt-tokens-details,
  enforce-eager, engram-config, eplb-config, gpu-memory-utilization, hf-overrides, kernel-config, kv-cache-dtype*,
  kv-cache-memory-bytes, language-model-only, limit-mm-per-prompt, long-prefill-token-threshold, mamba-*,
  max-cudagraph-capture-size, max-model-len, max-num-*, media-io-kwargs, mm-encoder-attn-dtype, mm-encoder-tp-mode,
  mm-processor-cache-*, mm-processor-kwargs, optimization-level, override-generation-config, performance-mode,
  pooler-config, prefix-match-unit, quantization, quantization-config, reasoning-config, reasoning-parser, runner,
  safetensors-*, seed, skip-mm-profiling, spec-method, spec-tokens, speculative-config, stream-interval,
  structured-outputs-config, swap-space, tokenizer-mode, tool-call-parser, video-pruning-*,
  "*attention-backend", "*-attn-backend", "*-decode-backend", "*-prefill-backend", linear-backend, moe-backend,
]
variables: [
  AITER_*, AMDGCN_USE_*, B12X_*, CUTE_DSL_ARCH, FLASH_ATTENTION_*, GPU_MAX_HW_QUEUES, HIP_FORCE_DEV_KERNARG,
  HSA_ENABLE_SDMA, HSA_NO_SCRATCH_RECLAIM, INKLING_*, NCCL_CUMEM_ENABLE, NCCL_IGNORE_CPU_AFFINITY,
  NCCL_MAX_NCHANNELS, NCCL_MIN_NCHANNELS,
  NCCL_MNNVL_ENABLE, NCCL_NVLS_ENABLE, OMP_NUM_THREADS, PYTHONNOUSERSITE, PYTORCH_*ALLOC_CONF, SAFETENSORS_FAST_GPU,
  TORCH_BLAS_*, VLLM_ALLOW_LONG_MAX_MODEL_LEN, VLLM_ALLREDUCE_*, VLLM_ATTENTION_BACKEND, VLLM_BLOCKSCALE_*, VLLM_CPU_*,
  VLLM_DEEPEP*, VLLM_DEEP_GEMM_*, VLLM_DISABLE_COMPILE_CACHE, VLLM_FLASHINFER_*, VLLM_FLOAT32_*, VLLM_HUMMING_*,
  VLLM_KIMI_*, VLLM_KV_CACHE_LAYOUT, VLLM_MARLIN_*, VLLM_MEMORY_PROFILE*, VLLM_MOE_*, VLLM_ROCM_*, VLLM_SSM_*,
  VLLM_*_TIMEOUT*, VLLM_USE_*, VLLM_VIDEO_LOADER_BACKEND, VLLM_WORKER_MULTIPROC_METHOD,
]
# Variables, and fields of a flag's JSON, that name files or code, or change where models come from or who serves them.
never: ["*_path", "*_dir", "*_file", "*_folder", "*_cls", "*_class", "*plugin*", "*remote_code*", auto_map, inductor_passes,
        inductor_compile_config, "?*load_format*", "*load_config*",
        vllm_use_modelscope, vllm_use_ray_*, vllm_use_rust_*]
# Flags and fields that are taken with these values only, as regular expressions.
values:
  generation-config: auto|vllm
  compilation-config.backend: eager|inductor
  # The others unpickle the weights, or make them up.
  load-format: auto|safetensors|fastsafetensors|instanttensor|mistral|runai_streamer
  logits-processors: vllm\.model_executor\.models\.\w+:\w+LogitsProcessor
  speculative-config.model: ngram|\w[\w.-]*/\w[\w.-]*
  spec-model: \w[\w.-]*/\w[\w.-]*
# Where one of these is left out, the flags that need it go too.
needed_by:
  chat-template: [tool-call-parser, enable-auto-tool-choice]
  tool-parser-plugin: [tool-call-parser, enable-auto-tool-choice]
  # As one recipe spells it.
  tool-call-parser-plugin: [tool-call-parser, enable-auto-tool-choice]
  tool-call-parser: [enable-auto-tool-choice]
  reasoning-parser-plugin: [reasoning-parser]
