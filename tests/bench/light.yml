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
        service: "{{ replica.key }}"
        state: staged
        number: "{{ replica.value.release }}"
        spec: "{{ replica.value.specs[inventory_hostname] }}"
      vars:
        replica: "{{ rackrail_plan.work.services | dict2items | selectattr('value.hosts', 'contains', inventory_hostname) | first }}"
