---
- name: Plan
  ansible.builtin.import_playbook: plan.yml
  vars:
    plan_locks: true

- name: Mount the shared storage
  ansible.builtin.import_playbook: plays/set_up.yml
  vars:
    site_phases: [storage]

- name: Report what is left undone
  ansible.builtin.import_playbook: plays/conclude.yml
