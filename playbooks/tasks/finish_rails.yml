---
- name: Configure the rails of nodes that had no replica's turn
  ansible.builtin.include_role:
    name: rackrail.vllm.rails
  when: "'rails' in rackrail_plan.hosts[inventory_hostname].todo and not rackrail_plan.work.changes_rails"

- name: Take the spare addresses away
  rackrail.vllm.rail_change:
    step: give_spares
  when: "'spare_addresses' in rackrail_plan.hosts[inventory_hostname].todo"

- name: Put the nodes' names on their new addresses
  ansible.builtin.include_role:
    name: rackrail.vllm.hosts
  when: "'hosts' in rackrail_plan.hosts[inventory_hostname].todo"

- name: Plan again, now that the old addresses have gone
  ansible.builtin.include_role:
    name: rackrail.vllm.plan
  vars:
    plan_again: true

- name: Prove all of the rails together
  ansible.builtin.include_role:
    name: rackrail.vllm.fabric
  vars:
    fabric_stages: [packets]
    fabric_requested: false
