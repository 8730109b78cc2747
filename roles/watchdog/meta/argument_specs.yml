---
argument_specs:
  main:
    short_description: "Internal: Run the watchdog, which watches the hardware and keeps what is behind from serving"
    description: It is for the collection's own playbooks and roles, and can change in any release.
    options:
      watchdog_planned:
        description: "Internal: The host's roster and settings, in the plan's private format. Defaults to the plan's."
        type: dict
      watchdog_token_from:
        description: A host that has the cluster's token. With none, one is made.
        type: str
    examples: |
      - hosts: gpu_nodes
        become: true
        roles:
          - role: rackrail.vllm.plan
          - role: rackrail.vllm.watchdog
