---
argument_specs:
  main:
    short_description: "Internal: Give a node with no way out the packages, wheels and sources of a depot"
    description: It is for the collection's own playbooks and roles, and can change in any release.
    options:
      depot_archive:
        description: The depot's C(software.tar), on the controller. Empty undoes the role.
        type: str
      depot_sha256:
        description: Its SHA-256, which is in the depot's C(depot.json).
        type: str
    examples: |
      - hosts: gpu_nodes
        become: true
        roles:
          - role: rackrail.vllm.depot
            depot_archive: /media/disk/depot/software.tar
            depot_sha256: "{{ (lookup('file', '/media/disk/depot/depot.json') | from_json).software.sha256 }}"
