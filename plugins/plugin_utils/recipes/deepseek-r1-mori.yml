---
# DeepSeek-R1 in FP8 with expert parallelism over MoRI, on MI300X or MI325X.
# The values are those of AMD's guide "vLLM distributed inference with MoRI".
written_for: {gpus: [MI300X, MI325X], nodes: 2}
model: EmbeddedLLM/deepseek-r1-FP8-Dynamic
engine:
  image: aigmkt/vllm:mori_rocm6.4.1_20251105
  privileged: true
# A fork from just before 0.11.1, which has MoRI four releases early. This is what the guide shows of it.
engine_profile:
  image: aigmkt/vllm:mori_rocm6.4.1_20251105
  version: 0.11.1
  all2all_by_variable: [mori]
  variables: [VLLM_USE_V1, VLLM_ENFORCE_EPLB]
# One rank for each GPU: 16 on two nodes, 32 on four.
layout: {data: auto, expert: true}
all2all: mori
port: 8777
env:
  VLLM_USE_V1: 1
  VLLM_LOGGING_LEVEL: INFO
  VLLM_ROCM_USE_AITER: 1
  VLLM_ROCM_USE_AITER_MOE: 1
  VLLM_ROCM_USE_AITER_MLA: 1
  VLLM_ROCM_USE_AITER_FUSION_SHARED_EXPERTS: 0
args:
  block-size: 1
  gpu-memory-utilization: 0.8
  max-model-len: 8192
  max-num-batched-tokens: 4096
  max-num-seqs: 4096
  compilation-config: {cudagraph_mode: FULL_DECODE_ONLY, custom_ops: [+quant_fp8]}
  cuda-graph-sizes: [1, 2, 4, 8, 16, 32, 64, 128, 256]
  kv-cache-dtype: fp8
  enable-prefix-caching: false
  trust-remote-code: true
  # Not in the guide.
  reasoning-parser: deepseek_r1
  tool-call-parser: deepseek_v3
  enable-auto-tool-choice: true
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
  # One scale for each channel, so there are no blocks.
  quantization_config: {quant_method: fp8}
