---
# DeepSeek-R1-Distill-Qwen-14B on two GPUs of one MI300X node, in AMD's Ray image.

rackrail_rail_interfaces: []

rackrail_gpu_model: MI300X
rackrail_gpu_count: 8

rackrail_services:
  distill:
    # As in AMD's blog, the recipe runs the image privileged. `engine: {privileged: false}` gives it only the devices.
    recipe: r1-distill-qwen-14b-ray
