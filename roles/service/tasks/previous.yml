---
- name: Discover the node
  rackrail.vllm.discover:
  register: rackrail_facts  # noqa: var-naming[no-role-prefix]

- name: Look for the previous release's model, engine and mounts
  rackrail.vllm.way_back:
    service: "{{ service_name }}"
  register: service_way_back

- name: Plan the way back
  rackrail.vllm.rollback:
    service: "{{ service_name }}"
    only_trials: "{{ service_only_trials }}"
  register: service_rollback
  run_once: true

- name: Roll back {{ service_name }}
  ansible.builtin.import_tasks: rollout.yml
  vars:
    service_steps: "{{ service_rollback.steps }}"
