---
- name: Check the nodes
  ansible.builtin.import_playbook: rackrail.vllm.prepare

- name: Join them
  ansible.builtin.import_playbook: rackrail.vllm.fabric

- name: Write the services' files, and start nothing
  hosts: gpu_nodes
  become: true
  gather_facts: false
  tasks:
    - name: Write the release
      rackrail.vllm.release:
        service: "{{ stage.subject }}"
        state: staged
        number: "{{ stage.release }}"
        spec: "{{ stage.specs[inventory_hostname] }}"
      vars:
        stage: "{{ rackrail_plan.work.steps | selectattr('tasks', 'eq', 'stage') | selectattr('hosts', 'contains', inventory_hostname) | first }}"
