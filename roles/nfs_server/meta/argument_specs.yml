---
argument_specs:
  main:
    short_description: Export one folder over NFS, with root_squash, to named clients only
    options:
      nfs_server_path:
        description: The folder. Defaults to the plan's, which is the path in C(rackrail_nfs_source).
        type: str
      nfs_server_clients:
        description: IPv4 addresses, subnets or names, or none to withdraw the export. Defaults to the cluster's members.
        type: list
        elements: str
    examples: |
      - hosts: gpu_nodes[0]
        become: true
        roles:
          - role: rackrail.vllm.nfs_server
            nfs_server_path: /srv/shared
            nfs_server_clients: [192.168.50.0/24]
