---
argument_specs:
  main:
    short_description: Store the cluster's id, every host's index and every service's place on the node
    options:
      membership_map:
        description: The map. Defaults to the plan's.
        type: dict
      membership_adopt:
        description: First take another cluster's services, keys and tokens off the node. Defaults to the plan's word.
        type: bool
    examples: |
      - hosts: gpu_nodes
        become: true
        roles:
          - role: rackrail.vllm.plan
          - role: rackrail.vllm.membership
