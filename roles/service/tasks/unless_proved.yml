---
- name: Undo the failed start
  ansible.builtin.include_tasks: recover.yml
  when: service_verdict.answers is undefined
