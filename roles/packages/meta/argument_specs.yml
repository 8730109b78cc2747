---
argument_specs:
  main:
    short_description: Install the packages that are missing, with apt or dnf, and start none of their services
    options:
      packages_wanted:
        description: Packages, by Debian's names. Defaults to all that the plan's roles will need.
        type: list
        elements: str
      packages_planned:
        description: "Internal: A vendor's C(packages), C(repositories) and C(replaces), as for M(rackrail.vllm.package_sources)."
        type: dict
    examples: |
      - hosts: gpu_nodes
        become: true
        roles:
          - role: rackrail.vllm.packages
            packages_wanted: [pciutils, python3-venv]
