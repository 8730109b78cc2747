---
argument_specs:
  main:
    short_description: Set kernel arguments, NUMA balancing, locked memory and ACS, and hold the drivers' packages
    options:
      tuning_kernel_arguments:
        description: A list. Defaults to what the GPUs' vendor asks for, and to none in a guest.
        type: raw
      tuning_numa_balancing:
        description: False turns it off, which is the default with AMD GPUs. True leaves it alone.
        type: bool
      tuning_memlock:
        description: Let logins lock any amount of memory, which is the default with GPUs.
        type: bool
      tuning_disable_acs:
        description: Turn PCIe ACS off, now and at each boot.
        type: bool
      tuning_holds:
        description: Hold the drivers' and the kernel's packages, which is the default.
        type: bool
    examples: |
      - hosts: gpu_nodes
        become: true
        roles:
          - role: rackrail.vllm.tuning
            tuning_memlock: true
          - role: rackrail.vllm.reboot
