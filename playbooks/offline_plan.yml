---
# One task and no result, since Ansible would copy a result for every host and a large cluster's plan is megabytes.
- name: Plan with no host reachable
  hosts: "{{ 'gpu_nodes' if groups['gpu_nodes'] | default([]) else 'localhost' }}"
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Make the plan  # noqa: run-once[task]
      rackrail.vllm.plan:
        offline: true
        only: "{{ plan_only | default(omit) }}"
        bundle: "{{ plan_bundle | default(omit) }}"
        dest: "{{ plan_dest }}"
      run_once: true
