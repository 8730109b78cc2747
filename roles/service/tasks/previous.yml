---
# A rollback, or a restart. Both go by what the nodes have stored.
- name: Discover the node
  rackrail.vllm.discover:
  register: rackrail_facts  # noqa: var-naming[no-role-prefix]

- name: Go on without a node that is down
  ansible.builtin.meta: end_host
  when: rackrail_facts.facts is undefined and ansible_play_hosts | map('extract', hostvars, 'rackrail_facts') | selectattr('facts', 'defined') | length > 0

- name: Look for the release's model, engine and mounts
  rackrail.vllm.way_back:
    service: "{{ service_name }}"
    current: "{{ service_state == 'restarted' }}"
  register: service_way_back
  when: rackrail_facts.facts is defined

- name: Plan the turns
  rackrail.vllm.rollback:
    service: "{{ service_name }}"
    only_trials: "{{ service_only_trials }}"
    restart: "{{ service_state == 'restarted' }}"
  register: service_rollback
  run_once: true

- name: Take the turns of {{ service_name }}
  ansible.builtin.include_tasks:
    file: "{{ 'stages' if service_state == 'restarted' else 'rollout' }}.yml"
  vars:
    service_steps: "{{ service_rollback.steps }}"
    service_all_steps: "{{ service_rollback.steps }}"
    service_stages: "{{ service_rollback.stages }}"

- name: Remember what was left out
  ansible.builtin.set_fact:
    service_left: "{{ service_left | default([]) + service_rollback.failures }}"
  run_once: true
  when: service_rollback.failures | length > 0
