---
- name: Check the settings, before any node is touched
  rackrail.vllm.settings:
  run_once: true
  any_errors_fatal: true
  when: rackrail_cluster is undefined

- name: Keep other runs out
  ansible.builtin.import_tasks: take.yml
