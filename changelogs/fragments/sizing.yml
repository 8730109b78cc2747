---
minor_changes:
  - >-
    Sizing covers compressed and sparse attention, linear attention and Mamba, latent experts, Gemma 4, encoders,
    pooling models and Whisper, and counts draft models and LoRA slots.
  - A model of an unfamiliar architecture is sized by its files, and refused if they cannot fit.
  - MI350X, H20, B200, GB200, B300, GB300 and RTX PRO 6000 are known by name.
  - A weight format for which the engine has no kernels on the GPU is refused, and one that it emulates draws a warning.
  - An ``all2all`` backend that has no effect draws a warning, and is no longer refused.
  - >-
    ``rackrail fit`` takes ``--draft``, ``--runner``, ``--max-loras``, ``--max-lora-rank`` and
    ``--max-num-batched-tokens``.
bugfixes:
  - '``rackrail fit`` says that a model fits only if one request of full length does.'
  - A full request's default length follows RoPE's factor, ``model_max_length`` and LongRoPE, as in vLLM.
  - From vLLM 0.26, a sliding window is counted with every batch that is in flight.
  - Models whose MLP has no gate are no longer estimated too large.
  - An encoder is no longer given a KV cache, or split over several GPUs.
