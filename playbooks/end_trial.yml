---
# The service in -e rackrail_only=NAME. It changes nothing where no trial runs.
- name: Put back what ran before a service's trials
  hosts: gpu_nodes
  become: true
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Keep other runs out
      ansible.builtin.import_role:
        name: rackrail.vllm.plan
        tasks_from: lock

    - name: Run the last release that was deployed
      ansible.builtin.include_role:
        name: rackrail.vllm.service
      vars:
        service_name: "{{ rackrail_only }}"
        service_state: previous
        service_only_trials: true
