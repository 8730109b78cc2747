---
# Gemma-3-27B on one node, in the image that Motif Technologies uses on MI250. The model is gated.
written_for: {gpus: [MI250]}
model: google/gemma-3-27b-it
engine:
  image: rocm/vllm:rocm6.3.1_instinct_vllm0.8.3_20250410
  version: 0.8.3
model_config:
  architectures: [Gemma3ForConditionalGeneration]
  text_config:
    model_type: gemma3_text
    num_hidden_layers: 62
    hidden_size: 5376
    intermediate_size: 21504
    num_attention_heads: 32
    num_key_value_heads: 16
    head_dim: 128
    sliding_window: 1024
    rope_scaling: {rope_type: linear, factor: 8}
  vision_config: {num_hidden_layers: 27, hidden_size: 1152, intermediate_size: 4304}
