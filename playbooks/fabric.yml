---
- name: Plan
  ansible.builtin.import_playbook: plan.yml
  vars:
    plan_locks: true

- name: Join the nodes
  ansible.builtin.import_playbook: plays/set_up.yml
  vars:
    site_phases: [fabric, packets, bandwidth]

- name: Report what is left undone
  ansible.builtin.import_playbook: plays/conclude.yml
