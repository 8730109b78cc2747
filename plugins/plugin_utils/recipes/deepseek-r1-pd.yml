---
# DeepSeek-R1 in FP8 on four MI300X nodes: two for prefill and two for decode, each pair with expert parallelism over
# MoRI, and MoRI-IO between them. The values are those of AMD's 2P/2D launcher, vllm_dissag in ROCm/MAD.
written_for: {gpus: [MI300X], nodes: 4}
model: deepseek-ai/DeepSeek-R1
# AMD patches an image of its own. vLLM's has MoRI, and from this release on its connector can be told
# where the ranks of a pool that spans nodes are.
engine:
  image: vllm/vllm-openai-rocm:v0.35.0
  privileged: true
connector: moriio
port: 8777
# One rank for each GPU of a pool.
layout: {data: auto, expert: true}
prefill:
  all2all: mori_high_throughput
  args:
    compilation-config: {cudagraph_mode: NONE, custom_ops: [+quant_fp8]}
decode:
  all2all: mori_low_latency
  args:
    # Not AMD's. MoRI's heap grows with it, and decode has at most one token for each request in a batch.
    max-num-batched-tokens: 2048
    compilation-config: {cudagraph_mode: PIECEWISE, custom_ops: [+quant_fp8]}
    cudagraph-capture-sizes: [1, 2, 4, 8, 16, 32, 64, 128, 256]
env:
  VLLM_ROCM_USE_AITER: 1
  VLLM_ROCM_USE_AITER_MOE: 1
  VLLM_ROCM_USE_AITER_MLA: 0
  VLLM_ROCM_USE_AITER_RMSNORM: 1
  VLLM_EXECUTE_MODEL_TIMEOUT_SECONDS: 3600
  MORI_NUM_QP_PER_PE: 4
  GPU_MAX_HW_QUEUES: 2
  HIP_FORCE_DEV_KERNARG: 1
  HSA_ENABLE_SDMA: 0
  HSA_NO_SCRATCH_RECLAIM: 1
args:
  block-size: 16
  gpu-memory-utilization: 0.8
  kv-cache-dtype: fp8
  enable-prefix-caching: false
  trust-remote-code: true
  api-server-count: 8
  distributed-timeout-seconds: 7200
  kv-transfer-config:
    kv_connector_extra_config: {qp_per_transfer: 4, num_workers: 4, transfer_timeout: 600, defer_timeout: 1800}
  # Not AMD's.
  reasoning-parser: deepseek_r1
  tool-call-parser: deepseek_v3
  enable-auto-tool-choice: true
start_timeout: 10800
# As long as a step may take, since AITER can compile a kernel during one.
hang_timeout: 3600
model_config:
  architectures: [DeepseekV3ForCausalLM]
  num_hidden_layers: 61
  first_k_dense_replace: 3
  num_nextn_predict_layers: 1
  hidden_size: 7168
  intermediate_size: 18432
  num_attention_heads: 128
  q_lora_rank: 1536
  kv_lora_rank: 512
  qk_nope_head_dim: 128
  qk_rope_head_dim: 64
  v_head_dim: 128
  n_routed_experts: 256
  n_shared_experts: 1
  moe_intermediate_size: 2048
  vocab_size: 129280
  max_position_embeddings: 163840
  tie_word_embeddings: false
  quantization_config: {quant_method: fp8, weight_block_size: [128, 128]}
