---
# DeepSeek-R1-Distill-Qwen-14B on two GPUs, on Ray, in AMD's Ray image.
# The values are those of AMD's blog on Ray with ROCm 7.
written_for: {gpus: [MI300X]}
model: deepseek-ai/DeepSeek-R1-Distill-Qwen-14B
engine:
  image: rocm/ray:ray-2.51.1_rocm7.0.0_ubuntu22.04_py3.12_pytorch2.9.0
  version: 0.11.1rc2
  ray_version: 2.51.1
  privileged: true
executor: ray
layout: {tensor: 2}
port: 8080
args:
  max-model-len: 4096
  # Not in the blog.
  reasoning-parser: deepseek_r1
model_config:
  architectures: [Qwen2ForCausalLM]
  num_hidden_layers: 48
  hidden_size: 5120
  intermediate_size: 13824
  num_attention_heads: 40
  num_key_value_heads: 8
  vocab_size: 152064
  max_position_embeddings: 131072
  tie_word_embeddings: false
