---
argument_specs:
  main:
    short_description: Mount an NFS share, now and at boot, and prove that the play's hosts see the same one
    options:
      nfs_source:
        description: The export, as in C(nfs.example.com:/shared). Defaults to C(rackrail_nfs_source).
        type: str
      nfs_path:
        description: The mount point, which must be empty or absent. Defaults to C(rackrail_storage_path).
        type: str
      nfs_options:
        description: Mount options. Defaults to C(rackrail_nfs_options), else to those of AMD's guide.
        type: list
        elements: str
      nfs_needed_by:
        description: systemd services that wait for the share when they start.
        type: list
        elements: str
      nfs_planned:
        description: "Internal: The plan's values for those, without the prefix."
        type: dict
    examples: |
      - hosts: gpu_nodes
        become: true
        roles:
          - role: rackrail.vllm.nfs
            nfs_source: nfs.example.com:/shared
            nfs_path: /mnt/models
