---
- name: Refuse to go on
  ansible.builtin.import_tasks: ../fail.yml
  vars:
    service_failure: "{{ service_step.message }}"
