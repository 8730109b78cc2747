---
# gpt-oss-120b on one node. It needs vLLM 0.10.2 or later, and a GPU with kernels for MXFP4.
written_for: {gpus: [MI300X, MI325X, MI355X]}
model: openai/gpt-oss-120b
engine:
  image: vllm/vllm-openai-rocm:v0.32.0
  version: 0.32.0
args:
  reasoning-parser: openai_gptoss
  tool-call-parser: openai
  enable-auto-tool-choice: true
model_config:
  architectures: [GptOssForCausalLM]
  num_hidden_layers: 36
  hidden_size: 2880
  intermediate_size: 2880
  num_attention_heads: 64
  num_key_value_heads: 8
  head_dim: 64
  num_local_experts: 128
  sliding_window: 128
  sliding_window_pattern: 2
  vocab_size: 201088
  max_position_embeddings: 131072
  tie_word_embeddings: false
  quantization_config: {quant_method: mxfp4}
