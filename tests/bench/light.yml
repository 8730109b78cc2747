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
        steps: "{{ stage.steps[inventory_hostname] }}"
        spec: "{{ stage.specs[inventory_hostname] }}"
      vars:
        stage: "{{ rackrail_plan.work.steps | selectattr('specs', 'defined') | selectattr('specs', 'contains', inventory_hostname) | first }}"
