---
# Llama-3-70B on one node, in the image that Motif Technologies uses on MI250. The model is gated.
written_for: {gpus: [MI250]}
model: meta-llama/Meta-Llama-3-70B-Instruct
engine:
  image: rocm/vllm:rocm6.3.1_instinct_vllm0.8.3_20250410
  version: 0.8.3
model_config:
  architectures: [LlamaForCausalLM]
  num_hidden_layers: 80
  hidden_size: 8192
  intermediate_size: 28672
  num_attention_heads: 64
  num_key_value_heads: 8
  vocab_size: 128256
  max_position_embeddings: 8192
  tie_word_embeddings: false
