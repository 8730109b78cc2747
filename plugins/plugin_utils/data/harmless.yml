---
# The variables whose values a plan, a diff or an export may show. vLLM's are in vllm_releases.yml.

# Rackrail sets these, so they are shown although a name may look secret.
own:
  - BAD_RUNTIME_ENV_CACHE_TTL_SECONDS
  - HF_HUB_OFFLINE
  - HOME
  - PYTHONUNBUFFERED
  - RACKRAIL_MODELS
  - RACKRAIL_WORK
  - RAY_AUTH_MODE
  - RAY_AUTH_TOKEN_PATH

# The libraries beneath vLLM.
prefixes:
  - AITER_
  - AMD_LOG_
  - AMD_SERIALIZE_
  - CUBLAS_
  - CUDA_
  - CUDNN_
  - DEEPEP_
  - FI_
  - FLASHINFER_
  - FLASH_ATTENTION_
  - GLOO_
  - GOMP_
  - GPU_
  - HIPBLASLT_
  - HIP_
  - HSA_
  - KMP_
  - MIOPEN_
  - MKL_
  - MORI_
  - NCCL_
  - NIXL_
  - NVIDIA_
  - NVSHMEM_
  - OMP_
  - OPENBLAS_
  - PYTORCH_
  - RAY_
  - RCCL_
  - ROCBLAS_
  - ROCM_
  - ROCR_
  - ROCSHMEM_
  - SAFETENSORS_
  - TOKENIZERS_
  - TORCHDYNAMO_
  - TORCHINDUCTOR_
  - TORCH_
  - TRITON_
  - UCX_

# Where those libraries look for their files.
names:
  - HF_HOME
  - HF_HUB_CACHE
  - LANG
  - LC_ALL
  - LD_LIBRARY_PATH
  - LD_PRELOAD
  - PATH
  - PYTHONPATH
  - SSL_CERT_FILE
  - TMPDIR
  - TZ
  - XDG_CACHE_HOME

# vLLM's and NCCL's own words, which the plan goes by. They are shown even if they came from a vault.
choices:
  NCCL_NET: (?i:socket|ib)
  all2all-backend: \w+
  dtype: auto|half|b?float\d*
  kv-cache-dtype: auto|b?float16|(fp8|int8|nvfp4|turboquant)\w*
