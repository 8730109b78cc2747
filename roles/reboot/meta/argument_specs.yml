---
argument_specs:
  main:
    short_description: Reboot the nodes that need it and may, in batches, and stop at those that may not
    options:
      reboot_allowed:
        description: Whether this node may be rebooted. By default it may not, and the controller never is.
        type: bool
      reboot_batch:
        description: How many nodes go down at once. Defaults to one.
        type: int
      reboot_only:
        description: The nodes to look at. Defaults to all of the play's.
        type: list
        elements: str
      reboot_timeout:
        description: Seconds that a node may take to come back.
        type: int
    examples: |
      - hosts: gpu_nodes
        become: true
        roles:
          - role: rackrail.vllm.reboot
            reboot_allowed: true
            reboot_batch: 2
