---
argument_specs:
  main:
    short_description: Set the rails' ARP and reverse-path sysctls, and on request RoCE's lossless class
    options:
      roce_interfaces:
        description: The NICs that get the sysctls. Defaults to the plan's rails, less adopted ones.
        type: list
        elements: str
      roce_qos:
        description: >-
          C(devices), the RDMA device of each NIC, and optionally C(dscp), C(priority), C(cnp_dscp) and C(cnp_priority).
          Empty for none.
        type: dict
    examples: |
      - hosts: gpu_nodes
        become: true
        roles:
          - role: rackrail.vllm.roce
            roce_interfaces: [eth1, eth2]
