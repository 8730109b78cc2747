---
# -e export_folder=PATH, and any other option of the export module as export_NAME.
- name: Plan
  ansible.builtin.import_playbook: plan.yml

- name: Export the services
  hosts: "{{ query('rackrail.vllm.nodes', 'reached') }}"
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Write the files  # noqa: run-once[task]
      rackrail.vllm.export:
        folder: "{{ export_folder }}"
        format: "{{ export_format | default(omit) }}"
        services: "{{ rackrail_only | default(omit) }}"
        offline: "{{ rackrail_offline | default(false) }}"
        force: "{{ export_force | default(false) }}"
        rdma_resource: "{{ export_rdma_resource | default(omit) }}"
        max_replicas: "{{ export_max_replicas | default(omit) }}"
        target_qps: "{{ export_target_qps | default(omit) }}"
      run_once: true
