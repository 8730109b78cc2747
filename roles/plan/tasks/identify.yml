---
# For a play that makes no plan. Each host has registered its status in the variable that plan_reports_in names.
- name: Ask the nodes outside --limit
  ansible.builtin.import_tasks: left_out.yml
  vars:
    plan_found: "{{ ansible_play_hosts | map('extract', hostvars, plan_reports_in) | selectattr('services', 'defined') }}"

- name: Refuse a node of another cluster
  rackrail.vllm.settings:
    reports_in: "{{ plan_reports_in }}"
  register: rackrail_cluster  # noqa: var-naming[no-role-prefix]
  run_once: true
  any_errors_fatal: true
