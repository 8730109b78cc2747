---
# Qwen3-235B on Ray, with tensor parallelism in each MI250 node and a pipeline across them.
# The values are those of Motif Technologies' "Distributed multi-node vLLM inference on AMD GPUs".
written_for: {gpus: [MI250], nodes: 2}
model: Qwen/Qwen3-235B-A22B-Instruct-2507
engine:
  image: rocm/vllm:rocm6.3.1_instinct_vllm0.8.3_20250410
  version: 0.8.3
executor: ray
layout: {tensor: 8, pipeline: auto}
# Not in the post. This checkpoint does not think aloud, so it needs no reasoning parser.
args:
  tool-call-parser: hermes
  enable-auto-tool-choice: true
model_config:
  architectures: [Qwen3MoeForCausalLM]
  num_hidden_layers: 94
  hidden_size: 4096
  num_attention_heads: 64
  num_key_value_heads: 4
  head_dim: 128
  num_experts: 128
  moe_intermediate_size: 1536
  vocab_size: 151936
  max_position_embeddings: 262144
  tie_word_embeddings: false
