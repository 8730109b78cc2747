---
argument_specs:
  main:
    short_description: Have a Docker engine running, and keep one that is already there
    options:
      docker_package:
        description: What to install on a node that has no engine, in place of C(docker.io) or Docker's own C(docker-ce).
        type: str
      docker_version:
        description: The version of C(docker-ce), for the RHEL family.
        type: str
    examples: |
      - hosts: gpu_nodes
        become: true
        roles:
          - role: rackrail.vllm.docker
