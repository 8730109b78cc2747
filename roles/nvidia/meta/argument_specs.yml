---
argument_specs:
  main:
    short_description: Have NVIDIA's driver loaded, with its fabric manager and the container toolkit
    options:
      nvidia_version:
        description: A version such as C(575.57.08). It replaces a working driver.
        type: str
      nvidia_modules:
        description: C(open) by default, or C(proprietary).
        type: str
      nvidia_cuda_version:
        description: A CUDA toolkit to install, such as C(12.9). Containers need none.
        type: raw
      nvidia_containers:
        description: Whether to install the container toolkit. The C(docker) role configures Docker for it.
        type: bool
      nvidia_toolkit_version:
        description: The container toolkit's version. It replaces the one that is there.
        type: str
    examples: |
      - hosts: gpu_nodes
        become: true
        roles:
          - role: rackrail.vllm.nvidia
            nvidia_version: 575.57.08
          - role: rackrail.vllm.tuning
          - role: rackrail.vllm.reboot
