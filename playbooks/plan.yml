---
- name: Discover the nodes and plan
  hosts: "{{ query('rackrail.vllm.nodes', 'unplanned') }}"
  become: true
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Discover and plan
      ansible.builtin.import_role:
        name: rackrail.vllm.plan
        tasks_from: plan
      tags: [always]
