---
argument_specs:
  main:
    short_description: Take the steps that M(rackrail.vllm.assess) has decided on
    options:
      steps_planned:
        description: That module's C(steps).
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
