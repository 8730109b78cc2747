---
argument_specs:
  main:
    short_description: Discover the nodes and make the plan, as rackrail_plan
    description: C(rackrail_plan) is the result of M(rackrail.vllm.plan). Its C(work) is internal, and can change.
    options:
      plan_purpose:
        description: "Internal: What the run is for. By default, what the run's last plan was for, or a deployment."
        type: str
      plan_focus:
        description: "Internal: The nodes that a repair clears, or that an upgrade is changing."
        type: raw
      plan_only:
        description: Plan changes to these services alone. A list, or names with commas between them.
        type: raw
      plan_adopts:
        description: The role membership follows, and adopts the hosts in rackrail_adopt. Defaults to false with plan_locks.
        type: bool
      plan_again:
        description: Plan even if this run already has a plan, because the nodes have changed.
        type: bool
      plan_locks:
        description: The run changes nodes. Keep other runs off them until it ends, and claim the folder of the credentials.
        type: bool
      plan_offline:
        description: Plan from the settings alone, and connect to no host.
        type: bool
    examples: |
      - hosts: gpu_nodes
        become: true
        roles:
          - role: rackrail.vllm.plan
