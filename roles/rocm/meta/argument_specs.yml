---
argument_specs:
  main:
    short_description: Have ROCm's user space on a node with AMD GPUs, and keep one that is there
    options:
      rocm_version:
        description: A release such as C(7.0.2), C(6.3) or C(newest). It replaces the one that is there.
        type: raw
      rocm_packages:
        description: A list of packages in place of C(rocm-hip-sdk) and C(amd-smi-lib).
        type: raw
      rocm_users:
        description: A list of users for the groups render and video. Defaults to the login.
        type: raw
    examples: |
      - hosts: gpu_nodes
        become: true
        roles:
          - role: rackrail.vllm.rocm
            rocm_version: 7.0.2
