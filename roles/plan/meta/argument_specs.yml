---
argument_specs:
  main:
    short_description: Discover the nodes and make the plan, as rackrail_plan
    options:
      plan_again:
        description: Plan even if this run already has a plan, because the nodes have changed.
        type: bool
      plan_locks:
        description: Keep other runs off the nodes until this one ends.
        type: bool
      plan_offline:
        description: Plan from the settings alone, and connect to no host.
        type: bool
    examples: |
      - hosts: gpu_nodes
        become: true
        roles:
          - role: rackrail.vllm.plan
