---
argument_specs:
  main:
    short_description: Put the nodes' names on their backend addresses in /etc/hosts
    options:
      hosts_entries:
        description: A list of names for each address, or none to undo the role. Defaults to the plan's.
        type: dict
    examples: |
      - hosts: gpu_nodes
        become: true
        roles:
          - role: rackrail.vllm.hosts
            hosts_entries: {192.168.50.2: [gpu01], 192.168.50.3: [gpu02]}
