---
- name: Note whether the rails have changed
  ansible.builtin.set_fact:
    tidy_rails: "{{ rackrail_plan.work.changes_rails }}"

- name: Plan again, now that replicas have left nodes
  ansible.builtin.include_role:
    name: rackrail.vllm.plan
  vars:
    plan_again: true

- name: Take the old addresses off the rails
  ansible.builtin.include_tasks: finish_rails.yml
  when: tidy_rails or rackrail_plan.hosts.values() | map(attribute='todo', default=[]) | select('contains', 'spare_addresses') | length > 0

- name: Drop the firewall's rules for what has left
  ansible.builtin.include_role:
    name: rackrail.vllm.firewall
  when: "'firewall' in rackrail_plan.hosts[inventory_hostname].todo"

- name: Tell the watchdogs of nodes that have left
  ansible.builtin.include_role:
    name: rackrail.vllm.watchdog
  when: "'watchdog' in rackrail_plan.hosts[inventory_hostname].todo"
