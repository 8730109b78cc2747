---
# A model's shape comes from the fields of its config.json. This file holds only what a config leaves unsaid.

# Other names for a field.
aliases:
  hidden_size: [n_embd, n_embed, d_model, dim, vt_hidden_size]
  num_attention_heads: [n_head, n_heads, num_heads, decoder_attention_heads]
  num_hidden_layers: [n_layer, n_layers, num_layers, vt_num_hidden_layers]
  num_key_value_heads: [n_kv_heads, num_kv_heads, multi_query_group_num, num_attention_groups]
  head_dim: [attention_head_dim, kv_channels]
  intermediate_size: [n_inner, ffn_dim, ffn_hidden_size, hidden_dim, decoder_ffn_dim, vt_intermediate_size]
  intermediate_size_mlp: [dense_intermediate_size]
  max_position_embeddings: [n_positions, max_seq_len, seq_length, max_target_positions]
  num_experts: [n_routed_experts, num_local_experts, moe_num_experts]
  num_shared_experts: [n_shared_experts, moe_num_shared_experts]
  shared_expert_intermediate_size: [moe_shared_expert_intermediate_size, shared_intermediate_size, share_expert_dim]
  moe_intermediate_size: [expert_intermediate_size]
  moe_latent_size: [routed_expert_hidden_size]
  moe_layer_freq: [expert_layer_period]
  first_k_dense_replace: [num_dense_layers, dense_mlp_idx]
  num_nextn_predict_layers: [mtp_num_hidden_layers]
  attn_output_gate: [mla_use_output_gate]
  attn_layer_indices: [full_attn_idxs]
  full_attention_interval: [layer_group_size]
  index_head_dim: [indexer_head_dim]
  index_n_heads: [indexer_n_heads]
  index_kpool: [indexer_compress_ratio]
  mamba_num_heads: [mamba_n_heads]
  mamba_head_dim: [mamba_d_head]
  mamba_ssm_cache_dtype: [mamba_ssm_dtype]
  ssm_state_size: [mamba_d_state]
  conv_kernel: [mamba_d_conv]
  n_groups: [mamba_n_groups]
  dtype: [torch_dtype]

# The defaults of a type's config class, which transformers does not write out, and what only its code says.
defaults:
  deepseek_v4: {expert_dtype: fp4}
  deepseek_v41_text: {expert_dtype: fp4}
  distilbert: {gated_mlp: false}
  falcon: {gated_mlp: false}
  gemma2: {sliding_window_pattern: 2}
  gemma3_text:
    vocab_size: 262208
    max_position_embeddings: 131072
    tie_word_embeddings: true
    positions_are_scaled: true
    sliding_window_pattern: 6
    num_attention_heads: 8
    num_key_value_heads: 4
    head_dim: 256
  gpt_neox: {gated_mlp: false}
  gte: {gated_mlp: true}
  lfm2: {tie_word_embeddings: true}
  llama4_text: {num_shared_experts: 1, sliding_window_pattern: 4}
  mpnet: {gated_mlp: false}
  muse_glimmer_text: {attn_output_gate: true}
  nemotron: {gated_mlp: false}
  nemotron_h: {mamba_ssm_cache_dtype: float32}
  new: {gated_mlp: true}
  nomic_bert: {gated_mlp: true}
  phi: {gated_mlp: false}
  qwen3_next: {attn_output_gate: true}
  qwen4_exp_text: {attn_output_gate: true}
  starcoder2: {gated_mlp: false}

# Encoders whose configs have neither BERT's type_vocab_size nor a field that says so.
encoders: [distilbert, eurobert, llama_bidirec, modernbert, mpnet]

# The vLLM versions that changed how much memory a model or a request takes.
since:
  # A window holds every batch that is in flight, and no longer just one.
  batches_in_flight: 0.26.0
  # A layer that reuses another's indexer keeps no keys.
  borrowed_indexers: 0.24.0
  # On B200 and B300, FlashInfer serves sparse attention with an FP8 cache.
  plain_sparse_cache: 0.19.0
  # Tables of n-grams stay in the host's memory. On AMD that began one release later.
  ngrams_on_the_host: 0.30.0
  # A model with LongRoPE gets its unscaled length unless max-model-len asks for more.
  short_longrope: 0.11.1
  # FlashMLA takes a buffer in which to unpack a sparse FP8 cache, and later only on a GPU with many heads.
  unpacking: 0.13.0
  unpacking_by_heads: 0.35.0

# A field that announces layers for which there is no formula here.
unfamiliar:
  - altup_num_inputs
  - cross_attention_layers
  - moe
  - state_size
  - zero_expert_num

# A field that announces a cache for which there is no formula here. The weights are counted all the same.
unfamiliar_cache: [kv_source_layer_ids, use_sconv]
