---
argument_specs:
  main:
    short_description: "Internal: Run the exporters and Prometheus that C(rackrail_monitoring) calls for"
    description:
      - Follows the C(plan) role. Prometheus and the GPU maker's exporter need Docker.
      - It is for the collection's own playbooks and roles, and can change in any release.
    options:
      monitoring_planned:
        description: "Internal: The options of M(rackrail.vllm.monitoring), and the C(images) to have. Defaults to the plan's."
        type: dict
    examples: |
      - hosts: gpu_nodes
        become: true
        roles:
          - role: rackrail.vllm.plan
          - role: rackrail.vllm.monitoring
