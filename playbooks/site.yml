---
# -e plan_only=NAME,NAME deploys only those services.
- name: Plan
  ansible.builtin.import_playbook: plan.yml
  vars:
    plan_locks: true
    plan_adopts: true

- name: Set the nodes up
  ansible.builtin.import_playbook: plays/set_up.yml
  vars:
    site_phases:
      - drivers
      - check
      - prepare
      - fabric
      - packets
      - bandwidth
      - storage
      - configs
      - engines
      - collectives
      - models
      - watchdog
      - gateway_keys

- name: Serve the models
  ansible.builtin.import_playbook: plays/serve.yml
