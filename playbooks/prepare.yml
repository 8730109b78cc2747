---
- name: Plan
  ansible.builtin.import_playbook: plan.yml
  vars:
    plan_locks: true
    plan_adopts: true

- name: Prepare the nodes
  ansible.builtin.import_playbook: plays/set_up.yml
  vars:
    site_phases: [drivers, check, prepare]

- name: Report what is left undone
  ansible.builtin.import_playbook: plays/conclude.yml
