---
argument_specs:
  main:
    short_description: Build ROCm's ib_write_bw once, for ROCm, CUDA or host memory
    description: The program's full path is registered as C(perftest_built.program).
    options:
      perftest_repository:
        description: A git repository. Defaults to ROCm's.
        type: str
      perftest_commit:
        description: All 40 digits. Defaults to that of version 6.24.
        type: str
      perftest_runtime:
        description: C(auto) takes ROCm or CUDA if the node has its headers.
        type: str
        choices: [auto, rocm, cuda, host]
    examples: |
      - hosts: gpu_nodes
        become: true
        roles:
          - role: rackrail.vllm.perftest
            perftest_runtime: auto
