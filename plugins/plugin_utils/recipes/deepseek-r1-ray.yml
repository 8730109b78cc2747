---
# DeepSeek-R1 as published, with tensor parallelism over 16 A100 on Ray, from a shared venv.
# The values are those of Pavlo Khmel's "LLM inferencing on multiple servers and multiple GPUs with ray and vllm".
written_for: {gpus: [A100-80], nodes: 4, gpus_per_node: 4}
model: deepseek-ai/DeepSeek-R1
# The post pins nothing. These were the newest on its date, and they run on Rocky 9's Python 3.9.
engine:
  venv: /cluster/llm/rayvllm
  version: 0.10.0
  ray_version: 2.48.0
executor: ray
layout: {tensor: 16}
args:
  max-model-len: 20480
  # Not in the post.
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
  quantization_config: {quant_method: fp8, weight_block_size: [128, 128]}
