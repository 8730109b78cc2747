---
# For `rackrail evaluate`. Each of describe_replicas has a name, a head and a release.
- name: Describe releases and their proofs
  hosts: gpu_nodes
  become: true
  gather_facts: false
  tasks:
    - name: Check the settings  # noqa: run-once[task]
      rackrail.vllm.settings:
      run_once: true

    - name: Ask each replica's head  # noqa: run-once[task]
      rackrail.vllm.prove:
        service: "{{ item.name }}"
        number: "{{ item.release }}"
        state: described
      loop: "{{ describe_replicas }}"
      delegate_to: "{{ item.head }}"
      run_once: true
