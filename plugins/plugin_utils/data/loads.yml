---
# The presets of `rackrail bench`. `reference` is someone else's figure, in peak output tokens/s for each node.
default:
  input_tokens: 1024
  output_tokens: 256
  concurrency: [1, 8, 64]
  rounds: 4

amd-decode:
  input_tokens: 2048
  output_tokens: 1024
  concurrency: [3072]
  rounds: 2
  seed: 2025
  reference:
    peak_per_node: 12400
    source: AMD's figure for DeepSeek-R1 FP8 on two nodes of eight MI300X

# These requests end within milliseconds, so it takes more of them to measure a rate.
embed:
  task: embed
  input_tokens: 128
  batch: 8
  concurrency: [1, 8, 64]
  rounds: 32

rerank:
  task: rerank
  input_tokens: 128
  batch: 8
  concurrency: [1, 8, 64]
  rounds: 32

transcribe:
  task: transcribe
  concurrency: [1, 8, 64]
  rounds: 8
