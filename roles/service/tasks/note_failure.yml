---
- name: Note that the service has failed
  ansible.builtin.set_fact:
    service_failed: "{{ (service_failed | default([]) + [service_stage.service]) | unique }}"
  run_once: true
