---
# With no nodes Ansible would skip every play and end green, so the controller gets to say what is wrong.
- name: Discover the nodes and plan
  hosts: "{{ hostvars.localhost.plan_reached | default('gpu_nodes') if groups['gpu_nodes'] | default([]) else 'localhost' }}"
  become: true
  gather_facts: false
  any_errors_fatal: true
  roles:
    - role: rackrail.vllm.plan
