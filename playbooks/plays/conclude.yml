---
- name: Finish
  hosts: "{{ query('rackrail.vllm.nodes', 'unfinished') }}"
  gather_facts: false
  tasks:
    - name: Report what is left undone
      ansible.builtin.import_tasks: ../tasks/conclude.yml
