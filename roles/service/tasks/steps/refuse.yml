---
- name: Refuse to go on
  ansible.builtin.fail:
    msg: "{{ service_step.message }}"
  run_once: true
