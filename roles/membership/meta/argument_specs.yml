---
argument_specs:
  main:
    short_description: Store every host's index and every service's place on the node
    options:
      membership_map:
        description: The map. Defaults to the plan's.
        type: dict
    examples: |
      - hosts: gpu_nodes
        become: true
        roles:
          - role: rackrail.vllm.plan
          - role: rackrail.vllm.membership
