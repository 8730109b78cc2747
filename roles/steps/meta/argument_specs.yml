---
argument_specs:
  main:
    short_description: "Internal: Take the steps that M(rackrail.vllm.assess) has decided on"
    description: It is for the collection's own playbooks and roles, and can change in any release.
    options:
      steps_planned:
        description: "Internal: That module's C(steps)."
        type: dict
        required: true
    examples: |
      - hosts: gpu_nodes
        become: true
        pre_tasks:
          - name: Decide what the driver needs
            rackrail.vllm.assess:
              role: amdgpu
            register: decided
        roles:
          - role: rackrail.vllm.steps
            steps_planned: "{{ decided.steps }}"
