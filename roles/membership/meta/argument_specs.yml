---
argument_specs:
  main:
    short_description: "Internal: Store the cluster's id, every host's index and every service's place on the node"
    description: It is for the collection's own playbooks and roles, and can change in any release.
    options:
      membership_map:
        description: "Internal: The map, in the plan's private format. Defaults to the plan's."
        type: dict
      membership_adopt:
        description: First take another cluster's services, keys and tokens off the node. By default, as the plan says.
        type: bool
    examples: |
      - hosts: gpu_nodes
        become: true
        roles:
          - role: rackrail.vllm.plan
          - role: rackrail.vllm.membership
